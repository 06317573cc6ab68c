"""Listing our MCP server in Codex's config.toml."""

import contextlib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hookstead import InvalidError
from hookstead.adapters import Change, McpServers
from hookstead.files import read_text

_KEY = "mcp_servers"
_NEW_ENTRY = {
    "startup_timeout_sec": 60,  # The daemon may have to start.
    "tool_timeout_sec": 600,  # A call may wait for a person.
}
_OUR_TABLES = re.compile(
    r"""
    (?:(?<=\n)\r?\n)? ^\[mcp_servers\.hookstead[].].*\n?
    (?:(?:[ \t]*(?:\#.*|\r)?\n)* [ \t]*[^\s\#[].*\n?)*  # Comments after its last key are not its.
    """,
    re.MULTILINE | re.VERBOSE,
)


class CodexMcpServers(McpServers):
    """A table is added and removed as text where that works, since tomlkit moves comments."""

    def plan(self, path: Path, command: Sequence[str] | None) -> Change:
        """An entry keeps the other keys that the user has given it."""
        servers = _servers(path)
        before = path.read_bytes().decode() if path.exists() else ""
        mark, text = "\ufeff" * before.startswith("\ufeff"), before.removeprefix("\ufeff")
        if command:
            text = self._with_entry(text, {"command": command[0], "args": [*command[1:]]}, servers)
        elif self.NAME in servers:
            text = self._without_entry(text) or "\n" * path.is_symlink()
        return Change(path, before, mark + text)

    def find(self, path: Path) -> Sequence[str] | None:
        match _servers(path).get(self.NAME):
            case {"enabled": False}:
                return None
            case {"command": str(program), **rest} if isinstance(rest.get("args", []), list):
                return [program, *rest.get("args", [])]
        return None

    def _with_entry(self, text: str, entry: dict[str, Any], servers: dict[str, Any]) -> str:
        import tomlkit

        if self.NAME not in servers:
            table = "\n" * bool(text) + tomlkit.dumps({_KEY: {self.NAME: entry | _NEW_ENTRY}})
            longer = text + (table.replace("\n", "\r\n") if "\r\n" in text else table)
            if _parsed(longer):  # It is not, if the servers are in an inline table.
                return longer

        document: Any = tomlkit.parse(text)
        if not isinstance(old := servers.get(self.NAME), dict):
            document[_KEY][self.NAME] = entry | _NEW_ENTRY
        else:
            for key in (key for key in entry if old.get(key) != entry[key]):
                document[_KEY][self.NAME][key] = entry[key]
        return tomlkit.dumps(document)

    def _without_entry(self, text: str) -> str:
        import tomlkit

        document: Any = tomlkit.parse(text)
        del document[_KEY][self.NAME]
        shorter = _OUR_TABLES.sub("", text)
        if re.search(rf"[^\n\r]\r?\n{re.escape(text[len(shorter) :])}\Z", text):
            shorter = shorter.removesuffix("\n").removesuffix("\r")  # We had ended that line.
        is_right = _parsed(shorter) == _parsed(edited := tomlkit.dumps(document))
        return shorter if is_right else edited


def _parsed(text: str) -> dict[str, Any] | None:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return {_KEY: {}, **tomllib.loads(text)}
    return None


def _servers(path: Path) -> dict[str, Any]:
    try:
        read_text(path)
        servers = tomllib.loads(path.read_text("utf-8-sig") if path.exists() else "").get(_KEY, {})
        if isinstance(servers, dict):
            return servers
        cause = f"has an `{_KEY}` that is not a table"
    except ValueError as error:
        cause = f"is not valid TOML: {error}"
    raise InvalidError(f"{path} {cause}. It was left untouched; fix it, and try again.")
