"""The thread that does a database's blocking work."""

import asyncio
import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import Any, TypeVar

from attrs import define

from .._values.errors import HooksteadError, StoreError
from .database import Database

T = TypeVar("T")

_LOCKED_SECONDS = 2.0
_QUICK = 0.002
"""Seconds for which a commit may hold up the event loop."""


@define
class _Job:
    function: Callable[[], Any]
    writes: bool
    future: asyncio.Future[Any]
    can_wait: bool


class Worker:
    """Runs jobs in order, off the event loop. Writes that are ready share one commit."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._jobs: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._closed = False
        self._unsettled = 0
        self.failure: str | None = None
        """Why a job has failed, until the next commit."""
        self._commit_seconds = 0.0
        """A running mean."""
        if not database.is_private:
            threading.Thread(target=self._serve, name="hookstead-store", daemon=True).start()

    def submit(
        self,
        function: Callable[[], T],
        *,
        writes: bool = False,
        is_alone: bool = False,
        can_wait: bool = True,
    ) -> asyncio.Future[T]:
        """A write may refuse with a `HooksteadError`, but only before it has changed anything.

        On a quick disk, the hop to the thread costs as much as the commit. So a write that
        `is_alone`, with no other turn to hold up or to share a commit with, is made in place.
        One that the caller will try again need not wait long for another program's lock.
        """
        job = _Job(function, writes, self._loop.create_future(), can_wait)
        if self._closed:
            job.future.set_exception(StoreError("The host is closed. Use it inside `async with`."))
        elif self._database.is_private:
            _settle([job], self._run([job]))
        elif (
            is_alone
            and not self._unsettled
            and self._commit_seconds < _QUICK
            and self._database.try_begin()
        ):
            _settle([job], self._run([job], has_begun=True))
        else:
            self._unsettled += 1
            self._jobs.put(job)
        return job.future

    def close(self) -> None:
        self._closed = True
        self._jobs.put(None)

    def _serve(self) -> None:
        job = self._jobs.get()
        while job:
            group, following = [job], []
            while job.writes and not self._jobs.empty() and len(group) < 500:
                next = self._jobs.get()
                if next is None or not next.writes:
                    following.append(next)
                    break
                group.append(next)
            with contextlib.suppress(RuntimeError):  # The loop has closed; nobody waits.
                self._loop.call_soon_threadsafe(self._deliver, group, self._run(group))
            del group, job
            job = following[0] if following else self._jobs.get()

    def _deliver(self, group: list[_Job], outcomes: list[tuple[bool, Any]]) -> None:
        self._unsettled -= len(group)
        _settle(group, outcomes)

    def _run(self, group: list[_Job], *, has_begun: bool = False) -> list[tuple[bool, Any]]:
        outcomes: list[tuple[bool, Any]] = []
        writes, started = group[0].writes, time.perf_counter()
        try:
            if writes and not has_begun and not any(job.can_wait for job in group):
                self._database.begin_within(0 if self.failure else _LOCKED_SECONDS)
                has_begun = True
            with (
                self._database.transaction(has_begun=has_begun)
                if writes
                else contextlib.nullcontext()
            ):
                for job in group:
                    try:
                        outcomes.append((True, job.function()))
                    except HooksteadError as refusal:
                        outcomes.append((False, refusal))
        except Exception as error:
            failure = error if isinstance(error, StoreError) else self._database.explain(error)
            self.failure = str(failure)
            return [(False, failure)] * len(group)
        if writes:
            self.failure = None
            self._commit_seconds += (time.perf_counter() - started - self._commit_seconds) / 16
        return outcomes


def _settle(group: list[_Job], outcomes: list[tuple[bool, Any]]) -> None:
    for job, (succeeded, value) in zip(group, outcomes, strict=True):
        if job.future.done():
            continue
        if succeeded:
            job.future.set_result(value)
        else:
            job.future.set_exception(value)
