"""`hookstead status`."""

import time
from argparse import Namespace

from hookstead_launcher.starting import running_daemon

from ..._plugins.config import default_home
from ..._values.convert import wire
from ..arguments import Commands, add_command
from ..console import Console


def add_commands(commands: Commands) -> None:
    add_command(commands, "status", status).add_argument(
        "--json", action="store_true", help="print JSON"
    )


async def status(args: Namespace, console: Console) -> int:
    """Say whether this home's daemon runs.

    The exit status is 0 if it does.
    """
    from ...client import Client

    daemon = running_daemon(default_home())
    if daemon is None:
        console.print("null" if args.json else "No daemon runs. A hook starts one on demand.")
        return 1
    async with Client() as client:
        found = await client.status()
    if args.json:
        console.json({"url": daemon["url"], **wire.unstructure(found)})
        return 0
    minutes = (time.time() - found.started) / 60
    console.print(f"hookstead {found.version} runs at {daemon['url']} as process {found.pid}.")
    executors = ", ".join(found.executors) or "none"
    console.print(f"Up {minutes:,.0f} min; {found.running} running; executors: {executors}.")
    for problem in found.problems:
        console.print(problem, "red")
    return 0
