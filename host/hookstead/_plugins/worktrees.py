"""Finding the main checkout behind a git worktree, without running git."""

import contextlib
import os
import re
from pathlib import Path

_MAX_BYTES = 5000


def in_main_checkouts(cwd: Path) -> dict[Path, Path]:
    """Map each folder, from `cwd` up, to the same folder in its repository's main checkout."""
    found: dict[Path, Path] = {}
    for folder in reversed((cwd, *cwd.parents)):
        inherited = found[folder.parent] / folder.name if found else folder
        found[folder] = _main_checkout(folder) or inherited
    return dict(reversed(found.items()))


def _main_checkout(folder: Path) -> Path | None:
    """Anyone can write a `.git` file, so it counts only if the repository points back at it."""
    entry = _path_in(folder / ".git", b"gitdir: ")
    if not entry or entry.parent.name != "worktrees":
        return None
    if _path_in(entry / "gitdir") != folder / ".git":
        return None
    repository = entry.parent.parent
    if repository.name == ".git":
        return repository.parent
    return _submodule_of(repository) or repository


def _submodule_of(repository: Path) -> Path | None:
    """A submodule's repository lies apart from its checkout, which its config names."""
    with contextlib.suppress(OSError, ValueError):
        if found := re.search(rb"(?m)^\s*worktree = (.+)", (repository / "config").read_bytes()):
            checkout = (repository / os.fsdecode(found[1])).resolve()
            return checkout if _path_in(checkout / ".git", b"gitdir: ") == repository else None
    return None


def link_files(cwd: Path) -> list[str]:
    """Return the files that tie the worktrees around a folder to their repositories."""
    entries = {each / ".git": _path_in(each / ".git", b"gitdir: ") for each in (cwd, *cwd.parents)}
    return [
        str(path) for link, entry in entries.items() if entry for path in (link, entry / "gitdir")
    ]


def _path_in(file: Path, prefix: bytes = b"") -> Path | None:
    try:
        if not file.is_file() or file.stat().st_size > _MAX_BYTES:
            return None
        name = os.fsdecode(file.read_bytes().removeprefix(prefix).strip())
        return Path(os.path.realpath(file.parent / name))
    except (OSError, ValueError):
        return None
