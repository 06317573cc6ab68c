"""A thread in memory: its state, and the lock on it."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence

from attrs import frozen

from .._authoring.capabilities import Capability
from .._engine.state import State
from .._plugins.plugin_set import Chains, PluginSet
from .._plugins.surroundings import Roots
from .._stores.schema import damaged
from .._stores.store import Batch, Store
from .._values.bounded import BoundedDict
from .._values.entries import (
    Answered,
    EffectScheduled,
    Entry,
    Resumed,
    StopRequested,
    TurnEnd,
    images_of,
)
from .._values.errors import HooksteadError, InvalidError, StoreError
from .._values.events import Event
from .._values.masking import Mask
from .._values.models import Model
from .._values.sessions import Session
from . import snapshots
from .tasks import Tasks
from .writer import RECORD_LINGER, Pending, Writer

Inbox = Sequence[tuple[int, Entry]]

_RETRY_SECONDS = 5.0
GUEST_PAUSE = 0.1
"""Seconds between tries for a thread that another process holds."""


@frozen(kw_only=True)
class ThreadCallbacks:
    """What a thread needs from the parts of the host that are built on it."""

    bind: Callable[["LiveThread"], Awaitable[None]]
    """Sets the thread's `plugins` and `session`."""
    on_owned: Callable[["LiveThread"], None]
    on_work: Callable[["LiveThread"], None]
    """A write has left the thread with work to do."""
    on_effect: Callable[[str, float], None]
    publish: Callable[["LiveThread", Sequence[Pending], bool], None]
    is_alone: Callable[[], bool]
    """Says that no other turn would wait while this one commits on the event loop."""


