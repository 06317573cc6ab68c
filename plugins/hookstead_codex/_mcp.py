"""Listing our MCP server in Codex's config.toml."""

import contextlib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hookstead import InvalidError
from hookstead.adapters import Change, McpServers

_KEY = "mcp_servers"
_BOM = "\ufeff"
_NEW_ENTRY = {
    # Codex gives a server few variables, and our server may have to start the daemon.
    "env_vars": ["HOOKSTEAD_STORE", "HOOKSTEAD_SYSTEM_CONFIG", "HOOKSTEAD_TOKEN", "PYTHONPATH"],
    "startup_timeout_sec": 60,
    "tool_timeout_sec": 600,  # A call may wait for a person.
}
_OUR_TABLE = re.compile(
    r"""
    (?:\r?\n)?
    ^\[mcp_servers\.hookstead[].].*\n?
    (?:(?:[ \t]*(?:\#.*|\r)?\n)*+ [ \t]*[^\s\#[].*\n?)*  # To its last key; later comments stay.
    """,
    re.MULTILINE | re.VERBOSE,
)


class CodexMcpServers(McpServers):
    """Our table is added and removed as text where that works, since tomlkit moves comments."""

    def plan(self, path: Path, command: Sequence[str] | None) -> Change:
        """An entry keeps the other keys that the user has given it."""
        before, servers = _read(path)
        text, old = before.removeprefix(_BOM), servers.get(self.NAME)
        if isinstance(old, dict) and "url" in old:
            if command:
                raise _refusal(path, f"has another MCP server named `{self.NAME}`")
        elif command:
            text = _with_entry(text, {"command": command[0], "args": [*command[1:]]}, old)
        elif old is not None:
            text = _without_entry(text)
            if not text and path.is_symlink():  # An empty text would delete the link.
                text = "\n"
        return Change(path, before, _BOM + text if before.startswith(_BOM) else text)

    def find(self, path: Path) -> Sequence[str] | None:
        entry = _read(path)[1].get(self.NAME)
        if not (isinstance(entry, dict) and entry.get("enabled", True)):
            return None
        program, args = entry.get("command"), entry.get("args", [])
        return [program, *args] if isinstance(program, str) and isinstance(args, list) else None


def _with_entry(text: str, entry: dict[str, Any], old: object) -> str:
    import tomlkit

    if old is None:
        table = tomlkit.dumps({_KEY: {McpServers.NAME: entry | _NEW_ENTRY}})
        if text:
            table = f"\n{table}"
        longer = text + (table.replace("\n", "\r\n") if "\r\n" in text else table)
        if _parsed(longer):  # It is not valid where the servers are in an inline table.
            return longer

    document: Any = tomlkit.parse(text)
    if isinstance(old, dict):
        changed = {key: value for key, value in entry.items() if old.get(key) != value}
        document[_KEY][McpServers.NAME].update(changed)
    else:
        document[_KEY][McpServers.NAME] = entry | _NEW_ENTRY
    return tomlkit.dumps(document)


def _without_entry(text: str) -> str:
    import tomlkit

    def gap(table: re.Match[str]) -> str:
        """The line break before the table stays only if it is needed to end a line."""
        is_needed = table.end() < len(text) and text[: table.start()][-1:] not in ("", "\n")
        return table[0].partition("[")[0] if is_needed else ""

    document: Any = tomlkit.parse(text)
    del document[_KEY][McpServers.NAME]
    shorter, edited = _OUR_TABLE.sub(gap, text), tomlkit.dumps(document)
    return shorter if _parsed(shorter) == _parsed(edited) else edited


def _parsed(text: str) -> dict[str, Any] | None:
    with contextlib.suppress(tomllib.TOMLDecodeError):
        return {_KEY: {}, **tomllib.loads(text)}
    return None


def _read(path: Path) -> tuple[str, dict[str, Any]]:
    """Return a file's text, with its own line ends, and its servers."""
    try:
        text = path.read_bytes().decode()
        servers = tomllib.loads(text.removeprefix(_BOM)).get(_KEY, {})
    except (FileNotFoundError, NotADirectoryError):
        return "", {}
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None
    except ValueError as error:
        raise _refusal(path, f"is not valid TOML: {error}") from None
    if not isinstance(servers, dict):
        raise _refusal(path, f"has an `{_KEY}` that is not a table")
    return text, servers


def _refusal(path: Path, cause: str) -> InvalidError:
    return InvalidError(f"{path} {cause}. It was left untouched; fix it, and try again.")
