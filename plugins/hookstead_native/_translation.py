"""Translating a tool call for another client's hooks, and translating their changes back.

Claude Code's names are the common form: a call is translated to them, and then to the client's.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from attrs import field, frozen

from hookstead import InvalidError, Session, ToolCall, ToolResult

from . import _patches

Json = Mapping[str, Any]
Spelling = tuple[str, Mapping[str, str]]


def _spelt(name: str, *same: str, **renamed: str) -> Spelling:
    return name, {**{key: key for key in same}, **renamed}


# By runtime and common name: the tool's own name, and its own name for each common argument.
_TOOLS: Mapping[str, Mapping[str, Spelling]] = {
    "claude-code": {
        "Bash": _spelt("Bash", "command", "timeout", "description"),
        "Read": _spelt("Read", "file_path", "offset", "limit"),
        "Write": _spelt("Write", "file_path", "content"),
        "Edit": _spelt("Edit", "file_path", "old_string", "new_string", "replace_all"),
        "Grep": _spelt("Grep", "pattern", "path", "glob"),
        "Glob": _spelt("Glob", "pattern", "path"),
        "WebFetch": _spelt("WebFetch", "url"),
        "Agent": _spelt("Agent", "prompt", "description", "subagent_type"),
    },
    "codex": {
        "Bash": _spelt("Bash", "command"),
        "Agent": _spelt("spawn_agent", prompt="message"),
        "Patch": _spelt("apply_patch", patch="command"),
    },
    "opencode": {
        "Bash": _spelt("bash", "command", "timeout", "description"),
        "Read": _spelt("read", "offset", "limit", file_path="filePath"),
        "Write": _spelt("write", "content", file_path="filePath"),
        "Edit": _spelt(
            "edit",
            file_path="filePath",
            old_string="oldString",
            new_string="newString",
            replace_all="replaceAll",
        ),
        "Grep": _spelt("grep", "pattern", "path", glob="include"),
        "Glob": _spelt("glob", "pattern", "path"),
        "WebFetch": _spelt("webfetch", "url"),
        "Agent": _spelt("task", "prompt", "description", "subagent_type"),
        "Patch": _spelt("apply_patch", patch="patchText"),
    },
    "hookstead": {
        "Bash": _spelt("shell", "command", "timeout"),
        "Read": _spelt("read", "offset", "limit", file_path="path"),
        "Write": _spelt("write", "content", file_path="path"),
        "Edit": _spelt("edit", "replace_all", file_path="path", old_string="old", new_string="new"),
        "Grep": _spelt("search", "pattern", "path", "glob"),
    },
}
_BY_KIND = {
    "shell": "Bash",
    "read": "Read",
    "write": "Write",
    "edit": "Edit",
    "fetch": "WebFetch",
    "agent": "Agent",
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


def translate(call: ToolCall, session: Session, client: str) -> list[TranslatedCall]:
    """Return a call as `client` would have made it. A patch can become several calls."""
    tool, own = _recognise(call, session.runtime)
    if tool is None:
        name = _mcp_name(call.name, client) if call.kind == "mcp" else call.name
        return [TranslatedCall(call, name, call.args, {key: key for key in call.args})]

    input = {key: call.args[name] for key, name in own.items() if name in call.args}
    if tool == "Patch" and client != "codex":
        files = _patches.split(str(input.get("patch")))
        return [
            TranslatedCall(call, *_translate_input(*file, session.cwd, client)) for file in files
        ]
    if tool in ("Read", "Write", "Edit") and call.paths:
        input["file_path"] = call.paths[0]
    if tool in ("Write", "Edit") and client == "codex":
        return [TranslatedCall(call, "apply_patch", {"command": _patches.join(tool, input)})]

    in_seconds = session.runtime == "hookstead" and "timeout" in own
    if in_seconds and isinstance(input.get("timeout"), int | float):
        input["timeout"] *= 1000
    name, renamed = _translate_input(tool, input, session.cwd, client)
    keys = _spelling(tool, client)[1]
    others = {key: value for key, value in call.args.items() if key not in own.values()}
    original_names = {keys.get(key, key): name for key, name in own.items()}
    return [TranslatedCall(call, name, others | renamed, original_names, in_seconds=in_seconds)]


def _recognise(call: ToolCall, runtime: str) -> tuple[str | None, Mapping[str, str]]:
    """Return a call's common name, and its own name for each common argument."""
    for tool, (name, keys) in _TOOLS.get(runtime, {}).items():
        if name == call.name:
            return tool, keys
    if call.kind not in _BY_KIND:
        return None, {}

    # Some other tool of a known kind: map those of its arguments that have a known name.
    tool = _BY_KIND[call.kind]
    spellings = (tools[tool][1] for tools in _TOOLS.values() if tool in tools)
    found = {key: own for keys in spellings for key, own in keys.items() if own in call.args}
    found.pop("timeout", None)  # Its unit is unknown.
    return tool, found


def _spelling(tool: str, client: str) -> Spelling:
    return _TOOLS[client].get(tool) or _TOOLS["claude-code"][tool]


def _translate_input(tool: str, input: Json, cwd: str, client: str) -> tuple[str, dict[str, Any]]:
    if isinstance(path := input.get("file_path"), str):
        input = {**input, "file_path": os.path.normpath(Path(cwd, path))}
    name, keys = _spelling(tool, client)
    return name, {keys.get(key, key): value for key, value in input.items()}


def _mcp_name(name: str, client: str) -> str:
    bare = name.removeprefix("mcp__")
    if client == "opencode":
        return bare.replace("__", "_", 1)
    return "mcp__" + (bare if "__" in bare else bare.replace("_", "__", 1))
