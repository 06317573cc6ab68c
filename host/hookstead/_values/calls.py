"""Tool calls and their results, as every runtime's hooks see them."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Literal

from attrs import field, frozen

from .._shell.operations import Command, is_known
from .._shell.script import Script, parse
from .answers import Rewrite
from .data import EMPTY, freeze_object
from .edits import USUAL_PATHS, Edit, absolute_paths, edits_in_arguments, edits_in_patch
from .errors import InvalidError
from .images import Image, checked_images
from .masking import Mask, masked_whole

Kind = Literal["shell", "read", "write", "edit", "search", "fetch", "agent", "mcp", "other"]
Status = Literal["success", "error", "denied", "uncertain"]
_Path = str | os.PathLike[str]

_PATCH_START = "*** Begin Patch"
_PATCH_PROGRAMS = ("apply_patch", "applypatch")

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


class Reading:
    """What is worked out about a call in one folder. It is done at first use, and not stored."""

    def __init__(self, call: "ToolCall", cwd: str, environ: Mapping[str, str]) -> None:
        self.cwd, self.environ = cwd, environ
        self.own_names: Mapping[str, str] = EMPTY
        """A client's names for `content`, `old`, `new`, `patch` and `workdir`."""
        # Not the call itself, which refers to this object.
        self._kind, self._args, self._paths = call.kind, call.args, call.paths
        self._command = call.command
        # Not cached_property, which holds one lock for all objects before Python 3.12.
        self._script: Script | None = None
        self._edits: tuple[Edit, ...] | None = None

    @property
    def script(self) -> Script:
        if self._script is None:
            workdir = self._args.get(self.own_names.get("workdir", "workdir"))
            workdir = workdir if isinstance(workdir, str) else "."
            text = self._command
            self._script = (
                parse(text, self.cwd, self.environ, workdir=workdir) if text else Script()
            )
        return self._script

    @property
    def edits(self) -> tuple[Edit, ...]:
        if self._edits is None:
            found = self._shell_edits() if self._kind == "shell" else self._tool_edits()
            self._edits = tuple(found)
        return self._edits

    def _tool_edits(self) -> Iterator[Edit]:
        args, cwd = self._args, self.cwd
        paths = self._paths or absolute_paths([args.get(name) for name in USUAL_PATHS], cwd)
        if patch := self._patch(paths):
            return edits_in_patch(patch, cwd)
        return edits_in_arguments(args, paths, cwd, self.own_names)

    def _patch(self, paths: tuple[str, ...]) -> str | None:
        texts = {name: value for name, value in self._args.items() if isinstance(value, str)}
        if "patch" in self.own_names:
            return texts.get(self.own_names["patch"])
        patch = next((text for text in texts.values() if _PATCH_START in text), None)
        if patch is None or self._kind != "edit":
            return None
        # Where an argument names the file, the text is its content, whatever that looks like.
        named = absolute_paths([text for text in texts.values() if "\n" not in text], self.cwd)
        return None if {*named} & {*paths} else patch

    def _shell_edits(self) -> Iterator[Edit]:
        text = self._command
        if _PATCH_START not in text or not any(name in text for name in _PATCH_PROGRAMS):
            return
        patchers = [
            command
            for command in self.script.commands
            if command.program in _PATCH_PROGRAMS or 0 in command.unknown
        ]
        patches = [
            (given, command.cwd if is_known(command.cwd) else self.cwd)
            for command in patchers
            for given in (*command.args, command.stdin)
            if _PATCH_START in given
        ]
        if patchers and not patches:  # The parser could not follow it, so read the whole text.
            patches = [(text, self.cwd)]
        for patch, cwd in patches:
            yield from edits_in_patch(patch, cwd)


class _Readable:
    """Holds a call's `Reading` outside its attrs fields, so that it is not compared or stored."""

    __slots__ = ("_reading",)
    _reading: Reading


