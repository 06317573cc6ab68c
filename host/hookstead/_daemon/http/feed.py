"""Events for WebSocket listeners.

Stored events are read back from the journal, whichever process or node wrote them. That gives one
order, and one cursor that a listener can come back with.
"""

import asyncio
import contextlib
import json
import math
from collections import deque
from collections.abc import AsyncIterator
from typing import Any

from ..._runtime.bus import Bus
from ..._runtime.tasks import Tasks
from ..._stores.store import Store
from ..._values.bounded import BoundedDict
from ..._values.cursors import cursor_after, entry_before, numbered
from ..._values.entry_events import event_to_json
from ..._values.errors import StoreError
from ..._values.events import Event

MAX_BEHIND = 16_000_000
"""Characters that a listener may have waiting. Past that it is dropped, and can reconnect."""


class Subscriber:
    """One WebSocket's queue of events."""

    def __init__(self, thread: str | None) -> None:
        self.thread = thread
        self.dropped = asyncio.Event()
        self._waiting: deque[tuple[int | None, str]] = deque()
        self._size = 0
        self._ready = asyncio.Event()

    def offer(self, cursor: int | None, text: str) -> None:
        if self._size > MAX_BEHIND:
            self._waiting.clear()
            self.dropped.set()
        if not self.dropped.is_set():
            self._waiting.append((cursor, text))
            self._size += len(text)
            self._ready.set()

    async def next(self) -> tuple[int | None, str]:
        while not self._waiting:
            self._ready.clear()
            await self._ready.wait()
        self._size -= len(self._waiting[0][1])
        return self._waiting.popleft()


class Feed:
    """Offers each new event to the subscribers that want it."""

    def __init__(self, store: Store, tasks: Tasks, bus: Bus) -> None:
        self._store, self._tasks, self._bus = store, tasks, bus
        self.subscribers: dict[str | None, set[Subscriber]] = {}
        self._is_stale = False
        self._sent_until: BoundedDict[str, float] = BoundedDict(10_000)
        self._unstored: deque[tuple[float, str, str]] = deque(maxlen=20_000)
        """Unstored events that wait for the stored ones before them: time, thread and JSON."""
        self._pump: asyncio.Task[None] | None = None
        self._position: int | None = None
        bus.on_commit.append(self._on_commit)
        self._follow_subscribers()

    def _follow_subscribers(self) -> None:
        """Unstored events cost each turn time, so ask for them only while someone may want them."""
        others = [each for each in self._bus.on_unstored if each != self._on_own_unstored]
        is_wanted = self._store.is_server or self.subscribers
        self._bus.on_unstored = [*others, self._on_own_unstored] if is_wanted else others

    def _on_own_unstored(self, event: Event) -> None:
        text = json.dumps(event_to_json(event))
        self._on_unstored(event.timestamp, event.thread, text)
        if self._store.is_server and event.type != "hook.ended":
            self._store.broadcast(text)

    def on_notification(self, text: str) -> None:
        """Handle what another process sent: an event that is not stored, or "" for a commit."""
        if text:
            event = json.loads(text)
            self._on_unstored(event["timestamp"], event["thread"], text)
        else:
            self._on_commit()

    def _on_commit(self, *_: object) -> None:
        if self.subscribers:
            self._is_stale = True
            self._start_pump()

    def _on_unstored(self, time: float, thread: str, text: str) -> None:
        # Streamed text from another node can arrive after the message that it was a piece of.
        is_late = time < self._sent_until.get(thread, 0)
        if (None in self.subscribers or thread in self.subscribers) and not is_late:
            self._unstored.append((time, thread, text))
            self._start_pump()

    def _start_pump(self) -> None:
        if self._pump is None or self._pump.done():
            self._pump = self._tasks.spawn(self._deliver())

    async def _deliver(self) -> None:
        while self._is_stale:
            self._is_stale = False
            try:
                await self._read()
            except StoreError:  # Subscribers reconnect with their cursors.
                self.drop_all()
        self._offer_unstored(until=math.inf)

    def drop_all(self) -> None:
        for subscriber in set().union(*self.subscribers.values()):
            subscriber.dropped.set()

    def _offer_unstored(self, until: float) -> None:
        while self._unstored and self._unstored[0][0] <= until:
            _, thread, text = self._unstored.popleft()
            self._offer(thread, None, text)

    async def _read(self) -> None:
        if self._position is None:
            return
        async for record in self._store.records(self._position):
            if self._position is None:
                return
            self._position = max(self._position, record.cursor)
            self._offer_unstored(until=record.time)
            self._sent_until[record.thread] = record.time
            if None in self.subscribers or record.thread in self.subscribers:
                for event in numbered(record):
                    self._offer(record.thread, event["cursor"], json.dumps(event))

    def _offer(self, thread: str, cursor: int | None, text: str) -> None:
        for key in (None, thread):
            for subscriber in self.subscribers.get(key, ()):
                subscriber.offer(cursor, text)

    @contextlib.asynccontextmanager
    async def subscribe(self, thread: str | None) -> AsyncIterator[tuple[Subscriber, int]]:
        """Yield a listener, and a cursor after which it is offered every stored event."""
        subscriber = Subscriber(thread)
        self.subscribers.setdefault(thread, set()).add(subscriber)
        self._follow_subscribers()
        try:
            now = await self._store.cursor()
            if self._position is None:
                self._position = now
                self._on_commit()
            yield subscriber, cursor_after(now)
        finally:
            self.subscribers[thread].discard(subscriber)
            if not self.subscribers[thread]:
                del self.subscribers[thread]
            if not self.subscribers:
                self._position = None
            self._follow_subscribers()

    async def history(self, thread: str | None, after: int) -> AsyncIterator[dict[str, Any]]:
        async for record in self._store.records(entry_before(after), thread):
            for event in numbered(record):
                if event["cursor"] > after:
                    yield event

    async def recent(self, thread: str | None, count: int) -> int:
        """Return a cursor that is `count` entries from the end."""
        return cursor_after(await self._store.cursor_before(thread, count))
