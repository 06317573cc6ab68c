"""Offers each MCP server's tools as a capability."""

import importlib.util
import re
import time
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import field, frozen

from hookstead import Capability, HooksteadError, InvalidError, capability, hookimpl

from ._server import ServerSettings

if TYPE_CHECKING:
    from ._connection import McpConnection

__all__ = ["Settings"]


@frozen(kw_only=True)
class Settings:
    """The table `[plugins.mcp]`."""

    servers: Mapping[str, ServerSettings] = field(factory=dict)
    start_timeout: float = 12.0
    """Seconds for the servers to start. They start together, and a plugin has 15 to load."""

    def __attrs_post_init__(self) -> None:
        if not self.start_timeout > 0:
            raise InvalidError("start_timeout: expected a number of seconds above 0")
        for name in self.servers:
            if not re.fullmatch(r"(?!.*__)[A-Za-z0-9][A-Za-z0-9_-]{0,29}", name):
                raise InvalidError(
                    f"servers: {name!r} cannot name a server. "
                    "Use up to 30 letters, digits, - and single _"
                )


# Plugins are loaded again for each project and each change of config. Servers outlive that.
_connections: dict[Path, dict[tuple[str, ServerSettings], "McpConnection"]] = {}


@hookimpl
def register_capabilities(settings: Settings, home: Path, log: Any) -> list[Capability]:
    started = time.monotonic()  # Importing the SDK counts against the plugin's time to load.
    if not settings.servers:
        return []
    if importlib.util.find_spec("mcp") is None:
        raise HooksteadError(
            "It needs the mcp extra. In hookstead's checkout, run: pip install '.[mcp]'"
        )
    from ._connection import McpConnection
    from ._tools import build_capability

    cached = _connections.setdefault(home, {})
    connections = [
        cached.setdefault((name, server), McpConnection(name, server))
        for name, server in settings.servers.items()
    ]
    for connection in connections:
        connection.start(settings.start_timeout, started)

    capabilities = []
    for connection in connections:
        id = f"mcp.{connection.name}"
        # A dead server is an empty capability, so that the agents which use it still run.
        listing = connection.listing(log)
        capabilities.append(
            build_capability(id, connection, listing, log) if listing else capability(id)
        )
    return capabilities


@hookimpl
def plugin_unload(home: Path) -> None:
    connections = _connections.pop(home, {}).values()
    for session in [session for connection in connections for session in connection.close()]:
        session.join()
