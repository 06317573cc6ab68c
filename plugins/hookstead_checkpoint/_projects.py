"""Which folder is a session's project, and where its store is."""

import contextlib
import hashlib
import os
from pathlib import Path

from hookstead import HooksteadError

DATABASE = "history.db"
EXPIRY = "expires"
"""An empty file, whose time says when all of a store is too old to keep."""


def stores_in(home: Path) -> Path:
    return home / "checkpoints"


def store_of(home: Path, root: Path) -> Path:
    return stores_in(home) / hashlib.sha256(bytes(root)).hexdigest()[:24]


def find_root(home: Path, cwd: str | Path) -> Path:
    """Return the repository around a folder, or else the folder around it last recorded."""
    start = Path(cwd).resolve()
    user = Path.home().resolve()
    folders = [each for each in (start, *start.parents) if not user.is_relative_to(each)]
    if not folders:
        raise HooksteadError("It holds your whole home. Start the agent in a project's folder.")
    for folder in folders:
        if os.path.lexists(folder / ".git"):
            return folder

    def last_use(folder: Path) -> float:
        with contextlib.suppress(OSError):
            return (store_of(home, folder) / EXPIRY).stat().st_ctime
        return 0

    return max(folders, key=last_use)


def path_in(root: Path, path: str | Path) -> bytes:
    """Return a path as a snapshot names it. One outside the project stays absolute."""
    absolute = Path(path)
    if absolute == root:
        return b""
    return bytes(absolute.relative_to(root) if absolute.is_relative_to(root) else absolute)
