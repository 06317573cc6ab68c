"""A framework's call, and its arguments as hooks see them."""

import json
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from hookstead import ToolCall
from hookstead.adapters import ToolMap

from ._governor import GUESSED_SHELL

_WITHOUT_COMMAND = {"command": "commands"}
_READ_BY_NAME = ("content", "old", "new", "workdir")
_EDIT_TEXT_PREFIXES = ("content", "edits", "expected_line", "file_text", "new", "old", "text")


class Call(NamedTuple):
    """A tool call as the model made it."""

    id: str
    name: str
    args: Mapping[str, Any]
    """JSON data."""
    tool: ToolMap | None = None
    """The map that the framework's tool object implies, if any. A map from the user wins."""
    declared: Collection[str] | None = None
    """The names in the tool's schema, for `misleading_args`. With `None`, none is dropped."""


def as_hooks_see(call: Call, tool: ToolMap, cwd: str) -> ToolCall:
    args = call.args
    if misleading := misleading_args(call, tool):
        args = {name: value for name, value in args.items() if name not in misleading}
    args = _renamed(args, {own: standard for standard, own in _own_names(tool).items()})
    if tool is GUESSED_SHELL and _command_is_list(args):
        # The list may be several commands or one argv. Without `command`, the call is denied.
        return ToolCall(call.id, call.name, _renamed(args, _WITHOUT_COMMAND), kind="shell")
    return tool.normalize(ToolCall(call.id, call.name, args), cwd)


def _command_is_list(args: object) -> bool:
    return isinstance(args, Mapping) and isinstance(args.get("command"), list)


def misleading_args(call: Call, tool: ToolMap) -> set[str]:
    """Return the undeclared arguments that hooks would read as a working folder or an edit."""
    if call.declared is None or not isinstance(call.args, Mapping):
        return set()
    unknown = call.args.keys() - call.declared
    if tool.kind in ("write", "edit") and call.declared:
        return {name for name in unknown if name.startswith(_EDIT_TEXT_PREFIXES)}
    return unknown & {"workdir"} if tool.kind == "shell" else set()


def tool_args(call: ToolCall, tool: ToolMap) -> dict[str, Any]:
    """Return a judged call's arguments under the tool's own names."""
    return plain_copy(_renamed(tool.client_args(call.args), _own_names(tool)))


def plain_copy(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return read-only JSON data as dicts and lists, which a framework or a tool may change."""
    return dict(json.loads(json.dumps(data)))


def _own_names(tool: ToolMap) -> dict[str, str]:
    """Map the standard names that `call.edits` and `call.commands` read to a tool's own."""
    return {standard: own for standard, own in tool.args.items() if standard in _READ_BY_NAME}


def _renamed(args: Mapping[str, Any], names: Mapping[str, str]) -> Mapping[str, Any]:
    """A renamed argument takes the place of one that the model has added under its new name."""
    if not (names and isinstance(args, Mapping)):
        return args
    kept = {name: value for name, value in args.items() if name not in names}
    return kept | {new: args[old] for old, new in names.items() if old in args}
