"""Where a client lists its MCP servers, and how ours is added there: the base class."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from .client_settings import Change, InstallScope, expand_path


@frozen(kw_only=True)
class McpServers(ABC):
    """Where a client lists its MCP servers, for `hookstead install --mcp`.

    Subclass it for a format that `JsonMcpServers` does not fit. Paths are written as for
    `ClientSettings`.
    """

    NAME: ClassVar[str] = "hookstead"
    """The name under which hookstead's server is listed."""

    user: str
    """The file for `--scope user`."""
    project: str | None = None
    """The file for `--scope project`, if the client has one."""
    prefix: str = "mcp__hookstead__"
    """What the client puts before the name of one of the server's tools, in its hook's payload. If
    this is wrong, each call is judged and recorded twice."""

    def path(self, scope: InstallScope) -> Path | None:
        """Return the file for a scope, or `None` if the client has none."""
        template = {"user": self.user, "project": self.project}.get(scope)
        return Path(expand_path(template, os.environ)).absolute() if template else None

    @abstractmethod
    def plan(self, path: Path, command: Sequence[str] | None) -> Change:
        """Return the edit that lists the server, or removes it if `command` is `None`.

        It must write nothing.
        """

    @abstractmethod
    def find(self, path: Path) -> Sequence[str] | None:
        """Return the server's command, if the file lists it and has not switched it off."""
