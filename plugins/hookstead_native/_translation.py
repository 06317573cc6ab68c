"""Translating a tool call for another client's hooks, and translating their changes back.

The adapters' tool maps give each client's names. The common form between two clients is a tool's
purpose, with its arguments named as in hookstead's own tools.
"""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from hookstead import InvalidError, Session, ToolCall, ToolResult
from hookstead.adapters import ClientAdapter, ToolMap

from . import _patches

Json = Mapping[str, Any]
Clients = Mapping[str, ClientAdapter]
_Names = dict[str, str]
"""A tool's own name for each common argument."""

# No adapter describes hookstead's own tools.
_OWN_TOOLS = {
    "shell": ToolMap("shell", args={"timeout": "timeout"}),
    "read": ToolMap("read", path="path", args={"offset": "offset", "limit": "limit"}),
    "write": ToolMap("write", path="path", args={"content": "content"}),
    "edit": ToolMap("edit", path="path", args={key: key for key in ("old", "new", "replace_all")}),
    "search": ToolMap("search", path="path", args={"pattern": "pattern", "glob": "glob"}),
}
_ALIASES = {"apply_patch": ("Edit", "Write"), "spawn_agent": ("Agent",), "Agent": ("Task",)}


@frozen
class TranslatedCall:
    """One call, or one file of a patch, under one client's tool and argument names."""

    call: ToolCall
    name: str
    input: Json
    original_names: Mapping[str, str] | None = None
    """Each argument's name in the original call; `None` if changes cannot be translated back."""
    in_seconds: bool = field(default=False, kw_only=True)
    """The original call counts `timeout` in seconds, and the clients in milliseconds."""

    @property
    def names(self) -> tuple[str, ...]:
        """What a matcher may call this tool."""
        return self.name, *_ALIASES.get(self.name, ())

    def restore(self, updated: Json) -> Json | None:
        """Return the original call's arguments after a hook's change; `None` if nothing changed."""
        changed = {
            key: updated.get(key)
            for key in (*self.input, *updated)
            if updated.get(key) != self.input.get(key)
        }
        if changed and self.original_names is None:
            raise InvalidError(f"a change to {self.name} cannot be made to {self.call.name}")

        args, original_names = dict(self.call.args), self.original_names or {}
        for key, value in changed.items():
            if key in original_names and value is None:
                args.pop(original_names[key], None)
            elif key in original_names:
                if self.in_seconds and key == "timeout" and isinstance(value, int | float):
                    value /= 1000
                args[original_names[key]] = value
            elif value is not None and key in self.call.args:
                args[key] = value
            elif value is not None and key != "description":  # A description is only a label.
                raise InvalidError(f"{self.call.name} has no argument for {key!r:.60}")
            # Keep an argument that the hook dropped but cannot know of, such as `workdir`.
        return None if args == self.call.args else args

    def response(self, result: ToolResult, client: str) -> Any:
        """Return a result in the shape of the client's `tool_response`."""
        text, path = result.text, self.input.get("file_path")
        match self.name if client == "claude-code" else None:
            case "Bash":
                return {"stdout": text, "stderr": "", "interrupted": False, "isImage": False}
            case "Read":
                return {"type": "text", "file": {"filePath": path, "content": text}}
            case "Write" | "Edit":
                return {"filePath": path, "success": True}
            case "Grep":
                return {"mode": "content", "content": text}
            case _:
                return text


@frozen
class _Spelling:
    """A client's names for one tool and its arguments."""

    name: str
    args: _Names

    def input(self, common: Json) -> dict[str, Any]:
        return {self.args.get(key, key): value for key, value in common.items()}


