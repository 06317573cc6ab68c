"""Running consecutive async hooks. Most return `None` at once, and this makes those cheap."""

from collections.abc import Awaitable, Coroutine
from time import perf_counter
from typing import Any

from .chain import Chain
from .deadline import await_started


def start_async_batch(chain: Chain) -> Awaitable[None] | None:
    """Run hooks up to the first that answers, fails or waits. If it waits, return the rest of it.

    The coroutine is started by hand, so that a deadline is set only for a hook that really waits.
    """
    returned: list[Any] = []
    calls, chain.has_waited = _skip_silent_hooks(chain, returned), False
    try:
        for waiting in calls.__await__():  # Unlike `send`, this ends without an exception.
            return _finish(chain, calls, waiting, returned)
    except BaseException as error:
        returned.append(chain.caught(error))
    if returned:
        chain.accept(returned[0])
    return None


async def _finish(
    chain: Chain, calls: Coroutine[Any, Any, None], waiting: Any, returned: list[Any]
) -> None:
    chain.has_waited = True
    try:
        await await_started(calls, waiting, chain.hook.timeout)
    except BaseException as error:
        chain.accept(chain.caught(error))
    else:
        chain.accept(returned[0])


async def _skip_silent_hooks(chain: Chain, returned: list[Any]) -> None:
    """Pass the hooks that return `None` at once, and put the value of the next in `returned`."""
    meter, pick, started = chain.meter, None, perf_counter()
    try:
        for hook in chain.hooks[chain.index :]:
            if hook.kind != "async":
                return
            if hook.pick is None:
                returned.append(await hook.function(**chain.arguments()))
                return
            if hook.pick is not pick:
                pick, picked = hook.pick, hook.pick(chain.args)
            value = await hook.function(*picked)
            ended = perf_counter()
            if value is not None or chain.has_waited or ended - started > hook.timeout:
                returned.append(value)
                return
            if meter:
                meter(hook, chain.point.name, ended - started, None)
            started = ended
            chain.index += 1
    finally:
        chain.started = started
