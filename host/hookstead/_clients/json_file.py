"""Editing a JSON file's text in place, so that its layout and its comments stay."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from .._authoring.client_settings import Change
from .._values.errors import InvalidError
from .._values.json_text import Node, parse, skip
from ..files import read_bytes

Location = Sequence[str | int]

_BOM = "\ufeff"
_NEW_FILE = "{}\n\n"
"""The blank line tells a file that we made, and may remove, from a user's empty one."""


class JsonFile:
    """A client's JSON settings, edited in memory so that their layout and comments stay.

    A missing or empty file reads as `{}`. A `location` is the keys and indexes that lead to a
    value, such as `["hooks", "Stop", 0]`.

    Raises `InvalidError` for a file that cannot be read. Without `allows_comments` that includes a
    file with comments: the client would skip the whole file, and the hook with it.
    """

    def __init__(self, path: Path, *, allows_comments: bool = False) -> None:
        self._path, content = path, read_bytes(path)
        try:
            self._before = content.decode()
            text = self._before.removeprefix(_BOM)
            self._load(text if text.strip() else _NEW_FILE)
            if not allows_comments:
                json.loads(self._text)
        except (ValueError, RecursionError) as error:
            raise self.error(f"is not valid JSON: {error}") from None
        if not isinstance(self.value, dict):
            raise self.error("does not hold a JSON object")

    def error(self, cause: str) -> InvalidError:
        """Return the error to raise for a faulty file. `cause` follows the file's path in it."""
        return InvalidError(f"{self._path} {cause}. It was left untouched; fix it, and try again.")

    def change(self) -> Change:
        """Return the edits so far. A file that an install has made goes again once it is empty."""
        if self._text == self._unedited:
            return Change(self._path, self._before, self._before)
        if self._text == _NEW_FILE and not self._path.is_symlink():
            return Change(self._path, self._before, "")
        bom = _BOM if self._before.startswith(_BOM) else ""
        return Change(self._path, self._before, bom + self._text)

    def _load(self, text: str) -> None:
        self._unedited = text
        self._newline = "\r\n" if "\r\n" in text else "\n"
        indent = re.search(r"^[ \t]+(?=\")", text, re.MULTILINE)
        self._indent = indent[0] if indent else "  "
        self._set(text)

    def _set(self, text: str) -> None:
        self._text = text
        self._root = parse(text)

    @property
    def value(self) -> Any:
        """The file's object, with the edits so far."""
        return self._root.value

    def _find(self, location: Location) -> Node:
        node = self._root
        for key in location:
            node = node.children[key]
        return node

    def _margin(self, at: int) -> str:
        line = self._text[self._text.rfind("\n", 0, at) + 1 : at]
        return line[: len(line) - len(line.lstrip())]

    def _render(self, value: Any, margin: str) -> str:
        text = json.dumps(value, indent=self._indent, ensure_ascii=False)
        return text.replace("\n", self._newline + margin)

    def _splice(self, start: int, end: int, text: str) -> None:
        self._set(self._text[:start] + text + self._text[end:])

    def replace(self, location: Location, value: Any) -> None:
        """Replace the value at a location."""
        node = self._find(location)
        if node.value != value:
            self._splice(node.start, node.end, self._render(value, self._margin(node.head)))

    def add(self, location: Location, value: Any, key: str | None = None) -> None:
        """Append a value to the array at a location, or with `key` to the object there."""
        node = self._find(location)
        outer = self._margin(node.head)
        margin = outer + self._indent
        label = "" if key is None else f"{json.dumps(key)}: "
        item = self._newline + margin + label + self._render(value, margin)
        if node.children:
            end = list(node.children.values())[-1].end
            self._splice(end, end, "," + item)
        elif self._text[node.start + 1 : node.end - 1].strip():  # It holds only comments.
            self._splice(node.start + 1, node.start + 1, item)
        else:
            self._splice(node.start + 1, node.end - 1, item + self._newline + outer)

    def _mark_as_users(self, location: Location) -> None:
        """Mark an object as the user's, so that an uninstall leaves it though it is empty.

        The mark is a blank line at its end, which `remove` takes out with its last member.
        """
        end = list(self._find(location).children.values())[-1].end
        self._splice(end, end, self._newline)

    def _is_marked_as_users(self, location: Location) -> bool:
        node = self._find(location)
        return bool(re.search(r"\n\r?\n[ \t]*\Z", self._text[node.start : node.end - 1]))

    def remove(self, location: Location) -> None:
        """Remove a member or an element. Right after `add`, this gives back the very same text."""
        parent, node = self._find(location[:-1]), self._find(location)
        start = len(self._text[: node.head].rstrip())
        if "//" in self._text[self._text.rfind("\n", 0, start) + 1 : start]:
            start = node.head  # That line break may be what ends a comment.
        after = skip(self._text, node.end)
        siblings = list(parent.children.values())
        if self._text[after] == ",":
            self._splice(start, after + 1, self._text[node.end : after])
        elif len(siblings) > 1:
            comma = skip(self._text, siblings[-2].end)
            between = self._text[comma + 1 : node.head]
            self._splice(comma, node.end, between if between.strip() else "")
        else:
            rest = self._text[node.end : parent.end - 1]
            self._splice(start, parent.end - 1, rest if rest.strip() else "")
