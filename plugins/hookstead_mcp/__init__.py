"""Offers each MCP server's tools as a capability.

An argument whose name a provider would refuse, such as `$filter`, gets a plain name, which is also
the name that hooks see. A `oneOf`, `anyOf`, `allOf` or `$ref` at the top of a schema becomes one
object, and the rules that this loses go into the tool's description.

In a result, audio, other binary data and an image that hookstead cannot take each become a line of
text.
"""

import contextlib
import importlib.util
import re
import time
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from attrs import field, frozen

from hookstead import Capability, HooksteadError, InvalidError, hookimpl

from ._server import ServerSettings

if TYPE_CHECKING:
    from ._tools import ServerTools

__all__ = ["Settings"]

_Servers = dict[tuple[str, ServerSettings], "ServerTools"]


@frozen(kw_only=True)
class Settings:
    """The table `[plugins.mcp]`."""

    servers: Mapping[str, ServerSettings] = field(factory=dict)
    """The servers, by name.

    Projects with the same settings for a server share one. A server runs until the host closes or
    no project has the plugin enabled, even if its own table is changed or removed.
    """
    start_timeout: float = 12.0
    """Seconds for the servers to start, which they do together.

    A plugin has 15 seconds to load, so to go past that, raise the table's `timeout` too. A slow
    server's tools are offered from the first turn after it is ready.
    """

    def __attrs_post_init__(self) -> None:
        if not self.start_timeout > 0:
            raise InvalidError("start_timeout: expected a number of seconds above 0")
        for name in self.servers:
            if not re.fullmatch(r"(?!.*__)[A-Za-z0-9][A-Za-z0-9_-]{0,29}", name):
                raise InvalidError(
                    f"servers: {name!r} cannot name a server. "
                    "Use up to 30 letters, digits, - and single _"
                )


@hookimpl
@contextlib.contextmanager
def plugin_resource() -> Iterator[_Servers]:
    """Keep the servers. Without `settings`, projects share them, and they outlive a reload."""
    servers: _Servers = {}
    yield servers
    # Stop them all before waiting for any, so that they exit together.
    stopping = [session for each in servers.values() for session in each.connection.close()]
    for session in stopping:
        session.join()


@hookimpl
def register_capabilities(settings: Settings, resource: _Servers) -> list[Capability]:
    started = time.monotonic()  # Importing the SDK counts against the plugin's time to load.
    if not settings.servers:
        return []
    if importlib.util.find_spec("mcp") is None:
        raise HooksteadError(
            "It needs the mcp extra. In hookstead's checkout, run: pip install '.[mcp]'"
            " (for a uv tool: uv tool install '.[mcp]')"
        )
    from ._connection import McpConnection
    from ._tools import ServerTools

    servers = [
        resource.setdefault((name, server), ServerTools(McpConnection(name, server)))
        for name, server in settings.servers.items()
    ]
    for each in servers:
        each.connection.start(settings.start_timeout, started)
    return [each.build() for each in servers]


@hookimpl
def plugin_check(settings: Settings, resource: _Servers) -> list[str]:
    if not settings.servers:
        return ["mcp has no server. Add a table such as [plugins.mcp.servers.NAME]."]
    return [text for key in settings.servers.items() for text in resource[key].problems()]
