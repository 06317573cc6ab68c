"""The patch format of Codex and OpenCode, which names its files only inside its text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# As loose as either client: Codex lets any white space come first, and OpenCode needs none after.
_HEADER = re.compile(r"^[^\S\n]*+\*\*\* (Add|Update|Delete) File:(.+)$", re.MULTILINE)
_MOVE = re.compile(r"^[^\S\n]*+\*\*\* Move to:(.+)$", re.MULTILINE)


def split(patch: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a `Write` or an `Edit`, with its input, for each file that a patch touches."""
    _, *parts = _HEADER.split(patch)
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        old, new = _side(body, "-"), _side(body, "+")
        if verb == "Add":
            yield "Write", {"file_path": path.strip(), "content": f"{new}\n"}
            continue
        for each in (path, *_MOVE.findall(body)[:1]):  # A file moves once.
            yield "Edit", {"file_path": each.strip(), "old_string": old, "new_string": new}


def join(tool: str, input: Mapping[str, Any]) -> str:
    """Return the patch that is equivalent to a `Write` or an `Edit`."""
    if tool == "Write":
        verb, lines = "Add", _prefixed("+", input.get("content"))
    else:
        old, new = _prefixed("-", input.get("old_string")), _prefixed("+", input.get("new_string"))
        verb, lines = "Update", ["@@", *old, *new]
    header = f"*** {verb} File: {input.get('file_path')}"
    return "\n".join(["*** Begin Patch", header, *lines, "*** End Patch", ""])


def _side(body: str, mark: str) -> str:
    return "\n".join(line[1:] for line in body.split("\n") if line.startswith((mark, " ")))


def _prefixed(mark: str, text: object) -> list[str]:
    return [mark + line for line in str(text).removesuffix("\n").split("\n")] if text else []
