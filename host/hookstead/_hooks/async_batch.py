"""Running consecutive async hooks. Most return `None` at once, and this makes those cheap."""

from collections.abc import Awaitable, Coroutine
from time import perf_counter
from typing import Any

from .chain import Chain
from .deadline import await_started

_ALL_SILENT = object()


def start_async_batch(chain: Chain) -> Awaitable[None] | None:
    """Run hooks up to the first that answers, fails or waits. If it waits, return the rest of it.

    The coroutine is started by hand, so that a deadline is set only for a hook that really waits.
    """
    calls, chain.has_waited = _skip_silent_hooks(chain), False
    try:
        return _finish(chain, calls, calls.send(None))
    except StopIteration as stop:
        if stop.value is not _ALL_SILENT:
            chain.accept(stop.value)
    except BaseException as error:
        chain.accept(chain.caught(error))
    return None


async def _finish(chain: Chain, calls: Coroutine[Any, Any, Any], waiting: Any) -> None:
    chain.has_waited = True
    try:
        value = await await_started(calls, waiting, chain.hook.timeout)
    except BaseException as error:
        value = chain.caught(error)
    chain.accept(value)


async def _skip_silent_hooks(chain: Chain) -> Any:
    """Pass the hooks that return `None` at once, and return the value of the next."""
    meter, pick = chain.meter, None
    chain.started = started = perf_counter()
    for hook in chain.hooks[chain.index :]:
        if hook.kind != "async":
            break
        if hook.pick is None:
            return await hook.function(**chain.arguments())
        if hook.pick is not pick:
            pick, picked = hook.pick, hook.pick(chain.args)
        value = await hook.function(*picked)
        ended = perf_counter()
        if value is not None or chain.has_waited or ended - started > hook.timeout:
            return value
        if meter:
            meter(hook, chain.point.name, ended - started, None)
        chain.started = started = ended
        chain.index += 1
    return _ALL_SILENT
