"""Running sync hooks off the event loop, and giving up on one that is late."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Sequence
from time import perf_counter
from typing import TYPE_CHECKING, Any

from .deadline import within
from .workers import MAX_ABANDONED

if TYPE_CHECKING:
    from .dispatch import Dispatch, Hook, Writes


class Hop:
    """Consecutive sync hooks, run on one worker while the loop keeps the time."""

    def __init__(self, run: "Dispatch", hooks: Sequence["Hook"], index: int) -> None:
        self._run, self._hooks = run, hooks
        self._lock = threading.Lock()
        self._abandoned = False
        # The hook that is running, which both threads look at.
        self._index, self._started = index, perf_counter()
        self._writes: Writes | None = None
        self._inside = False

    async def run(self) -> int:
        """Return the index of the first hook that is still to run."""
        # Once the worker is woken the two threads take turns at the GIL, so do that last.
        future = asyncio.get_running_loop().create_future()
        self._watch(future)
        self._run.caller.workers.submit(self._work, future)
        try:
            pending = await future
        except asyncio.CancelledError:
            with self._lock:
                self._abandon()
            raise
        finally:
            self._timer.cancel()
        if pending is not None:
            await self._finish(pending)
        return self._index

    def _work(self) -> Awaitable[Any] | None:
        run, hooks, lock = self._run, self._hooks, self._lock
        hung = run.caller.workers.abandoned
        # The lock is let go only while a hook runs, which is when the loop may abandon it.
        with lock:
            for hook in hooks[self._index :]:
                if self._abandoned or hook.is_async:
                    break
                if not hook.pick:
                    taken, self._writes = run.arguments(hooks, self._index)
                self._started, self._inside = perf_counter(), True
                lock.release()
                try:
                    if hung and hung.get(hook.plugin, 0) >= MAX_ABANDONED:
                        value = run.failure(hook, f"{MAX_ABANDONED} earlier calls still hang.")
                    elif hook.pick:
                        value = hook.function(*hook.pick(run.args))
                    else:
                        value = hook.function(**taken)
                except BaseException as error:
                    value = run.crashed(hook, error)
                finally:
                    lock.acquire()
                self._inside = False
                if self._abandoned:
                    hung[hook.plugin] -= 1
                elif value is not None and inspect.isawaitable(value):
                    return value  # A lambda around an async function: the loop takes over.
                else:
                    self._accept(value)
        return None

    def _accept(self, value: Any) -> None:
        hook, seconds = self._hooks[self._index], perf_counter() - self._started
        self._run.accept(self._index, hook, value, seconds, self._writes)
        self._index, self._writes = self._index + 1, None

    def _abandon(self) -> None:
        if self._inside and not self._abandoned:
            self._run.caller.workers.abandoned[self._hooks[self._index].plugin] += 1
        self._abandoned = True
        if self._writes:
            self._writes.close(keep=False)

    def _watch(self, future: asyncio.Future[Any]) -> None:
        with self._lock:
            wait = min([hook.timeout for hook in self._hooks[self._index :]], default=1.0)
            if self._inside and not future.done():
                hook = self._hooks[self._index]
                left = self._started + hook.timeout - perf_counter()
                if left <= 0:
                    self._abandon()
                    self._accept(self._run.late(hook))
                    future.set_result(None)
                    return
                wait = min(wait, left)
        self._timer = future.get_loop().call_later(wait, self._watch, future)

    async def _finish(self, pending: Awaitable[Any]) -> None:
        hook = self._hooks[self._index]
        try:
            value = await within(pending, hook.timeout)
        except BaseException as error:
            value = self._run.caught(hook, error, self._writes)
        self._accept(value)
