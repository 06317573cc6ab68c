"""Who drives a thread, and when."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable
from typing import Protocol

from .._values.errors import HooksteadError, NotFoundError, StoreError
from .driver import Driver
from .live import LiveThread
from .tasks import Tasks
from .threads import Threads

_LONGEST_SLEEP = 3600.0
"""The loop's clock stands still while a laptop sleeps, so a far timer is set again on the way."""


class Scheduler(Protocol):
    """Decides which process drives a thread."""

    def wake(self, thread: str) -> None:
        """Have some process call `driver.start` on a thread, and again if that process dies."""

    def wake_at(self, thread: str, due: float) -> None:
        """Likewise `driver.start_effects`, at a time in seconds since the epoch."""

    async def close(self) -> None: ...


class EmbeddedScheduler:
    """Drives every thread in this process."""

    def __init__(
        self, tasks: Tasks, threads: Threads, driver: Driver, *, runs_effects: bool
    ) -> None:
        self._tasks, self._threads, self._driver = tasks, threads, driver
        self._runs_effects = runs_effects
        self._timers: dict[str, tuple[float, asyncio.TimerHandle]] = {}

    def wake(self, thread: str) -> None:
        self._tasks.spawn(self._retry(thread, self._driver.start))

    def wake_at(self, thread: str, due: float) -> None:
        if earlier := self._timers.get(thread):
            if earlier[0] <= due:
                return  # When the earlier timer fires, it sets the next.
            earlier[1].cancel()
        delay = min(max(due - time.time(), 0.001), _LONGEST_SLEEP)
        self._timers[thread] = due, self._tasks.loop.call_later(delay, self._on_timer, thread)

    def _on_timer(self, thread: str) -> None:
        del self._timers[thread]
        if self._runs_effects and not self._tasks.is_closing:
            self._tasks.spawn(self._retry(thread, self._driver.start_effects))

    async def _retry(self, thread: str, start: Callable[[LiveThread], Awaitable[None]]) -> None:
        pause = 0.25
        while True:
            try:
                with contextlib.suppress(NotFoundError):
                    await asyncio.shield(start(await self._threads.open(thread)))
            except StoreError as error:
                self._tasks.log.warning(f"{error} Trying again in {pause:g} s.", thread=thread)
                await asyncio.sleep(pause)
                pause = min(pause * 2, 30)
                continue
            except HooksteadError as error:
                self._tasks.log.error(str(error), thread=thread)
            return

    async def close(self) -> None:
        for _, timer in self._timers.values():
            timer.cancel()
        self._timers.clear()
