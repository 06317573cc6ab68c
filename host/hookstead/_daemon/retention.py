"""Keeping the journal within its bounds, by deleting the threads that have been idle longest."""

import contextlib
import time

from .._plugins.cache import PluginCache
from .._runtime.driver import Driver
from .._runtime.notices import Notices
from .._runtime.tasks import Tasks
from .._runtime.threads import Threads
from .._stores.store import Store
from .._values.errors import InvalidError, NotFoundError, StoreError

_EVERY_SECONDS = 300
_DAY = 86_400
_OVER = (
    "The journal is over its limit of {:g} MB, and deleting idle threads would not change that. "
    "End the large session, or raise `retention_mb` under [daemon]."
)


class Retention:
    """Checks the journal's bounds after a write, now and then. An idle daemon does nothing."""

    def __init__(
        self,
        store: Store,
        tasks: Tasks,
        plugins: PluginCache,
        threads: Threads,
        driver: Driver,
        notices: Notices,
    ) -> None:
        self._store, self._tasks, self._plugins = store, tasks, plugins
        self._threads, self._driver, self._notices = threads, driver, notices
        self._next = 0.0

    def note_activity(self, *_: object) -> None:
        if time.monotonic() >= self._next and not self._driver.draining:
            self._next = time.monotonic() + _EVERY_SECONDS
            self._tasks.spawn(self._prune())

    async def _prune(self) -> None:
        from .._stores.call_log import CallLog  # A daemon's first call need not wait for it.

        with contextlib.suppress(StoreError):  # The index takes room too, and a search waits less.
            await CallLog(self._store).catch_up()
        options, now = (await self._plugins.get(None)).options.daemon, time.time()
        limit, deleted = options.retention_mb * 1e6, 0
        if options.retention_days:
            for id, updated, is_at_rest in await self._store.by_age(now - _DAY):
                if is_at_rest and updated < now - options.retention_days * _DAY:
                    deleted += await self._delete(id)

        # Weights are estimates, so measure again after each round.
        while limit and (size := await self._store.size()) > limit:
            count = sum([await self._delete(id) for id in await self._choose(size, limit)])
            deleted += count
            if not count:
                break
        is_over = bool(limit) and size > limit
        self._notices.set_problem(
            "retention", _OVER.format(options.retention_mb) if is_over else None
        )
        if deleted:
            self._tasks.log.info("retention deleted threads", count=deleted)

    async def _choose(self, size: int, limit: float) -> list[str]:
        """Return the oldest threads that bring the journal under its limit, or none if none can."""
        rows = await self._store.by_age(time.time() - _DAY)
        weights: dict[str, int] = {}
        spare = limit - size
        for id in (id for id, _, is_at_rest in rows if is_at_rest):
            weights[id] = await self._store.weight(id)
            if (spare := spare + weights[id]) >= 0:
                break
        else:
            # The estimates fall short. They may be low, so go by the share that is in use.
            in_use = sum([await self._store.weight(id) for id, *_ in rows if id not in weights])
            return [*weights] if size * in_use <= limit * (in_use + sum(weights.values())) else []

        # A large thread may have made room for smaller, older ones. The newest of those stay.
        for id in reversed([*weights]):
            if weights[id] <= spare:
                spare -= weights.pop(id)
        return [*weights]

    async def _delete(self, id: str) -> bool:
        with contextlib.suppress(InvalidError, NotFoundError):  # In use, or gone already.
            await self._threads.delete(id)
            return True
        return False
