"""A timeout for async hooks that costs nothing unless the hook really waits."""

import asyncio
import contextlib
import types
from collections.abc import Awaitable, Coroutine, Generator
from typing import Any

_CLEAN_UP_SECONDS = 0.5


class LateError(Exception):
    """The coroutine did not finish in time. A hook's own `TimeoutError` is only a crash."""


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
        raise LateError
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
