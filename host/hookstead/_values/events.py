"""An event, and the typed name of one."""

from collections.abc import Mapping
from typing import Any, Generic, TypeVar, cast

from attrs import field, frozen

Data = TypeVar("Data")


class EventType(str, Generic[Data]):
    """An event's name, which also tells a type checker the shape of its data."""

    __slots__ = ()


@frozen
class Event:
    """Something that happened. `hookstead.events` lists the types and their data."""

    type: str
    """The event's name, such as `tool.ended`."""
    data: Mapping[str, Any]
    """Read-only JSON, whose keys depend on the type."""
    thread: str = field(default="", kw_only=True)
    """The id of the thread that it happened in."""
    timestamp: float = field(default=0.0, kw_only=True)
    """When it happened, in seconds since the epoch."""

    def read(self, type: EventType[Data]) -> Data | None:
        """Return the data, typed, if this event is of that type. Otherwise return `None`."""
        return cast(Data, self.data) if self.type == type else None
