"""Running sync hooks off the event loop, and giving up on one that is late."""

import asyncio
import inspect
import math
import threading
from collections.abc import Awaitable
from time import perf_counter
from typing import TYPE_CHECKING, Any

from .deadline import within
from .workers import MAX_ABANDONED

if TYPE_CHECKING:
    from .dispatch import Dispatch


class SyncBatch:
    """Consecutive sync hooks, run on one worker while the loop keeps the time.

    The worker has the dispatch to itself while it holds the lock. It lets go only while a hook
    runs, which is when the loop may abandon it.
    """

    __slots__ = ("_abandoned", "_done", "_inside", "_lock", "_run", "_workers")

    def __init__(self, run: "Dispatch") -> None:
        self._run, self._workers = run, run.caller.workers
        self._lock = threading.Lock()
        self._abandoned = self._inside = False
        self._done: asyncio.Future[Awaitable[Any] | None] = (
            asyncio.get_running_loop().create_future()
        )

    async def run(self) -> None:
        # Once the worker is woken the two threads take turns at the GIL, so do that last.
        self._look_again()
        self._workers.submit(self._work, self._done)
        try:
            pending = await self._done
        except asyncio.CancelledError:
            with self._lock:
                self._abandon()
            raise
        finally:
            self._workers.alarm.remove(self._look)
        if pending is not None:
            await self._finish(pending)

    def _work(self) -> Awaitable[Any] | None:
        run, lock, hung = self._run, self._lock, self._workers.abandoned
        with lock:
            if self._abandoned:
                return None
            pick, run.started = None, perf_counter()
            for hook in run.hooks[run.index :]:
                if hook.kind != "sync":
                    break
                if not hook.pick:
                    taken, run.started = run.arguments(), perf_counter()
                elif hook.pick is not pick:
                    pick, picked = hook.pick, hook.pick(run.args)
                self._inside = True
                lock.release()
                try:
                    if hung and hung[hook.plugin] >= MAX_ABANDONED:
                        value = run.failure(hook, f"{MAX_ABANDONED} earlier calls still hang.")
                    elif hook.pick:
                        value = hook.function(*picked)
                    else:
                        value = hook.function(**taken)
                except BaseException as error:
                    value = run.crashed(hook, error)
                finally:
                    lock.acquire()
                self._inside = False
                if self._abandoned:
                    hung[hook.plugin] -= 1
                    break
                if value is not None and inspect.isawaitable(value):
                    return value  # A lambda around an async function: the loop takes over.
                if run.accept(value):
                    pick = None
        return None

    def _look(self) -> None:
        run = self._run
        with self._lock:
            if not self._inside or self._done.done():
                self._look_again()
            elif (left := run.started + run.hook.timeout - perf_counter()) > 0:
                self._look_again(left)
            else:
                self._abandon()
                run.accept(run.late())
                self._done.set_result(None)

    def _look_again(self, seconds: float = math.inf) -> None:
        """Look again before any of the hooks that are left could be late."""
        for hook in self._run.hooks[self._run.index :]:
            if hook.timeout < seconds:
                seconds = hook.timeout
        self._workers.alarm.add(self._look, seconds)

    def _abandon(self) -> None:
        if self._inside and not self._abandoned:
            self._workers.abandoned[self._run.hook.plugin] += 1
        self._abandoned = True
        if self._run.writes:
            self._run.writes.close(keep=False)

    async def _finish(self, pending: Awaitable[Any]) -> None:
        try:
            value = await within(pending, self._run.hook.timeout)
        except BaseException as error:
            value = self._run.caught(error)
        self._run.accept(value)
