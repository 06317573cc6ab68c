"""The command that a client runs for `hookstead mcp`, and where it is listed."""

import contextlib
import importlib.metadata
import importlib.util
import re
import sys
import typing
from collections.abc import Iterator, Sequence
from pathlib import Path

from .._authoring.client_mcp import McpServers
from .._authoring.client_settings import Change, InstallScope
from .._authoring.clients import ClientAdapter
from .._plugins.config import default_home
from .._values.errors import HooksteadError, InvalidError, missing_extra
from ..files import read_bytes, write_atomically

NAME_IS_TAKEN = f"has another MCP server named `{McpServers.NAME}`. Rename that one"
_OLDEST_SDK = [2, 3]


def has_sdk() -> bool:
    """Say whether the MCP SDK is usable. Another package may have brought one that is too old."""
    with contextlib.suppress(importlib.metadata.PackageNotFoundError):
        version = [*map(int, re.findall(r"\d+", importlib.metadata.version("mcp")))]
        return version >= _OLDEST_SDK and importlib.util.find_spec("mcp") is not None
    return False


def mcp_command(client: ClientAdapter) -> list[str]:
    """The home is spelled out, since a client may start its servers with few variables."""
    options = ["--client", client.name, "--home", str(default_home())]
    return [sys.executable, "-P", "-m", "hookstead", "mcp", *options]


def is_ours(command: Sequence[object]) -> bool:
    """Say whether a listed command runs `hookstead mcp`, however the user has spelled it."""
    words = [word for word in command if isinstance(word, str)]
    return len(words) == len(command) and bool(re.search(r"hookstead\S* mcp\b", " ".join(words)))


def listed_servers(client: ClientAdapter) -> Iterator[tuple[Path, Sequence[str]]]:
    """Yield each of a client's files that lists a server of our name, with its command."""
    if servers := client.mcp:
        paths = filter(None, map(servers.path, typing.get_args(InstallScope)))
        for path in filter(_may_list_ours, dict.fromkeys(paths)):
            if command := servers.find(path):
                yield path, command


def plan_adding_server(client: ClientAdapter, scope: InstallScope) -> Change:
    """Return the edit that lists our server, or raise `InvalidError` with what prevents it."""
    if client.mcp is None:
        raise InvalidError(f"{client.title} has no --mcp. Leave it out.")
    if (path := client.mcp.path(scope)) is None:
        raise InvalidError(f"{client.title} has no --mcp in the {scope} scope. Use --scope user.")
    if not has_sdk():
        raise InvalidError(str(missing_extra("--mcp", "mcp")))
    if _lists_another(client.mcp, path):
        raise InvalidError(f"{path} {NAME_IS_TAKEN}, and try again.")
    return client.mcp.plan(path, mcp_command(client))


def plan_removing_server(client: ClientAdapter, scope: InstallScope) -> Change | None:
    """Return the edit that removes our server, or `None` if the scope does not list it."""
    if client.mcp is None or (path := client.mcp.path(scope)) is None:
        return None
    if not _may_list_ours(path) or _lists_another(client.mcp, path):
        return None
    return client.mcp.plan(path, None)


def write_servers(change: Change) -> None:
    """A new file is private, since a client may go on to keep keys in it."""
    if read_bytes(change.path).decode(errors="replace") != change.before:
        raise HooksteadError(f"{change.path} has just changed, and was left untouched. Try again.")
    if change.after:
        write_atomically(change.path, change.after, 0o600)
    else:
        change.path.unlink()


def _lists_another(servers: McpServers, path: Path) -> bool:
    command = servers.find(path) if _may_list_ours(path) else None
    return bool(command and not is_ours(command))


def _may_list_ours(path: Path) -> bool:
    """A file that does not name us is not parsed: it may be large, and its faults are not ours."""
    with contextlib.suppress(InvalidError):
        return McpServers.NAME.encode() in read_bytes(path)
    return False
