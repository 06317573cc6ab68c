"""How each plugin is doing: those of the whole host, and those that a project adds or changes."""

import contextlib
import os.path
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from attrs import frozen

from ..._plugins.cache import PluginCache
from ..._plugins.plugin import Plugin
from ..._plugins.plugin_set import PluginSet
from ..._runtime.hook_calls import HookCall, HookCalls
from ..._runtime.notices import Notices
from ..._runtime.pauses import Pauses
from ..._stores.store import Store
from ..._values.errors import HooksteadError, InvalidError
from ...files import read_bytes
from ..telemetry.counts import HookTimes
from .routing import route

State = Literal["active", "failing", "stale", "failed", "untrusted", "inactive"]

_RECENT_THREADS = 100
_RECENT_CALLS = 10
"""A plugin is failing while one of so many latest calls at some point has failed."""


@frozen
class PointReport:
    point: str
    latency_ms: tuple[float, ...]
    """Of its latest calls, the oldest first."""
    failures: int
    """Among those calls."""


@frozen(kw_only=True)
class PluginReport:
    name: str
    version: str | None
    project: str | None
    """Set if the plugin is another, or is set up otherwise, in this project."""
    state: State
    """`stale` is an earlier version, which stays in force since the new one was not taken."""
    problem: str | None
    mode: Literal["enforce", "shadow"]
    offers: tuple[str, ...]
    points: tuple[PointReport, ...]


@route("GET", "/plugin-reports", "read", internal=True)
async def list_plugin_reports(
    store: Store,
    plugins: PluginCache,
    pauses: Pauses,
    notices: Notices,
    times: HookTimes,
    cwd: str | None = None,
) -> list[PluginReport]:
    """Say how the plugins are doing: those of the host and of recent projects, or those of `cwd`.

    A plugin's `state` is `failing` if one of its last ten calls at some hook point has failed, and
    `stale` while an earlier version of it stays in force. `points` has the latest times and
    failures of this version. Other programs on the same journal add theirs each minute, and when
    they end.
    """
    host = await plugins.get(None)
    sets = [await plugins.get(cwd)] if cwd else [host, *await _projects(store, plugins)]
    reporter = _Reporter(await times.latest.with_saved(store), pauses, await notices.problems(cwd))
    common, reports = {_identity(plugin) for plugin in host.plugins}, []
    for loaded in sets:
        for plugin in loaded.plugins:
            if _identity(plugin) not in common:
                reports.append(reporter.report(plugin, loaded, str(next(iter(loaded.roots), ""))))
            elif loaded is sets[0]:
                reports.append(reporter.report(plugin, loaded))
    return reports


async def _projects(store: Store, plugins: PluginCache) -> list[PluginSet]:
    """Return the sets of the projects in use. Another program's have not been loaded here yet."""
    folders = {thread.cwd for thread in await store.threads(limit=_RECENT_THREADS)}
    folders |= {str(loaded.roots[0]) for loaded in plugins if loaded.roots}
    found = {}
    for folder in filter(os.path.isdir, folders):
        with contextlib.suppress(HooksteadError):  # That project's next call gets the error.
            loaded = await plugins.get(folder)
            found[loaded.roots] = loaded
    return [found[roots] for roots in sorted(found) if roots]


def _identity(plugin: Plugin) -> tuple[object, ...]:
    return plugin.name, plugin.origin, plugin.revision, plugin.status, plugin.policy


@frozen
class _Reporter:
    calls: HookCalls
    pauses: Pauses
    problems: Sequence[str]

    def report(self, plugin: Plugin, loaded: PluginSet, project: str = "") -> PluginReport:
        calls = self.calls.by_point(plugin.name, plugin.revision)
        state, problem = self._state(plugin, loaded, [*calls.values()])
        is_paused = plugin.deciding_points and self.pauses.covers(loaded, plugin.name)
        return PluginReport(
            name=plugin.name,
            version=plugin.version,
            project=project or None,
            state=state,
            problem=problem and loaded.mask(problem),
            mode="shadow" if is_paused else plugin.policy.mode,
            offers=tuple(plugin.offers),
            points=tuple(
                _point(name, calls.get(name, ()))
                for name in dict.fromkeys([*plugin.points, *calls])
            ),
        )

    def _state(
        self, plugin: Plugin, loaded: PluginSet, calls: Sequence[Sequence[HookCall]]
    ) -> tuple[State, str | None]:
        if plugin.status == "inactive" and plugin.error:
            return "untrusted", plugin.error
        if plugin.status != "active":
            return plugin.status, plugin.error
        if why := self._why_stale(plugin, loaded):
            return "stale", why
        failed = [(at, why) for each in calls for at, _, _, why in each[-_RECENT_CALLS:] if why]
        return ("failing", max(failed)[1]) if failed else ("active", None)

    def _why_stale(self, plugin: Plugin, loaded: PluginSet) -> str | None:
        # The host's problems have a package's upgrade, which only a new process can take.
        refusals = self.problems if plugin.is_package else [loaded.refusal or ""]
        for text in refusals:
            if f"Plugin {plugin.name!r} no longer loads" in text:
                return text
        with contextlib.suppress(InvalidError):
            if plugin.is_package or plugin.source() == read_bytes(Path(plugin.origin)):
                return None
        why = loaded.refusal or "Read it, then run `hookstead trust`."
        return f"Its file has changed, and the earlier version still runs. {why}"


def _point(name: str, calls: Sequence[HookCall]) -> PointReport:
    latency = tuple(round(seconds * 1000, 3) for _, _, seconds, _ in calls)
    return PointReport(name, latency, sum(failure is not None for *_, failure in calls))
