"""Where a client lists its MCP servers, and how ours is added there: the base class."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from attrs import frozen

from .client_settings import Change, InstallScope, expanded


@frozen(kw_only=True)
class McpServers(ABC):
    """A client's files of MCP servers. Their paths are written as for `ClientSettings`."""

    NAME: ClassVar[str] = "hookstead"
    """The name of our server."""

    user: str
    project: str | None = None
    prefix: str = "mcp__hookstead__"
    """What stands before the name of one of our tools, where the client's hook names it."""

    def path(self, scope: InstallScope) -> Path | None:
        """Return the file that lists our server."""
        template = {"user": self.user, "project": self.project}.get(scope)
        return Path(expanded(template, os.environ)).absolute() if template else None

    @abstractmethod
    def plan(self, path: Path, command: Sequence[str] | None) -> Change:
        """Return the edit that lists our server, or with no command takes it out. Write nothing."""

    @abstractmethod
    def find(self, path: Path) -> Sequence[str] | None:
        """Return the command of our server, if a file lists it and has not switched it off."""
