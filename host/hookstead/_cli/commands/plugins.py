"""`hookstead plugins` and `hookstead manifest`."""

from argparse import SUPPRESS, Namespace
from pathlib import Path

from ..._plugins import discovery, projects, set_aside
from ..._plugins.config import Config, default_home, own_layers, system_config
from ..._plugins.deciding import Note, Notes
from ..._plugins.plugin_set import PluginSet
from ..._plugins.surroundings import Surroundings
from ..._plugins.trust import roots_above
from ..._values.errors import InvalidError, NotFoundError, suggest
from ..arguments import Commands, add_command, add_listing
from ..config_file import set_plugin_keys
from ..console import Console
from ..home import plugins_here
from .plugins_add import add, install
from .plugins_list import list_plugins


def add_commands(commands: Commands) -> None:
    root, _, actions = add_listing(commands, "plugins", list_plugins)
    root.add_argument("--no-daemon", action="store_true", help=SUPPRESS)
    add_command(actions, "add", add).add_argument("spec", help="a name, a path or a URL")
    agent = "an agent's id (default: default)"
    add_command(actions, "order", order).add_argument("--agent", default="default", help=agent)
    for function in (enable, disable, forget):
        add_command(actions, function.__name__, function).add_argument("name", help="the plugin's")
    add_command(actions, "install", install).add_argument("package", help="a name, a path or a URL")

    add_command(commands, "manifest", manifest).add_argument(
        "agent", nargs="?", default="default", help=agent
    )


async def _inspect() -> PluginSet:
    async with plugins_here() as plugins:
        return plugins


async def order(args: Namespace, console: Console) -> None:
    """Show the order in which hooks run at each point, and why."""
    loaded = await _inspect()
    resolved = loaded.resolve(args.agent)
    chains = loaded.chains(resolved)
    for point, hooks in chains.items():
        console.print(point, "bold")
        for number, hook in enumerate(hooks, 1):
            if hook.rank:
                why = "tryfirst" if hook.rank < 0 else "trylast"
            elif hook in resolved.hooks.get(point, ()):
                why = "the agent's own, in the order of use"
            elif hook.plugin in loaded.config.policies:
                why = "in the order of config"
            else:
                why = "by name"
            console.print(f"  {number}. {hook.plugin} ({why})")
    if not chains:
        console.print("No hook is active. Try `hookstead plugins enable guard`.")


async def enable(args: Namespace, console: Console) -> None:
    """Switch a plugin on, in your config.toml.

    A plugin that was set aside, after it froze or crashed the daemon, is tried again.
    """
    await _switch(args.name, console, enabled=True)


async def disable(args: Namespace, console: Console) -> None:
    """Switch a plugin off, in your config.toml."""
    await _switch(args.name, console, enabled=False)


async def _switch(name: str, console: Console, *, enabled: bool) -> None:
    home = default_home()
    config, roots = Config(own_layers(home)), roots_above(Path.cwd(), home)
    if config.is_required(name):
        raise InvalidError(
            f"{system_config()} requires {name!r}. Only an administrator can change it."
        )

    # Nothing is imported here: the plugin to switch off may be one that hangs.
    folders = [system_config().parent / "plugins", home / "plugins"]
    folders += [root / projects.PLUGINS for root in roots]
    known = {
        *config.policies,
        *Notes(home).all,
        *(candidate.name for candidate in discovery.installed()),
    }
    known |= {path.stem for folder in folders for path in projects.plugin_files(folder)}
    if name not in known and (enabled or name not in {p.name for p in (await _inspect()).plugins}):
        raise NotFoundError(f"There is no plugin {name!r}. {suggest(name, known)}")

    path = set_plugin_keys(name, {"enabled": enabled})
    console.print(f"{'Enabled' if enabled else 'Disabled'} {name} in {path}.")

    if enabled:
        set_aside.lift(home, name)

    for project in Surroundings.read(tuple(roots), home, {}, remembers=False).trusted:
        table = project.layer().data.get("plugins", {}).get(name, {})
        if table.get("enabled", enabled) != enabled:
            console.warn(f"{project.root / projects.CONFIG} says otherwise, and wins here.")


async def forget(args: Namespace, console: Console) -> None:
    """Confirm that a deciding plugin is gone, so that sessions are no longer told."""
    home, name = default_home(), args.name
    notes, other_way = Notes(home), f"To switch it off, run `hookstead plugins disable {name}`."
    notes.confirm_gone(name)
    found = {plugin.name: plugin for plugin in (await _inspect()).plugins}.get(name)
    if found and found.status == "failed":
        if name in notes.all:  # Keep its note, which says what to withhold while it cannot load.
            Notes(home).keep(notes.all[name])
        raise InvalidError(f"{found.problem} {other_way}")
    if Notes(home).all.get(name, Note()).is_expected:  # The load above has noted it again.
        raise InvalidError(f"Plugin {name!r} is not gone. {other_way}")
    if name not in notes.all:
        raise NotFoundError(
            f"No deciding plugin {name!r} is remembered. {suggest(name, notes.all)}"
        )
    console.print(f"Sessions are no longer told that {name} is gone.")


async def manifest(args: Namespace, console: Console) -> None:
    """Print an agent's manifest, as JSON."""
    console.json((await _inspect()).resolve(args.agent).manifest.to_json(), indent=2)
