"""The snapshots of one host, each taken on a worker thread."""

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from attrs import define, field

from ._entries import OUTSIDE, Change, Entry
from ._errors import TooLargeError, cause_of, check_stop
from ._history import Call
from ._pruning import delete_expired, prune
from ._settings import Settings
from ._store import Store

_Work = Callable[[Store, threading.Event], None]

_MAX_IDLE_PROJECTS = 8


@define
class _Project:
    store: Store
    worker: ThreadPoolExecutor = field(factory=lambda: ThreadPoolExecutor(1, "checkpoint"))
    """One thread, so that the project's jobs run in order, and hold up no other project."""
    jobs: int = 0
    exceeded_limit: str = ""
    """Why the project is too large, if it is. It is measured again when a turn starts."""
    preparing: asyncio.Future[None] | None = None
    catching_up: asyncio.Future[None] | None = None
    """A snapshot in the background, after one took too long. No call waits until it is done."""
    problem: str = ""
    """Why a background job failed. The next call reports it."""

    def close(self) -> None:
        self.worker.shutdown()
        self.store.close()


class Recorder:
    """Queues each project's snapshots. Call its methods on the host's event loop."""

    def __init__(self, home: Path, settings: Settings) -> None:
        self._home, self._settings = home, settings
        self._projects: dict[Path, _Project] = {}
        self._jobs: dict[asyncio.Future[None], threading.Event] = {}

    async def aclose(self) -> None:
        while self._jobs:  # A job that is stopped may start another.
            for stop in self._jobs.values():
                stop.set()
            await asyncio.wait([*self._jobs])
        for project in self._projects.values():
            project.close()

    def prepare(self, root: Path) -> None:
        """While the model thinks: take the first snapshot, or review what is kept, and prune."""
        project = self._project(root)

        def work(store: Store, stop: threading.Event) -> None:
            project.exceeded_limit = project.problem = ""
            if store.files:  # A review records no change to a path that it stops keeping.
                store.snapshot(stop)
            store.snapshot(stop, review=True)
            prune(store)
            store.blobs.compact()
            delete_expired(self._home)

        if project.preparing is None or project.preparing.done():
            project.preparing = self._start_unawaited(project, work)

    async def start_call(self, root: Path, call: Call) -> str:
        """Record the files before a call. Return what has gone wrong in the background."""
        project = self._project(root)

        def work(store: Store, stop: threading.Event) -> None:
            if project.exceeded_limit:
                raise TooLargeError(project.exceeded_limit)
            try:
                store.snapshot(stop)
                _prune_if_full(store)
            except TooLargeError as error:
                project.exceeded_limit = str(error)
                raise
            check_stop(stop)  # After a timeout, the call has started already.
            store.history.abandon_calls(call.turn.started, call.session)
            store.history.start_call(call)

        def note_unrecorded(store: Store, stop: threading.Event) -> None:
            if store.exists:
                store.history.start_call(call, is_recorded=False)

        try:
            if project.catching_up and not project.catching_up.done():
                raise TimeoutError
            await self._run(project, work)
        except Exception:
            if not self._settings.deny_unrecorded:  # A denied call changes nothing.
                self._start(project, note_unrecorded)
            raise
        problem, project.problem = project.problem, ""
        return problem

    async def end_call(
        self, root: Path, session: str, key: str, used_paths: Sequence[bytes]
    ) -> None:
        """Record the files after a call. `used_paths` are the files and folders it has named."""

        def work(store: Store, stop: threading.Event) -> None:
            store.snapshot(stop)
            unscanned = []
            for path in used_paths:
                entry = Entry(0, not_kept=OUTSIDE) if path[:1] == b"/" else store.entry_at(path)
                if entry and entry.not_kept and path not in store.files:
                    unscanned.append(Change(path, entry, entry))
            store.history.end_call(session, key, unscanned)

        project = self._project(root)
        await self._run(project, work)
        self._start_unawaited(project, lambda store, _: store.blobs.compact())

    async def abandon_calls(self, root: Path, session: str, started_before: float) -> None:
        """Close the record of calls whose end will not be reported."""

        def work(store: Store, stop: threading.Event) -> None:
            store.snapshot(stop)
            store.history.abandon_calls(started_before, session)

        await self._run(self._project(root), work)

    async def forget_call(self, root: Path, session: str, key: str) -> None:
        """Drop a call that has not run."""
        await self._run(
            self._project(root), lambda store, _: store.history.forget_call(session, key)
        )

    def _project(self, root: Path) -> _Project:
        """Return a project, and close those that have been idle for longest."""
        idle = [each for each, project in self._projects.items() if not project.jobs]
        for each in idle[:-_MAX_IDLE_PROJECTS]:
            self._projects.pop(each).close()
        project = self._projects.pop(root, None)
        self._projects[root] = project or _Project(Store(self._home, root, self._settings))
        return self._projects[root]

    async def _run(self, project: _Project, work: _Work) -> None:
        job = self._start(project, work)
        stop = self._jobs[job]
        try:
            await asyncio.wait_for(asyncio.shield(job), self._settings.time_limit)
        except TimeoutError:
            project.catching_up = self._start(project, Store.snapshot)
            raise
        finally:
            stop.set()

    def _start_unawaited(self, project: _Project, work: _Work) -> asyncio.Future[None]:
        def note(job: asyncio.Future[None]) -> None:
            if isinstance(error := job.exception(), Exception):
                project.problem = cause_of(error)

        job = self._start(project, work)
        job.add_done_callback(note)
        return job

    def _start(self, project: _Project, work: _Work) -> asyncio.Future[None]:
        stop = threading.Event()

        def run() -> None:
            check_stop(stop)
            with project.store.locked(stop):
                work(project.store, stop)

        def end(job: asyncio.Future[None]) -> None:
            del self._jobs[job]
            project.jobs -= 1
            job.exception()  # Nobody may be waiting any longer, and asyncio would log that.

        job = asyncio.get_running_loop().run_in_executor(project.worker, run)
        job.add_done_callback(end)
        self._jobs[job] = stop
        project.jobs += 1
        return job


def _prune_if_full(store: Store) -> None:
    if store.blobs.size() > store.settings.max_bytes:
        prune(store)
        if store.blobs.size() > store.settings.max_bytes:
            raise TooLargeError("Its store is full. Raise max_bytes in [plugins.checkpoint].")
