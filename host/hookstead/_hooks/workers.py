"""Threads for sync hooks and tools.

They are daemon threads. `concurrent.futures` joins its own at exit, so one hung hook would keep
the process alive.
"""

import asyncio
import contextlib
import contextvars
import queue
import threading
from collections import Counter
from collections.abc import Callable
from typing import Any, Generic, TypeVar

from .deadline import DeadlineTimer

T = TypeVar("T")

_IDLE_SECONDS = 60
MAX_ABANDONED = 8
"""Hung threads that one plugin may leave behind. Past this, its sync hooks fail at once."""


class Job(Generic[T]):
    """A function that a worker thread runs, and what came of it."""

    __slots__ = ("_context", "_error", "_function", "_future", "_has_ended", "_running", "_value")
    _value: T

    def __init__(self, function: Callable[[], T]) -> None:
        self._function, self._context = function, contextvars.copy_context()
        self._error: Exception | None = None
        self._future: asyncio.Future[T] | None = None
        self._has_ended = False
        self._running = threading.Lock()
        self._running.acquire()

    def wait(self, seconds: float) -> bool:
        """Block until the job has ended, and say whether it has. Call it once at most."""
        return self._running.acquire(timeout=seconds)

    def result(self) -> T:
        if self._error is not None:
            raise self._error
        return self._value

    def as_future(self) -> asyncio.Future[T]:
        future = self._future = asyncio.get_running_loop().create_future()
        if self._has_ended:  # Not at once: what the job has asked of the loop comes first.
            future.get_loop().call_soon(self._settle, future)
        return future

    def run(self) -> None:
        try:
            self._value = self._context.run(self._function)
        except StopIteration:
            self._error = RuntimeError("StopIteration")  # A future cannot carry it.
        except Exception as error:
            self._error = error
        except BaseException as error:
            self._error = RuntimeError(repr(error))
        del self._function  # Before the loop goes on, which may free the plugin.

    def announce_end(self) -> None:
        # This and `as_future` each set their own field first, so at least one sees the other's.
        self._has_ended = True
        self._running.release()
        if future := self._future:
            with contextlib.suppress(RuntimeError):  # The loop has closed; nobody waits.
                future.get_loop().call_soon_threadsafe(self._settle, future)

    def _settle(self, future: asyncio.Future[T]) -> None:
        if future.done():
            return
        if self._error is not None:
            future.set_exception(self._error)
        else:
            future.set_result(self._value)


class Workers:
    """A pool that grows on demand, so that a sync tool can wait for another."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[Job[Any] | None] = queue.SimpleQueue()
        self._idle: queue.SimpleQueue[None] = queue.SimpleQueue()
        """One token for each thread that has no job. A `Semaphore` is five times slower."""
        self._closed = False
        self.abandoned: Counter[tuple[str, str]] = Counter()
        """By plugin and revision, the calls that still hang."""
        self.on_uninterruptible: Callable[[str], None] = lambda plugin: None
        """Is called with a plugin whose hook spins and cannot be interrupted."""
        self.timer = DeadlineTimer()

    def submit(self, function: Callable[[], T]) -> asyncio.Future[T]:
        return self.start(function).as_future()

    def start(self, function: Callable[[], T]) -> Job[T]:
        job = Job(function)
        if self._closed or not self._take_idle():
            threading.Thread(target=self._serve, name="hookstead-worker", daemon=True).start()
        self._jobs.put(job)
        return job

    def _take_idle(self) -> bool:
        try:
            self._idle.get_nowait()
        except queue.Empty:
            return False
        return True

    def _serve(self) -> None:
        while True:
            try:
                job = self._jobs.get(timeout=_IDLE_SECONDS)
            except queue.Empty:
                if self._take_idle():
                    return
                continue
            if job is None:
                return
            job.run()
            self._idle.put(None)
            job.announce_end()
            del job
            if self._closed:
                return

    def close(self) -> None:
        self._closed = True
        while self._take_idle():
            self._jobs.put(None)
