"""A thread's entries on their way to disk, and the events that must not overtake them."""

import asyncio
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from .._stores.store import Batch, JournalEnd
from .._values.entries import EffectScheduled, Entry
from .._values.errors import StoreError
from .._values.events import Event

if TYPE_CHECKING:
    from .live import LiveThread

_LINGER = 0.005
"""Seconds that an entry may wait for others to share its commit, unless a promise needs it now."""

RECORD_LINGER = 0.05
"""The same for a client's session, which is only a record."""

Pending = tuple[float, Entry | Event, int]
"""A time, an entry or an event, and how deep in reactions it is."""


class Writer:
    """After one failed commit it takes no more: the state in memory is ahead of the journal."""

    def __init__(self, live: "LiveThread") -> None:
        self._live, self._runtime = live, live.runtime
        self.mark = JournalEnd()
        """Where the journal ends, once the commits in flight are done."""
        self.error: StoreError | None = None
        self.from_inbox: list[int] = []
        self._pending: list[Pending] = []
        self._timer: asyncio.TimerHandle | None = None
        self._writing: asyncio.Future[None] | None = None

    def add(self, item: Entry | Event, depth: int) -> None:
        self._pending.append((time.time(), item, depth))
        if self._timer is None:
            seconds = _LINGER if self._live.state.is_own else RECORD_LINGER
            self._timer = self._runtime.loop.call_later(seconds, self._commit)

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
        live, items, self._pending = self._live, self._pending, []
        entries = [(time, item) for time, item, _ in items if isinstance(item, Entry)]
        if not entries:
            _after(self._writing, lambda: self._runtime.bus.publish(live, items))
            return

        state, effect = live.state, live.state.next_effect
        batch = Batch(
            live.id,
            self.mark,
            entries,
            state.status,
            tuple(state.approvals.values()),
            effect.due if effect else None,
            live.plugins.mask_or_none,
            self.from_inbox,
        )
        self.mark, self.from_inbox = batch.end, []
        is_alone = not self._runtime.serves_all and len(self._runtime.driver.tasks) <= 1
        stored = self._runtime.store.append(batch, is_alone=is_alone)
        writing = self._writing = self._runtime.loop.create_future()
        _after(stored, lambda: self._settle(stored.exception(), items, writing))

    def _settle(
        self, error: BaseException | None, items: list[Pending], writing: asyncio.Future[None]
    ) -> None:
        writing.set_result(None)
        if error:
            failure = error if isinstance(error, StoreError) else StoreError(str(error))
            self.error = self.error or failure
            return
        for _, item, _ in items:
            if type(item) is EffectScheduled:
                self._runtime.scheduler.wake_at(self._live.id, item.effect.due)
        self._runtime.bus.committed(self._live, items)


def _after(future: asyncio.Future[None] | None, then: Callable[[], None]) -> None:
    if future is None or future.done():
        then()
    else:
        future.add_done_callback(lambda _: then())
