"""Pages of what has happened: in one thread, and the notices of all."""

from collections.abc import Mapping
from typing import Any

from attrs import frozen

from .call_log import LoggedCall


@frozen(kw_only=True)
class TimelineItem:
    """A call with its events, or else one event."""

    key: int
    """Orders the items, and never changes."""
    turn: int
    """Counts the turns that have begun by then."""
    event: Mapping[str, Any] | None = None
    call: LoggedCall | None = None


@frozen(kw_only=True)
class TimelinePage:
    items: tuple[TimelineItem, ...]
    before: int | None
    """Pass it on for the earlier page, if there is one."""
    after: int | None
    cursor: int
    """The page knows of all events up to this one."""


@frozen
class NoticePage:
    notices: tuple[Mapping[str, Any], ...]
    next: int | None
    """Pass it as `before` for the older notices, if there may be any."""
