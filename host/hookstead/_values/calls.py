"""Tool calls and their results, as every runtime's hooks see them."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from attrs import field, frozen

from .answers import Rewrite
from .data import EMPTY, freeze_object
from .errors import InvalidError

Kind = Literal["shell", "read", "write", "edit", "search", "fetch", "agent", "mcp", "other"]
Status = Literal["success", "error", "denied", "uncertain"]
_Path = str | os.PathLike[str]

_to_json = json.JSONEncoder(ensure_ascii=False).encode


def _call_id(id: str | int | None) -> str:
    return id if type(id) is str else "" if id is None else str(id)


def _tool_name(name: str) -> str:
    if not isinstance(name, str):
        raise InvalidError(f"A tool's name is text, not {name!r:.60}.")
    return name


def _paths(paths: _Path | Iterable[_Path]) -> tuple[str, ...]:
    """A path that was dropped or misread here would go unjudged."""
    if paths == ():
        return ()
    try:
        listed = [paths] if isinstance(paths, str | os.PathLike) else paths
        return tuple(map(os.fsdecode, listed))
    except TypeError:
        raise InvalidError(f"`paths` takes strings and Path objects, not {paths!r:.60}.") from None


@frozen
class ToolCall:
    """One call to a tool.

    `name` and `args` are the runtime's own. `kind`, `command` and `paths` read the same in every
    runtime, and are filled in before a hook sees the call.
    """

    id: str = field(converter=_call_id)
    name: str = field(converter=_tool_name)
    args: Mapping[str, Any] = field(default=EMPTY, converter=freeze_object)
    kind: Kind = field(default="other", kw_only=True)
    paths: tuple[str, ...] = field(default=(), kw_only=True, converter=_paths)
    """Every file that the call names, as an absolute path."""
    fault: str | None = field(default=None, kw_only=True)
    """Set by a provider when the arguments were unreadable. The model gets it as an error."""

    @property
    def command(self) -> str:
        """The command of a shell call; empty for any other kind."""
        command = self.args.get("command") if self.kind == "shell" else None
        return command if isinstance(command, str) else ""

    def with_command(self, text: str) -> Rewrite:
        """Return the answer that makes this shell call run `text` instead."""
        if self.kind != "shell":
            raise InvalidError(f"{self.name!r} is not a shell call. Check call.kind first.")
        return Rewrite({**self.args, "command": text})


@frozen
class ToolResult:
    """How a call ended. `result` is JSON data; `error` says why it did not succeed."""

    status: Status
    result: Any = None
    error: str | None = None

    @property
    def text(self) -> str:
        """The result as the model reads it."""
        if self.error is not None:
            return self.error
        if self.result is None or isinstance(self.result, str):
            return self.result or ""
        return _to_json(self.result)

    def with_text(self, text: str) -> "ToolResult":
        """Return a result with the same status that reads as `text`."""
        if self.status == "success":
            return ToolResult("success", text)
        return ToolResult(self.status, error=text)


@frozen
class Approval:
    """A call that waits for a person.

    `plugins` names those that asked. It is empty for a tool's own confirmation.
    """

    id: str
    thread: str
    call: ToolCall
    prompt: str
    plugins: tuple[str, ...] = ()
