"""Giving a client's call its `kind` and `paths`."""

import re
import shlex
from collections.abc import Mapping

from attrs import evolve

from .._values.calls import Kind, ToolCall
from .._values.errors import InvalidError
from .._values.manifests import absolute_paths

Tools = Mapping[str, tuple[Kind, str]]
"""By tool name, its kind and the argument that holds its path or its patch."""

_PATCHED_FILE = re.compile(r"^[ \t]*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.*)", re.M)


def checked_folder(cwd: str) -> str:
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", cwd):  # The other surrogates stand for bytes.
        raise InvalidError(f"The payload's folder, {cwd!a:.100}, is not a path.")
    return cwd


def viewed(call: ToolCall, cwd: str, tools: Tools, otherwise: Kind) -> ToolCall:
    kind, argument = tools.get(call.name, (otherwise, ""))
    if kind == "shell":
        call, argument = _with_plain_command(call), "command"

    value = call.args.get(argument)
    named = [value]
    if argument in ("command", "patchText"):
        is_patch = isinstance(value, str) and (kind != "shell" or "*** Begin Patch" in value)
        named = [name.strip() for name in _PATCHED_FILE.findall(str(value))] if is_patch else []
    return evolve(call, kind=kind, paths=absolute_paths(named, cwd))


def _with_plain_command(call: ToolCall) -> ToolCall:
    # A guard must never be shown an empty command in place of one that it could not read.
    command = call.args.get("command")
    if command and isinstance(command, list) and all(isinstance(word, str) for word in command):
        return evolve(call, args={**call.args, "command": shlex.join(command)})
    if not isinstance(command, str):
        raise InvalidError(f"The {call.name} call has no command to judge.")
    return call
