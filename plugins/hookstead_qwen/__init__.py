"""The adapter for Qwen Code.

What a plugin's author may meet in this client:

- A replaced result reaches the model as an error.
- Notices appear only at the end of a turn.
- A headless run has no `session.end`.

`QWEN_HOME` moves the user's files. `QWEN_CODE_SIMPLE` and `QWEN_CODE_SAFE_MODE` stand for `--bare`
and `--safe-mode`, so with either no hook runs. `doctor` looks for them, in `.env` too.
"""

import sys

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, JsonMcpServers

from ._protocol import EVENTS, TOOLS, QwenHooks
from ._settings import MODES_WITHOUT_HOOKS, QwenSettings

_USER = "${QWEN_HOME:-~/.qwen}"
_PROJECT_FILE = ".qwen/settings.json"


@hookimpl
def register_clients() -> list[ClientAdapter]:
    is_mac = sys.platform == "darwin"
    managed = "/Library/Application Support/QwenCode" if is_mac else "/etc/qwen-code"
    settings = QwenSettings(
        user=f"{_USER}/settings.json",
        project=_PROJECT_FILE,
        managed=f"{managed}/settings.json",
        bypass_flags=["--bare", "--safe-mode"],
        bypass_variables=MODES_WITHOUT_HOOKS,
        protected=[
            ".qwen/hooks",
            managed,
            f"${{QWEN_CODE_SYSTEM_SETTINGS_PATH:-{managed}}}",
            f"${{QWEN_CODE_SYSTEM_DEFAULTS_PATH:-{managed}}}",
            # A project's hooks do not run in a folder that is not trusted.
            f"{_USER}/trustedFolders.json",
            f"${{QWEN_CODE_TRUSTED_FOLDERS_PATH:-{managed}}}",
            # A variable can switch on a mode that has no hooks.
            f"{_USER}/.env",
            ".qwen/.env",
            # An extension's PermissionRequest hook can rewrite a call that has been judged.
            f"{_USER}/extensions",
        ],
    )
    adapter = ClientAdapter(
        name="qwen",
        title="Qwen Code",
        protocol=QwenHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        mcp=JsonMcpServers(user=settings.user, project=_PROJECT_FILE, allows_comments=True),
        timeout=60,  # It then runs the call, however long the hook's own `timeout` is.
        # Not REWRITE: `updatedInput` is documented, but the original call runs.
        # Not ASK: a headless run refuses the call, and nobody can answer.
        supports={
            *(Feature.DENY, Feature.REPLACE, Feature.SEE_FAILURES, Feature.CONTEXT),
            *(Feature.BLOCK, Feature.RETRY, Feature.RETRY_ANY, Feature.KEEP_CONTEXT),
        },
        when_unsupported={Feature.REPLACE_ANY: "the model reads the original of a failed call"},
    )
    return [adapter]
