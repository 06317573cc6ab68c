"""`hookstead status`."""

import time
from argparse import Namespace

from ..._plugins.config import default_home
from ..._runtime.pauses import Pauses
from ..._values.convert import wire
from ..._values.errors import HooksteadError
from ..arguments import Commands, add_command
from ..console import Console
from ..daemon_view import DaemonView, ask_daemon
from ..home import plugins_here


def add_commands(commands: Commands) -> None:
    add_command(commands, "status", status).add_argument(
        "--json", action="store_true", help="print JSON"
    )


async def status(args: Namespace, console: Console) -> int:
    """Say whether this home's daemon runs, and list what weakens the policy.

    It never starts a daemon. With none, it lists this folder's problems, and with --json they go to
    stderr. The exit status is 0 if the daemon runs, even with problems, and 1 if not.
    """
    daemon = None
    try:
        daemon = await ask_daemon()
    except HooksteadError as error:
        console.error(str(error))
    else:
        if daemon:
            _show_daemon(daemon, console, as_json=args.json)
        else:
            console.print("null" if args.json else "No daemon runs. A hook starts one on demand.")

    if daemon is None or daemon.plugins is None:
        listed = daemon.status.problems if daemon else ()
        for problem in (*await _problems_here(), *Pauses(default_home()).notices()):
            if problem not in listed:
                console.write(f"{problem}\n", "red", to=console.err if args.json else console.out)
    return 0 if daemon else 1


def _show_daemon(daemon: DaemonView, console: Console, *, as_json: bool) -> None:
    found = daemon.status
    if daemon.caveat:
        console.warn(daemon.caveat)
    if as_json:
        console.json({"url": daemon.url, **wire.unstructure(found)})
        return
    minutes = (time.time() - found.started) / 60
    console.print(f"hookstead {found.version} runs at {daemon.url} as process {found.pid}.")
    executors = ", ".join(found.executors) or "none"
    console.print(f"Up {minutes:,.0f} min; {found.running} running; executors: {executors}.")
    for problem in found.problems:
        console.print(problem, "red")


async def _problems_here() -> list[str]:
    try:
        async with plugins_here() as plugins:
            return [*map(plugins.mask, (*plugins.untrusted, *plugins.problems))]
    except HooksteadError as error:
        return [str(error)]
    except FileNotFoundError:  # This folder has been deleted.
        return []
