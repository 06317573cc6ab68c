"""A host's background tasks."""

import asyncio
from collections.abc import Collection, Coroutine
from typing import Any

from .._values.errors import HooksteadError
from .._values.logger import Logger

CLOSING_SECONDS = 5.0


class Tasks:
    """Tasks that nobody awaits. A failure is logged, and closing the host ends them."""

    def __init__(self, log: Logger) -> None:
        self.loop, self.log = asyncio.get_running_loop(), log
        self.is_closing = False
        self._running: set[asyncio.Task[None]] = set()

    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = self.loop.create_task(coroutine)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[None]) -> None:
        self._running.discard(task)
        error = None if task.cancelled() else task.exception()
        if isinstance(error, HooksteadError):
            self.log.error(str(error))
        elif error:
            self.log.error("a background task crashed", exc_info=error)

    async def close(self) -> None:
        await cancel_all(self._running)


async def cancel_all(tasks: Collection[asyncio.Task[None]]) -> None:
    if tasks:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=CLOSING_SECONDS)
