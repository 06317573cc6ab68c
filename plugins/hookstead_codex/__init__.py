"""The adapter for Codex.

What a plugin's author may meet in this client:

- It reports no exit status, so a command that failed has the status `success`.
- A patch that is applied through the shell is judged twice: as `shell`, then as `edit`.
- Shell output, a replaced result and context are each cut to about 10 KB.
- A sub-agent's notices wait for the main session's next hook.
- Its windows share one server, so a question is drawn in each that was started in that folder.
- `codex exec` does not print why a prompt was blocked.

`CODEX_HOME` moves the user's files. hookstead never writes Codex's record of trusted hooks, and a
project's hook also needs Codex's trust in the project. If `config.toml` switches the `hooks`
feature off, `install` switches it on.
"""

from hookstead import hookimpl
from hookstead.adapters import ClientAdapter, Feature, History

from ._history import Rollout
from ._mcp import CodexMcpServers
from ._protocol import EVENTS, TOOLS, CodexHooks
from ._settings import CodexSettings

_USER = "${CODEX_HOME:-~/.codex}"


@hookimpl
def register_clients() -> list[ClientAdapter]:
    settings = CodexSettings(
        user=f"{_USER}/hooks.json",
        project=".codex/hooks.json",
        managed="/etc/codex/hooks.json",
        project_hooks=[".codex/hooks.json", ".codex/hooks"],
        protected=["/etc/codex", f"{_USER}/config.toml", ".codex/config.toml"],
    )
    adapter = ClientAdapter(
        name="codex",
        title="Codex",
        protocol=CodexHooks(EVENTS),
        settings=settings,
        tools=TOOLS,
        mcp=CodexMcpServers(user=f"{_USER}/config.toml", project=".codex/config.toml"),
        history=History(
            folders=[f"{_USER}/sessions", f"{_USER}/archived_sessions"], reader=Rollout
        ),
        supports={
            *(Feature.DENY, Feature.REWRITE, Feature.REPLACE, Feature.REPLACE_ANY, Feature.CONTEXT),
            *(Feature.BLOCK, Feature.RETRY, Feature.RETRY_ANY, Feature.KEEP_CONTEXT),
        },
    )
    return [adapter]
