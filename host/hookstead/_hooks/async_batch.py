"""Running consecutive async hooks. Most return `None` at once, and this makes those cheap."""

from time import perf_counter
from typing import Any

from .chain import Chain
from .deadline import await_started

_ALL_SILENT = object()


async def run_async_batch(chain: Chain) -> None:
    """Run hooks up to the first that answers, fails or waits, and accept its value.

    The coroutine is started by hand, so that a deadline is set only for a hook that really waits.
    """
    calls, chain.has_waited = _skip_silent_hooks(chain), False
    try:
        try:
            waiting = calls.send(None)
        except StopIteration as stop:
            value = stop.value
        else:
            chain.has_waited = True
            value = await await_started(calls, waiting, chain.hook.timeout)
    except BaseException as error:
        value = chain.caught(error)
    if value is not _ALL_SILENT:
        chain.accept(value)


async def _skip_silent_hooks(chain: Chain) -> Any:
    """Pass the hooks that return `None` at once, and return the value of the next."""
    meter, pick, chain.started = chain.meter, None, perf_counter()
    for hook in chain.hooks[chain.index :]:
        if hook.kind != "async":
            break
        if hook.pick is None:
            return await hook.function(**chain.arguments())
        if hook.pick is not pick:
            pick, picked = hook.pick, hook.pick(chain.args)
        value = await hook.function(*picked)
        seconds = (ended := perf_counter()) - chain.started
        if value is not None or chain.has_waited or seconds > hook.timeout:
            return value
        if meter:
            meter(hook.plugin, chain.point.name, seconds)
        chain.started = ended
        chain.index += 1
    return _ALL_SILENT
