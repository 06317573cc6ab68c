"""Events for WebSocket listeners.

Stored events are read back from the journal, whichever process or node wrote them. That gives one
order, and one cursor that a listener can come back with.
"""

import asyncio
import contextlib
import json
import math
from collections import deque
from collections.abc import AsyncIterator, Iterator
from typing import Any

from ..._runtime.core import HostRuntime
from ..._values import entries
from ..._values.entries import Record
from ..._values.entry_events import event_to_json, events_of
from ..._values.errors import StoreError
from ..._values.events import Event

_PER_ENTRY = 1000
"""An event's cursor is its entry's times this, plus its place among that entry's events."""

MAX_BEHIND = 16_000_000
"""Characters that a listener may have waiting. Past that it is dropped, and can reconnect."""


def numbered(record: Record) -> Iterator[dict[str, Any]]:
    for place, event in enumerate(events_of(record.thread, record.time, record.entry), 1):
        yield event_to_json(event) | {"cursor": record.cursor * _PER_ENTRY + place}


class Subscriber:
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
    def __init__(self, runtime: HostRuntime) -> None:
        self._runtime, self._store = runtime, runtime.store
        self.subscribers: dict[str | None, set[Subscriber]] = {}
        self._is_stale = False
        self._sent_until: dict[str, float] = {}
        self._unstored: deque[tuple[float, str, str]] = deque(maxlen=20_000)
        """Passing events that wait for the stored ones before them: time, thread and JSON."""
        self._pump: asyncio.Task[None] | None = None
        self._position: int | None = None
        self._cues_position = self._last_inbox = 0
        self._cues: asyncio.Task[None] | None = None
        self._has_cues = False
        self._is_shared = runtime.store.database.is_server

    async def start(self) -> None:
        self._cues_position = await self._store.cursor()
        self._runtime.bus.on_commit.append(self._on_commit)
        self._follow_audience()

    def _follow_audience(self) -> None:
        wanted = self._is_shared or self.subscribers
        self._runtime.bus.passing = self._passing if wanted else None

    def _passing(self, event: Event) -> None:
        text = json.dumps(event_to_json(event))
        self._on_passing(event.timestamp, event.thread, text)
        if self._is_shared and event.type != "hook.ended":
            sent = self._store.submit(lambda: self._store.database.broadcast(text))
            sent.add_done_callback(asyncio.Future.exception)  # It is only ever best effort.

    def heard(self, text: str) -> None:
        """Take the news from another process: a passing event, or "" for a commit."""
        if text:
            event = json.loads(text)
            self._on_passing(event["timestamp"], event["thread"], text)
        else:
            self._on_commit()
            self._has_cues = True
            if self._cues is None or self._cues.done():
                self._cues = self._runtime.spawn(self._take_cues())

    async def _take_cues(self) -> None:
        """Take up the work that other processes have written down and left."""
        kinds = (entries.TurnQueued, entries.Resumed, entries.EffectScheduled)
        while self._has_cues and not self._runtime.driver.draining:
            self._has_cues = False
            with contextlib.suppress(StoreError):
                end = await self._store.cursor()
                async for record in self._store.records(self._cues_position, kinds=kinds):
                    if isinstance(record.entry, entries.EffectScheduled):
                        self._runtime.scheduler.wake_at(record.thread, record.entry.effect.due)
                    else:
                        self._runtime.scheduler.wake(record.thread)
                self._cues_position = end
                inbox = await self._store.inbox_after(self._last_inbox)
                for thread, number in inbox:
                    self._last_inbox = max(self._last_inbox, number)
                    self._runtime.scheduler.wake(thread)
            await asyncio.sleep(0.05)

    def _on_commit(self, *_: object) -> None:
        if self.subscribers:
            self._is_stale = True
            self._start_pump()

    def _on_passing(self, time: float, thread: str, text: str) -> None:
        # From another node it can come too late: text, after the message that it was a piece of.
        is_late = time < self._sent_until.get(thread, 0)
        if (None in self.subscribers or thread in self.subscribers) and not is_late:
            self._unstored.append((time, thread, text))
            self._start_pump()

    def _start_pump(self) -> None:
        if self._pump is None or self._pump.done():
            self._pump = self._runtime.spawn(self._deliver())

    async def _deliver(self) -> None:
        while self._is_stale:
            self._is_stale = False
            try:
                await self._read()
            except StoreError:  # Listeners come back with their cursors once it is mended.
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
            if len(self._sent_until) > 10_000:
                self._sent_until.clear()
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
        self._follow_audience()
        try:
            now = await self._store.cursor()
            if self._position is None:
                self._position = now
                self._on_commit()
            yield subscriber, (now + 1) * _PER_ENTRY
        finally:
            self.subscribers[thread].discard(subscriber)
            if not self.subscribers[thread]:
                del self.subscribers[thread]
            if not self.subscribers:
                self._position = None
            self._follow_audience()

    async def history(self, thread: str | None, after: int) -> AsyncIterator[dict[str, Any]]:
        async for record in self._store.records(after // _PER_ENTRY - 1, thread):
            for event in numbered(record):
                if event["cursor"] > after:
                    yield event

    async def recent(self, thread: str | None, count: int) -> int:
        """Return a cursor that is `count` entries from the end."""
        return (await self._store.cursor_before(thread, count) + 1) * _PER_ENTRY
