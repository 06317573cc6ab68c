"""Taking up the work that other processes have written to the journal and left."""

import asyncio
import contextlib
from collections.abc import Callable

from .._runtime.driver import Driver
from .._runtime.tasks import Tasks
from .._stores.store import Store
from .._values.entries import EffectScheduled, Resumed, TurnQueued
from .._values.errors import StoreError


class WorkWatcher:
    """After each commit from elsewhere, schedules the new turns, effects and inbox entries."""

    def __init__(
        self,
        store: Store,
        tasks: Tasks,
        driver: Driver,
        wake: Callable[[str], None],
        wake_at: Callable[[str, float], None],
    ) -> None:
        self._store, self._tasks, self._driver = store, tasks, driver
        self._wake, self._wake_at = wake, wake_at
        self._cursor = self._last_inbox = 0
        self._is_stale = False
        self._task: asyncio.Task[None] | None = None

    async def start(self) -> None:
        self._cursor = await self._store.cursor()

    def note_commit(self) -> None:
        self._is_stale = True
        if self._task is None or self._task.done():
            self._task = self._tasks.spawn(self._catch_up())

    async def _catch_up(self) -> None:
        kinds = (TurnQueued, Resumed, EffectScheduled)
        while self._is_stale and not self._driver.draining:
            self._is_stale = False
            with contextlib.suppress(StoreError):
                end = await self._store.cursor()
                async for record in self._store.records(self._cursor, kinds=kinds):
                    if isinstance(record.entry, EffectScheduled):
                        self._wake_at(record.thread, record.entry.effect.due)
                    else:
                        self._wake(record.thread)
                self._cursor = end
                for thread, number in await self._store.inbox_after(self._last_inbox):
                    self._last_inbox = max(self._last_inbox, number)
                    self._wake(thread)
            await asyncio.sleep(0.05)
