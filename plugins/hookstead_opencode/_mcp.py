"""Listing our MCP server in OpenCode's config."""

import contextlib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from hookstead import InvalidError
from hookstead.adapters import InstallScope, JsonFile, JsonMcpServers


class OpenCodeMcpServers(JsonMcpServers):
    """OpenCode merges opencode.json and opencode.jsonc, and has a command as one list."""

    def path(self, scope: InstallScope) -> Path | None:
        """Return the file that has our server, or else the one that the user keeps."""
        if (plain := super().path(scope)) is None:
            return None
        with contextlib.suppress(InvalidError):
            servers = JsonFile(plain, allows_comments=True).value.get(self.key)
            if isinstance(servers, dict) and self.NAME in servers:
                return plain
        return other if (other := plain.with_suffix(".jsonc")).exists() else plain

    def entry(self, command: Sequence[str]) -> dict[str, Any]:
        return {"type": "local", "command": [*command]}

    def command(self, entry: Mapping[str, Any]) -> Sequence[str] | None:
        return command if isinstance(command := entry.get("command"), list) else None
