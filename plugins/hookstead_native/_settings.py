"""The `[plugins.native]` table."""

from typing import Literal, get_args

from attrs import field, frozen, validators

Client = Literal["claude-code", "codex", "opencode"]
CLIENTS: tuple[Client, ...] = get_args(Client)
"""The clients whose formats of hooks the plugin knows."""


# Compared by identity: a new instance is the only sign that the host has checked trust again.
@frozen(kw_only=True, eq=False)
class Settings:
    clients: tuple[Client, ...] = CLIENTS
    """Whose hooks to run. A client's hooks are found only while its adapter is enabled.

    `CLAUDE_CONFIG_DIR`, `CODEX_HOME` and `XDG_CONFIG_HOME` move the user's folders. Of Claude
    Code's other settings, `env`, `enabledPlugins` and `disableAllHooks` are honoured, and so are
    the user's own `allowedHttpHookUrls` and `httpHookAllowedEnvVars`.
    """
    fail_closed: bool = False
    """Let a hook that fails block the prompt or the call, or withhold the result.

    A hook fails if it times out, prints broken JSON, cannot be loaded, or exits with a status other
    than 0 or 2 and no reply. A failure never keeps an agent from stopping.
    """
    claude_plugins: tuple[str, ...] = ()
    """Folders of Claude plugins, besides those that Claude Code has installed and enabled.

    Each is absolute, or starts with `~/`.
    """
    model: str | None = None
    """The `provider:name` that `prompt` and `agent` handlers ask.

    By default it is the turn's model, or in a client's session the one in config. A handler's own
    `model` counts if it is a `provider:name`. At `Stop`, the model also gets about 100,000
    characters of the conversation. An `agent` handler has `read` and `search`, and your other
    plugins judge those calls.
    """
    javascript: str | None = None
    """The program that runs OpenCode plugins: by default `bun`, `opencode` or else `node`.

    Node must be 20.6 or later. There, TypeScript needs Node 22.13, or `esbuild` or `typescript` in
    a `node_modules` above the plugin. Its `$` runs `sh`, passes values as parameters and never as
    code, and has only `text`, `json`, `lines`, `quiet`, `nothrow`, `throws`, `cwd` and `env`.
    """
    opencode_timeout: float = field(default=60.0, validator=validators.gt(0))
    """Seconds for the OpenCode plugins to answer one hook, or to run one tool.

    OpenCode itself would wait without end. A tool call that was cut off is not repeated.
    """
