"""`hookstead mcp`."""

from argparse import SUPPRESS, Namespace
from pathlib import Path

from ..._clients.mcp_install import has_sdk
from ..._plugins.config import default_home
from ..._values.errors import missing_extra
from ..arguments import Commands, add_command
from ..console import Console


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "mcp", mcp)
    parser.add_argument("--client", default="", help="the client whose hook also sees the calls")
    parser.add_argument("--home", type=Path, help=SUPPRESS)


async def mcp(args: Namespace, console: Console) -> None:
    """Serve the plugins' tools and instructions over MCP, on stdio.

    A client runs this. `hookstead install CLIENT --mcp` sets that up.

    A call that no client's hook has judged is judged here, in a session with the runtime `mcp`.
    There a question waits in `hookstead approvals`, and a plugin's notices do not reach the client.
    If the daemon restarts between the hook and the call, the call is judged again. A tool's name of
    over 47 characters is shortened.
    """
    if not has_sdk():
        raise missing_extra("`hookstead mcp`", "mcp")
    from ..._clients.mcp_server import DaemonConnection, serve

    await serve(
        DaemonConnection(args.client, (args.home or default_home()).absolute()), console.out
    )
