"""A turn's events as an async iterator."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable

from .. import events
from .._values.convert import plain, wire
from .._values.events import Event
from .._values.ids import is_within
from .._values.sessions import TurnResult
from .bus import Bus

OnSent = Callable[[str, str], None]
"""Is called with the ids of a thread and its new turn, before the turn has any event."""


class _TurnListener:
    """Queues the events of one turn and its sub-agents, and none of the turns around it."""

    def __init__(self) -> None:
        self.queue: asyncio.Queue[Event | None] = asyncio.Queue()
        self.thread = self.turn = ""
        self.end: Event | None = None
        self._is_running = False

    def follow(self, thread: str, turn: str) -> None:
        self.thread, self.turn = thread, turn

    def __call__(self, event: Event) -> None:
        is_ours = event.thread == self.thread and event.data.get("turn") == self.turn
        if is_ours and event.type == events.TURN_STARTED:
            self._is_running = True
        if is_ours and event.type == events.TURN_ENDED:
            self.end, self._is_running = event, event.data["status"] == "waiting"
        elif self._is_running and is_within(event.thread, self.thread):
            self.queue.put_nowait(event)

    def last_event(self, result: TurnResult) -> Event:
        if self.end and self.end.data["status"] == result.status:
            return self.end
        # The turn waits behind another, or another process has run it.
        data = {
            "turn": self.turn,
            "status": result.status,
            "text": result.text,
            "output": plain.unstructure(result.output),
            "usage": wire.unstructure(result.usage),
            "hooks": {},
        }
        return Event(str(events.TURN_ENDED), data, thread=self.thread, timestamp=time.time())


async def stream_turn(
    bus: Bus, run: Callable[[OnSent], Awaitable[TurnResult]]
) -> AsyncGenerator[Event, None]:
    """Yield the events of the turn that `run` runs. The last is always its `turn.ended`."""
    listener = _TurnListener()
    bus.listeners.append(listener)
    running = asyncio.ensure_future(run(listener.follow))
    running.add_done_callback(lambda _: listener.queue.put_nowait(None))
    try:
        while event := await listener.queue.get():
            yield event
    finally:
        bus.listeners.remove(listener)
        if running.cancel():
            await asyncio.wait([running])
    yield listener.last_event(running.result())
