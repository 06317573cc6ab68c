"""A thread in memory: its state, the lock on it, and the entries on their way to disk."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import TYPE_CHECKING

from .._engine.state import State
from .._hooks.plugin_set import Chains, PluginSet
from .._stores.schema import damaged
from .._stores.store import Batch
from .._values.entries import Answered, EffectScheduled, Entry, Resumed, StopRequested, TurnEnded
from .._values.errors import HooksteadError, InvalidError, StoreError
from .._values.events import Event
from .._values.models import Model
from .._values.sessions import Session

if TYPE_CHECKING:
    from .core import Runtime

_LINGER = 0.005
"""Seconds that an entry may wait for others to share its commit, unless a promise needs it now."""

Pending = tuple[float, Entry | Event, int]
"""A time; an entry, or an event that must not overtake one; and how deep in reactions it is."""


class LiveThread:
    """`async with live:` holds the thread, and leaving waits until what was written is on disk.

    Holders in one process share the lock. If another process has it, this one is a guest: it reads
    the journal, and what it appends goes to the inbox, for the owner to take.
    """

    plugins: PluginSet
    session: Session

    def __init__(self, runtime: "Runtime", id: str, *, is_new: bool = False) -> None:
        self.runtime, self.id = runtime, id
        self.state = State(id)
        self.owned = False
        self.holds = 0
        self.has_mail = False
        self.may_seize = False
        """The scheduler has found the owner silent. The journal's fence keeps that one out."""
        self.chained: tuple[PluginSet | None, Chains] = None, {}
        self.session_open = False
        self.models: dict[str, str | Model] = {}
        """By turn, a model that was given in this process and is not in the journal."""
        self.tally: dict[str, list[float]] = {}
        self.driver: asyncio.Task[None] | None = None
        self.drive_again = False
        self.is_driven = self.interrupted = False
        self.effects: asyncio.Task[None] | None = None

        self.lingering: asyncio.Task[None] | None = None

        self._may_share = False
        self._is_new, self._locked, self._stirred = is_new, False, False
        self._changing = asyncio.Lock()
        self._stored_head = 0
        self._pending: list[Pending] = []
        self._outbox: list[Entry] = []
        self._taken: set[int] = set()
        self._from_inbox: list[int] = []
        self._timer: asyncio.TimerHandle | None = None
        self._writing: asyncio.Future[None] | None = None
        self._error: StoreError | None = None
        self._created = 0.0
        self._waiters: list[asyncio.Future[None]] = []
        self._backlog: list[tuple[Entry, int]] = []
        self._submitting: asyncio.Task[None] | None = None

    # Holding

    async def __aenter__(self) -> "LiveThread":
        self.holds += 1
        try:
            if self._error:
                raise self._error
            if not self.owned:
                async with self._changing:
                    if not self.owned:
                        await self._claim()
        except BaseException:
            await self._let_go()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.flush()
        finally:
            await self._let_go()
        # Only a write wakes it. A look at a thread that was cut off does not set it going.
        if self._stirred and (self.state.has_work or self.has_mail):
            self.runtime.driver.wake(self)
        self._stirred = self._stirred and bool(self.holds)

    @contextlib.asynccontextmanager
    async def held_lazily(self) -> AsyncIterator["LiveThread"]:
        """Hold the thread, and let go a moment later, without waiting for the disk.

        This is for records that promise nothing. A caller who comes back at once finds it held.
        """
        await self.__aenter__()
        try:
            yield self
        finally:
            if not self.owned or self._error:
                await self.__aexit__()
            elif self._may_share:
                self.holds -= 1
            else:
                self._may_share = True
                self.lingering = self.runtime.spawn(self._linger())

    async def _linger(self) -> None:
        await asyncio.sleep(_LINGER * 10)
        self._may_share = False
        await self.__aexit__()

    @contextlib.asynccontextmanager
    async def alone(self) -> AsyncIterator["LiveThread"]:
        """Keep everyone else out, without reading the journal. Afterwards nothing is remembered."""
        await self.quiet()
        async with self._changing:
            if self.holds or not await self.runtime.store.lock(self.id):
                raise InvalidError(
                    f"The thread {self.id} is in use. Cancel its turn, and try again."
                )
            try:
                yield self
            finally:
                self._forget()
                await self.runtime.store.unlock(self.id)

    async def _claim(self) -> None:
        store = self.runtime.store
        self._locked = self._locked or await store.lock(self.id)
        mail: Sequence[tuple[int, Entry]] = ()
        if not (self._is_new or (store.database.is_private and self.state.head)):
            mail = await self._catch_up()
        if mail and self.state.head:
            await self.runtime.settle_in(self)
        self._is_new, self.owned = False, self._locked or self.may_seize
        self.has_mail = bool(mail) and not self.owned
        if self.owned:
            self.runtime.driver.watch(self)
            self._take(mail)
        self.notify()

    async def _catch_up(self) -> Sequence[tuple[int, Entry]]:
        while True:
            news = await self.runtime.store.news(self.id, self.state.head)
            if self.state.head and news.created != self._created:  # Another process deleted it.
                self._forget()
                continue
            try:
                for entry in news.entries:
                    self.state.apply(entry)
            except (ValueError, LookupError) as error:
                self._forget()
                raise damaged(self.id, error) from None
            self._stored_head, self._created = self.state.head, news.created
            if self.state.head >= news.head:
                return news.mail

    async def _let_go(self) -> None:
        self.holds -= 1
        if self.holds == 0:
            async with self._changing:
                if self.holds == 0:
                    await self._release()

    async def _release(self) -> None:
        self.owned = self.may_seize = False
        if self._error:
            self._forget()
        if self._locked:
            self._locked = False
            await self.runtime.store.unlock(self.id)

    def _forget(self) -> None:
        """Drop all that is in memory. The next holder reads what is really stored."""
        self.state, self._stored_head, self._error, self._writing = State(self.id), 0, None, None
        self._pending, self._from_inbox, self._taken = [], [], set()

    async def check_mail(self) -> None:
        async with self:
            if self.owned:
                self._take((await self.runtime.store.news(self.id, 2**62)).mail)

    def _take(self, mail: Sequence[tuple[int, Entry]]) -> None:
        for number, entry in mail:
            if number not in self._taken and self.state.head:
                self._taken.add(number)
                self._from_inbox.append(number)
                is_late = type(entry) is Answered and entry.approval not in self.state.approvals
                self.append(Resumed() if is_late else entry)  # The first answer stands.

    # Writing

    def append(self, entry: Entry, depth: int = 0) -> None:
        """Add an entry, while holding the thread. It is durable after the next `flush`."""
        if self._error:
            raise self._error
        self._stirred = True
        if not self.owned:
            self._outbox.append(entry)
            return
        turn = self.state.turn
        self.state.apply(entry)
        self._queue(entry, max(depth, turn.request.depth) if turn else depth)
        if type(entry) in (TurnEnded, Answered):
            self.notify()
        elif type(entry) is StopRequested and entry.at_once and turn and turn.stop is entry:
            self.runtime.driver.interrupt(self)

    def announce(self, event: Event, depth: int = 0) -> None:
        """Publish an event that is not stored, in its place among those that are."""
        if self._pending or (self._writing and not self._writing.done()):
            self._queue(event, depth)
        else:
            self.runtime.bus.publish(self, [(event.timestamp, event, depth)])

    def _queue(self, item: Entry | Event, depth: int) -> None:
        self._pending.append((time.time(), item, depth))
        if self._timer is None:
            self._timer = self.runtime.loop.call_later(_LINGER, self._commit)

    def submit(self, entry: Entry, depth: int = 0) -> None:
        """Add an entry, without holding the thread and without waiting."""
        if self.is_driven and not self._backlog and not self._error:
            self.append(entry, depth)
            return
        self._backlog.append((entry, depth))
        if self._submitting is None or self._submitting.done():
            self._submitting = self.runtime.spawn(self._submit())

    async def _submit(self) -> None:
        try:
            while self._backlog:
                async with self:
                    backlog, self._backlog = self._backlog, []
                    for entry, depth in backlog if self.state.head else ():
                        self.append(entry, depth)
        except HooksteadError:
            self._backlog = []
            raise

    async def submitted(self) -> None:
        """Wait for the entries that were given to `submit`."""
        if task := self._submitting:
            try:
                await asyncio.shield(task)
            finally:
                if task is self._submitting and task.done():
                    self._submitting = None

    async def quiet(self) -> None:
        """Wait until nothing is being written in the background."""
        waits = [self.submitted(), *([asyncio.shield(self.lingering)] if self.lingering else [])]
        await asyncio.gather(*waits, return_exceptions=True)

    async def flush(self) -> None:
        if self._outbox:
            entries, self._outbox, self.has_mail = self._outbox, [], True
            await self.runtime.store.post(self.id, entries, self.plugins.mask_or_none)
        self._commit()
        if self._writing and not self._writing.done():
            await asyncio.shield(self._writing)
        if self._error:
            raise self._error

    def _commit(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None
        if not self._pending or self._error:
            return
        state, items, self._pending = self.state, self._pending, []
        entries = [(time, item) for time, item, _ in items if isinstance(item, Entry)]
        if not entries:
            self._after(self._writing, lambda: self.runtime.bus.publish(self, items))
            return

        if self._stored_head == 0:
            self._created = entries[0][0]
        effect = state.next_effect
        batch = Batch(
            self.id,
            self._stored_head,
            entries,
            state.status,
            tuple(state.approvals.values()),
            effect.due if effect else None,
            self.plugins.mask_or_none,
            self._from_inbox,
            self._created,
        )
        self._stored_head, self._from_inbox = state.head, []
        stored = self.runtime.store.append(batch)
        writing = self._writing = self.runtime.loop.create_future()

        def done() -> None:
            error = stored.exception()
            if error is None:
                self._committed(batch, items)
            elif self.state is state and self._error is None:
                self._error = error if isinstance(error, StoreError) else StoreError(str(error))
                if not self.holds:
                    self._forget()
            writing.set_result(None)

        self._after(stored, done)

    @staticmethod
    def _after(future: "asyncio.Future[None] | None", then: Callable[[], None]) -> None:
        if future is None or future.done():
            then()
        else:
            future.add_done_callback(lambda _: then())

    def _committed(self, batch: Batch, items: list[Pending]) -> None:
        for _, entry in batch.entries if batch.due is not None else ():
            if type(entry) is EffectScheduled:
                self.runtime.scheduler.wake_at(self.id, entry.effect.due)
        self.runtime.bus.committed(self, items)

    # Waiting

    def notify(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)

    async def changed(self) -> None:
        """Wait until a turn may have ended, or an approval may have been answered."""
        waiter = self.runtime.loop.create_future()
        self._waiters.append(waiter)
        await waiter
