"""A timeout for async hooks that costs nothing unless the hook really waits."""

import asyncio
import contextlib
import types
from collections.abc import Coroutine, Generator
from typing import Any


class LateError(Exception):
    """The coroutine did not finish in time. A hook's own `TimeoutError` is only a crash."""


async def finish(coroutine: Coroutine[Any, Any, Any], waiting: Any, seconds: float) -> Any:
    """Await a coroutine that has been started by hand, and has yielded `waiting`."""
    deadline = asyncio.timeout(seconds)
    try:
        async with deadline:
            result = await _resume(coroutine, waiting, deadline)
    except Exception:
        if not deadline.expired():
            raise
    if deadline.expired():
        raise LateError
    return result


@types.coroutine
def _resume(
    coroutine: Coroutine[Any, Any, Any], waiting: Any, deadline: asyncio.Timeout | None
) -> Generator[Any, None, Any]:
    while True:
        try:
            try:
                yield waiting
            except BaseException as error:
                waiting = coroutine.throw(error)
            else:
                waiting = coroutine.send(None)
        except StopIteration as stop:
            return stop.value
        if deadline is not None and deadline.expired():
            # It is cleaning up, or it swallowed the cancel. Either way the turn does not wait.
            asyncio.get_running_loop().create_task(_abandon(coroutine, waiting))
            return None


async def _abandon(coroutine: Coroutine[Any, Any, Any], waiting: Any) -> None:
    with contextlib.suppress(Exception):
        await _resume(coroutine, waiting, None)
