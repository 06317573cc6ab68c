"""One plugin's tables, from all the layers, as its `Settings`.

A later layer wins key by key, unless a field's metadata says otherwise under the key `hookstead`:

- `"restricts"`: a list that adds up, even from below a layer that requires the plugin;
- `"relaxes"`: a list that adds up, but not from below such a layer;
- `"root"`: no key of config. It gets the root of the project that the table comes from, if any.
  With `"of": KEY` beside it, only a table that sets that key counts.
"""

import re
import typing
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from attrs import field, fields_dict, frozen, has, validators

from .._values.convert import structure
from .._values.errors import InvalidError
from .._values.hints import field_type
from .._values.operations import check_choice

T = TypeVar("T")
Level = Literal["system", "user", "project"]


@frozen(kw_only=True)
class Policy:
    """The keys that every `[plugins.NAME]` table takes. All others are the plugin's settings."""

    enabled: bool = True
    """If false, the plugin is not imported."""
    required: bool = False
    """If true, users and projects cannot switch the plugin off or weaken it.

    Only the system's config can set this. Later layers can add to the plugin's lists of
    restrictions. All else that they say about it is ignored, with a warning.
    """
    on_error: Literal["closed", "open"] = "closed"
    """What a hook's crash, timeout or invalid answer means.

    `"closed"` stops what the hook was to judge. `"open"` counts the failure as no opinion.
    """
    mode: Literal["enforce", "shadow"] = "enforce"
    """`"shadow"` records the plugin's answers, but obeys none of them."""
    timeout: float | None = field(
        default=None, validator=validators.optional([validators.gt(0), validators.le(86_400)])
    )
    """Seconds for each hook call, up to 86,400. By default it is the plugin's own, or else 30."""


@frozen
class Layer:
    """One config file's data, or one plugin's table in it."""

    source: str
    data: Mapping[str, Any]
    level: Level = "user"
    root: Path | None = None


def marked(kind: type, *marks: str) -> list[str]:
    """Return the fields of a class that have one of some marks."""
    found = {name: each.metadata.get("hookstead") for name, each in fields_dict(kind).items()}
    for mark in filter(None, found.values()):
        check_choice("field metadata", mark, "restricts", "relaxes", "root")
    return [name for name, mark in found.items() if mark in marks]


def read_tables(name: str, tables: Sequence[Layer], kind: type[T]) -> T:
    """Merge a plugin's tables. An error names the file that the faulty key or item is in."""
    lists, data = marked(kind, "restricts", "relaxes"), dict[str, Any]()
    places: dict[str, tuple[str, str]] = {}
    for table in tables:
        for key, value in _with_root(table.data, kind, table).items():
            if not (key in lists and isinstance(value, list | tuple)):
                data[key], places[key] = value, (table.source, key)
            elif isinstance(items := data.setdefault(key, []), list):
                for index, given in enumerate(value):
                    if (item := _with_root(given, _item_class(kind, key), table)) not in items:
                        places[f"{key}[{len(items)}]"] = table.source, f"{key}[{index}]"
                        items.append(item)
    try:
        return structure(data, kind)
    except InvalidError as error:
        source = tables[-1].source if tables else "config.toml"
        fault = str(error)
        if any(key in fault for key in _secret_keys(kind)):
            fault = re.sub(r"(expected [^;]*?), not .*", r"\1", fault)
        raise _located(name, fault, places, source) from None


def _secret_keys(kind: type) -> list[str]:
    return [name for name, each in fields_dict(kind).items() if not each.repr]


def _item_class(kind: type, key: str) -> Any:
    try:
        return next(iter(typing.get_args(field_type(kind, key))), None)
    except InvalidError:  # `structure` refuses the key, and says why.
        return None


def _with_root(data: Any, kind: Any, table: Layer) -> Any:
    if not (data and isinstance(data, Mapping) and has(kind)):
        return data
    for key in marked(kind, "root"):
        if key in data:
            raise InvalidError(f"{table.source}: {key!r} is filled in by the host. Remove it.")
        of = fields_dict(kind)[key].metadata.get("of")
        if table.root and (of is None or of in data):
            data = {**data, key: str(table.root)}
    return data


def _located(
    name: str, fault: str, places: Mapping[str, tuple[str, str]], source: str
) -> InvalidError:
    import difflib

    # A converter's fault starts with its key, and a validator's with its key in quotes.
    if found := re.match(r"'?((\w+)(\[\d+\])?)", fault):
        key = found[1] if found[1] in places else found[2]
        if fault.startswith(f"{key}: unknown key"):
            for nearest in difflib.get_close_matches(key, fields_dict(Policy), n=1, cutoff=0.75):
                fault = f"{key}: unknown key. Did you mean {nearest!r}?"
        source, as_written = places.get(key, (source, key))
        fault = fault.replace(key, as_written, 1)
    return InvalidError(f"{source}: [plugins.{name}] {fault}")
