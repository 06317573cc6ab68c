"""The settings of one server."""

import os
import re
from collections.abc import Mapping

from attrs import field, frozen

from hookstead import HooksteadError, InvalidError


@frozen(kw_only=True)
class ServerSettings:
    """A table `[plugins.mcp.servers.NAME]`."""

    command: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(factory=dict, hash=False, repr=False)
    cwd: str | None = None
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(factory=dict, hash=False, repr=False)
    tools: tuple[str, ...] = ("*",)
    confirm: bool = True
    call_timeout: float = 120.0
    max_output: int = 50_000

    def __attrs_post_init__(self) -> None:
        if bool(self.command) == bool(self.url):
            raise InvalidError("give either `command` or `url`")
        if self.url and not self.url.startswith(("http://", "https://")):
            raise InvalidError("`url` must start with http:// or https://")
        if self.url and (self.args or self.env or self.cwd):
            raise InvalidError("`args`, `env` and `cwd` go with `command`, not with `url`")
        if self.command and self.headers:
            raise InvalidError("`headers` goes with `url`, not with `command`")
        if not self.call_timeout > 0:
            raise InvalidError("`call_timeout` must be a number of seconds above 0")
        if not 100 <= self.max_output <= 1_000_000:
            raise InvalidError("`max_output` must be a number of bytes from 100 to 1,000,000")


def expand(values: Mapping[str, str]) -> dict[str, str]:
    """Fill in each `${NAME}`. It is the only way for one of the host's keys to reach a server."""

    def look_up(match: re.Match[str]) -> str:
        if match[1] not in os.environ:
            raise HooksteadError(f"the variable {match[1]} is not set")
        return os.environ[match[1]]

    return {key: re.sub(r"\$\{(\w+)\}", look_up, value) for key, value in values.items()}
