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
    """The program to start, for a server on stdio. No shell is involved."""
    args: tuple[str, ...] = ()
    """The arguments of `command`."""
    env: Mapping[str, str] = field(factory=dict, hash=False, repr=False)
    """Variables for `command`. `${NAME}` in a value is filled in from the host's environment.

    A server inherits only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`.
    """
    cwd: str | None = None
    """The working folder of `command`. By default it is the host's."""
    url: str | None = field(default=None, repr=False)
    """The endpoint of a server on streamable HTTP. Give either this or `command`."""
    headers: Mapping[str, str] = field(factory=dict, hash=False, repr=False)
    """Headers for each request to `url`. `${NAME}` is filled in as for `env`."""
    tools: tuple[str, ...] = ("*",)
    """The tools to offer. `*` is a wildcard.

    If the server changes its tools, the new list holds from the next turn.
    """
    confirm: bool = True
    """Ask a person before each call, as for the shell."""
    call_timeout: float = 120.0
    """Seconds for one call."""
    max_output: int = 50_000
    """How many bytes of one result the model gets. The middle of a longer one is left out."""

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
