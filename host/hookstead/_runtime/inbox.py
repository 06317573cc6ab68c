"""While a thread is held here, other processes reach it only through its inbox."""

import asyncio
import contextlib
import time

from .._stores.store import Store
from .._values.errors import HooksteadError
from .driver import Driver
from .live import LiveThread
from .tasks import Tasks

_PAUSE = 0.2


class InboxWatcher:
    """Polls the inboxes of the threads that are held here. With none held, it does not run.

    On PostgreSQL the polls are also the heartbeat that keeps this process's locks.
    """

    def __init__(self, tasks: Tasks, store: Store, driver: Driver) -> None:
        self._tasks, self._store, self._driver = tasks, store, driver
        self._watched: set[LiveThread] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, live: LiveThread) -> None:
        if not self._store.is_private:
            self._watched.add(live)
            if self._task is None or self._task.done():
                self._task = self._tasks.spawn(self._fetch())

    async def _fetch(self) -> None:
        while self._watched and not self._tasks.is_closing:
            await asyncio.sleep(_PAUSE)
            # A released thread gets one last poll, for what was posted just before.
            watched, self._watched = self._watched, {live for live in self._watched if live.owned}
            with contextlib.suppress(HooksteadError):  # The holders get it too, and report it.
                waiting = set(await self._store.with_inbox())
                for live in watched:
                    if live.id in waiting:
                        await live.check_inbox()
                    effect = live.state.next_effect
                    if live.owned and effect and effect.due <= time.time():
                        self._driver.start_effects(live)
