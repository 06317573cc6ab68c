"""A team's rules for git, for every agent."""

import re

from attrs import frozen

from hookstead import Deny, Rewrite, ToolCall, hookimpl


@frozen
class Settings:
    """The keys of `[plugins.house-rules]` in config.toml."""

    author: str = "Coding agent"
    log_limit: int = 10


@hookimpl
def tool_execute_before(call: ToolCall, settings: Settings) -> Deny | Rewrite | None:
    if re.search(r"\bgit\s+push\b", call.command):
        return Deny("A person pushes here. Commit your work, and say that it is ready.")
    if call.command.strip() == "git log":
        return call.with_command(f"git log --format='%h %an: %s' -n {settings.log_limit}")
    return None


@hookimpl
def shell_env(settings: Settings) -> dict[str, str]:
    return {"GIT_AUTHOR_NAME": settings.author}
