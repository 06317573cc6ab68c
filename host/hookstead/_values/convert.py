"""Typed values to and from JSON data, strictly, with errors that say where."""

import dataclasses
import datetime
import enum
import functools
import types
import typing
import uuid
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path, PurePath
from typing import Any, NoReturn, TypeVar

import attrs
import cattrs
from cattrs.fns import identity
from cattrs.gen import (
    make_dict_structure_fn,
    make_dict_structure_fn_from_attrs,
    make_dict_unstructure_fn,
    override,
)

from .data import FrozenDict, FrozenList, thaw
from .errors import InvalidError, suggest
from .hints import field_type, has_undefined_hints
from .images import Image
from .pydantic_models import dump_model, is_model, load_model, validation_faults
from .sessions import TurnResult

T = TypeVar("T")

_JSON_NAMES: dict[type, str] = {
    str: "a string",
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    list: "a list",
    dict: "a table of keys and values",
}

_LATER_FIELDS = {"images", "skip"}
"""An executor or a daemon of version 0.1 refuses these keys, so they are sent only if set."""


def _wrong(kind: type, value: object) -> InvalidError:
    return InvalidError(f"expected {_JSON_NAMES[kind]}, not {value!r:.60}")


def _primitive(value: Any, kind: type) -> Any:
    # Left alone, cattrs would read "false" as True and None as "None".
    if type(value) is kind or (kind is str and isinstance(value, str)):
        return value
    if kind is float and type(value) is int:
        return float(value)
    if kind is int and type(value) is float and value.is_integer():
        return int(value)
    raise _wrong(kind, value)


def _choice(value: Any, kind: Any) -> Any:
    choices = typing.get_args(kind)
    if not any(type(value) is type(choice) and value == choice for choice in choices):
        raise InvalidError(f"expected one of {', '.join(map(repr, choices))}, not {value!r:.60}")
    return value


def _is_literal(kind: Any) -> bool:
    return typing.get_origin(kind) is typing.Literal


def is_union(kind: Any) -> bool:
    return typing.get_origin(kind) in (typing.Union, types.UnionType)


def _shape(kind: Any) -> type | None:
    """The JSON container that a type is read from, if any."""
    origin = typing.get_origin(kind) or kind
    if not isinstance(origin, type) or issubclass(origin, str | bytes):
        return None
    if issubclass(origin, Sequence | Set):
        return list
    is_record = attrs.has(origin) or hasattr(origin, "__dataclass_fields__")
    return dict if is_record or issubclass(origin, Mapping) else None


class _Converter(cattrs.Converter):
    def __init__(self, *, omit_if_default: bool = False, is_strict: bool = True) -> None:
        super().__init__(
            forbid_extra_keys=is_strict,
            omit_if_default=omit_if_default,
            unstruct_collection_overrides={Set: list},
        )
        for kind in (str, int, float, bool):
            self.register_structure_hook(kind, _primitive)
        for moment in (datetime.date, datetime.datetime):
            self.register_structure_hook(moment, lambda value, kind: kind.fromisoformat(value))
            self.register_unstructure_hook(moment, moment.isoformat)
        self.register_structure_hook(Path, lambda value, _: Path(_primitive(value, str)))
        self.register_structure_hook(uuid.UUID, lambda value, _: uuid.UUID(_primitive(value, str)))
        self.register_structure_hook_func(_is_literal, _choice)
        self.register_structure_hook_func(is_union, self._first_that_fits)
        self.register_structure_hook_func(lambda t: t is Any, lambda value, _: thaw(value))
        self.register_structure_hook_func(is_model, load_model)
        self.register_unstructure_hook_func(is_model, dump_model)
        self.register_unstructure_hook(uuid.UUID, str)
        self.register_unstructure_hook(PurePath, str)
        self.register_unstructure_hook(enum.Enum, lambda member: member.value)
        self.register_unstructure_hook_func(
            lambda t: t in (FrozenDict, FrozenList, Mapping[str, Any]), identity
        )

        # Left alone, cattrs would read "abc" as ["a", "b", "c"].
        find = self.get_structure_hook

        def checked(kind: Any, cache_result: bool = True) -> Callable[[Any, Any], Any]:
            return _checking(_shape(kind), find(kind, cache_result))

        self.get_structure_hook = checked  # type: ignore[method-assign,assignment]
        self._readers = functools.cache(checked)
        self.reader_of: Callable[[Any], Callable[[Any, Any], Any]] = self._readers

    def _first_that_fits(self, value: Any, union: Any) -> Any:
        members = [member for member in typing.get_args(union) if member is not type(None)]
        if value is None and len(members) < len(typing.get_args(union)):
            return None
        for member in members[:-1]:
            try:
                return self.reader_of(member)(value, member)
            except Exception:
                continue
        return self.reader_of(members[-1])(value, members[-1])


def _checking(shape: type | None, hook: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    if shape is None:
        return hook
    accepted = (list, tuple) if shape is list else dict

    def structure(value: Any, kind: Any) -> Any:
        if not isinstance(value, accepted):
            raise _wrong(shape, value)
        return hook(value, kind)

    return structure


def camel(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word.capitalize() for word in rest)


def _in_camel_case(make: Callable[..., Any]) -> Callable[[type, cattrs.Converter], Any]:
    def factory(kind: type, converter: cattrs.Converter) -> Any:
        names = {
            name: override(rename=camel(name), omit_if_default=name in _LATER_FIELDS or None)
            for name in attrs.fields_dict(kind)
        }
        return make(kind, converter, **names)

    return factory


def _for_wire(*, is_strict: bool = True, has_image_bytes: bool = False) -> _Converter:
    converter = _Converter(is_strict=is_strict)
    converter.register_structure_hook_factory(attrs.has, _in_camel_case(make_dict_structure_fn))
    converter.register_unstructure_hook_factory(attrs.has, _in_camel_case(make_dict_unstructure_fn))
    if has_image_bytes:
        converter.register_structure_hook(Image, lambda text, _: Image.from_base64(text))
        converter.register_unstructure_hook(Image, Image.to_base64)
    return converter


def _structure_by_field(kind: type, converter: cattrs.Converter) -> Any:
    """Read an attrs class that names an undefined type. Refuse only a value of that type."""
    fields, refusals = [], dict[str, Any]()
    for field in attrs.fields(kind):
        try:
            fields.append(field.evolve(type=field_type(kind, field.name)))
        except InvalidError as error:
            fields.append(field.evolve(type=Any))
            refuse = functools.partial(_refuse, str(error))
            refusals[field.name] = override(struct_hook=refuse)
    return make_dict_structure_fn_from_attrs(fields, kind, converter, **refusals)


def _refuse(reason: str, *_: object) -> NoReturn:
    raise InvalidError(reason)


def _unstructure_by_value(record: Any) -> dict[str, Any]:
    fields = attrs.fields(type(record)) if attrs.has(type(record)) else dataclasses.fields(record)
    return {
        each.name: plain.unstructure(getattr(record, each.name)) for each in fields if each.init
    }


plain = _Converter()
"""For users' own types: tool arguments and results, settings, outputs."""
plain.register_structure_hook_factory(
    lambda kind: has_undefined_hints(kind) and attrs.has(kind), _structure_by_field
)
plain.register_unstructure_hook_func(has_undefined_hints, _unstructure_by_value)

compact = _Converter(omit_if_default=True)
"""For the journal, where a default is not worth its bytes."""

wire = _for_wire()
"""For manifests, events and HTTP, where keys are camelCase."""

replies = _for_wire(is_strict=False)
"""As `wire`, for what a daemon sends, since a later one may add keys."""

remote = _for_wire(has_image_bytes=True)
remote_replies = _for_wire(is_strict=False, has_image_bytes=True)
"""As those two, for a remote executor, which cannot read images from the journal."""


@remote.register_unstructure_hook
def _without_cached_tokens(result: TurnResult) -> Any:
    """An executor of version 0.1 refuses that key in a sub-agent's result."""
    data = wire.unstructure(result)
    del data["usage"]["cachedTokens"]
    return data


def forget_types() -> None:
    """Empty the caches that would keep a reloaded plugin's classes, and so its module, alive."""
    plain._readers.cache_clear()
    # Registering a hook is how cattrs is made to drop those that it has generated.
    plain.register_structure_hook(str, _primitive)
    plain.register_unstructure_hook(uuid.UUID, str)


def structure(data: Any, kind: type[T], converter: _Converter = plain) -> T:
    """Return `data` as a `kind`, or raise an `InvalidError` that lists what is wrong."""
    try:
        return typing.cast(T, converter.reader_of(kind)(data, kind))
    except Exception as error:
        raise InvalidError(
            "; ".join(_faults(error, "", camel if converter is wire else str)[:10])
        ) from None


def _faults(error: BaseException, path: str, spell: Callable[[str], str]) -> list[str]:
    if isinstance(error, cattrs.ClassValidationError | cattrs.IterableValidationError):
        noted, rest = error.group_exceptions()
        found = [fault for inner in rest for fault in _faults(inner, path, spell)]
        for inner, note in noted:
            part = (
                spell(note.name) if isinstance(note, cattrs.AttributeValidationNote) else note.index
            )
            found += _faults(
                inner, f"{path}[{part}]" if type(part) is int else f"{path}.{part}", spell
            )
        return found
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        known = [spell(name) for name in _keys(error.cl)]
        return [
            f"{f'{path}.{key}'[1:]:.100}: unknown key. {suggest(key, known).rstrip('.')}"
            for key in sorted(error.extra_fields)[:10]
        ]
    reason = "missing" if isinstance(error, KeyError) else str(error.args[0] if error.args else "")
    where = f"{path.removeprefix('.')}: " if path else ""
    return [where + fault for fault in validation_faults(error) or [reason]]


def _keys(kind: type) -> list[str]:
    """The keys that a person may give for a record type."""
    if not attrs.has(kind):
        return list(typing.get_type_hints(kind))
    return [each.name for each in attrs.fields(kind) if each.metadata.get("hookstead") != "root"]
