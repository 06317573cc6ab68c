"""Applying plugins' masks to the free text in stored and published data."""

from collections.abc import Callable
from typing import Any

Mask = Callable[[str], str]

# Ids, roles and statuses are left alone: a mask that changed one would damage the journal.
_FREE_TEXT = frozenset(
    {"args", "arguments", "blocked", "content", "data", "delta", "detail", "error", "info"}
    | {"instructions", "metadata", "output", "payload", "prompt", "reason", "result", "state"}
    | {"summary", "text", "values"}
)
_OPAQUE = frozenset(("provider_data", "providerData"))


def withhold(text: str) -> str:
    """The mask that stands in for those of a plugin that has failed."""
    return text and "[withheld: a plugin that masks secrets is not running]"


def masked(data: Any, mask: Mask) -> Any:
    if isinstance(data, list | tuple):
        return [masked(item, mask) for item in data]
    if not isinstance(data, dict):
        return data
    return {key: _field(key, value, mask) for key, value in data.items()}


def _field(key: str, value: Any, mask: Mask) -> Any:
    if key in _OPAQUE:
        return value
    return masked_whole(value, mask) if key in _FREE_TEXT else masked(value, mask)


def masked_whole(data: Any, mask: Mask) -> Any:
    if isinstance(data, str):
        return mask(data)
    if isinstance(data, list | tuple):
        return [masked_whole(item, mask) for item in data]
    if isinstance(data, dict):
        return {key: masked_whole(value, mask) for key, value in data.items()}
    return data
