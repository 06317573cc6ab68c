"""`hookstead executor`."""

import asyncio
import contextlib
import logging
import os
from argparse import Namespace
from pathlib import Path

from hookstead_launcher.starting import running_daemon

from ..._authoring.agents import Agent
from ..._plugins.cache import PluginCache
from ..._plugins.config import default_home
from ..._plugins.loading import Loader
from ..._values.errors import InvalidError
from ..arguments import Commands, add_command
from ..console import Console
from ..logs import LOGGER
from ..turns import until_interrupted


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "executor", executor)
    parser.add_argument(
        "--connect", metavar="URL", required=True, action="append", help="a daemon; may be repeated"
    )
    parser.add_argument(
        "--name", default="remote", help="its default agent's name (default: remote)"
    )


async def executor(args: Namespace, console: Console) -> None:
    """Serve this environment's agents and capabilities to a daemon.

    The token is HOOKSTEAD_TOKEN, or else that of this home's daemon. The executor connects
    outwards, without a proxy, and reconnects whenever it loses the daemon. It reads its plugins
    once, so restart it after a change.

    It publishes every agent that it has. Its default agent has the installed capabilities and
    tools. If the daemon has an agent of the same name, the daemon's wins. If several executors
    serve one agent, each action goes to the least busy. In a cluster, an agent's turns run on the
    nodes that its executors connect to.
    """
    from ..._daemon.executors.process import ExecutorProcess

    home = default_home()
    token = os.environ.pop("HOOKSTEAD_TOKEN", "") or (running_daemon(home) or {}).get("token")
    if not token:
        raise InvalidError(
            "Set HOOKSTEAD_TOKEN. On the daemon's machine, `hookstead tokens create NAME "
            "--scope executor` makes one."
        )
    if not args.debug:
        LOGGER.setLevel(logging.INFO)
    async with contextlib.aclosing(PluginCache(Loader(home=home))) as cache:
        plugins = await cache.get(str(Path.cwd()))
        process = ExecutorProcess(plugins, Agent(args.name).build().id, home, cache.log)

        async def serve_all() -> None:
            await asyncio.gather(*(process.serve(url, token) for url in args.connect))

        await until_interrupted(serve_all())