@frozen
class ToolCall(_Readable):
    """One call to a tool.

    `name` and `args` differ between runtimes. To write a hook that holds in all of them, read
    `kind`, `command`, `commands`, `paths` and `edits`.
    """

    id: str = field(converter=_call_id)
    """The runtime's id for this call."""
    name: str = field(converter=_tool_name)
    """The runtime's own name for the tool, such as `Bash` in Claude Code."""
    args: Mapping[str, Any] = field(default=EMPTY, converter=freeze_object)
    """The arguments, under the runtime's own names. They are read-only."""
    kind: Kind = field(default="other", kw_only=True)
    """`shell`, `read`, `write`, `edit`, `search`, `fetch`, `agent`, `mcp` or `other`."""
    paths: tuple[str, ...] = field(default=(), kw_only=True, converter=_paths)
    """Every file that the call names, as an absolute path."""
    fault: str | None = field(default=None, kw_only=True)
    """Set by a provider when the arguments were unreadable. The model gets it as an error."""

    @property
    def command(self) -> str:
        """The command of a shell call; empty for any other kind."""
        command = self.args.get("command") if self.kind == "shell" else None
        return command if isinstance(command, str) else ""

    @property
    def commands(self) -> tuple[Command, ...]:
        """The programs that a shell call would run; empty for any other kind.

        Wrappers such as `sudo`, `-c` strings and substitutions are followed. The first use parses
        the command, once for all plugins. Read it in a sync hook, so that a long command is parsed
        off the event loop.
        """
        return self._read().script.commands if self.kind == "shell" else ()

    @property
    def edits(self) -> tuple[Edit, ...]:
        """Each change that a write, an edit or a patch would make; empty for any other call.

        - Writing a file or a notebook's cell gives one edit, whose `old` is empty. The file is not
          read.
        - Replacing text gives one edit for each replacement.
        - A patch gives one edit for each run of changed lines, without the lines around it or its
          last line break. So does `apply_patch` in a shell.
        - Deleting or moving a file in a patch gives one edit with both texts empty. The changes to
          a moved file have its new path.
        - Other shell commands give none, even `sed -i` and `>`.
        """
        return self._read().edits if self.kind in ("write", "edit", "shell") else ()

    def _in(self, cwd: str, environ: Mapping[str, str]) -> Reading:
        """Say where the call would run. The host does this before any hook sees it."""
        reading = getattr(self, "_reading", None)
        if reading is None or reading.cwd != cwd or reading.environ is not environ:
            object.__setattr__(self, "_reading", Reading(self, cwd, environ))
        return self._reading

    def _read(self) -> Reading:
        return getattr(self, "_reading", None) or self._in(os.getcwd(), os.environ)  # noqa: PTH109

    def with_command(self, text: str) -> Rewrite:
        """Return the answer that makes this shell call run `text` instead."""
        if self.kind != "shell":
            raise InvalidError(f"{self.name!r} is not a shell call. Check call.kind first.")
        return Rewrite({**self.args, "command": text})


def call_summary(
    name: str, kind: str, args: Mapping[str, Any], paths: Iterable[str], mask: Mask | None = None
) -> str:
    """Return what a person would know a call by: its command, or else its files or arguments."""
    if mask:  # The arguments first: in JSON, escapes could hide a secret from the mask.
        return mask(call_summary(name, kind, masked_whole(args, mask), paths))
    if kind == "shell" and isinstance(command := args.get("command"), str):
        return command
    is_of_files = kind in ("read", "write", "edit") and paths
    return f"{name} {' '.join(paths) if is_of_files else _to_json(args)}"


@frozen
class ToolResult:
    """How a tool call ended."""

    status: Status
    """`success`, `error`, `denied`, or `uncertain` if it was cut off and may have had an effect."""
    result: Any = None
    """What the tool returned, as JSON data."""
    error: str | None = None
    """Why the call did not succeed."""
    images: tuple[Image, ...] = field(default=(), kw_only=True, converter=checked_images)
    """The images that the model gets with the text."""

    @property
    def text(self) -> str:
        """The result as the model reads it."""
        if self.error is not None:
            return self.error
        if self.result is None or isinstance(self.result, str):
            return self.result or ""
        return _to_json(self.result)

    def with_text(self, text: str) -> "ToolResult":
        """Return a result with the same status that reads as `text`, and has no images."""
        if self.status == "success":
            return ToolResult("success", text)
        return ToolResult(self.status, error=text)


@frozen
class Approval:
    """A call that waits for a person."""

    id: str
    """The id by which to approve or refuse the call."""
    thread: str
    """The id of the thread that waits."""
    call: ToolCall
    """The call as it would run, after any rewrite."""
    prompt: str
    """The question to show the person."""
    plugins: tuple[str, ...] = ()
    """The plugins that asked. Empty for a tool's own confirmation."""
