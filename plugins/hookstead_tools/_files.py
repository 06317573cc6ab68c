"""The `read`, `write` and `edit` tools.

Each opens `call.paths[0]`, `path` as the host resolved it, so it is the file that hooks judged.
"""

import contextlib
import re
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Annotated

from hookstead import Image, InvalidError, ToolCall, ToolError, tool

from ._saving import save
from ._settings import Settings
from ._text import BinaryFileError, TextFormat, detect_format, open_text

_MAX_EDIT_BYTES = 20_000_000
_SIGNATURE_BYTES = 16

# Two conversations can edit one file, and neither change may be lost.
_write_lock = threading.Lock()


@tool(kind="read", paths="path", idempotent=True)
def read(
    path: str,
    offset: Annotated[int, "The first line to return, counted from 1."] = 1,
    limit: Annotated[int | None, "The most lines to return."] = None,
    *,
    call: ToolCall,
    settings: Settings,
) -> str | Image:
    """Return a file's text. A long file is cut, with a note that says how to read on."""
    # It returns images too. A change to the docstring would fail turns that wait across an upgrade.
    if offset < 0 or (limit is not None and limit < 1):
        raise ToolError("offset and limit count lines, and must be 1 or more.")
    with _target_file(call, "read") as file:
        try:
            return _read_text(file, offset, limit, settings.max_output)
        except BinaryFileError:
            if not _is_image(file):
                raise
        try:
            return Image.from_file(file)
        except InvalidError as error:
            raise ToolError(str(error)) from None


@tool(kind="write", paths="path", confirm=True, parallel=False)
def write(path: str, content: str, *, call: ToolCall) -> str:
    """Create a text file, or replace all of one. Missing folders are made."""
    with _target_file(call, "write") as file, _write_lock:
        text_format = detect_format(file) if file.exists() else TextFormat()
        text = content.removeprefix("\ufeff") if text_format.bom else content
        encoded = text_format.encode(text_format.with_line_endings(text))
        save(file, encoded)
    return f"Wrote {len(encoded):,} bytes to {path}."


@tool(kind="edit", paths="path", confirm=True, parallel=False)
def edit(
    path: str,
    old: Annotated[str, "The exact text to replace, with enough around it to occur only once."],
    new: str,
    replace_all: bool = False,
    *,
    call: ToolCall,
) -> str:
    """Replace a piece of text in a file."""
    if not old:
        raise ToolError("old is empty. Give the text to replace, or use write for a new file.")

    # `read` shows every line ending as \n, so here \n stands for either.
    pattern = re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old))))
    with _target_file(call, "edit") as file, _write_lock:
        text_format = detect_format(file)
        if file.stat().st_size > _MAX_EDIT_BYTES:
            raise ToolError(f"{path} is over {_MAX_EDIT_BYTES:,} bytes. Edit it with the shell.")
        with open_text(file, text_format, text_format.errors) as text:
            pieces = pattern.split(text.read())

        count = len(pieces) - 1
        if count == 0:
            raise ToolError(f"old is not in {path}. Read the file, and copy the text exactly.")
        if count > 1 and not replace_all:
            raise ToolError(
                f"old occurs {count} times in {path}. Add the lines around it, or set replace_all."
            )
        save(file, text_format.encode(text_format.with_line_endings(new).join(pieces)))
    return f"Replaced {count} {'occurrence' if count == 1 else 'occurrences'} in {path}."


@contextlib.contextmanager
def _target_file(call: ToolCall, verb: str) -> Iterator[Path]:
    """Yield the call's file, and turn a failure to use it into an error for the model."""
    if not call.paths:
        raise ToolError("path is empty. Name a file.")
    path = call.paths[0]
    try:
        yield Path(path)
    except OSError as error:
        raise ToolError(f"Cannot {verb} {path}: {error.strerror}.") from None
    except ValueError as error:
        raise ToolError(f"Cannot {verb} {path!r}: {error}.") from None


def _is_image(file: Path) -> bool:
    """Judge by the first bytes alone, so that a large file of another kind is not called one."""
    with file.open("rb") as stream:
        start = stream.read(_SIGNATURE_BYTES)
    try:
        Image.from_bytes(start)
    except InvalidError:
        return False
    return True


def _read_text(file: Path, offset: int, limit: int | None, max_output: int) -> str:
    lines: list[str] = []
    remaining, number = max_output, 0
    with open_text(file, detect_format(file), "replace") as text:
        for number, line in enumerate(_lines(text, max_output), 1):
            if number < offset:
                continue
            if lines and len(line) > remaining:
                lines.append(f"[The file goes on. Read it with offset={number}.]")
                break
            lines.append(line)
            remaining -= len(line)
            if len(lines) == limit:
                break
    if offset > max(number, 1):
        raise ToolError(f"offset is {offset}, but {file} ends at line {number}.")
    return "".join(lines)


def _lines(text: IO[str], max_length: int) -> Iterator[str]:
    """Yield lines that end in \\n, without ever holding all of a very long one."""
    while line := text.readline(max_length + 1):
        if len(line) > max_length and not line.endswith("\n"):
            while (rest := text.readline(max_length)) and not rest.endswith("\n"):
                pass
            line = f"{line[:max_length]}[The rest of this line is left out.]\n"
        yield line.replace("\r\n", "\n")
