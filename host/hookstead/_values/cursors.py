"""An event's cursor is its entry's times a thousand, plus its place among that entry's events."""

from collections.abc import Iterator
from typing import Any

from .entries import Record
from .entry_events import event_to_json, events_of

PER_ENTRY = 1000


def numbered(record: Record) -> Iterator[dict[str, Any]]:
    """Yield an entry's events as JSON, each with its cursor."""
    for place, event in enumerate(events_of(record.thread, record.time, record.entry), 1):
        yield event_to_json(event) | {"cursor": record.cursor * PER_ENTRY + place}


def cursor_after(entry: int) -> int:
    """Return the cursor between an entry's events and those of all later entries."""
    return (entry + 1) * PER_ENTRY


def entry_before(cursor: int) -> int:
    """Return the last entry that has no event at or after a cursor."""
    return cursor // PER_ENTRY - 1
