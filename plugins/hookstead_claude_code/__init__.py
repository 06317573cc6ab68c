"""The adapter for Claude Code.

What a plugin's author may meet in this client:

- A question or a rewrite stops a command in a skill's text.
- It ends the turn at the ninth stop. Long context reaches the model as a preview of about 2 KB.
- A background agent's report reaches `turn.before` as a prompt that starts `<task-notification>`.
- `FileChanged` is sent only for the names given to `hookstead install --watch`.
- Over `--http`, plugins get only `PATH` and `VIRTUAL_ENV` of the caller's environment.
- A sub-agent's notices wait for the main session's next hook.
- Under `--print`, notices show only with `--output-format stream-json --verbose`.

`CLAUDE_CONFIG_DIR` moves the user's settings. With `allowManagedHooksOnly`, only a managed hook
runs. With `--http`, `SessionStart` stays a command, so that each session starts the daemon. The
settings file is then made readable only by you, and `uninstall` revokes its token.
"""

import sys

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, History, JsonMcpServers

from ._history import payloads
from ._protocol import EVENTS, TOOLS, ClaudeCodeHooks
from ._settings import ClaudeCodeSettings

_USER = "${CLAUDE_CONFIG_DIR:-~/.claude}"
_EARLIER_USER = "${CLAUDE_CONFIG_DIR:-~/.config/claude}"
"""Some 1.0 versions kept their sessions here."""
_OWN_HOOKS = ("settings.json", "settings.local.json", "hooks")


@hookimpl
def register_clients() -> list[ClientAdapter]:
    is_mac = sys.platform == "darwin"
    managed = "/Library/Application Support/ClaudeCode" if is_mac else "/etc/claude-code"
    settings = ClaudeCodeSettings(
        user=f"{_USER}/settings.json",
        # The command holds this machine's paths, so it goes in the file that is not shared.
        project=".claude/settings.local.json",
        managed=f"{managed}/managed-settings.d/hookstead.json",
        project_hooks=[f".claude/{name}" for name in _OWN_HOOKS],
        hook_keys=["hooks", "disableAllHooks", "env", "enabledPlugins"],
        protected=[managed, "/etc/claude-code", *(f"{_USER}/{name}" for name in _OWN_HOOKS)],
        install_options=["http", "watch"],
    )
    adapter = ClientAdapter(
        name="claude-code",
        title="Claude Code",
        program="claude",
        protocol=ClaudeCodeHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        # Not in a project: its .mcp.json is shared, and the command holds this machine's paths.
        mcp=JsonMcpServers(user="${CLAUDE_CONFIG_DIR:-~}/.claude.json", extra={"type": "stdio"}),
        history=History(
            folders=[f"{_USER}/projects", f"{_EARLIER_USER}/projects"], reader=lambda: payloads
        ),
        supports={
            *(Feature.DENY, Feature.ASK, Feature.ALLOW, Feature.REWRITE, Feature.REPLACE),
            *(Feature.SEE_FAILURES, Feature.CONTEXT, Feature.BLOCK, Feature.ENV),
            *(Feature.RETRY, Feature.RETRY_ANY, Feature.KEEP_CONTEXT),
        },
        when_unsupported={Feature.SUMMARY_PROMPT: "added to the client's own"},
    )
    return [adapter]
