"""Keeping the journal within its bounds, by deleting the threads that have been idle longest."""

import contextlib
import time

from .._runtime.core import HostRuntime
from .._values.entries import OWN_RUNTIME
from .._values.errors import InvalidError, NotFoundError
from .._values.ids import CHILD_MARK

_EVERY_SECONDS = 300
_DAY = 86_400

# A client's session can look busy for ever, since a client can die without a word.
_SPARE = "id NOT LIKE ? AND due IS NULL AND (status = 'idle' OR (runtime <> ? AND updated < ?))"


class Retention:
    """Only a write can grow the journal, so writes set the pace. An idle daemon rests."""

    def __init__(self, runtime: HostRuntime) -> None:
        self._runtime = runtime
        self._next = 0.0

    def note_activity(self, *_: object) -> None:
        if time.monotonic() >= self._next and not self._runtime.driver.draining:
            self._next = time.monotonic() + _EVERY_SECONDS
            self._runtime.spawn(self._prune())

    async def _prune(self) -> None:
        runtime, store, now = self._runtime, self._runtime.store, time.time()
        options = (await runtime.scopes.plugins(None)).options.daemon
        limit, oldest = options.retention_mb * 1e6, now - options.retention_days * _DAY

        async def is_too_large() -> bool:
            return bool(limit) and await store.submit(store.database.size) > limit

        too_large, deleted, measure_at = await is_too_large(), 0, 1
        if not (too_large or options.retention_days):
            return
        spare = await store.rows(
            f"SELECT id, updated FROM threads WHERE {_SPARE} ORDER BY updated LIMIT 100000",
            *(f"%{CHILD_MARK}%", OWN_RUNTIME, now - _DAY),
        )
        for id, updated in spare:
            if not (too_large or (options.retention_days and updated < oldest)):
                break
            with contextlib.suppress(InvalidError, NotFoundError):  # In use, or gone already.
                await runtime.threads.delete(id)
                deleted += 1
            # Measuring is slow on PostgreSQL, so do it ever less often.
            if too_large and deleted >= measure_at:
                too_large, measure_at = await is_too_large(), deleted + 1 + deleted // 10
        if deleted:
            runtime.log.info("retention deleted threads", count=deleted)
