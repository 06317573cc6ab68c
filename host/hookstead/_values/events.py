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
    data: Mapping[str, Any]
    thread: str = field(default="", kw_only=True)
    timestamp: float = field(default=0.0, kw_only=True)
    """Seconds since the epoch."""

    def read(self, type: EventType[Data]) -> Data | None:
        """Return the data, typed, if this event is of that type."""
        return cast(Data, self.data) if self.type == type else None
