"""One thread's history in pages, with each call as one item where it began.

A page is a stretch of the thread's entries, so its bounds hold whatever is stored later.
"""

import bisect
from collections.abc import Iterator, Sequence

from .. import events
from .._values import entries
from .._values.cursors import PER_ENTRY, cursor_after, entry_before, numbered
from .._values.errors import NotFoundError, no_thread
from .._values.timeline import TimelineItem, TimelinePage
from .call_details import SHORT_TEXT, read_calls, read_records
from .call_index import indexed_up_to
from .call_rows import CALLS_IN_AN_ENTRY
from .database import Database
from .schema import storable

_CALL_ENTRIES = (entries.Asked, entries.Answered, entries.CallStarted, entries.CallEnded)
_CALL_EVENTS = (events.TOOL_ASKED, events.TOOL_STOPPED, events.TOOL_ALLOWED, events.ALLOWANCE_GIVEN)
_FIRST_CALL = 100
"""The place of an entry's first call among its items. Its events come before."""


class Timeline:
    """Reads as far as the index has come, so that a page's calls and events agree."""

    def __init__(self, database: Database, thread: str, limit: int) -> None:
        self._database, self._limit = database, limit
        found = self._numbers("SELECT number FROM threads WHERE id = ?", storable(thread))
        if not found:
            raise no_thread(thread)
        self._of_thread = f"thread = {found[0]}"
        self._indexed = indexed_up_to(database) or 0

    def before(self, cursor: int | None) -> TimelinePage:
        """Return the page that ends at a cursor, or else the last one."""
        last = self._indexed if cursor is None else min(entry_before(cursor), self._indexed)
        return self._page(self._start(last, self._limit), last)

    def after(self, cursor: int) -> TimelinePage:
        start = entry_before(cursor)
        return self._page(start, self._end(start))

    def around(self, position: int) -> TimelinePage:
        sql = f"SELECT began FROM calls WHERE {self._of_thread} AND position = ?"
        for began in self._numbers(sql, position):
            start = self._start(began - 1, self._limit // 2)
            return self._page(start, self._end(start))
        raise NotFoundError("This thread has no call with that key.")

    def changed_after(self, cursor: int) -> TimelinePage:
        """As `after`, with the earlier calls that have changed since."""
        start = entry_before(cursor)
        return self._page(start, self._end(start), is_update=True)

    def _start(self, last: int, count: int) -> int:
        """Return the entry after which `count` entries end with `last`."""
        return self._nth(f"cursor <= {last} ORDER BY seq DESC", count) or 0

    def _end(self, start: int) -> int:
        nth = self._nth(f"cursor > {start} ORDER BY seq", self._limit - 1)
        return min(nth or self._indexed, self._indexed)

    def _nth(self, where: str, offset: int) -> int | None:
        sql = f"SELECT cursor FROM entries WHERE {self._of_thread} AND {where} LIMIT 1 OFFSET ?"
        return next(iter(self._numbers(sql, offset)), None)

    def _page(self, start: int, last: int, *, is_update: bool = False) -> TimelinePage:
        """Return the items of the entries after `start`, up to `last`."""
        turns = self._numbers(f"SELECT entry FROM call_turns WHERE {self._of_thread} ORDER BY 1")
        calls = f"{'changed' if is_update else 'began'} > {start} AND began <= {last}"
        items = [*self._events(start, last, turns), *self._calls(calls, turns)]
        has_earlier = self._nth(f"cursor <= {start} ORDER BY seq", 0)
        has_later = self._nth(f"cursor > {last} AND cursor <= {self._indexed} ORDER BY seq DESC", 0)
        return TimelinePage(
            items=tuple(sorted(items, key=lambda item: item.key)),
            before=cursor_after(start) if has_earlier else None,
            after=cursor_after(last) if has_later else None,
            cursor=cursor_after(last if is_update else self._indexed),
        )

    def _events(self, start: int, last: int, turns: Sequence[int]) -> Iterator[TimelineItem]:
        sql = f"SELECT cursor FROM entries WHERE {self._of_thread} AND cursor > ? AND cursor <= ?"
        for record in read_records(self._database, self._numbers(sql, start, last)):
            if _is_about_a_call(record.entry):
                continue
            turn = bisect.bisect(turns, record.cursor)
            for event in numbered(record):
                yield TimelineItem(key=event["cursor"], turn=turn, event=event)

    def _calls(self, where: str, turns: Sequence[int]) -> Iterator[TimelineItem]:
        sql = f"SELECT position, began FROM calls WHERE {self._of_thread} AND {where}"
        began: dict[int, int] = dict(self._database.execute(sql))
        for call in read_calls(self._database, [*began], SHORT_TEXT):
            entry = began[position := int(call.key)]
            key = entry * PER_ENTRY + _FIRST_CALL + position % CALLS_IN_AN_ENTRY
            yield TimelineItem(key=key, turn=bisect.bisect(turns, entry), call=call)

    def _numbers(self, sql: str, *parameters: object) -> list[int]:
        return [number for (number,) in self._database.execute(sql, parameters)]


def _is_about_a_call(entry: entries.Entry) -> bool:
    match entry:
        case entries.HooksRan(call=call):
            return call is not None
        case entries.Emitted(type):
            return type in _CALL_EVENTS
    return isinstance(entry, _CALL_ENTRIES)
