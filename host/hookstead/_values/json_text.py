"""Parsing JSON with comments and trailing commas, and keeping where each value stands."""

import json
import re
from typing import Any

from attrs import define, field

_GAP = re.compile(r"(?:\s+|//[^\n]*|/\*.*?\*/)*+", re.DOTALL)
_DECODER = json.JSONDecoder()


@define
class Node:
    start: int
    """Where the value begins; for a member of an object, `head` is where its key does."""
    head: int
    end: int = 0
    value: Any = None
    children: dict[str | int, "Node"] = field(factory=dict)


def parse(text: str) -> Node:
    """Raise `ValueError` or `RecursionError`, as `json.loads` does."""
    root = _parse(text, skip(text, 0))
    if (rest := skip(text, root.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, rest)
    return root


def skip(text: str, at: int) -> int:
    """Return the position after any space and comments."""
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _expect(text: str, at: int, marks: str) -> int:
    at = skip(text, at)
    if not text.startswith(tuple(marks), at):
        raise json.JSONDecodeError(f"Expecting {marks[0]!r}", text, at)
    return skip(text, at + 1) if text[at] == marks[0] else at


def _parse(text: str, at: int) -> Node:
    node, closer = Node(at, at), {"{": "}", "[": "]"}.get(text[at : at + 1])
    if closer is None:
        node.value, node.end = _DECODER.raw_decode(text, at)
        return node

    at = skip(text, at + 1)
    while not text.startswith(closer, at):
        head = at
        key: str | int = len(node.children)
        if closer == "}":
            _expect(text, at, '"')
            key, at = _DECODER.raw_decode(text, at)
            at = _expect(text, at, ":")
        node.children.pop(key, None)  # Of two members with one name, the later counts.
        child = node.children[key] = _parse(text, at)
        child.head, at = head, _expect(text, child.end, "," + closer)
    values = {key: child.value for key, child in node.children.items()}
    node.value, node.end = values if closer == "}" else list(values.values()), at + 1
    return node
