"""A thread's entries on their way to disk, and the events that must not overtake them."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from .._engine.state import State
from .._stores.store import Batch, ConflictError, JournalEnd
from .._values.entries import CallEnded, CallStarted, Emitted, Entry, HooksRan
from .._values.errors import StoreError
from .._values.events import Event
from .._values.masking import Mask

_LINGER = 0.005
"""Seconds that an entry may wait for others to share its commit, unless a flush needs it now."""

RECORD_LINGER = 0.05
"""The same for another runtime's session, which is only a record."""

_RECORDS = (CallStarted, CallEnded, HooksRan, Emitted)
_MAX_UNWRITTEN = 100

Pending = tuple[float, Entry | Event, int]
"""A time, an entry or an event, and how many hooks or tools led to it."""


class Journal(Protocol):
    """Where one thread's entries and events go."""

    @property
    def mask(self) -> Mask | None: ...

    def store(self, batch: Batch) -> asyncio.Future[None]: ...

    def publish(self, items: Sequence[Pending], *, are_stored: bool) -> None: ...


class Writer:
    """Commits one thread's entries in batches.

    After a failed commit the state in memory is ahead of the journal. An own thread then takes no
    more entries. Another runtime goes on regardless, so its entries are published all the same,
    and kept for `retry`.

    The thread passes itself to each call as the `journal`. If it were kept here, the two would make
    a cycle, and a dropped thread's history would stay in memory until the next full collection.
    """

    def __init__(self, state: State, loop: asyncio.AbstractEventLoop) -> None:
        self._state, self._loop = state, loop
        self.end = JournalEnd()
        """Where the journal ends, once the commits in flight are done."""
        self.error: StoreError | None = None
        self.behind: StoreError | None = None
        """In place of `error`, for another runtime's session."""
        self._unwritten: list[tuple[float, Entry]] = []
        self.from_inbox: list[int] = []
        self._pending: list[Pending] = []
        self._timer: asyncio.TimerHandle | None = None
        self._writing: asyncio.Future[None] | None = None

    def add(self, journal: Journal, item: Entry | Event, depth: int) -> None:
        self._pending.append((time.time(), item, depth))
        if self._timer is None:
            seconds = _LINGER if self._state.is_own else RECORD_LINGER
            self._timer = self._loop.call_later(seconds, self._commit, journal)

    @property
    def is_idle(self) -> bool:
        return not self._pending and (self._writing is None or self._writing.done())

    async def flush(self, journal: Journal) -> None:
        self._commit(journal)
        if self._writing and not self._writing.done():
            await asyncio.shield(self._writing)
        if error := self.error or self.behind:
            raise error.with_traceback(None)

    async def retry(self, journal: Journal) -> None:
        """Store the entries that are behind, if that works now. Nobody may add any meanwhile."""
        with contextlib.suppress(StoreError):
            await self.flush(journal)
        batch = self._batch(self._unwritten, journal.mask)
        try:
            await asyncio.shield(journal.store(batch))
        except ConflictError as error:
            self.error = error
        except StoreError:
            return
        self.behind, self._unwritten, self.end = None, [], batch.end
        self._state.head = self.end.head

    def _commit(self, journal: Journal) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._pending or self.error:
            return
        items, self._pending = self._pending, []
        entries = [(time, item) for time, item, _ in items if isinstance(item, Entry)]
        if self.behind:
            _after(self._writing, lambda: self._keep(journal, items))
        elif not entries:
            _after(self._writing, lambda: journal.publish(items, are_stored=False))
        else:
            batch = self._batch(entries, journal.mask)
            self.end, self.from_inbox = batch.end, []
            stored = journal.store(batch)
            writing = self._writing = self._loop.create_future()
            _after(stored, lambda: self._settle(journal, stored.exception(), batch, items, writing))

    def _batch(self, entries: Sequence[tuple[float, Entry]], mask: Mask | None) -> Batch:
        state, effect = self._state, self._state.next_effect
        return Batch(
            state.id,
            self.end,
            entries,
            state.status,
            tuple(state.approvals.values()),
            effect.due if effect else None,
            mask,
            self.from_inbox,
        )

    def _settle(
        self,
        journal: Journal,
        error: BaseException | None,
        batch: Batch,
        items: list[Pending],
        writing: asyncio.Future[None],
    ) -> None:
        writing.set_result(None)
        if error is None:
            journal.publish(items, are_stored=True)
            return
        failure = error if isinstance(error, StoreError) else StoreError(str(error))
        if self._state.is_own or (isinstance(error, ConflictError) and not self.behind):
            self.error = self.error or failure
            return
        if not self.behind:
            self.behind, self.end = failure, batch.after
        self.from_inbox += batch.from_inbox
        self._keep(journal, items)

    def _keep(self, journal: Journal, items: list[Pending]) -> None:
        journal.publish(items, are_stored=False)
        self._unwritten += [(time, item) for time, item, _ in items if isinstance(item, Entry)]
        # Past a limit, the oldest records of calls go. What the session's state is made of stays.
        records = [each for each in self._unwritten if isinstance(each[1], _RECORDS)]
        for each in records[:-_MAX_UNWRITTEN]:
            self._unwritten.remove(each)


def _after(future: asyncio.Future[None] | None, then: Callable[[], None]) -> None:
    if future is None or future.done():
        then()
    else:
        future.add_done_callback(lambda _: then())
