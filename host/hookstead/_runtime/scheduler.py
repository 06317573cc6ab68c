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

_LONGEST_SLEEP = 5.0
"""The loop's clock stands still while a laptop sleeps, so look at the wall clock this often."""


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
        self._due: dict[str, float] = {}
        self._timer: asyncio.TimerHandle | None = None

    def wake(self, thread: str) -> None:
        self._tasks.spawn(self._retry(thread, self._driver.start))

    def wake_at(self, thread: str, due: float) -> None:
        # An earlier effect sets the next time once it has run.
        self._due[thread] = min(due, self._due.get(thread, due))
        self._wake_by(due)

    def _wake_by(self, due: float) -> None:
        loop = self._tasks.loop
        when = loop.time() + min(max(due - time.time(), 0.001), _LONGEST_SLEEP)
        if self._timer is None or when < self._timer.when():
            if self._timer:
                self._timer.cancel()
            self._timer = loop.call_at(when, self._on_timer)

    def _on_timer(self) -> None:
        self._timer, now = None, time.time()
        for thread in [thread for thread, due in self._due.items() if due <= now]:
            del self._due[thread]
            if self._runs_effects and not self._tasks.is_closing:
                self._tasks.spawn(self._retry(thread, self._driver.start_effects))
        if self._due:
            self._wake_by(min(self._due.values()))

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
        if self._timer:
            self._timer.cancel()
        self._due.clear()
