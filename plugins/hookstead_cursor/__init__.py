"""The adapter for Cursor. It follows Cursor's documentation, and is untried with the client.

What a plugin's author may meet in this client:

- Context reaches the model at the start and after a successful call, but not from `turn.before`.
- The agent is sent back five times at most.
- An MCP call does not name its server.
- It also runs Claude Code's hooks. This adapter answers those too, but `turn.after` then gets no
  text. A call is judged once, though in the project scope a session's first event may be judged
  twice. While this adapter is disabled, Claude Code's hook denies Cursor's calls.

The hooks for calls, results and prompts set `failClosed`, so Cursor blocks if they crash or are
late. A project's hook needs a trusted workspace. Cursor is reported to skip a hook file that is a
symbolic link or has a malformed entry, so `doctor` checks for both.
"""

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
