"""`hookstead pause` and `hookstead resume`."""

import contextlib
import json
import time
from argparse import Namespace

from ..._plugins.config import default_home, system_config
from ..._plugins.plugin_set import PluginSet
from ..._runtime.approvals import user_name
from ..._runtime.pauses import (
    ALL,
    MAX_SECONDS,
    PAUSE_FILE,
    Pause,
    PauseFile,
    Pauses,
    masking_plugins,
)
from ..._values.call_log import parse_duration
from ..._values.convert import compact
from ..._values.errors import HooksteadError, InvalidError, NotFoundError, suggest
from ...files import write_atomically
from ..arguments import Commands, add_command
from ..console import Console
from ..daemon_view import DaemonView, ask_daemon
from ..home import plugins_here


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "pause", pause)
    parser.add_argument("duration", help="such as 10m or 1h30m; at most 24h")
    parser.add_argument(
        "plugins",
        nargs="*",
        default=[],
        metavar="PLUGIN",
        help="default: all but those that mask secrets",
    )
    add_command(commands, "resume", resume)


async def pause(args: Namespace, console: Console) -> None:
    """Put plugins in shadow mode for a while: their answers are recorded, but not enforced.

    It holds in every project. A plugin that fails still denies, and so does a required one.
    """
    seconds = parse_duration(args.duration)
    if seconds is None or not 0 < seconds <= MAX_SECONDS:
        raise InvalidError(
            f"{args.duration!r:.60} is no length for a pause. Give one of up to 24h, such as 10m. "
            "To switch a plugin off for good, use `hookstead plugins disable`."
        )
    async with plugins_here() as plugins:
        for name in args.plugins:
            _check_name(name, plugins)

    home, new = default_home(), Pause(time.time() + seconds, user_name())
    paused = Pauses(home).current() | dict.fromkeys(args.plugins or [ALL], new)
    write_atomically(home / PAUSE_FILE, json.dumps(compact.unstructure(PauseFile(paused))))
    for notice in Pauses(home).notices():
        console.print(notice, "yellow")
    if still_on := _still_on(plugins, Pauses(home)):
        console.print(f"Still in force here: {', '.join(still_on)}.")
    daemon = await _tell_daemon()
    if daemon and daemon.caveat and not {*Pauses(home).notices()} & {*daemon.status.problems}:
        console.warn(f"The running daemon may not know of pauses. {daemon.caveat}")


async def _tell_daemon() -> DaemonView | None:
    """Hooks find the file by themselves. An open dashboard learns of it once the daemon looks."""
    with contextlib.suppress(HooksteadError):
        return await ask_daemon()
    return None


def _check_name(name: str, plugins: PluginSet) -> None:
    found = {each.name: each for each in plugins.plugins if each.status != "inactive"}
    deciding = [each.name for each in found.values() if each.deciding_points]
    if name in plugins.required:
        raise InvalidError(
            f"{system_config()} requires {name!r} or its rules, so it cannot be paused."
        )
    if name not in found:
        raise NotFoundError(
            f"No plugin {name!r:.60} is on in this folder. {suggest(name, deciding)}"
        )
    if found[name].status == "failed":
        raise InvalidError(
            f"A pause lifts no failure. {found[name].problem} To switch it off, run "
            f"`hookstead plugins disable {name}`."
        )
    if name not in deciding:
        raise InvalidError(
            f"The plugin {name!r} gives no answers to pause. {suggest('', deciding)}"
        )


def _still_on(plugins: PluginSet, pauses: Pauses) -> list[str]:
    notes = dict.fromkeys(masking_plugins(plugins), " (name it to pause it)")
    notes |= dict.fromkeys(plugins.failed, " (it has failed)")
    notes |= dict.fromkeys(plugins.required, " (required)")
    names = [
        each.name + notes.get(each.name, "")
        for each in plugins.plugins
        if each.deciding_points
        and (each.name in plugins.failed or not pauses.covers(plugins, each.name))
    ]
    return names + ["the central daemon"] * bool(plugins.options.central)


async def resume(args: Namespace, console: Console) -> None:
    """End a pause now."""
    home = default_home()
    was_paused = bool(Pauses(home).current())
    (home / PAUSE_FILE).unlink(missing_ok=True)
    console.print("All plugins are enforced again." if was_paused else "Nothing is paused.")
    await _tell_daemon()
