"""Timeouts for hooks, which cost next to nothing unless a hook really takes its time."""

import asyncio
import contextlib
import math
import types
from collections.abc import Awaitable, Callable, Coroutine, Generator
from typing import Any

_CLEAN_UP_SECONDS = 0.5


class DeadlineError(Exception):
    """The coroutine did not finish in time. A hook's own `TimeoutError` is only a crash."""


class DeadlineTimer:
    """One timer for many short jobs, since setting and cancelling one costs more than most hooks.

    It may call a job early, which then adds itself again.
    """

    def __init__(self) -> None:
        self._jobs: set[Callable[[], None]] = set()
        self._timer: asyncio.TimerHandle | None = None
        self._due = math.inf

    def add(self, job: Callable[[], None], seconds: float) -> None:
        self._jobs.add(job)
        loop = asyncio.get_running_loop()
        if (due := loop.time() + seconds) < self._due:
            if self._timer:
                self._timer.cancel()
            self._due, self._timer = due, loop.call_at(due, self._ring)

    def remove(self, job: Callable[[], None]) -> None:
        self._jobs.discard(job)

    def _ring(self) -> None:
        jobs, self._jobs, self._due = self._jobs, set(), math.inf
        for job in jobs:
            job()


async def finish(coroutine: Coroutine[Any, Any, Any], waiting: Any, seconds: float) -> Any:
    """Await a coroutine that has been started by hand, and has yielded `waiting`."""
    deadline, last_call = asyncio.timeout(seconds), asyncio.timeout(seconds + _CLEAN_UP_SECONDS)
    try:
        async with last_call, deadline:
            result = await _resume(coroutine, waiting, last_call)
    except Exception:
        if not deadline.expired():
            raise
    if deadline.expired():
        raise DeadlineError
    return result


async def within(awaitable: Awaitable[Any], seconds: float) -> Any:
    async def wait() -> Any:
        return await awaitable

    return await finish(wait(), None, seconds)


@types.coroutine
def _resume(
    coroutine: Coroutine[Any, Any, Any], waiting: Any, last_call: asyncio.Timeout
) -> Generator[Any, None, Any]:
    while not last_call.expired():
        try:
            try:
                yield waiting
            except BaseException as error:
                waiting = coroutine.throw(error)
            else:
                waiting = coroutine.send(None)
        except StopIteration as stop:
            return stop.value
    # It has swallowed two cancels. Closing it here also ends its timeouts, which are on this task.
    with contextlib.suppress(Exception):
        coroutine.close()
    return None
