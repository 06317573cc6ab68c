"""Running sync hooks off the event loop, and giving up on one that times out."""

import asyncio
import functools
import inspect
import math
import operator
import threading
from collections.abc import Awaitable, Sequence
from time import perf_counter
from typing import Any

from .abandoned import AbandonedCall
from .chain import Chain
from .deadline import within
from .hook import Hook
from .workers import MAX_ABANDONED, Job

_WAIT_SECONDS = 0.0004
_BACKOFF_SECONDS = 0.02
"""How long the loop stops waiting in place for a hook that has outlasted `_WAIT_SECONDS`."""

_Pending = Awaitable[Any] | None
"""What a hook has returned that is still to be awaited."""

_takes_thread = operator.attrgetter("takes_thread")


class SyncBatch:
    """Consecutive sync hooks, run on one worker thread while the loop watches their deadlines.

    The worker owns the chain while it holds the lock. It releases the lock only while a hook runs,
    which is when the loop may abandon it.
    """

    __slots__ = (
        "_abandoned",
        "_chain",
        "_done",
        "_hung",
        "_in_hook",
        "_lock",
        "_thread",
        "_workers",
    )
    _done: asyncio.Future[_Pending]
    _thread: int

    def __init__(self, chain: Chain) -> None:
        self._chain, self._workers = chain, chain.caller.workers
        self._lock = threading.Lock()
        self._abandoned = self._in_hook = False
        self._hung: AbandonedCall | None = None

    async def run(self) -> None:
        hooks = self._chain.hooks[self._chain.index :]
        job = self._workers.start(self._work)
        pending = job.result() if _wait_briefly(job, hooks) else await self._watch(job)
        if pending is not None:
            await self._finish(pending)

    async def _watch(self, job: Job[_Pending]) -> _Pending:
        self._done = job.as_future()
        self._check_deadline()
        try:
            return await self._done
        except asyncio.CancelledError:
            with self._lock:
                self._abandon()
            raise
        finally:
            self._workers.timer.remove(self._check_deadline)

    def _work(self) -> _Pending:
        chain, lock, hung = self._chain, self._lock, self._workers.abandoned
        with lock:
            if self._abandoned:
                return None
            pick, chain.started, self._thread = None, perf_counter(), threading.get_ident()
            for hook in chain.hooks[chain.index :]:
                if hook.kind != "sync":
                    break
                if not hook.pick:
                    taken, chain.started = chain.arguments(), perf_counter()
                elif hook.pick is not pick:
                    pick, picked = hook.pick, hook.pick(chain.args)
                self._in_hook = True
                lock.release()
                try:
                    if hung and hung[hook.plugin, hook.revision] >= MAX_ABANDONED:
                        value = chain.failure(hook, f"{MAX_ABANDONED} earlier calls still hang.")
                    elif hook.pick:
                        value = hook.function(*picked)
                    else:
                        value = hook.function(**taken)
                except BaseException as error:
                    value = chain.crashed(hook, error)
                finally:
                    try:
                        lock.acquire()
                    finally:  # An interrupt that came too late for the hook lands here.
                        self._in_hook = False
                        if self._hung:
                            self._hung.has_ended = True
                            hung[hook.plugin, hook.revision] -= 1
                if self._abandoned:
                    break
                if value is not None and inspect.isawaitable(value):
                    return value  # A lambda around an async function: the loop takes over.
                if chain.accept(value):
                    pick = None
        return None

    def _check_deadline(self) -> None:
        chain = self._chain
        with self._lock:
            if not self._in_hook or self._done.done():
                self._set_timer()
            elif (left := chain.started + chain.hook.timeout - perf_counter()) > 0:
                self._set_timer(left)
            else:
                self._abandon()
                chain.accept(chain.timed_out())
                self._done.set_result(None)

    def _set_timer(self, seconds: float = math.inf) -> None:
        """Check again before any of the remaining hooks could time out."""
        for hook in self._chain.hooks[self._chain.index :]:
            if hook.timeout < seconds:
                seconds = hook.timeout
        self._workers.timer.add(self._check_deadline, seconds)

    def _abandon(self) -> None:
        if self._in_hook and not self._abandoned:
            hook = self._chain.hook
            self._workers.abandoned[hook.plugin, hook.revision] += 1
            on_uninterruptible = functools.partial(self._workers.on_uninterruptible, hook.plugin)
            self._hung = AbandonedCall(self._thread, self._lock, on_uninterruptible)
        self._abandoned = True
        if self._chain.writes:
            self._chain.writes.close(keep=False)

    async def _finish(self, pending: Awaitable[Any]) -> None:
        try:
            value = await within(pending, self._chain.hook.timeout)
        except BaseException as error:
            value = self._chain.caught(error)
        self._chain.accept(value)


def _wait_briefly(job: Job[_Pending], hooks: Sequence[Hook]) -> bool:
    """Wait a moment in place, which is cheaper than a trip through the event loop.

    The loop loses little: a hook that computes would keep the GIL from it anyway. A hook that takes
    `thread` is never waited for, since what it asks of the loop must be done before the next step.
    """
    first = hooks[0]
    if perf_counter() < first.slow_until or any(map(_takes_thread, hooks)):
        return False
    if job.wait(_WAIT_SECONDS):
        return True
    first.slow_until = perf_counter() + _BACKOFF_SECONDS
    return False
