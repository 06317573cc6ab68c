"""Giving a client's call its `kind` and `paths`."""

import re
import shlex
from collections.abc import Mapping
from typing import Any

from attrs import evolve

from .._values.calls import Kind, ToolCall
from .._values.errors import InvalidError
from .._values.manifests import absolute_paths

Tools = Mapping[str, tuple[Kind, str]]
"""By tool name, its kind and the argument that holds its path or its patch."""

# As loose as either client: Codex lets any white space come first, and OpenCode needs none after.
_PATCHED_FILE = re.compile(r"^[^\S\n]*+\*\*\* (?:(?:Add|Update|Delete) File|Move to):(.*)", re.M)

# MCP has no way to say that an argument is a file. The mcp plugin goes by the same names.
_MCP_PATHS = ("path", "paths", "file_path", "filePath")


def checked_folder(cwd: str) -> str:
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", cwd):  # The other surrogates stand for bytes.
        raise InvalidError(f"The payload's folder, {cwd!a:.100}, is not a path.")
    return cwd


def viewed(call: ToolCall, cwd: str, tools: Tools, otherwise: Kind) -> ToolCall:
    kind, argument = tools.get(call.name, (otherwise, ""))
    named: list[Any]
    if kind == "shell":
        call = _with_plain_command(call)
        command = call.args["command"]
        named = _patched_files(command) if "*** Begin Patch" in command else []
    elif kind == "mcp":
        named = [call.args.get(name) for name in _MCP_PATHS]
    elif argument in ("command", "patchText"):
        named = _patched_files(call.args.get(argument))
    else:
        named = [call.args.get(argument)]
    return evolve(call, kind=kind, paths=absolute_paths(named, cwd))


def _patched_files(patch: object) -> list[str]:
    names = _PATCHED_FILE.findall(patch) if isinstance(patch, str) else []
    return [name.replace("\ufeff", " ").strip() for name in names]  # OpenCode trims a BOM too.


def _with_plain_command(call: ToolCall) -> ToolCall:
    # A guard must never be shown an empty command in place of one that it could not read.
    command = call.args.get("command")
    if command and isinstance(command, list) and all(isinstance(word, str) for word in command):
        return evolve(call, args={**call.args, "command": shlex.join(command)})
    if not isinstance(command, str):
        raise InvalidError(f"The {call.name} call has no command to judge.")
    return call
