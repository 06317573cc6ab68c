"""Appending to a rotated file that several processes share."""

import contextlib
import fcntl
import itertools
import os
import stat
from pathlib import Path

from hookstead.files import append_lines


def append(path: Path, lines: bytes, max_bytes: int, keep: int) -> None:
    """Add whole lines. The file is opened each time, since another writer may have rotated it."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Call stat only once: another writer may rotate the file between two calls.
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError(0, "Not a regular file")

    # The lock has a file of its own, because the log changes its name.
    lock_file = Path(f"{path}.lock")
    lock_file.touch(0o600)
    with lock_file.open("ab") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        size = path.stat().st_size if path.exists() else 0
        if size and size + len(lines) > max_bytes:
            _rotate(path, keep)
        append_lines(path, lines)


def is_writable(path: Path) -> bool:
    """Say whether `append` could work, and write nothing."""
    folder = next(each for each in path.parents if os.path.lexists(each))
    if not (folder.is_dir() and os.access(folder, os.W_OK | os.X_OK)):
        return False
    return not path.exists() or (path.is_file() and os.access(path, os.W_OK))


def _rotate(path: Path, keep: int) -> None:
    """Move each file up by one number, up to the first unused number or to `keep`."""
    names = [path]
    for number in itertools.count(1):
        names.append(Path(f"{path}.{number}"))
        if number == keep or not names[-1].exists():
            break
    for older, newer in itertools.pairwise(reversed(names)):
        newer.replace(older)
