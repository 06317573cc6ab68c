"""The calls in Codex's rollout files, which name tools as the model does and not as hooks do."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

from hookstead.adapters import Payload, text_at

_UNKNOWN_FOLDER = "/unknown/folder"
"""The earliest rollouts name no folder. With `/`, each relative path would be a system folder's."""
_SHELLS = ("exec_command", "shell_command", "shell", "container.exec", "local_shell")
_WITHOUT_HOOK = ("write_stdin", "exec", "wait")
"""These tools type into a running command, or run a script whose calls have their own records."""
_OWN_NAMESPACES = ("", "functions")

_STATED_FOLDER = re.compile(
    r"<environment_context>.*?(?:<cwd>|Current working directory: )([^<\n]+)", re.DOTALL
)
_PATCH = re.compile(r"\*\*\* Begin Patch.*\*\*\* End Patch", re.DOTALL)
_PATCH_COMMAND = re.compile(r"""\s*(?:cd\s+['"]?([^'"&\n]+?)['"]?\s*&&\s*)?apply_?patch\b""")


class Rollout:
    """Reads one file, and remembers the session and the folder that its earlier lines name."""

    def __init__(self) -> None:
        self._session: dict[str, str] = {}
        self._cwd = _UNKNOWN_FOLDER

    def __call__(self, record: Payload) -> Iterator[Payload]:
        item = record.get("payload", record)  # Early versions wrote each item bare.
        match record.get("type"), item.get("type"):
            case ("session_meta", _) | (None, None) if "id" in item and not self._session:
                # A later one is the parent's, which a fork has copied with the rest.
                yield from self._start(item)
            case "turn_context", _:
                self._cwd = text_at(item, "cwd", self._cwd)
            case _, "message" if self._cwd == _UNKNOWN_FOLDER:
                if found := _STATED_FOLDER.match(text_at(next(iter(item["content"]), {}), "text")):
                    self._cwd = found[1]
                    yield self._started()
            case _, "function_call":
                args = json.loads(item["arguments"].strip() or "{}")
                yield from self._tool(item["call_id"], _hook_name(item), args)
            case _, "custom_tool_call":
                yield from self._tool(item["call_id"], _hook_name(item), item["input"])
            case _, "local_shell_call":
                yield from self._tool(item.get("call_id") or item["id"], "shell", item["action"])
            case "event_msg", "item_completed" if text_at(item["item"], "id").startswith("exec-"):
                yield from self._made_by_script(item["item"])

    def _start(self, meta: Payload) -> Iterator[Payload]:
        self._cwd = text_at(meta, "cwd", self._cwd)
        own = text_at(meta, "id")
        self._session = {"session_id": text_at(meta, "session_id", own)}
        if self._session["session_id"] != own:
            self._session |= {"agent_id": own, "agent_type": text_at(meta, "agent_role")}
        if self._cwd != _UNKNOWN_FOLDER:
            yield self._started()

    def _started(self) -> Payload:
        return {"hook_event_name": "SessionStart", **self._session, "cwd": self._cwd}

    def _tool(self, id: str, name: str, args: Any) -> Iterator[Payload]:
        if name in _SHELLS:
            command = args["cmd" if name == "exec_command" else "command"]
            folder = text_at(args, "workdir") or text_at(args, "working_directory")
            yield from self._shell(id, command, folder)
        elif name == "apply_patch":
            yield self._call(
                id, name, {"command": args if isinstance(args, str) else args["input"]}
            )
        elif name not in _WITHOUT_HOOK:
            yield self._call(id, name, args)

    def _shell(self, id: str, command: str | list[str], folder: str) -> Iterator[Payload]:
        text = command if isinstance(command, str) else shlex.join(command)
        yield self._call(id, "Bash", {"command": text}, folder)

        # Codex applies a patch itself when a command would, and calls the hook again for that.
        script = command if isinstance(command, str) else _script_of(command) or " ".join(command)
        if (start := _PATCH_COMMAND.match(script)) and (patch := _PATCH.search(script)):
            folder = os.path.join(folder, start[1] or "")  # noqa: PTH118
            yield self._call(id, "apply_patch", {"command": patch[0]}, folder)

    def _made_by_script(self, item: Payload) -> Iterator[Payload]:
        """In code mode the model calls tools from JavaScript, and only what they did is kept."""
        id = item["id"]
        match item["type"]:
            case "CommandExecution":
                command = _script_of(item["command"]) or item["command"]
                yield from self._shell(id, command, _path(item["cwd"]))
            case "FileChange":
                yield self._call(id, "apply_patch", {"command": _as_patch(item["changes"])})
            case "McpToolCall":
                name = re.sub(r"\W", "_", f"mcp__{item['server']}__{item['tool']}", flags=re.ASCII)
                yield self._call(id, name, item.get("arguments"))
            case "ImageView":
                yield self._call(id, "view_image", {"path": _path(item["path"])})

    def _call(self, id: str, name: str, args: Any, folder: str = "") -> Payload:
        return {
            "hook_event_name": "PreToolUse",
            **self._session,
            "cwd": os.path.normpath(os.path.join(self._cwd, folder)),  # noqa: PTH118
            "tool_use_id": id,
            "tool_name": name,
            "tool_input": args,
        }


def _hook_name(item: Payload) -> str:
    name, namespace = text_at(item, "name", None), text_at(item, "namespace")
    if namespace in _OWN_NAMESPACES or (namespace, name) == ("multi_agent_v1", "spawn_agent"):
        return name
    if namespace.startswith("mcp__"):
        return f"{namespace.removesuffix('__')}__{name}"
    return namespace + name


def _script_of(words: list[str]) -> str | None:
    """Return the script in a command such as `bash -lc SCRIPT`."""
    return words[2] if len(words) == 3 and words[1] in ("-c", "-lc") else None


def _path(text: str) -> str:
    return unquote(text.removeprefix("file://")) if text.startswith("file://") else text


def _as_patch(changes: Payload) -> str:
    """Return a patch that would make these changes."""
    lines = ["*** Begin Patch"]
    for path, change in changes.items():
        lines.append(f"*** {change['type'].capitalize()} File: {path}")
        if moved := change.get("move_path"):
            lines.append(f"*** Move to: {moved}")
        if change["type"] == "add":
            lines += [f"+{line}" for line in _lines(change["content"])]
        elif change["type"] == "update":
            diff = _lines(change["unified_diff"])
            lines += ["@@" if line.startswith("@@") else line for line in diff]
    return "\n".join([*lines, "*** End Patch\n"])


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []
