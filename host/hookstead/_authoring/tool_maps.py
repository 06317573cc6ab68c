"""Giving another runtime's call the `kind`, `command` and `paths` that hooks read."""

import shlex
import typing
from collections.abc import Mapping
from typing import Any

from attrs import evolve, field, frozen

from .._values.calls import Kind, ToolCall
from .._values.edits import USUAL_PATHS, absolute_paths, patched_files
from .._values.errors import InvalidError, suggest

_KINDS_WITH_PATHS = ("read", "write", "edit", "search", "mcp")


@frozen
class ToolMap:
    """Says what kind a client's or a framework's tool is, and what its arguments are called.

    Hooks read `call.command`, `call.paths` and `call.edits` through it, so a rule does not see a
    command or a file under a name that the map lacks.
    """

    kind: Kind
    """The `kind` that hooks see, such as `shell`, `read`, `write` or `edit`."""
    command: str = field(default="command", kw_only=True)
    """The argument that holds a shell tool's command. Hooks see it as `command`."""
    path: str | None = field(default=None, kw_only=True)
    """The argument that names the file. By default: `path`, `paths`, `file_path` and `filePath`."""
    patch: str | None = field(default=None, kw_only=True)
    """The argument that holds a patch in the `*** Begin Patch` format, which names its own files.
    """
    args: Mapping[str, str] = field(factory=dict, kw_only=True)
    """The tool's name for each other argument of hookstead's own tools, such as `content`, `old`
    and `new`: `{"old": "old_string"}`. `workdir` is the folder in which a shell tool runs."""
    requires_command: bool = field(default=True, kw_only=True)
    """Whether a shell call without a command is refused. If not, it is of the kind `other`."""

    def __attrs_post_init__(self) -> None:
        if self.kind not in (kinds := typing.get_args(Kind)):
            raise InvalidError(f"There is no kind {self.kind!r}. {suggest(self.kind, kinds)}")

    def normalize(self, call: ToolCall, cwd: str) -> ToolCall:
        """Return a call to this tool as hooks see it."""
        named: list[Any] = []
        if self.kind == "shell":
            if not (self.requires_command or call.args.keys() & {self.command, "command"}):
                return evolve(call, kind="other")
            call = _with_plain_command(call, self.command)
            if "*** Begin Patch" in call.args["command"]:
                named = patched_files(call.args["command"])
        elif self.patch:
            named = patched_files(call.args.get(self.patch))
        elif self.path or self.kind in _KINDS_WITH_PATHS:
            named = [call.args.get(name) for name in ((self.path,) if self.path else USUAL_PATHS)]
        paths = absolute_paths(named, cwd)
        is_same = (call.kind, call.paths) == (self.kind, paths)
        return call if is_same else evolve(call, kind=self.kind, paths=paths)

    def client_args(self, args: Mapping[str, Any]) -> Mapping[str, Any]:
        """Return a normalized call's arguments under the client's own names."""
        if self.kind != "shell" or self.command == "command":
            return args
        return {self.command if name == "command" else name: value for name, value in args.items()}


def normalize_declared(call: ToolCall, args: Mapping[str, Any], cwd: str) -> ToolCall:
    """Return an app's call, which states its own kind and paths, with these arguments.

    A stated path that came from an argument follows that argument.
    """
    if not call.paths and args is call.args:
        return ToolMap(call.kind).normalize(call, cwd)
    stated = absolute_paths(list(call.paths), cwd)
    named = {name: absolute_paths([value], cwd) for name, value in call.args.items() if stated}
    sources = [name for name, paths in named.items() if paths and {*paths} <= {*stated}]
    kept = [path for path in stated if not any(path in named[name] for name in sources)]
    call = ToolMap(call.kind).normalize(evolve(call, args=args), cwd)
    found = absolute_paths([args.get(name) for name in sources], cwd)
    return evolve(call, paths=tuple(dict.fromkeys([*found, *kept, *call.paths])))


def _with_plain_command(call: ToolCall, name: str) -> ToolCall:
    args = dict(call.args)
    command = args.pop(name) if name != "command" and name in args else args.get("command")
    if command and isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = shlex.join(command)
    # A guard must never be shown an empty command in place of one that could not be read.
    if not isinstance(command, str):
        raise InvalidError(f"The {call.name} call has no text in `{name}`, so it cannot be judged.")
    args["command"] = command
    return call if args == call.args else evolve(call, args=args)
