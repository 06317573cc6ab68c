"""Which plugin a stack belongs to. The daemon and its watchdog both ask."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

Json = dict[str, Any]
Stack = list[tuple[str, int]]
"""Each frame's file and line, the innermost first."""

_MAX_TABLES = 50
_THREAD = re.compile(r"^(Current thread|Thread) 0x.*\n((?:  .*\n)*)", re.MULTILINE)
_FRAME = re.compile(r'File "(.*)", line (\d+)')


class CodeIndex:
    """The plugins that a daemon has imported, as JSON forms of `Code`, by where their files are."""

    def __init__(self) -> None:
        self.by_place: dict[str, Json] = {}

    def add(self, code: Mapping[str, Any]) -> None:
        first, *wider = [_escaped(place) for place in code["places"]] or [""]
        earlier = self.by_place.get(first, {})
        tables = earlier["tables"] if earlier.get("version") == code["version"] else []
        merged = {**code, "tables": [*dict.fromkeys([*tables, *code["tables"]])][-_MAX_TABLES:]}
        self.by_place[first] = merged
        for place in wider:  # Several plugins may share a top package.
            if self.by_place.get(place, merged)["name"] == code["name"]:
                self.by_place[place] = merged

    def owner(self, file: str) -> Json | None:
        path = _escaped(file)
        while path and path not in self.by_place:
            path = path.rpartition("/")[0]
        return self.by_place[path] if path else None

    def culprit(self, stack: Stack) -> Json | None:
        """Return the innermost plugin on a stack, as its `code` and `where` it was."""
        found = ((self.owner(file), f"{file}, line {line}") for file, line in stack)
        return next(({"code": code, "where": where} for code, where in found if code), None)


def is_importing(files: Iterable[str]) -> bool:
    return any(file.startswith("<frozen importlib") for file in files)


def parse_dump(dump: str) -> tuple[Stack, list[Stack]]:
    """Return the current thread's stack and all stacks, from faulthandler. The main one is last."""
    stacks: list[Stack] = []
    current: Stack = []
    for head, body in _THREAD.findall(dump):
        stacks.append([(file, int(line)) for file, line in _FRAME.findall(body)])
        current = stacks[-1] if head == "Current thread" else current
    return current, stacks


def _escaped(path: str) -> str:
    """faulthandler writes only ASCII."""
    return path.encode("ascii", "backslashreplace").decode()
