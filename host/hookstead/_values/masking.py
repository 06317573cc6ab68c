"""Applying plugins' masks to stored and published data.

Every string is masked, unless its key is listed here as structure. So a new field is safe.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

Mask = Callable[[str], str]

_STRUCTURE = frozenset(
    {"id", "key", "call_id", "callId", "messageId", "turn", "thread", "parent", "withdrawn"}
    | {"approval", "manifest", "agent", "runtime", "member", "model", "plugin", "plugins"}
    | {"answer", "decision", "final", "kind", "next_side", "point", "role", "scope", "side"}
    | {"status", "type", "media_type", "mediaType"}
)
"""Ids and choices: a mask that changed one would damage the journal."""

_NAMES = frozenset({"name", "names", "by", "eventType"})
_FREE_FORM = frozenset(
    {"args", "info", "metadata", "output", "payload", "result", "state", "values"}
)
_BY_CALL_OR_NAME = frozenset({"deny", "approve", "capabilities", "tools"})
"""Their keys stay, or a denial or a switch would be lost on a resume."""

_PROVIDER_DATA = frozenset({"provider_data", "providerData"})
_NOTICE = frozenset({"id", "text", "plugin"})

_SEAL = re.compile("signature|encrypted|^sig$|^data$", re.IGNORECASE)
"""The keys of a provider's block that is signed or encrypted."""

_WORD = r"(?:[A-Za-z]{1,30}\d{0,3}|[A-Za-z0-9]{1,4})(?![A-Za-z0-9])"
_PLAIN_NAME = re.compile(rf"(?=.{{1,100}}\Z)[_$]*+(?>{_WORD}[_.:/-]*+)++")
"""Words with hardly a digit, as in `file_path`. A token is an identifier too, but not of words."""

_SHORTEST_SECRET_NUMBER = 100_000


def withhold(text: str) -> str:
    """The mask that stands in for those of a plugin that has failed."""
    return text and "[withheld: a plugin that masks secrets is not running]"


def masked(data: Any, mask: Mask) -> Any:
    """Mask an entry or an event's data, whose keys are the host's own."""
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, list | tuple):
        return [masked(item, mask) for item in data]
    if not isinstance(data, dict):
        return data
    if mask is withhold and data.keys() == _NOTICE and not data["plugin"]:
        return data  # The host's own notice is what says why all else is withheld.
    return {key: _field(key, value, data, mask) for key, value in data.items()}


def _field(key: str, value: Any, parent: dict[str, Any], mask: Mask) -> Any:
    if key in _STRUCTURE and not isinstance(value, dict):
        return value
    if key in _FREE_FORM or (key == "data" and "eventType" in parent):
        return masked_whole(value, mask)
    if key in _NAMES:
        return masked(value, lambda name: _name(name, mask))
    if key in _BY_CALL_OR_NAME and isinstance(value, dict):
        return {id: masked(item, mask) for id, item in value.items()}
    if key in _PROVIDER_DATA:
        return _provider_data(value, mask)
    return masked(value, mask)


def masked_whole(data: Any, mask: Mask) -> Any:
    """Mask free-form JSON: its strings, its keys, and numbers as long as a PIN."""
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, list | tuple):
        return [masked_whole(item, mask) for item in data]
    if isinstance(data, dict):
        return _with_masked_keys(((k, masked_whole(v, mask)) for k, v in data.items()), mask)
    if type(data) is int and abs(data) >= _SHORTEST_SECRET_NUMBER and mask is not withhold:
        digits = str(data)
        return data if (text := mask(digits)) == digits else text
    return data


def _name(name: str, mask: Mask) -> str:
    return name if mask is withhold and _PLAIN_NAME.fullmatch(name) else mask(name)


def _with_masked_keys(items: Iterable[tuple[str, Any]], mask: Mask) -> dict[str, Any]:
    """Keys that mask alike are numbered, so that no item is lost."""
    result: dict[str, Any] = {}
    for key, value in items:
        unique = name = _name(str(key), mask)
        number = len(result)
        while unique in result:
            number += 1
            unique = f"{name} ({number})"
        result[unique] = value
    return result


def _provider_data(data: Any, mask: Mask) -> Any:
    """Mask plain reasoning. Leave out what holds a secret but must go back unchanged."""
    if isinstance(data, list | tuple):
        return [_provider_data(item, mask) for item in data]
    if not isinstance(data, dict):
        return mask(data) if isinstance(data, str) else data
    if _is_sealed(data):
        return {} if _must_go(data, mask) else data
    kept = (
        (key, value if key == "model" else _provider_data(value, mask))
        for key, value in data.items()
        if not _must_go(value, mask)
    )
    return _with_masked_keys(kept, mask)


def _is_sealed(block: dict[str, Any]) -> bool:
    return any(_SEAL.search(key) and isinstance(v, str) and v for key, v in block.items())


def _must_go(data: Any, mask: Mask) -> bool:
    # A list goes with any block of it, since providers refuse a sequence that has a gap.
    if isinstance(data, list | tuple):
        return any(_must_go(item, mask) for item in data)
    return isinstance(data, dict) and _is_sealed(data) and masked_whole(data, mask) != data
