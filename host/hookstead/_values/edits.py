"""The changes that a call would make to files, read from any runtime's arguments."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import frozen

# As loose as any client: white space may come before a header, and need not follow its colon.
_HEADER = re.compile(r"^[^\S\n]*+\*\*\* ((?:Add|Update|Delete) File|Move to):(.*)", re.M)
_CHANGED_LINES = re.compile(r"(?:^[-+].*\n?)+", re.M)

_USUAL_NAMES = {
    "content": ("content", "contents", "file_text", "text"),
    "old": ("old", "old_string", "oldString", "old_str", "old_text", "oldText"),
    "new": ("new", "new_string", "newString", "new_str", "new_text", "newText", "new_source"),
}


@frozen
class Edit:
    """One change to a file: `new` takes the place of `old`.

    `old` is empty where a whole file is written, and both are where one is deleted or moved away.
    """

    path: str
    old: str
    new: str


def absolute_paths(named: list[Any], cwd: str) -> tuple[str, ...]:
    """Return the paths among some arguments, each a string or a list of strings."""
    names = [name for value in named for name in (value if isinstance(value, list) else [value])]
    return tuple(
        os.path.normpath(os.path.join(cwd, os.path.expanduser(name.partition("\0")[0])))  # noqa: PTH111, PTH118
        for name in names
        if isinstance(name, str) and name
    )


def patched_files(patch: object) -> list[str]:
    """Return the files that a patch in the `*** Begin Patch` format names."""
    headers = _HEADER.findall(patch) if isinstance(patch, str) else []
    return [_file_name(name) for _, name in headers]


def _file_name(text: str) -> str:
    return text.replace("\ufeff", " ").strip()  # JavaScript trims a BOM too.


def edits_in_patch(patch: str, cwd: str) -> Iterator[Edit]:
    """Yield each run of changed lines, without the unchanged lines around it."""
    _, *parts = _HEADER.split(patch.replace("\r\n", "\n"))
    for action, name, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        runs = [run.removesuffix("\n").split("\n") for run in _CHANGED_LINES.findall(body)]
        for path in absolute_paths([_file_name(name)], cwd):
            if action == "Add File":
                yield Edit(path, "", "".join(f"{line[1:]}\n" for run in runs for line in run))
                continue
            for run in runs or [[]]:
                old, new = ([line[1:] for line in run if line[0] == sign] for sign in "-+")
                yield Edit(path, "\n".join(old), "\n".join(new))


def edits_in_arguments(
    args: Mapping[str, Any], path: str, own_names: Mapping[str, str]
) -> Iterator[Edit]:
    """Yield the edit in a tool's arguments, or each one in its list of `edits`."""

    def text(table: Mapping[str, Any], meaning: str) -> str:
        values = (table.get(name) for name in (own_names.get(meaning, ""), *_USUAL_NAMES[meaning]))
        return next((value for value in values if isinstance(value, str)), "")

    listed = args.get("edits")
    tables: list[Any] = listed if isinstance(listed, list) else []
    tables = [each for each in tables if isinstance(each, dict)]
    for table in tables or [args]:
        yield Edit(path, text(table, "old"), text(table, "new") or text(table, "content"))
