"""`hookstead pause` and `hookstead resume`."""

import contextlib
from argparse import Namespace

from ..._plugins.config import default_home
from ..._runtime.approvals import user_name
from ..._runtime.pauses import Pauses
from ..._values.errors import HooksteadError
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
        help="the plugins to pause (default: all but those that mask secrets)",
    )
    add_command(commands, "resume", resume)


async def pause(args: Namespace, console: Console) -> None:
    """Put plugins in shadow mode for a while: their answers are recorded, but not enforced.

    It holds in every project. A plugin that fails still denies, and so does a required one.
    Pauses add up: a plugin is paused until the last one that covers it ends. Meanwhile a tool that
    the plugin has switched off is not denied, and `hookstead doctor` fails.
    """
    pauses = Pauses(default_home())
    async with plugins_here() as plugins:
        pauses.begin(plugins, args.plugins, args.duration, user_name())

    for notice in pauses.notices():
        console.print(notice, "yellow")
    if still_on := pauses.still_on(plugins):
        console.print(f"Still in force here: {', '.join(still_on)}.")
    daemon = await _tell_daemon()
    if daemon and daemon.caveat and not {*pauses.notices()} & {*daemon.status.problems}:
        console.warn(f"The running daemon may not know of pauses. {daemon.caveat}")


async def _tell_daemon() -> DaemonView | None:
    """Make the daemon read the pause file now, for an open dashboard. Hooks read it anyway."""
    with contextlib.suppress(HooksteadError):
        return await ask_daemon()
    return None


async def resume(args: Namespace, console: Console) -> None:
    """End a pause now."""
    was_paused = Pauses(default_home()).end()
    console.print("All plugins are enforced again." if was_paused else "Nothing is paused.")
    await _tell_daemon()
