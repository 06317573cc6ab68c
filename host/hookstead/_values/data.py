"""Read-only JSON data, and the limits on its size."""

import json
import math
from collections.abc import Mapping
from typing import Any, NoReturn

from .errors import InvalidError

MAX_TEXT = 4_000_000
"""Characters in one message, one result, or one JSON value such as a call's arguments."""

MAX_DEPTH = 64
"""Levels of nesting in a JSON value."""

_ARRAYS, _OBJECTS = (list, tuple), (dict, Mapping)


def _refuse(*_: object, **__: object) -> NoReturn:
    raise TypeError("this value is read-only; return an answer that holds a changed copy")


class FrozenDict(dict[str, Any]):
    """A dict that refuses change, so no hook can alter what another has judged."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        # `copy` and `deepcopy` give a plain dict, which can be changed.
        return dict, (dict(self),)


class FrozenList(list[Any]):
    """The list that goes with `FrozenDict`."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


EMPTY: Mapping[str, Any] = FrozenDict()


def freeze(value: Any) -> Any:
    """Return a read-only copy of JSON data. Refuse anything else, or anything past a limit."""
    return _freeze(value, MAX_DEPTH, [MAX_TEXT])


def freeze_object(value: Mapping[str, Any]) -> Mapping[str, Any]:
    """As `freeze`, for a value that must be a JSON object."""
    if type(value) is FrozenDict:
        return value
    if not isinstance(value, _OBJECTS):
        raise InvalidError(f"Expected a JSON object, not {type(value).__name__}.")
    return freeze(value) if value else EMPTY


def _freeze(value: Any, depth: int, room: list[int]) -> Any:
    is_text = isinstance(value, str)
    room[0] -= len(value) if is_text else 1
    if room[0] < 0:
        raise InvalidError(f"The data is over the limit of {MAX_TEXT:,} characters. Send less.")
    if is_text or value is None:
        return value
    if isinstance(value, int):
        if value.bit_length() > 4096:
            raise InvalidError("A number is over the limit of 4,096 bits. Send it as a string.")
        return value
    if isinstance(value, float):
        if not math.isfinite(value):
            raise InvalidError(f"{value} is not JSON. Use null or a string.")
        return value
    if depth == 0:
        raise InvalidError(f"The data is nested over the limit of {MAX_DEPTH} levels. Flatten it.")
    if isinstance(value, _ARRAYS):
        return FrozenList([_freeze(item, depth - 1, room) for item in value])
    if isinstance(value, _OBJECTS):
        items = {}
        for key, item in value.items():
            if not isinstance(key, str):
                raise InvalidError(f"The key {key!r} is not JSON. Keys must be strings.")
            room[0] -= len(key)
            items[key] = _freeze(item, depth - 1, room)
        return FrozenDict(items)
    raise InvalidError(
        f"A value of type {type(value).__name__} is not JSON. "
        "Use strings, numbers, booleans, None, lists and dicts."
    )


def thaw(value: Any) -> Any:
    """Return an ordinary, changeable copy of JSON data."""
    if isinstance(value, dict):
        return {key: thaw(item) for key, item in value.items()}
    if isinstance(value, list):
        return [thaw(item) for item in value]
    return value


def checked_text(value: str) -> str:
    """Return text that is within the limit and can be written as UTF-8."""
    if not isinstance(value, str):
        raise InvalidError(f"Expected text, not {type(value).__name__}.")
    if len(value) > MAX_TEXT:
        raise InvalidError(
            f"The text has {len(value):,} characters; the limit is {MAX_TEXT:,}. Send less."
        )
    return well_formed(value)


def well_formed(text: str) -> str:
    """Replace each lone surrogate, such as a file name can bring, since UTF-8 has none."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode(errors="replace").decode()
    return text


def parse_json(text: str | bytes) -> Any:
    """Parse JSON from outside, with an error that says where it is broken."""
    try:
        return json.loads(text)
    except RecursionError:
        raise InvalidError(f"The JSON is nested over the limit of {MAX_DEPTH} levels.") from None
    except ValueError as error:
        raise InvalidError(f"Not valid JSON: {error}.") from None


def read_only(value: Any) -> Any:
    """As `freeze`, for data that the host has put together from parts already checked."""
    if type(value) is dict:
        return FrozenDict({key: read_only(item) for key, item in value.items()})
    if type(value) in (list, tuple):
        return FrozenList([read_only(item) for item in value])
    return value
