"""The ways in which Pi comes to skip an extension, all of them in silence."""

import json
import os
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from hookstead.files import read_text

_IGNORE_FILES = (".gitignore", ".ignore", ".fdignore")


def obstacles(extension: Path, project: Path) -> Iterator[str]:
    """Yield what keeps Pi from loading a file in one of its `extensions` folders."""
    from pathspec import GitIgnoreSpec

    folder = extension.parent
    for file in (folder / name for name in _IGNORE_FILES):
        if GitIgnoreSpec.from_lines(read_text(file).splitlines()).match_file(extension.name):
            yield f"{file} hides {extension.name} from Pi. Take that line out."

    entries = _entry_points(folder)
    if entries and extension not in entries:
        yield (
            f"Pi takes {folder} for one extension, and loads only {entries[0].name} from it. "
            "Move that extension into a folder of its own there."
        )

    for base in dict.fromkeys([folder.parent, project / ".pi"]):
        listed = _strings(_object_in(base / "settings.json").get("extensions"))
        # A project's patterns apply to a user's extension only if the project lists it too.
        applies = base == folder.parent or {extension, folder} & {_at(base, e) for e in listed}
        if applies and _is_switched_off(extension, listed, base):
            yield (
                f"`extensions` in {base / 'settings.json'} switches {extension.name} off. "
                "Switch it on with `pi config`."
            )


def is_trusted(project: Path, agent_folder: Path) -> bool:
    """The decision about the nearest folder counts, or else the user's default."""
    decisions, project = _object_in(agent_folder / "trust.json"), project.resolve()
    for folder in (project, *project.parents):
        if isinstance(decision := decisions.get(str(folder)), bool):
            return decision
    return _object_in(agent_folder / "settings.json").get("defaultProjectTrust") == "always"


def _entry_points(folder: Path) -> list[Path]:
    """Return the files that Pi loads in place of a folder's others, if it has any."""
    manifest = _object_in(folder / "package.json").get("pi")
    named = _strings(manifest.get("extensions")) if isinstance(manifest, dict) else []
    declared = [path for name in named if (path := _at(folder, name)).exists()]
    indexes = [path for name in ("index.ts", "index.js") if (path := folder / name).exists()]
    return declared or indexes[:1]


def _is_switched_off(extension: Path, listed: list[str], base: Path) -> bool:
    """`-path` wins over `+path`, which wins over `!pattern`."""
    signs = {entry[:1] for entry in listed if _at(base, entry[1:]) == extension}
    names = (extension.name, os.path.relpath(extension, base), str(extension))
    patterns = [entry[1:] for entry in listed if entry.startswith("!")]
    is_excluded = any(fnmatchcase(name, pattern) for name in names for pattern in patterns)
    return "-" in signs or ("+" not in signs and ("!" in signs or is_excluded))


def _at(base: Path, name: str) -> Path:
    return Path(os.path.normpath(Path.home() / name[2:] if name.startswith("~/") else base / name))


def _object_in(path: Path) -> dict[str, Any]:
    """A file that Pi cannot parse has no effect."""
    try:
        value = json.loads(read_text(path))
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []
