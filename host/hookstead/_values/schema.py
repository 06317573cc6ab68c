"""JSON Schemas from type hints."""

import dataclasses
import datetime
import enum
import typing
import uuid
from collections.abc import Callable, Mapping, Sequence, Set
from pathlib import Path
from typing import Any

import attrs

from .convert import is_union
from .errors import InvalidError
from .hints import type_hints
from .pydantic_models import is_model, model_schema

Schema = dict[str, Any]

_SIMPLE: dict[Any, Schema] = {
    Any: {},
    object: {},
    type(None): {"type": "null"},
    None: {"type": "null"},
    str: {"type": "string"},
    int: {"type": "integer"},
    float: {"type": "number"},
    bool: {"type": "boolean"},
    Path: {"type": "string"},
    uuid.UUID: {"type": "string", "format": "uuid"},
    datetime.date: {"type": "string", "format": "date"},
    datetime.datetime: {"type": "string", "format": "date-time"},
}


def schema_of(
    kind: Any, rename: Callable[[str], str] = str, within: tuple[Any, ...] = ()
) -> Schema:
    """Return the schema of the JSON that `convert.structure` reads as `kind`.

    In `Annotated`, a string becomes the description, and a `range` the bounds. `rename` gives
    a field's key, and `within` holds the types that this one is a part of.
    """
    origin, args = typing.get_origin(kind) or kind, typing.get_args(kind)

    def inner(part: Any) -> Schema:
        return schema_of(part, rename, (*within, kind))

    if origin is typing.Annotated:
        schema = inner(args[0])
        for note in args[1:]:
            if isinstance(note, str):
                schema["description"] = note
            elif isinstance(note, range):
                schema |= {"minimum": note.start, "maximum": note.stop - 1}
        return schema
    if origin in (typing.Required, typing.NotRequired):
        return inner(args[0])
    if origin is typing.Literal:
        return _choices(args)
    if is_union(kind):
        return {"anyOf": [inner(member) for member in args]}
    if origin in _SIMPLE:
        return dict(_SIMPLE[origin])
    if is_model(origin):
        return model_schema(origin)
    if isinstance(origin, type):
        if issubclass(origin, enum.Enum):
            return _choices([member.value for member in origin])
        if (required := _fields(origin)) is not None:
            if kind in within:
                return {"type": "object"}  # A type that holds itself is spelt out only once.
            hints = type_hints(origin, include_extras=True)
            return {
                "type": "object",
                "properties": {rename(name): inner(hints.get(name, Any)) for name in required},
                "required": [rename(name) for name in required if required[name]],
                "additionalProperties": False,
            }
        if issubclass(origin, Mapping):
            return {"type": "object", "additionalProperties": (args and inner(args[1])) or True}
        if origin is tuple and args and args[-1] is not ...:
            size = {"minItems": len(args), "maxItems": len(args)}
            return {"type": "array", "prefixItems": [inner(part) for part in args], **size}
        if issubclass(origin, Sequence | Set) and not issubclass(origin, str | bytes):
            return {"type": "array", "items": inner(args[0]) if args else {}}
    raise InvalidError(
        f"{kind!r} has no JSON form. Use str, int, float, bool, Path, Literal, an enum, an attrs "
        "class, a dataclass, a TypedDict or a pydantic model, or a list, dict or union of those."
    )


def _choices(values: Sequence[Any]) -> Schema:
    kinds = {type(value) for value in values}
    return (_SIMPLE.get(kinds.pop(), {}) if len(kinds) == 1 else {}) | {"enum": list(values)}


def _fields(kind: Any) -> dict[str, bool] | None:
    """The fields of a record type, and whether each is required."""
    if attrs.has(kind):
        return {f.name: f.default is attrs.NOTHING for f in attrs.fields(kind) if f.init}
    if dataclasses.is_dataclass(kind):
        unset = dataclasses.MISSING
        return {
            f.name: f.default is unset and f.default_factory is unset
            for f in dataclasses.fields(kind)
            if f.init
        }
    if typing.is_typeddict(kind):
        return {name: name in kind.__required_keys__ for name in kind.__annotations__}
    return None
