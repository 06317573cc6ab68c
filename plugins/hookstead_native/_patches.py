"""The patch format of Codex and OpenCode, which names its files only inside its text."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# As loose as either client: Codex lets any white space come first, and OpenCode needs none after.
_HEADER = re.compile(r"^[^\S\n]*+\*\*\* (Add|Update|Delete) File:(.+)$", re.MULTILINE)
_MOVE = re.compile(r"^[^\S\n]*+\*\*\* Move to:(.+)$", re.MULTILINE)


def split(patch: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield a `write` or an `edit`, with its input, for each file that a patch touches."""
    _, *parts = _HEADER.split(patch)
    for verb, path, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        old, new = _side(body, "-"), _side(body, "+")
        if verb == "Add":
            yield "write", {"path": path.strip(), "content": f"{new}\n"}
            continue
        for each in (path, *_MOVE.findall(body)[:1]):  # A file moves once.
            yield "edit", {"path": each.strip(), "old": old, "new": new}


def join(kind: str, input: Mapping[str, Any]) -> str:
    """Return the patch that is equivalent to a `write` or an `edit`."""
    if kind == "write":
        verb, lines = "Add", _prefixed("+", input.get("content"))
    else:
        old, new = _prefixed("-", input.get("old")), _prefixed("+", input.get("new"))
        verb, lines = "Update", ["@@", *old, *new]
    header = f"*** {verb} File: {input.get('path')}"
    return "\n".join(["*** Begin Patch", header, *lines, "*** End Patch", ""])


def _side(body: str, mark: str) -> str:
    return "\n".join(line[1:] for line in body.split("\n") if line.startswith((mark, " ")))


def _prefixed(mark: str, text: object) -> list[str]:
    return [mark + line for line in str(text).removesuffix("\n").split("\n")] if text else []
