"""While a thread is held here, other processes reach it only through its inbox."""

import asyncio
import contextlib
import time
from typing import TYPE_CHECKING

from .._values.errors import HooksteadError
from .live import LiveThread

if TYPE_CHECKING:
    from .core import HostRuntime


_PAUSE = 0.2


class InboxWatcher:
    """Nothing here ticks while no thread is held.

    On PostgreSQL these looks are also the heartbeat that keeps this process's locks.
    """

    def __init__(self, runtime: "HostRuntime") -> None:
        self._runtime = runtime
        self._watched: set[LiveThread] = set()
        self._task: asyncio.Task[None] | None = None

    def add(self, live: LiveThread) -> None:
        if not self._runtime.store.database.is_private:
            self._watched.add(live)
            if self._task is None or self._task.done():
                self._task = self._runtime.spawn(self._fetch())

    async def _fetch(self) -> None:
        while self._watched and not self._runtime.closing:
            await asyncio.sleep(_PAUSE)
            # One that has been let go gets a last look, for what was posted just before.
            watched, self._watched = self._watched, {live for live in self._watched if live.owned}
            with contextlib.suppress(HooksteadError):  # The holders meet it too, and report it.
                waiting = set(await self._runtime.store.with_inbox())
                for live in watched:
                    if live.id in waiting:
                        await live.check_inbox()
                    effect = live.state.next_effect
                    if live.owned and effect and effect.due <= time.time():
                        self._runtime.driver.start_effects(live)
