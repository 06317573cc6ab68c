"""The adapter for Gemini CLI.

What a plugin's author may meet in this client:

- A replaced result reaches the model as an error. The user sees the original while a command runs.
- A compaction loses the context from `session.start`.
- A sub-agent's calls are judged in its parent's session. Its answer is `invoke_agent`'s result.
- `turn.after` gets all that the model has said in the turn, or since it was last sent back.
- The URL of `web_fetch` is inside its `prompt`.
- A relative path in `replace` is made absolute, or the client might edit a file elsewhere.
- A question waits in `hookstead approvals`, because a headless Gemini CLI exits when a hook asks.

`GEMINI_CLI_HOME` moves the user's files. The settings `hooksConfig.enabled` and
`hooksConfig.disabled` can switch the hook off, which `doctor` reports.
"""

import sys

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, JsonMcpServers

from ._protocol import EVENTS, GeminiHooks
from ._settings import TRUSTED_FOLDERS, GeminiSettings
from ._tools import MCP_PREFIX, TOOLS

_USER = "${GEMINI_CLI_HOME:-~}/.gemini"
_PROJECT_FILE = ".gemini/settings.json"


@hookimpl
def register_clients() -> list[ClientAdapter]:
    is_mac = sys.platform == "darwin"
    managed = "/Library/Application Support/GeminiCli" if is_mac else "/etc/gemini-cli"
    settings = GeminiSettings(
        user=f"{_USER}/settings.json",
        project=_PROJECT_FILE,
        managed=f"{managed}/settings.json",
        bypass_variables=["GEMINI_RESTRICTED_MODE", "GEMINI_CLI_TRUST_WORKSPACE"],
        protected=[
            ".gemini/hooks",
            managed,
            f"${{GEMINI_CLI_SYSTEM_SETTINGS_PATH:-{managed}}}",
            f"${{GEMINI_CLI_SYSTEM_DEFAULTS_PATH:-{managed}}}",
            # No hook runs in a folder that is not trusted, and a variable can say that it is not.
            f"{_USER}/{TRUSTED_FOLDERS}",
            f"${{GEMINI_CLI_TRUSTED_FOLDERS_PATH:-{managed}}}",
            f"{_USER}/.env",
            ".gemini/.env",
            # An extension's hook can rewrite a call that has been judged.
            f"{_USER}/extensions",
        ],
    )
    adapter = ClientAdapter(
        name="gemini",
        title="Gemini CLI",
        protocol=GeminiHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        mcp=JsonMcpServers(
            user=settings.user, project=_PROJECT_FILE, prefix=MCP_PREFIX, allows_comments=True
        ),
        # Not ASK: a headless Gemini CLI exits at a question, with no message.
        supports={
            *(Feature.DENY, Feature.REWRITE, Feature.REPLACE, Feature.REPLACE_ANY),
            *(Feature.SEE_FAILURES, Feature.CONTEXT, Feature.BLOCK, Feature.RETRY),
        },
        when_unsupported=dict.fromkeys(
            (Feature.RETRY_ANY, Feature.KEEP_CONTEXT, Feature.SUMMARY_PROMPT),
            "the hook is not called",
        ),
    )
    return [adapter]
