"""The adapter for GitHub Copilot CLI.

What a plugin's author may meet in this client:

- A command that exits with an error has the status `success`, and its output can be replaced.
- A sub-agent has no `turn.before`. Context from the start is lost at a compaction.
- It also runs a trusted project's Claude Code hooks. This adapter answers those too, and a call is
  judged once. While this adapter is disabled, Claude Code's hook denies Copilot's calls.
- Notices are not shown with `--output-format json`.

`COPILOT_HOME` moves the user's files. The settings `disabledHooks` and `allowManagedHooksOnly` can
switch the hook off, which `doctor` reports.
"""

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, JsonMcpServers

from ._protocol import EVENTS, TOOLS, CopilotHooks
from ._settings import PROJECT_SETTINGS, CopilotSettings

_USER = "${COPILOT_HOME:-~/.copilot}"
_USER_CONTROLS = ("hooks", "settings.json", "config.json", "extensions", "installed-plugins")


@hookimpl
def register_clients() -> list[ClientAdapter]:
    settings = CopilotSettings(
        user=f"{_USER}/hooks/hookstead.json",
        # Not settings.local.json: its hooks run after Claude Code's, but ours must be called first.
        project=".github/hooks/hookstead.json",
        managed="/etc/github-copilot/policy.d/hookstead.json",
        protected=[
            "/etc/github-copilot",
            *(".github/extensions", ".github/hooks", *PROJECT_SETTINGS),
            *(f"{_USER}/{name}" for name in _USER_CONTROLS),
        ],
    )
    adapter = ClientAdapter(
        name="copilot",
        title="Copilot CLI",
        protocol=CopilotHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        mcp=JsonMcpServers(
            user=f"{_USER}/mcp-config.json",
            prefix="hookstead-",
            extra={"type": "local", "tools": ["*"]},
        ),
        supports={
            *(Feature.DENY, Feature.ALLOW, Feature.REWRITE, Feature.REPLACE, Feature.SEE_FAILURES),
            *(Feature.CONTEXT, Feature.BLOCK, Feature.RETRY, Feature.RETRY_ANY),
        },
        when_unsupported={Feature.REPLACE_ANY: "the model reads a failed call's own error"},
    )
    return [adapter]
