"""After a daemon has died: blaming a plugin or a turn, and resuming the rest with care."""

import asyncio
import contextlib
from pathlib import Path
from typing import Literal, TypeVar

from attrs import field, frozen

from hookstead_launcher.watchdog import INCIDENT

from ..._plugins import set_aside
from ..._plugins.set_aside import Code, Record
from ..._plugins.state_files import read_state, write_state
from ..._runtime.core import HostRuntime
from ..._values.entries import StopRequested, ThreadSummary
from ..._values.errors import HooksteadError

T = TypeVar("T")

_RESUMED = "run/resumed.json"
_ALONE_SECONDS, _WATCHED_SECONDS = 10.0, 60.0
_HEAD_START = 2.0
"""After a crash, clients' repeated calls go first, so that no turn is blamed for one of those."""

_DEATHS_TO_ISOLATE, _DEATHS_TO_STOP = 3, 8
"""Deaths in a row with no trace, as by lack of memory, while a turn got no further.

After the first number the turn is resumed by itself, and after the second it is stopped.
"""


@frozen(kw_only=True)
class Incident:
    """What the watchdog has written down."""

    kind: Literal["crash", "freeze", "deleted"]
    detail: str = ""
    code: Code | None = None
    where: str = ""

    @property
    def what(self) -> str:
        place = f" at {self.where}" if self.where else ""
        verb = f"crashed the daemon ({self.detail})" if self.kind == "crash" else "froze the daemon"
        return verb + place


@frozen
class _Resumed:
    """The turns that a daemon had just resumed."""

    latest: tuple[str, ...] = ()
    deaths: dict[str, tuple[int, int]] = field(factory=dict)
    """By thread: how many messages it had, and how many daemons have died with it there."""


class Recovery:
    """Make it before the plugins load, since it may set one aside."""

    def __init__(self, home: Path, *, follows_live_daemon: bool) -> None:
        self._home = home
        self._resuming: asyncio.Task[None] | None = None
        self._incident = (
            None if follows_live_daemon else _read_and_delete(home / INCIDENT, Incident)
        )
        found = None if follows_live_daemon else _read_and_delete(home / _RESUMED, _Resumed)
        self._resumed = found or _Resumed()
        self._has_crashed = bool(self._incident and self._incident.kind == "crash")
        self._problem = self._incident and self._blame(self._incident)

    def _blame(self, incident: Incident) -> str | None:
        """Set a plugin aside, or else return the problem to list."""
        if incident.kind == "deleted":
            return f"{incident.detail} was deleted or replaced, so the daemon started afresh."
        restarted = f"The daemon was started again. See {self._home / 'daemon.log'}."
        if incident.code is None:
            return f"Something {incident.what}. {restarted}"
        name, is_repeat = incident.code.name, bool(set_aside.find(self._home, incident.code))
        # A crash just after a resume is held against the turn, so the plugin serves the others.
        is_enforced = incident.kind == "freeze" or (is_repeat and not self._resumed.latest)
        set_aside.keep(self._home, Record(incident.code, f"It {incident.what}.", is_enforced))
        return None if is_enforced else f"Plugin {name!r} {incident.what}. Fix it. {restarted}"

    async def recover(self, runtime: HostRuntime, *, is_cluster: bool) -> None:
        """In a cluster another node may have taken a turn over, so no turn is blamed there."""
        if self._problem:
            runtime.notices.set_temporary_problem("restart", self._problem)
        unfinished = [] if is_cluster else await runtime.store.unfinished()
        running = [row for row in unfinished if row.status == "running"]
        await runtime.recover(held_back={row.id for row in running})
        if running:
            self._resuming = runtime.tasks.spawn(self._resume(runtime, running))

    def close(self) -> None:
        """The daemon is ending in good order."""
        if self._resuming:
            self._resuming.cancel()
            (self._home / _RESUMED).unlink(missing_ok=True)

    async def _resume(self, runtime: HostRuntime, rows: list[ThreadSummary]) -> None:
        latest, deaths = self._resumed.latest, dict[str, tuple[int, int]]()
        together, alone = list[str](), list[str]()
        for row in rows:
            messages, count = self._resumed.deaths.get(row.id, (0, 0))
            count = (count if messages == row.messages else 0) + (row.id in latest)
            if latest == (row.id,) and (self._has_crashed or count >= _DEATHS_TO_STOP):
                await self._stop_turn(runtime, row.id)
                continue
            deaths[row.id] = row.messages, count
            is_suspect = count >= (1 if self._has_crashed else _DEATHS_TO_ISOLATE)
            (alone if is_suspect else together).append(row.id)

        self._write(_Resumed((), deaths))
        await asyncio.sleep(_HEAD_START if self._has_crashed else 0)
        batches = [batch for batch in (together, *([id] for id in alone)) if batch]
        for batch in batches:
            self._write(_Resumed(tuple(batch), deaths))
            for id in batch:
                runtime.wake(id)
            await _until_done(
                runtime, batch, _WATCHED_SECONDS if batch is batches[-1] else _ALONE_SECONDS
            )
            deaths = {id: value for id, value in deaths.items() if id not in batch}
        (self._home / _RESUMED).unlink(missing_ok=True)

    def _write(self, resumed: _Resumed) -> None:
        write_state(self._home / _RESUMED, resumed)

    async def _stop_turn(self, runtime: HostRuntime, id: str) -> None:
        incident = self._incident if self._has_crashed else None
        what = incident.what if incident else "ended the daemon, perhaps for lack of memory"
        who = f"plugin {incident.code.name!r}" if incident and incident.code else "it"
        reason = f"The turn was set aside: when it was resumed, {who} {what}."
        with contextlib.suppress(HooksteadError):
            async with runtime.threads.holding(id) as live:
                request = live.state.turn.request if live.state.turn else None
                if request := request or next(iter(live.state.requests), None):
                    live.append(StopRequested(request.id, reason))
                    runtime.notices.set_temporary_problem(
                        id, f"Thread {id}: {reason} Fix that, and send it again."
                    )


async def _until_done(runtime: HostRuntime, threads: list[str], seconds: float) -> None:
    """Wait until this process has loaded the threads and stopped driving them, up to `seconds`.

    A thread that another process owns is not waited for: it cannot have ended this daemon.
    """

    async def wait(id: str) -> None:
        async with runtime.threads.holding(id) as live:
            # If `runtime.wake` has started the driver already, this returns that same task.
            driver = runtime.driver.start(live) if live.owned else None
        if driver:
            await asyncio.wait([driver])

    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            # `runtime.wake` loads each thread too, and reports an error or tries again.
            await asyncio.gather(*map(wait, threads), return_exceptions=True)


def _read_and_delete(path: Path, kind: type[T]) -> T | None:
    value = read_state(path, kind)
    path.unlink(missing_ok=True)
    return value
