"""A thread's entries on their way to disk, and the events that must not overtake them."""

import asyncio
import time
from collections.abc import Callable, Sequence
from typing import Protocol

from .._engine.state import State
from .._stores.store import Batch, JournalEnd
from .._values.entries import Entry
from .._values.errors import StoreError
from .._values.events import Event
from .._values.masking import Mask

_LINGER = 0.005
"""Seconds that an entry may wait for others to share its commit, unless a flush needs it now."""

RECORD_LINGER = 0.05
"""The same for another runtime's session, which is only a record."""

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

    After one failed commit it takes no more: the state in memory is ahead of the journal.
    """

    def __init__(self, state: State, journal: Journal, loop: asyncio.AbstractEventLoop) -> None:
        self._state, self._journal, self._loop = state, journal, loop
        self.end = JournalEnd()
        """Where the journal ends, once the commits in flight are done."""
        self.error: StoreError | None = None
        self.from_inbox: list[int] = []
        self._pending: list[Pending] = []
        self._timer: asyncio.TimerHandle | None = None
        self._writing: asyncio.Future[None] | None = None

    def add(self, item: Entry | Event, depth: int) -> None:
        self._pending.append((time.time(), item, depth))
        if self._timer is None:
            seconds = _LINGER if self._state.is_own else RECORD_LINGER
            self._timer = self._loop.call_later(seconds, self._commit)

    @property
    def is_idle(self) -> bool:
        return not self._pending and (self._writing is None or self._writing.done())

    async def flush(self) -> None:
        self._commit()
        if self._writing and not self._writing.done():
            await asyncio.shield(self._writing)
        if self.error:
            raise self.error

    def _commit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._pending or self.error:
            return
        items, self._pending = self._pending, []
        entries = [(time, item) for time, item, _ in items if isinstance(item, Entry)]
        if not entries:
            _after(self._writing, lambda: self._journal.publish(items, are_stored=False))
            return

        state, effect = self._state, self._state.next_effect
        batch = Batch(
            state.id,
            self.end,
            entries,
            state.status,
            tuple(state.approvals.values()),
            effect.due if effect else None,
            self._journal.mask,
            self.from_inbox,
        )
        self.end, self.from_inbox = batch.end, []
        stored = self._journal.store(batch)
        writing = self._writing = self._loop.create_future()
        _after(stored, lambda: self._settle(stored.exception(), items, writing))

    def _settle(
        self, error: BaseException | None, items: list[Pending], writing: asyncio.Future[None]
    ) -> None:
        writing.set_result(None)
        if error:
            failure = error if isinstance(error, StoreError) else StoreError(str(error))
            self.error = self.error or failure
        else:
            self._journal.publish(items, are_stored=True)


def _after(future: asyncio.Future[None] | None, then: Callable[[], None]) -> None:
    if future is None or future.done():
        then()
    else:
        future.add_done_callback(lambda _: then())
