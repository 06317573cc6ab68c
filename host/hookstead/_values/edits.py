"""The changes that a call would make to files, read from any runtime's arguments."""

import itertools
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from attrs import frozen

# As loose as any client: white space may come before a header, and need not follow its colon.
_HEADER = re.compile(r"^[^\S\n]*+\*\*\* ((?:Add|Update|Delete) File|Move to):(.*)", re.M)

USUAL_PATHS = ("path", "paths", "file_path", "filePath")
_USUAL_NAMES = {
    "content": ("content", "contents", "file_text", "text"),
    "old": ("old", "old_string", "oldString", "old_str", "old_text", "oldText", "expected_line"),
    "new": (
        "new",
        "new_string",
        "newString",
        "new_str",
        "new_text",
        "newText",
        "new_source",
        "new_line",
    ),
}


@frozen
class Edit:
    """One change to a file, from `ToolCall.edits`."""

    path: str
    """The file's absolute path."""
    old: str
    """The text that is replaced. Empty if the whole file is written, deleted or moved away."""
    new: str
    """The text that takes its place. Empty if the file is deleted or moved away."""


def absolute_paths(named: list[Any], cwd: str) -> tuple[str, ...]:
    """Return the paths among some arguments, each a string or a list of strings."""
    names = [name for value in named for name in (value if isinstance(value, list) else [value])]
    return tuple(
        os.path.normpath(os.path.join(cwd, os.path.expanduser(name.partition("\0")[0])))  # noqa: PTH118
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
    for action, name, lines in _sections(patch):
        grouped = itertools.groupby(lines, key=lambda line: line.startswith(("-", "+")))
        runs = [list(run) for is_changed, run in grouped if is_changed]
        for path in absolute_paths([name], cwd):
            if action == "Add File":
                yield Edit(path, "", "".join(f"{line}\n" for line in _marked("+", lines)))
                continue
            for run in runs or [[]]:
                yield Edit(path, "\n".join(_marked("-", run)), "\n".join(_marked("+", run)))


def _sections(patch: str) -> list[tuple[str, str, list[str]]]:
    """Return the action, the file and the lines of each header."""
    sections: list[tuple[str, str, list[str]]] = []
    action, lines = "", list[str]()
    for line in patch.replace("\r\n", "\n").split("\n"):
        # In an update, a leading space marks an unchanged line, even one that reads like a header.
        is_unchanged = action in ("Update File", "Move to") and line.startswith(" ")
        if not is_unchanged and (header := _HEADER.match(line)):
            action, lines = header[1], []
            sections.append((action, _file_name(header[2]), lines))
        elif line.rstrip() == "*** End Patch":
            action, lines = "", []
        else:
            lines.append(line)
    return sections


def _marked(sign: str, lines: list[str]) -> list[str]:
    return [line[1:] for line in lines if line.startswith(sign)]


def edits_in_arguments(
    args: Mapping[str, Any], paths: Sequence[str], cwd: str, own_names: Mapping[str, str]
) -> Iterator[Edit]:
    """Yield the edit in a tool's arguments, and each one in its list of `edits`."""

    def texts(table: Mapping[str, Any], *meanings: str) -> list[str]:
        # A name that the tool declares comes first, since a model can add any other.
        names = [own_names[meaning] for meaning in meanings if meaning in own_names]
        names += [name for meaning in meanings for name in _USUAL_NAMES[meaning]]
        return [value for value in map(table.get, names) if isinstance(value, str)]

    listed = args.get("edits")
    tables = [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
    for table in tables if tables and not texts(args, "new", "content") else [args, *tables]:
        old = next(iter(texts(table, "old")), "")
        meanings = ("new", "content") if old else ("content", "new")
        new = next(iter(texts(table, *meanings)), "")
        named = absolute_paths([table.get(name) for name in USUAL_PATHS], cwd)
        own = [path for path in paths if path in named and table is not args]
        yield from (Edit(path, old, new) for path in own or paths)
