"""Keeping the journal within its bounds, by deleting the threads that have been idle longest."""

import contextlib
import time

from .._plugins.cache import PluginCache
from .._runtime.driver import Driver
from .._runtime.tasks import Tasks
from .._runtime.threads import Threads
from .._stores.store import Store
from .._values.errors import InvalidError, NotFoundError

_EVERY_SECONDS = 300
_DAY = 86_400


class Retention:
    """Checks the journal's bounds after a write, now and then. An idle daemon does nothing."""

    def __init__(
        self, store: Store, tasks: Tasks, plugins: PluginCache, threads: Threads, driver: Driver
    ) -> None:
        self._store, self._tasks, self._plugins = store, tasks, plugins
        self._threads, self._driver = threads, driver
        self._next = 0.0

    def note_activity(self, *_: object) -> None:
        if time.monotonic() >= self._next and not self._driver.draining:
            self._next = time.monotonic() + _EVERY_SECONDS
            self._tasks.spawn(self._prune())

    async def _prune(self) -> None:
        store, now = self._store, time.time()
        options = (await self._plugins.get(None)).options.daemon
        limit, oldest = options.retention_mb * 1e6, now - options.retention_days * _DAY

        async def is_too_large() -> bool:
            return bool(limit) and await store.size() > limit

        too_large, deleted, measure_at = await is_too_large(), 0, 1
        if not (too_large or options.retention_days):
            return
        for id, updated in await store.deletable(now - _DAY):
            if not (too_large or (options.retention_days and updated < oldest)):
                break
            with contextlib.suppress(InvalidError, NotFoundError):  # In use, or gone already.
                await self._threads.delete(id)
                deleted += 1
            # Measuring is slow on PostgreSQL, so do it ever less often.
            if too_large and deleted >= measure_at:
                too_large, measure_at = await is_too_large(), deleted + 1 + deleted // 10
        if deleted:
            self._tasks.log.info("retention deleted threads", count=deleted)
