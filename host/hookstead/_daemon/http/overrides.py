"""The routes with which a person overrides the plugins, as `hookstead allow` and `pause` do."""

from attrs import frozen

from ..._plugins.cache import PluginCache
from ..._plugins.plugin_set import PluginSet
from ..._runtime.allowances import Allowances
from ..._runtime.pauses import Pauses
from ..._runtime.threads import Threads
from ..._runtime.turns import Turns
from ..._stores.store import Store
from ..._values.allowances import Allowance, Scope
from ..._values.api import Done
from ..._values.call_log import why_no_stop
from ..._values.errors import InvalidError, NotFoundError
from ..pause_watcher import PauseWatcher
from ..tokens import Principal
from .api import DaemonInfo
from .calls import current_log
from .routing import route


@frozen
class NewAllowance:
    scope: Scope


@frozen
class Allowed:
    approved: bool
    """The call was still waiting, and goes on now. If not, the agent must try it again."""
    allowance: Allowance | None = None


@frozen
class NewPause:
    duration: str
    plugins: tuple[str, ...] = ()
    """By default, all that can be paused."""
    cwd: str | None = None
    """A folder in which those plugins are on."""


@frozen
class PausedPlugin:
    plugin: str
    """`*` stands for all that can be paused."""
    until: float
    by: str


@frozen
class PauseState:
    paused: tuple[PausedPlugin, ...]
    still_on: tuple[str, ...]


@route("POST", "/calls/{key}/allow", "approve")
async def allow_call(
    store: Store,
    threads: Threads,
    turns: Turns,
    allowances: Allowances,
    who: Principal,
    key: str,
    body: NewAllowance,
) -> Allowed:
    """Let a stopped call through, as `hookstead allow` does: that exact call, in that project.

    If the call was still waiting, it goes on and `approved` is true. If not, the agent must try
    again.
    """
    call = await (await current_log(store, threads)).get(key)
    if (stop := call.stop) is None:
        raise InvalidError(why_no_stop(call))
    if stop["whyBinding"]:
        raise InvalidError(f"This call cannot be allowed: {stop['whyBinding']}.")
    if any(each.id == call.id for each in await turns.approvals()):
        remember = None if body.scope == "once" else body.scope
        await turns.answer(call.id, True, who.name, scope=remember)
        return Allowed(True)
    async with threads.holding(call.thread) as live:
        return Allowed(False, await allowances.give(live, stop, body.scope, who.name))


@route("GET", "/allowances", "read")
async def list_allowances(allowances: Allowances) -> list[Allowance]:
    """List the allowances in force, the oldest first."""
    return await allowances.all()


@route("DELETE", "/allowances/{id}", "approve")
async def revoke_allowance(allowances: Allowances, id: str) -> Done:
    """Take an allowance back."""
    if not await allowances.revoke(id):
        raise NotFoundError(f"There is no allowance {id!r:.60}. It may have been used.")
    return Done()


@route("GET", "/pause", "read")
async def get_pause(info: DaemonInfo, plugins: PluginCache, pauses: Pauses) -> PauseState:
    """Say what is paused."""
    return _state(pauses, await plugins.get(info.cwd))


@route("POST", "/pause", "admin")
async def pause_plugins(
    info: DaemonInfo,
    plugins: PluginCache,
    pauses: Pauses,
    watcher: PauseWatcher,
    who: Principal,
    body: NewPause,
) -> PauseState:
    """Put plugins in shadow mode for a while, in every project."""
    loaded = await plugins.get(body.cwd or info.cwd)
    pauses.begin(loaded, body.plugins, body.duration, who.name)
    watcher.check()
    return _state(pauses, loaded)


@route("DELETE", "/pause", "admin")
async def resume_plugins(
    info: DaemonInfo, plugins: PluginCache, pauses: Pauses, watcher: PauseWatcher
) -> PauseState:
    """End a pause now."""
    pauses.end()
    watcher.check()
    return _state(pauses, await plugins.get(info.cwd))


def _state(pauses: Pauses, plugins: PluginSet) -> PauseState:
    paused = (PausedPlugin(name, each.until, each.by) for name, each in pauses.current().items())
    return PauseState(tuple(paused), tuple(pauses.still_on(plugins)))
