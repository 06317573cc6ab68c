"""`hookstead plugins list`."""

from argparse import Namespace
from collections.abc import Sequence

from ..._values.api import PluginInfo
from ..._values.errors import HooksteadError
from ..console import Console
from ..daemon_view import ask_daemon
from ..home import plugins_here

_JSON_KEYS = ("name", "version", "status", "hooks", "error")


async def list_plugins(args: Namespace, console: Console) -> None:
    """List, add, order, enable and disable plugins.

    If the daemon runs, the list is what it enforces in this folder. Problems go to stderr, and do
    not change the exit status. With --json, each plugin has a name, version, status (active,
    inactive or failed), hooks and error.
    """
    daemon = None
    try:
        daemon = None if args.no_daemon else await ask_daemon()
    except HooksteadError as error:
        console.warn(f"{error} This list is what the files say, not what it enforces.")
    if daemon and daemon.caveat:
        console.warn(daemon.caveat)

    problems = [*daemon.status.problems] if daemon else []
    if daemon and daemon.plugins is not None:
        plugins = daemon.plugins
    else:
        plugins, notices = await _load_here()
        problems += notices
    plugins.sort(key=lambda plugin: plugin.name)

    under_table = [] if args.json else [_could_not_load(plugin) for plugin in plugins]
    for problem in dict.fromkeys(problems):
        if problem not in under_table:
            console.warn(problem)
    if args.json:
        console.json([{key: getattr(plugin, key) for key in _JSON_KEYS} for plugin in plugins])
    else:
        _show_table(console, plugins, problems)


async def _load_here() -> tuple[list[PluginInfo], list[str]]:
    async with plugins_here() as loaded:
        plugins = [
            PluginInfo(**p.to_json(), mode=p.policy.mode, latency_ms=(), offers=tuple(p.offers))
            for p in loaded.plugins
        ]
        return plugins, loaded.notices


def _could_not_load(plugin: PluginInfo) -> str:
    return f"Plugin {plugin.name!r} could not load: {plugin.error}"


def _show_table(console: Console, plugins: Sequence[PluginInfo], problems: Sequence[str]) -> None:
    rows = []
    for plugin in plugins:
        offers = ", ".join((*plugin.hooks, *plugin.offers))
        shadow = " (shadow)" if plugin.mode == "shadow" else ""
        rows.append((plugin.name, plugin.version or "-", plugin.status + shadow, offers))
    console.table(("NAME", "VERSION", "STATUS", "OFFERS"), rows)
    console.print("\n`hookstead plugins enable NAME` switches an inactive one on.", "dim")

    for plugin in plugins:
        is_set_aside = any(p.startswith(f"Plugin {plugin.name!r} is set aside") for p in problems)
        if plugin.error and not is_set_aside:  # Its warning has said so, with the effect.
            console.print(f"\n{plugin.name}: {plugin.error}", "red")
            if plugin.hooks and plugin.mode == "enforce":
                console.print("Tool calls are denied until it is fixed or disabled.", "red")
