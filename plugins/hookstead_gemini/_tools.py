"""Gemini CLI's tools, and how it alters their arguments before it runs them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from attrs import evolve

from hookstead import ToolCall
from hookstead.adapters import ToolMap

MCP_PREFIX = "mcp_hookstead_"


class _FileTool(ToolMap):
    """Gemini CLI may drop a path's NULs and its leading `@`, and decode its `%` escapes."""

    def normalize(self, call: ToolCall, cwd: str) -> ToolCall:
        call, given = super().normalize(call, cwd), call.args.get(self.path or "")
        if not isinstance(given, str) or not {*given} & {*"\0@%"}:
            return call
        name = given.replace("\0", "")
        names = [name, name[1:].lstrip("/\\")] if name.startswith("@") else [name]
        forms = (os.path.normpath(Path(cwd, form)) for n in names for form in (n, unquote(n)))
        return evolve(call, paths=tuple(dict.fromkeys(forms)))


TOOLS = {
    "run_shell_command": ToolMap(
        "shell", args={"workdir": "dir_path", "description": "description"}
    ),
    "read_file": _FileTool("read", path="file_path"),
    "read_many_files": ToolMap("read", path="include"),
    "write_file": _FileTool("write", path="file_path", args={"content": "content"}),
    "replace": _FileTool(
        "edit",
        path="file_path",
        args={"old": "old_string", "new": "new_string", "replace_all": "allow_multiple"},
    ),
    "glob": _FileTool("search", path="dir_path", args={"pattern": "pattern"}),
    "grep_search": _FileTool(
        "search", path="dir_path", args={"pattern": "pattern", "glob": "include_pattern"}
    ),
    "list_directory": _FileTool("search", path="dir_path"),
    "web_fetch": ToolMap("fetch", args={"url": "prompt"}),
    "google_web_search": ToolMap("fetch"),
    "invoke_agent": ToolMap("agent", args={"prompt": "prompt", "agent": "agent_name"}),
    "mcp_*_*": ToolMap("mcp"),
}


def without_scheduling(name: str, args: Mapping[str, Any]) -> Mapping[str, Any]:
    """Gemini CLI adds an argument of its own to each tool, which a plugin's tool would refuse."""
    if not name.startswith(MCP_PREFIX):
        return args
    return {key: value for key, value in args.items() if key != "wait_for_previous"}


def with_exact_path(name: str, args: Mapping[str, Any], cwd: str) -> Mapping[str, Any]:
    """Keep an edit to the file that was judged.

    Where a relative path names no file, Gemini CLI edits any file whose path ends in it.
    """
    given = args.get("file_path")
    if name != "replace" or not isinstance(given, str) or os.path.exists(Path(cwd, given)):  # noqa: PTH110
        return args
    return {**args, "file_path": str(Path(cwd, given))}
