"""The command that a client runs for `hookstead mcp`, and where it is listed."""

import importlib.util
import sys
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._authoring.client_settings import Change, InstallScope
from .._authoring.clients import ClientAdapter
from .._plugins.config import default_home
from .._values.errors import InvalidError

NEEDS_SDK = "needs the mcp extra. In hookstead's checkout, run: pip install '.[mcp]'"


def has_sdk() -> bool:
    return importlib.util.find_spec("mcp") is not None


def mcp_command(client: ClientAdapter) -> list[str]:
    """The home is spelled out, since a client may start its servers with few variables."""
    options = ["--client", client.name, "--home", str(default_home())]
    return [sys.executable, "-P", "-m", "hookstead", "mcp", *options]


def listed_servers(client: ClientAdapter) -> Iterator[tuple[Path, Sequence[str]]]:
    """Yield each of a client's files that lists our server, with its command."""
    if servers := client.mcp:
        paths = filter(None, map(servers.path, typing.get_args(InstallScope)))
        for path in dict.fromkeys(paths):
            if command := servers.find(path):
                yield path, command


def adding_server(client: ClientAdapter, scope: InstallScope) -> Change:
    """Plan to list our server, or say why that cannot be done."""
    if client.mcp is None:
        raise InvalidError(f"{client.title} has no --mcp. Leave it out.")
    if (path := client.mcp.path(scope)) is None:
        raise InvalidError(f"{client.title} has no --mcp in the {scope} scope. Use --scope user.")
    if not has_sdk():
        raise InvalidError(f"--mcp {NEEDS_SDK}")
    return client.mcp.plan(path, mcp_command(client))


def removing_server(client: ClientAdapter, scope: InstallScope) -> Change | None:
    path = client.mcp.path(scope) if client.mcp else None
    return client.mcp.plan(path, None) if client.mcp and path else None
