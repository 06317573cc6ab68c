"""Using the host from code that is not async."""

import asyncio
import contextlib
import threading
import weakref
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from .._values.errors import HooksteadError

T = TypeVar("T")

_BLOCKED_SECONDS = 10.0
_own_loops = weakref.WeakSet[asyncio.AbstractEventLoop]()
"""Those of `loop_in_thread`, which run none of an app's code."""


def wait_on(
    loop: asyncio.AbstractEventLoop,
    coroutine: Coroutine[Any, Any, T],
    caller: str = "A blocking session",
) -> T:
    """Run a coroutine on a loop in another OS thread, and block until it ends."""
    if asyncio._get_running_loop() is loop or loop.is_closed():
        coroutine.close()
        if loop.is_closed():
            raise HooksteadError("The host is closed. Use it inside its `with` block.")
        raise HooksteadError(f"{caller} would block the event loop. Await the call instead.")
    future = asyncio.run_coroutine_threadsafe(coroutine, loop)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C, the call must not go on behind the caller's back.


async def check_alive(loop: asyncio.AbstractEventLoop) -> None:
    """Raise if an app's loop is blocked. It may be waiting for this very thread, for ever."""
    if loop in _own_loops or loop is asyncio.get_running_loop():
        return
    answered = Future[None]()
    answered.set_running_or_notify_cancel()  # So it takes a late answer too.
    loop.call_soon_threadsafe(answered.set_result, None)
    try:
        await asyncio.wait_for(asyncio.wrap_future(answered), _BLOCKED_SECONDS)
    except TimeoutError:
        raise HooksteadError(
            "The host's event loop is blocked, as by a sync run inside `async with Host()`. "
            "Await the run, or open the host with a plain `with`."
        ) from None


class _LastingExecutor(ThreadPoolExecutor):
    """Python stops its pools before `atexit`, where a host's last hooks may still use one."""

    def submit(self, function: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        try:
            return super().submit(function, *args, **kwargs)
        except RuntimeError as error:
            if "cannot schedule" not in str(error):  # Otherwise the job is in the queue.
                raise
        future = Future[T]()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@contextlib.contextmanager
def loop_in_thread() -> Iterator[asyncio.AbstractEventLoop]:
    loop = asyncio.new_event_loop()
    loop.set_default_executor(_LastingExecutor(thread_name_prefix="hookstead"))
    _own_loops.add(loop)
    stop = loop.create_future()

    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(asyncio.wait([stop]))

    thread = threading.Thread(target=run, name="hookstead-host", daemon=True)
    thread.start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set_result, None)
        thread.join()
