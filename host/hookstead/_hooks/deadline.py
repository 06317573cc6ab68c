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
            self._due, self._timer = due, loop.call_at(due, self._fire)

    def remove(self, job: Callable[[], None]) -> None:
        self._jobs.discard(job)

    def _fire(self) -> None:
        jobs, self._jobs, self._due = self._jobs, set(), math.inf
        for job in jobs:
            job()


async def await_started(coroutine: Coroutine[Any, Any, Any], waiting: Any, seconds: float) -> Any:
    """Await, under a deadline, a coroutine whose first `send` has yielded `waiting`."""
    deadline, give_up = asyncio.timeout(seconds), asyncio.timeout(seconds + _CLEAN_UP_SECONDS)
    try:
        async with give_up, deadline:
            result = await _resume(coroutine, waiting, give_up)
    except Exception:
        if not deadline.expired():
            raise
    if deadline.expired():
        raise DeadlineError
    return result


async def within(awaitable: Awaitable[Any], seconds: float) -> Any:
    async def wait() -> Any:
        return await awaitable

    return await await_started(wait(), None, seconds)


@types.coroutine
def _resume(
    coroutine: Coroutine[Any, Any, Any], waiting: Any, give_up: asyncio.Timeout
) -> Generator[Any, None, Any]:
    while not give_up.expired():
        try:
            try:
                yield waiting
            except BaseException as error:
                waiting = coroutine.throw(error)
            else:
                waiting = coroutine.send(None)
        except StopIteration as stop:
            return stop.value
    # The hook has swallowed two cancels. Closing it also ends its own timeouts on this task.
    with contextlib.suppress(Exception):
        coroutine.close()
    return None