def translate(
    call: ToolCall, session: Session, client: str, clients: Clients
) -> list[TranslatedCall]:
    """Return a call as `client` would have made it. A patch can become several calls."""
    tool = _tool_map(call, session.runtime, clients)
    if (purpose := _purpose(tool)) is None:
        name = _mcp_name(call.name, client) if call.kind == "mcp" else call.name
        return [TranslatedCall(call, name, call.args, {key: key for key in call.args})]

    if purpose == "shell" and call.kind != "shell":
        call = evolve(call, kind="shell")
    own = _guessed_names(call, purpose, clients) | _argument_names(tool)
    input = {key: call.args[name] for key, name in own.items() if name in call.args}
    if purpose in ("read", "write", "edit"):
        input = _with_absolute_path(input, call.paths, session.cwd)

    def spelling(purpose: str) -> _Spelling:
        return _spelling(purpose, client, clients) or _Spelling(call.name, own)

    if purpose == "patch" and client != "codex":
        files = _patches.split(str(input.get("patch")))
        edits = ((spelling(kind), _with_absolute_path(f, (), session.cwd)) for kind, f in files)
        return [TranslatedCall(call, target.name, target.input(edit)) for target, edit in edits]
    if purpose in ("write", "edit") and client == "codex":
        target, patch = spelling("patch"), _patches.join(purpose, input)
        return [TranslatedCall(call, target.name, target.input({"patch": patch}))]

    in_seconds = session.runtime == "hookstead" and "timeout" in own
    if in_seconds and isinstance(input.get("timeout"), int | float):
        input["timeout"] *= 1000
    target = spelling(purpose)
    others = {key: value for key, value in call.args.items() if key not in own.values()}
    input = others | target.input(input)
    return [TranslatedCall(call, target.name, input, target.input(own), in_seconds=in_seconds)]


def _tool_map(call: ToolCall, runtime: str, clients: Clients) -> ToolMap:
    """Find a tool's map by its name first: a call from an event or a message may have no kind."""
    if runtime == "hookstead" and call.name in _OWN_TOOLS:
        return _OWN_TOOLS[call.name]
    if runtime in clients:
        tool = clients[runtime].tool(call.name)
        if tool.kind != "other" and tool.requires_command:
            return tool
    return ToolMap(call.kind)


def _purpose(tool: ToolMap) -> str | None:
    """Return what a tool has in common with its counterparts; `None` if it can have none."""
    if tool.patch:
        return "patch"
    if tool.kind == "search" and "pattern" in tool.args:
        return "grep" if "glob" in tool.args else "glob"
    return None if tool.kind in ("search", "mcp", "other") else tool.kind


def _argument_names(tool: ToolMap) -> _Names:
    command = "command" if tool.kind == "shell" else None  # The host has renamed a client's own.
    names = {"command": command, "path": tool.path, "patch": tool.patch, **tool.args}
    # A hook for another client knows no `workdir`, and must not drop it by leaving it out.
    return {key: name for key, name in names.items() if name and key != "workdir"}


def _guessed_names(call: ToolCall, purpose: str, clients: Clients) -> _Names:
    """Map those of a call's arguments that another tool with this purpose has."""
    tools = [tool for adapter in clients.values() for tool in adapter.tools.values()]
    return {
        key: name
        for tool in (*tools, *_OWN_TOOLS.values())
        if _purpose(tool) == purpose
        for key, name in _argument_names(tool).items()
        if name in call.args and key != "timeout"  # Its unit is unknown.
    }


def _spelling(purpose: str, client: str, clients: Clients) -> _Spelling | None:
    """Where a client has no such tool or argument, its hooks get Claude Code's."""
    usual = _spelling(purpose, "claude-code", clients) if client != "claude-code" else None
    for name, tool in clients[client].tools.items() if client in clients else ():
        # A read with no other argument, such as one for images, cannot stand for every read.
        if _purpose(tool) == purpose and (tool.args or purpose != "read"):
            return _Spelling(name, (usual.args if usual else {}) | _argument_names(tool))
    return usual


def _with_absolute_path(input: Json, paths: Sequence[str], cwd: str) -> dict[str, Any]:
    path = paths[0] if paths else input.get("path")
    absolute = {"path": os.path.normpath(Path(cwd, path))} if isinstance(path, str) else {}
    return {**input, **absolute}


def _mcp_name(name: str, client: str) -> str:
    bare = name.removeprefix("mcp__")
    if client == "opencode":
        return bare.replace("__", "_", 1)
    return "mcp__" + (bare if "__" in bare else bare.replace("_", "__", 1))
