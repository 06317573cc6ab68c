"""Listing our server in a JSON file of the form `{"mcpServers": {NAME: {"command", "args"}}}`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import field, frozen

from .._authoring.client_mcp import McpServers
from .._authoring.client_settings import Change
from .json_file import JsonFile


@frozen(kw_only=True)
class JsonMcpServers(McpServers):
    """Edits a JSON file of the form `{"mcpServers": {NAME: {"command": ..., "args": [...]}}}`.

    Override `entry` and `command` where a client's entries differ.
    """

    key: str = "mcpServers"
    """The top-level key that holds the servers."""
    extra: Mapping[str, Any] = field(factory=dict)
    """Further keys for a new entry."""
    allows_comments: bool = False
    """Whether the client reads a file that has comments."""

    def entry(self, command: Sequence[str]) -> dict[str, Any]:
        """Return the keys of an entry that runs this command."""
        return {"command": command[0], "args": [*command[1:]]}

    def command(self, entry: Mapping[str, Any]) -> Sequence[str] | None:
        """Return the command that an entry runs, or `None` if it has none."""
        program, args = entry.get("command"), entry.get("args", [])
        return [program, *args] if isinstance(program, str) and isinstance(args, list) else None

    def plan(self, path: Path, command: Sequence[str] | None) -> Change:
        """Return the edit that lists or removes the server. An entry keeps the user's own keys."""
        file = JsonFile(path, allows_comments=self.allows_comments)
        servers = file.value.get(self.key, {})
        if not isinstance(servers, dict):
            raise file.error(f"has a `{self.key}` that is not an object")

        old = servers.get(self.NAME)
        if isinstance(old, dict) and any(key.lower().endswith("url") for key in old):
            if command:
                raise file.error(f"has another MCP server named `{self.NAME}`")
        elif command is None:
            if self.NAME in servers:
                stays = len(servers) > 1 or file._is_marked_as_users([self.key])
                file.remove([self.key, self.NAME] if stays else [self.key])
        elif self.NAME in servers:
            kept = old if isinstance(old, dict) else self.extra
            file.replace([self.key, self.NAME], {**kept, **self.entry(command)})
        elif self.key in file.value:
            file.add([self.key], {**self.extra, **self.entry(command)}, self.NAME)
            if not servers:  # It must stay after an uninstall: a client may require the key.
                file._mark_as_users([self.key])
        else:
            file.add([], {self.NAME: {**self.extra, **self.entry(command)}}, self.key)
        return file.change()

    def find(self, path: Path) -> Sequence[str] | None:
        servers = JsonFile(path, allows_comments=self.allows_comments).value.get(self.key)
        entry = servers.get(self.NAME) if isinstance(servers, dict) else None
        is_on = isinstance(entry, dict) and entry.get("enabled", True) and not entry.get("disabled")
        return self.command(entry) if entry and is_on else None
