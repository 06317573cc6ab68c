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
    """Whose hooks to run."""
    fail_closed: bool = False
    """Whether a hook that crashes, times out or cannot be loaded blocks the prompt or the call."""
    claude_plugins: tuple[str, ...] = ()
    """Folders of Claude plugins, besides those that Claude Code has installed and enabled."""
    model: str | None = None
    """The `provider:name` that prompt and agent handlers ask. By default, the host's."""
    javascript: str | None = None
    """The program that runs OpenCode plugins. By default `bun`, `opencode` or `node`."""
    opencode_timeout: float = field(default=60.0, validator=validators.gt(0))
    """Seconds for the OpenCode plugins to answer. OpenCode itself would wait without end."""
