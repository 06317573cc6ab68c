"""Reading a server's list of tools, and knowing when to read it again."""

import asyncio
import contextlib
from typing import Any

from attrs import frozen
from mcp import Client, MCPError, types
from mcp.client.subscriptions import SubscriptionLost

_MAX_PAGES = 100
_AS_LISTED = "hookstead/tools"
_SUBSCRIBES_SINCE = "2026-07-28"


@frozen
class RemoteTool:
    """One tool, as its server lists it. Nothing of its schema has been checked."""

    name: str
    description: str
    schema: Any
    fault: str = ""
    """Why it cannot be called."""


@frozen
class ToolListing:
    """What a server offers."""

    tools: tuple[RemoteTool, ...]
    instructions: str | None


class ListingTracker:
    """Keeps one session's `ToolListing` current. Its methods run on that session's loop."""

    def __init__(self) -> None:
        self.last = ToolListing((), None)
        self._is_stale = True
        self._may_miss_changes = False
        self._lock = asyncio.Lock()

    def intercept(self, message: object) -> None:
        """See each of the server's messages before the SDK does, and so in the order sent."""
        match message:
            case types.JSONRPCNotification(method="notifications/tools/list_changed"):
                self._is_stale = True
            case types.JSONRPCResponse(result={"tools": list(tools)} as page):
                # The SDK refuses the whole page for one odd tool. It gets only what it needs.
                tools = [each if isinstance(each, dict) else {} for each in tools]
                page["tools"] = [_for_the_sdk(each) for each in tools]
                page["_meta"] = {_AS_LISTED: tools}

    async def subscribe(self, client: Client) -> None:
        """Listen for changes. In the newer protocol, a server tells of them only on request."""
        tools = client.server_capabilities.tools
        if not (tools and tools.list_changed and client.protocol_version >= _SUBSCRIBES_SINCE):
            return
        self._may_miss_changes = True
        with contextlib.suppress(MCPError, SubscriptionLost):
            async with client.listen(tools_list_changed=True) as changes:
                self._is_stale = True
                self._may_miss_changes = not changes.honored.tools_list_changed
                async for _ in changes:
                    pass  # `intercept` has seen it.
        self._may_miss_changes = True

    async def update(self, client: Client) -> None:
        async with self._lock:
            if self._is_stale or self._may_miss_changes:
                self._is_stale = False  # First, so that a change during the request counts.
                try:
                    self.last = ToolListing(await _read_pages(client), client.instructions)
                except BaseException:
                    self._is_stale = True
                    raise


def _for_the_sdk(listed: dict[str, Any]) -> dict[str, Any]:
    """Of a schema, the SDK needs the properties: it sends some arguments as HTTP headers too."""
    properties = {}
    match listed:
        case {"inputSchema": {"properties": dict(given)}}:
            properties = {name: each for name, each in given.items() if isinstance(each, dict)}
    schema = {"type": "object", "properties": properties}
    return {"name": _text(listed, "name"), "inputSchema": schema}


async def _read_pages(client: Client) -> tuple[RemoteTool, ...]:
    tools: list[RemoteTool] = []
    cursor = None
    for _ in range(_MAX_PAGES if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        accepted = {each.name for each in page.tools}
        tools += [_remote_tool(each, accepted) for each in (page.meta or {})[_AS_LISTED]]
        if not (cursor := page.next_cursor):
            break
    return tuple(tools)


def _remote_tool(listed: dict[str, Any], accepted: set[str]) -> RemoteTool:
    name, fault = _text(listed, "name"), ""
    if not name:
        fault = "It has no name."
    elif name not in accepted:
        fault = "Its schema has an x-mcp-header that MCP forbids."
    description = _text(listed, "description") or _text(listed, "title")
    return RemoteTool(name, description, listed.get("inputSchema"), fault)


def _text(listed: dict[str, Any], key: str) -> str:
    return value if isinstance(value := listed.get(key), str) else ""
