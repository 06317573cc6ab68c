"""The host's logger: structlog in front of the standard library's `hookstead` logger."""

import functools
import logging
from collections.abc import Callable, MutableMapping
from typing import Any, cast

from .._values.data import well_formed
from .._values.logger import Logger
from .._values.masking import Mask, masked_whole


def make_logger(mask: Mask, target: logging.Logger | None = None) -> Logger:
    """Return a logger that touches no global configuration, and masks all that it is given."""
    stdlib = target or logging.getLogger("hookstead")
    return cast(Logger, _Lazy(functools.cache(lambda: _build(mask, stdlib)), {}))


class _Lazy:
    """Builds a logger at its first line: structlog loads slowly, and most hooks log nothing."""

    def __init__(self, root: Callable[[], Any], fields: dict[str, Any]) -> None:
        self._root, self._fields = root, fields

    def bind(self, /, **fields: Any) -> "_Lazy":
        return _Lazy(self._root, self._fields | fields)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._root().bind(**self._fields), name)


def _build(mask: Mask, target: logging.Logger) -> Any:
    import structlog

    def apply_mask(_: object, __: str, line: MutableMapping[str, Any]) -> Any:
        event = mask(_plain(str(line.pop("event", ""))))
        return {**masked_whole(_plain(line), mask), "event": event}

    def to_stdlib(_: object, __: str, line: MutableMapping[str, Any]) -> Any:
        return {"msg": line.pop("event", ""), "extra": {"fields": line}}

    return structlog.wrap_logger(
        target,
        processors=[
            structlog.stdlib.filter_by_level,
            structlog.processors.format_exc_info,
            apply_mask,
            to_stdlib,
        ],
        wrapper_class=structlog.stdlib.BoundLogger,
        context_class=dict,
    ).bind()


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value if value is None or isinstance(value, int | float) else well_formed(str(value))
