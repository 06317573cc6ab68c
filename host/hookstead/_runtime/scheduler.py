"""Who drives a thread, and when. The embedded scheduler's answer is always "this process"."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Protocol

from .._values.errors import HooksteadError, NotFoundError, StoreError
from .live import LiveThread

if TYPE_CHECKING:
    from .core import HostRuntime

_LONGEST_SLEEP = 3600.0
"""The loop's clock stands still while a laptop sleeps, so a far timer is set again on the way."""


class Scheduler(Protocol):
    def wake(self, thread: str) -> None:
        """Have some process call `driver.start` on a thread, and again if that process dies."""

    def wake_at(self, thread: str, due: float) -> None:
        """Likewise `driver.start_effects`, at a time in seconds since the epoch."""

    async def close(self) -> None: ...


class EmbeddedScheduler:
    def __init__(self, runtime: "HostRuntime") -> None:
        self._runtime = runtime
        self._timers: dict[str, tuple[float, asyncio.TimerHandle]] = {}

    def wake(self, thread: str) -> None:
        self._runtime.spawn(self._retry(thread, self._runtime.driver.start))

    def wake_at(self, thread: str, due: float) -> None:
        if earlier := self._timers.get(thread):
            if earlier[0] <= due:
                return  # That one sets the next.
            earlier[1].cancel()
        delay = min(max(due - time.time(), 0.001), _LONGEST_SLEEP)
        self._timers[thread] = due, self._runtime.loop.call_later(delay, self._ring, thread)

    def _ring(self, thread: str) -> None:
        del self._timers[thread]
        if not (self._runtime.closing or self._runtime.is_dry):
            self._runtime.spawn(self._retry(thread, self._runtime.driver.start_effects))

    async def _retry(self, thread: str, start: Callable[[LiveThread], Awaitable[None]]) -> None:
        pause = 0.25
        while True:
            try:
                with contextlib.suppress(NotFoundError):
                    await asyncio.shield(start(await self._runtime.threads.open(thread)))
            except StoreError as error:
                self._runtime.log.warning(f"{error} Trying again in {pause:g} s.", thread=thread)
                await asyncio.sleep(pause)
                pause = min(pause * 2, 30)
                continue
            except HooksteadError as error:
                self._runtime.log.error(str(error), thread=thread)
            return

    async def close(self) -> None:
        for _, timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
