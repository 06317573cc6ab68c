"""Noticing that a journal's files are gone, since SQLite goes on writing to a deleted file."""

import os
import time
from pathlib import Path

from .._values.errors import StoreError

_CLOCK_STEP_SECONDS = 2.0
"""On the coarsest file systems, two changes this close together can get the same time."""


class OpenFiles:
    """A SQLite database and its write-ahead log, as they were when it was opened."""

    def __init__(self, database: Path) -> None:
        files = (database, Path(f"{database}-wal"))
        self.inodes = {str(file): file.stat().st_ino for file in files if file.exists()}
        self._folder = str(database.parent)
        self._checked_folder: tuple[int, int] | None = None

    def check(self) -> None:
        """Raise if a file has been deleted or replaced.

        The files are looked at only if their folder has changed. After a `stat` of the write-ahead
        log, Linux updates that file's timestamps at the next write, which slows the sync.
        """
        now, folder = time.time(), _status(self._folder)
        version = (folder.st_ino, folder.st_ctime_ns) if folder else None
        if version and version == self._checked_folder:
            return
        for path, inode in self.inodes.items():
            if not (file := _status(path)) or file.st_ino != inode:
                raise StoreError(
                    f"{path} was deleted or replaced while in use, so nothing more is stored in "
                    "it. Try again: a daemon starts afresh by itself."
                )
        if folder and now - folder.st_ctime > _CLOCK_STEP_SECONDS:
            self._checked_folder = version


def _status(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)  # noqa: PTH116 (this runs at each commit)
    except FileNotFoundError:
        return None
