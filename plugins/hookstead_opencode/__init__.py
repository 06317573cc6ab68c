"""The adapter for OpenCode. Its other half is `plugin.js`, which runs inside the client.

What a plugin's author may meet in this client:

- `session.start` runs at a session's first prompt in a process, and after a compaction.
- Sending the agent back is a new prompt. `opencode run` waits for the answer but does not print it.
- After a resume, `tool.execute.after` sees each earlier error again.
- Bus events are dropped once 5,000 are waiting.
- An unknown tool whose name has a `_` is taken for an MCP tool: `notes_find` is `find` of `notes`.
"""

import sys

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature

from ._mcp import OpenCodeMcpServers
from ._protocol import EVENTS, TOOLS, OpenCodeHooks
from ._settings import OpenCodeSettings

_USER = "${XDG_CONFIG_HOME:-~/.config}/opencode"
_FOLDERS = (_USER, "${OPENCODE_CONFIG_DIR:-~/.opencode}", ".opencode")
_CONFIGS = ("opencode.json", "opencode.jsonc")
_PLUGINS = ("plugin", "plugins")


@hookimpl
def register_clients() -> list[ClientAdapter]:
    system = "/Library/Application Support" if sys.platform == "darwin" else "/etc"
    inside = [f"{folder}/{name}" for folder in _FOLDERS for name in (*_PLUGINS, *_CONFIGS)]
    settings = OpenCodeSettings(
        user=f"{_USER}/plugins/hookstead.js",
        project=".opencode/plugins/hookstead.js",
        managed=f"{system}/opencode/hookstead.js",
        project_hooks=[*_CONFIGS, *(f".opencode/{name}" for name in (*_CONFIGS, *_PLUGINS))],
        hook_keys=["plugin"],
        protected=[f"{system}/opencode", "/etc/opencode", *_CONFIGS, *inside],
        bypass_flags=["--pure"],
    )
    mcp = OpenCodeMcpServers(
        user=f"{_USER}/opencode.json",
        project=".opencode/opencode.json",
        key="mcp",
        prefix="hookstead_",
        extra={"timeout": 600_000},  # In milliseconds. A call may wait for a person.
        allows_comments=True,
    )
    adapter = ClientAdapter(
        name="opencode",
        title="OpenCode",
        protocol=OpenCodeHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        mcp=mcp,
        supports={
            *(Feature.DENY, Feature.REWRITE, Feature.REPLACE, Feature.REPLACE_ANY),
            *(Feature.SEE_FAILURES, Feature.CONTEXT, Feature.BLOCK, Feature.ENV, Feature.RETRY),
            *(Feature.KEEP_CONTEXT, Feature.SUMMARY_PROMPT),
        },
    )
    return [adapter]
