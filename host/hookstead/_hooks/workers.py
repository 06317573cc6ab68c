"""Threads for sync hooks and tools.

They are daemon threads. `concurrent.futures` joins its own at exit, so one hung hook would keep
the process alive.
"""

import asyncio
import contextvars
import queue
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, TypeVar

from .deadline import DeadlineTimer

T = TypeVar("T")

_IDLE_SECONDS = 60
MAX_ABANDONED = 8
"""Hung threads that one plugin may leave behind. Past this, its sync hooks fail at once."""


def _settle(future: asyncio.Future[Any], setter: Callable[[Any], None], value: Any) -> None:
    if not future.done():
        setter(value)


class Workers:
    """A pool that grows on demand, so that a sync tool can wait for another."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._idle: queue.SimpleQueue[None] = queue.SimpleQueue()
        """One token for each thread that has no job. A `Semaphore` is five times slower."""
        self._closed = False
        self.abandoned: Counter[tuple[str, str]] = Counter()
        """By plugin and revision, the calls that still hang."""
        self.on_stubborn: Callable[[str], None] = lambda plugin: None
        """Is called with a plugin whose hook spins and cannot be interrupted."""
        self.timer = DeadlineTimer()

    def submit(
        self, function: Callable[[], T], into: asyncio.Future[T] | None = None
    ) -> asyncio.Future[T]:
        loop = asyncio.get_running_loop()
        future = loop.create_future() if into is None else into
        context = contextvars.copy_context()
        pending = [function]  # Let go before the loop goes on, which may free the plugin.

        def job() -> None:
            try:
                outcome: Any = future.set_result, context.run(pending.pop())
            except Exception as error:
                # A future cannot carry StopIteration.
                stop = isinstance(error, StopIteration)
                outcome = future.set_exception, RuntimeError("StopIteration") if stop else error
            except BaseException as error:
                outcome = future.set_exception, RuntimeError(repr(error))
            self._idle.put(None)
            try:
                loop.call_soon_threadsafe(_settle, future, *outcome)
            except RuntimeError:
                return  # The loop has closed; nobody waits.

        if not self._take_idle():
            threading.Thread(target=self._serve, name="hookstead-worker", daemon=True).start()
        self._jobs.put(job)
        return future

    def _take_idle(self) -> bool:
        try:
            self._idle.get_nowait()
        except queue.Empty:
            return False
        return True

    def _serve(self) -> None:
        while not self._closed:
            try:
                job = self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                if self._take_idle():
                    return
                continue
            if job is None:
                return
            job()
            del job

    def close(self) -> None:
        self._closed = True
        while self._take_idle():
            self._jobs.put(None)
