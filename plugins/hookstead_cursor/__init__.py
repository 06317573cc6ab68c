"""The adapter for Cursor. It follows Cursor's documentation, and has not met the real client."""

import sys

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, JsonMcpServers

from ._protocol import EVENTS, TOOLS, CursorHooks
from ._settings import CursorSettings


@hookimpl
def register_clients() -> list[ClientAdapter]:
    managed = "/Library/Application Support/Cursor" if sys.platform == "darwin" else "/etc/cursor"
    settings = CursorSettings(
        user="~/.cursor/hooks.json",
        project=".cursor/hooks.json",
        managed=f"{managed}/hooks.json",
        protected=[managed, "~/.cursor/hooks", ".cursor/hooks"],
    )
    adapter = ClientAdapter(
        name="cursor",
        title="Cursor",
        program="cursor-agent",
        protocol=CursorHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        mcp=JsonMcpServers(user="~/.cursor/mcp.json", project=".cursor/mcp.json", prefix="MCP:"),
        supports={
            *(Feature.DENY, Feature.REWRITE, Feature.SEE_FAILURES),
            *(Feature.CONTEXT, Feature.BLOCK, Feature.RETRY),
        },
        caveat=(
            "This adapter follows Cursor's documentation, and was not tried with the real client. "
            "Check in Cursor that a denied call does not run."
        ),
    )
    return [adapter]