class LiveThread:
    """`async with live:` holds the thread, and leaving waits until what was written is on disk.

    Holders in one process share the lock. If another process has it, this one is a guest: it reads
    the journal, and what it appends goes to the inbox, for the owner to take.
    """

    __slots__ = (
        *("__weakref__", "_backlog", "_callbacks", "_changing", "_has_written", "_is_new"),
        *("_lacks_images", "_lingering", "_locked", "_may_share", "_outbox", "_retrying"),
        *("_snapshot_head", "_spawn", "_store", "_submitting", "_taken", "_waiters", "_writer"),
        *("chained", "drive_again", "driver", "effects", "has_inbox", "holds", "id"),
        *("interrupted", "is_driven", "loop", "models", "owned", "plugins", "refreshed"),
        *("reported", "session", "session_open", "standing", "state", "tally", "told", "top"),
        *("unshown",),
    )
    plugins: PluginSet
    session: Session

    def __init__(
        self,
        id: str,
        store: Store,
        tasks: Tasks,
        callbacks: ThreadCallbacks,
        *,
        is_new: bool = False,
    ) -> None:
        self.id, self.loop = id, tasks.loop
        self._store, self._spawn, self._callbacks = store, tasks.spawn, callbacks
        self._forget()

        self.holds = 0
        self.owned = self.has_inbox = False
        self._is_new = is_new
        self._locked = self._has_written = False
        self._changing = asyncio.Lock()
        self._outbox: list[Entry] = []
        self._backlog: list[tuple[Entry, int]] = []
        self._submitting: asyncio.Task[None] | None = None
        self._lingering: tuple[asyncio.Task[None], ...] = ()
        """The `_linger` tasks. A task that saves a snapshot can outlast the tasks after it."""
        self._retrying: asyncio.Task[None] | None = None
        self._may_share = False
        self._waiters: list[asyncio.Future[None]] = []

        # What the other parts of the runtime keep for this thread.
        self.chained: tuple[object, Chains] = None, {}
        """The cache of `Agents.chains`: its key, and the thread's hooks."""
        self.refreshed: dict[str, Capability] = {}
        """While a turn is driven, what its capabilities' `refresh` returned."""
        self.session_open = False
        self.top: LiveThread | None = None
        """For a sub-agent, the thread of the whole session. Its person is the one to tell."""
        self.told: BoundedDict[str, bool] = BoundedDict(200)
        """By a notice's id, whether it counts as told. Without an entry, the journal says."""
        self.standing: dict[Roots, list[str]] = {}
        """By project, what was wrong with its plugins or the host at the last look."""
        self.unshown: deque[str] = deque(maxlen=20)
        """The notices that wait for a reply to the client."""
        self.models: dict[str, str | Model] = {}
        """By turn, a model that was given in this process and is not in the journal."""
        self.reported: dict[str, str] = {}
        """The model and the permission mode that the client has last named."""
        self.tally: dict[str, list[float]] = {}
        self.driver: asyncio.Task[None] | None = None
        self.effects: asyncio.Task[None] | None = None
        self.is_driven = self.drive_again = self.interrupted = False

    def _forget(self) -> None:
        """Start from nothing. The next holder reads what is really stored."""
        self.state = State(self.id)
        self._writer = Writer(self.state, self.loop)
        self._taken: set[int] = set()
        self._lacks_images = False
        self._snapshot_head = 0

    @property
    def is_stored(self) -> bool:
        return self._writer.end.head > 0

    # Holding

    async def __aenter__(self) -> "LiveThread":
        self.holds += 1
        try:
            if not self.owned:
                await self.claim()
            if self._writer.error:
                raise self._writer.error
        except BaseException:
            await self._release()
            raise
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.flush()
        finally:
            await self._release()
        # Only a write wakes the driver. Reading a thread that was cut off does not resume it.
        if self._has_written and (self.state.has_work or self.has_inbox):
            self._callbacks.on_work(self)
        self._has_written = self._has_written and bool(self.holds)

    @contextlib.asynccontextmanager
    async def held_lazily(self) -> AsyncIterator["LiveThread"]:
        """Hold the thread, and let go a moment later, without waiting for the disk.

        This is for other runtimes' sessions, whose records no caller waits for.
        """
        await self.__aenter__()
        try:
            yield self
        finally:
            if self._writer.behind and self.owned:
                # The person is told, and the session goes on.
                with contextlib.suppress(StoreError):
                    await self.__aexit__()
            elif not self.owned or self._writer.error:
                await self.__aexit__()
            elif self._may_share:
                self.holds -= 1
            else:
                self._may_share = True
                earlier = (task for task in self._lingering if not task.done())
                self._lingering = (*earlier, self._spawn(self._linger()))

    async def _linger(self) -> None:
        await asyncio.sleep(RECORD_LINGER)
        self._may_share = False
        try:
            await self._renew_snapshot()
        finally:
            await self.__aexit__()

    async def _renew_snapshot(self) -> None:
        is_due = self.state.head >= self._snapshot_head + snapshots.EVERY
        # An own thread is held here if a session comes with its id. A snapshot has no history.
        if is_due and not (self.state.is_own or self._store.is_private):
            self._snapshot_head = self.state.head
            with contextlib.suppress(StoreError):  # Without one, a restart only takes longer.
                await self.flush()
                await snapshots.renew(self._store, self.id)

    @contextlib.asynccontextmanager
    async def alone(self) -> AsyncIterator["LiveThread"]:
        """Keep everyone else out, without reading the journal. Afterwards nothing is remembered."""
        await self.quiet()
        async with self._changing:
            if self.holds or not await self._store.lock(self.id):
                raise InvalidError(
                    f"The thread {self.id} is in use. Cancel its turn, and try again."
                )
            try:
                yield self
            finally:
                self._forget()
                await self._store.unlock(self.id)

    async def claim(self) -> None:
        """Bring a held thread up to date, and become its owner if no other process is."""
        async with self._changing:
            if not self.owned:
                await self._lock_and_catch_up()

    async def _lock_and_catch_up(self) -> None:
        store = self._store
        if not self._locked:
            self._locked = True  # If this wait is cancelled, the lock may have been taken.
            self._locked = await store.lock(self.id)
        if self._writer.behind and self._locked:
            await self._writer.retry(self)
        # A commit may have failed after the last holder had been cancelled.
        if self._writer.error or (self._writer.behind and not self._locked):
            self._forget()
        inbox: Inbox = ()
        if not (self._is_new or self._writer.behind or (store.is_private and self.state.head)):
            inbox = await self._catch_up()
        if inbox and self.state.head:
            await self._callbacks.bind(self)
        self._is_new, self.owned = False, self._locked
        self.has_inbox = bool(inbox) and not self.owned
        if self.owned:
            self._callbacks.on_owned(self)
            self._take_inbox(inbox)
        self.wake_waiters()

    async def _catch_up(self) -> Inbox:
        if not self.state.head:
            self._writer.end = await snapshots.restore(self._store, self.state)
            self._snapshot_head = self.state.head
            self._lacks_images = any(self.state.images())
        while True:
            updates = await self._store.updates(self.id, self.state.head)
            if self.state.head and updates.end.created != self._writer.end.created:
                self._forget()  # Another process has deleted it.
                continue
            try:
                for entry in updates.entries:
                    self.state.apply(entry)
            except (ValueError, LookupError) as error:
                self._forget()
                raise damaged(self.id, error) from None
            self._writer.end = updates.end
            self._lacks_images |= any(map(images_of, updates.entries))
            if self.state.head >= updates.end.head:
                break
        if self._lacks_images:  # Only now, so that those of a compacted history are never read.
            await self._store.load_images(self.id, self.state.images())
            self._lacks_images = False
        return updates.inbox

    async def _release(self) -> None:
        self.holds -= 1
        if self.holds:
            return
        async with self._changing:
            if self.holds:
                return
            self.owned = False
            if self._writer.error:
                self._forget()
            if self._locked:
                self._locked = False
                await self._store.unlock(self.id)

    async def check_inbox(self) -> None:
        async with self:
            if self.owned:
                self._take_inbox((await self._store.updates(self.id, 2**62)).inbox)

    def _take_inbox(self, inbox: Inbox) -> None:
        for number, entry in inbox:
            if number not in self._taken and self.state.head:
                self._taken.add(number)
                self._writer.from_inbox.append(number)
                is_late = type(entry) is Answered and entry.approval not in self.state.approvals
                self.append(Resumed() if is_late else entry)  # The first answer stands.

    # Writing

    def append(self, entry: Entry, depth: int = 0) -> None:
        """Add an entry, while holding the thread. It is durable after the next `flush`."""
        if self._writer.error:
            raise self._writer.error
        self._has_written = True
        if not self.owned:
            self._outbox.append(entry)
            return
        turn = self.state.turn
        self.state.apply(entry)
        self._writer.add(self, entry, max(depth, turn.request.depth) if turn else depth)
        if type(entry) in (TurnEnd, Answered):
            self.wake_waiters()
        elif type(entry) is StopRequested and entry.at_once and turn and turn.stop is entry:
            self._interrupt()

    def _interrupt(self) -> None:
        if self.driver and self.is_driven and not self.interrupted:
            self.interrupted = True
            # Never from within the driver's own step, where the cancel could land anywhere.
            self.loop.call_soon(lambda: self.interrupted and self.driver and self.driver.cancel())

    def announce(self, event: Event, depth: int = 0) -> None:
        """Publish an event that is not stored, in its place among those that are."""
        if self._writer.is_idle:
            self.publish([(event.timestamp, event, depth)], are_stored=False)
        else:
            self._writer.add(self, event, depth)

    async def flush(self) -> None:
        if self._outbox:
            entries, self._outbox, self.has_inbox = self._outbox, [], True
            await self._store.post(self.id, entries, self.mask)
        await self._writer.flush(self)

    def submit(self, entry: Entry, depth: int = 0) -> None:
        """Add an entry, without holding the thread and without waiting."""
        is_held = self.is_driven or (self.owned and self.state.head and not self.state.is_own)
        if is_held and not self._backlog and not self._writer.error:
            self.append(entry, depth)
            return
        self._backlog.append((entry, depth))
        if self._submitting is None or self._submitting.done():
            self._submitting = self._spawn(self._submit())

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

    # For the writer

    @property
    def mask(self) -> Mask | None:
        return self.plugins.mask_or_none

    def store(self, batch: Batch) -> asyncio.Future[None]:
        is_alone = self._callbacks.is_alone()
        return self._store.append(batch, is_alone=is_alone, can_wait=self.state.is_own)

    def publish(self, items: Sequence[Pending], *, are_stored: bool) -> None:
        for _, item, _ in items:
            if type(item) is EffectScheduled:
                self._callbacks.on_effect(self.id, item.effect.due)
        self._callbacks.publish(self, items, are_stored)
        if self._writer.behind and (self._retrying is None or self._retrying.done()):
            self._retrying = self._spawn(self._retry())

    async def _retry(self) -> None:
        """The session may have ended, so do not leave it to its next call."""
        while self._writer.behind:
            await asyncio.sleep(_RETRY_SECONDS)
            with contextlib.suppress(StoreError):
                async with self:
                    pass

    # Waiting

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
        tasks = (self._submitting, *self._lingering)
        if busy := [task for task in tasks if task and not task.done()]:
            await asyncio.wait(busy)

    async def changed(self) -> None:
        """Wait until a turn may have ended, or an approval may have been answered."""
        waiter = self.loop.create_future()
        self._waiters.append(waiter)
        await waiter

    def wake_waiters(self) -> None:
        waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            if not waiter.done():
                waiter.set_result(None)
