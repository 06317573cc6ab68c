"""One project's store. Threads and processes take turns at it, by a lock on its folder."""

import contextlib
import fcntl
import os
import threading
import time
from collections.abc import Iterator
from pathlib import Path

from hookstead import HooksteadError

from ._blobs import Blobs
from ._entries import Change, Entry, is_kept_folder, parents
from ._errors import check_stop
from ._history import History
from ._ignore import IgnoreRules
from ._projects import DATABASE, EXPIRY, path_in, store_of, stores_in
from ._scan import Scan
from ._settings import Settings

_NO_STOP = threading.Event()

_GONE = "The folder is gone. To get its files back, make it again and run `hookstead undo` there."
_RUNNING_SECONDS = 900
"""After this, a call that has not reported its end is taken to be over."""


@contextlib.contextmanager
def open_folder(folder: Path) -> Iterator[int]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def try_lock(folder: int) -> bool:
    """Lock an open folder, unless it is locked. Closing the folder releases the lock."""
    try:
        fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class Store:
    """A project's history and blobs, and its latest snapshot. Use it only within `locked`."""

    def __init__(self, home: Path, root: Path, settings: Settings) -> None:
        self.root, self.settings, self.folder = root, settings, store_of(home, root)
        self.blobs = Blobs(self.folder.absolute() / "git")
        self.files: dict[bytes, Entry] = {}
        self._home, self._home_in_project = home, path_in(root, home.resolve())
        self._history: History | None = None
        self._inode = self._generation = 0

    @property
    def history(self) -> History:
        assert self._history
        return self._history

    @property
    def exists(self) -> bool:
        """Whether it has had a snapshot. This needs no lock."""
        return (self.folder / EXPIRY).exists()

    @contextlib.contextmanager
    def locked(self, stop: threading.Event = _NO_STOP) -> Iterator[None]:
        while True:
            if not self.folder.exists():
                for folder in (self._home, stores_in(self._home), self.folder):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
            with open_folder(self.folder) as lock:
                while not try_lock(lock):
                    stop.wait(0.005)
                    check_stop(stop)
                if os.fstat(lock).st_nlink:  # Otherwise it was deleted while we waited.
                    self._reload()
                    yield
                    return

    def close(self) -> None:
        if self._history:
            self._history.close()
        self._history, self.files, self._generation = None, {}, 0

    def snapshot(self, stop: threading.Event = _NO_STOP, *, review: bool = False) -> None:
        """Record the files as they are now. A failure leaves the store as it was."""
        if not self.root.exists():
            raise HooksteadError(_GONE)
        if not self._generation:
            self.blobs.create()
        rules = IgnoreRules(self.root, self.blobs.git_dir, self.settings.keep)
        with open_folder(self.root) as root, self.blobs.writing() as add_blob:
            scan = Scan(root, self.files, rules, self.settings, self._home_in_project, stop)
            if review:
                scan.review()
            scan.run(add_blob)

        if scan.updates or not self._generation:
            self.history.add_snapshot(
                scan.updates, self._changes_without_undo(scan) if self._generation else ()
            )
            self._generation += 1
            for path, entry in scan.updates.items():
                if entry:
                    self.files[path] = entry
                else:
                    del self.files[path]
        self.history.abandon_calls(time.time() - _RUNNING_SECONDS)
        (expiry := self.folder / EXPIRY).touch(0o600)
        os.utime(expiry, (time.time() + self.settings.max_seconds,) * 2)

    def entry_at(self, path: bytes) -> Entry | None:
        """Return a path's latest entry. Within a folder that is not kept, it is unknown."""
        for folder in parents(path):
            if (entry := self.files.get(folder)) and entry.is_folder and entry.not_kept:
                return Entry(0, not_kept=entry.not_kept)
        return self.files.get(path)

    def _reload(self) -> None:
        """Catch up with another process's snapshots, or with a person who deleted the store."""
        database = self.folder / DATABASE
        if not (self._history and database.exists() and database.stat().st_ino == self._inode):
            self.close()
            self._history = History(database)
            self._inode = database.stat().st_ino
        if (generation := self.history.generation()) != self._generation:
            self.files, self._generation = self.history.files(), generation

    def _changes_without_undo(self, scan: Scan) -> list[Change]:
        """Leave out an undo's own writes, or they would count as a running call's."""
        undo = self.history.unfinished_undo()
        wanted = {each.path: each.after for each in self.history.changes_of(undo)} if undo else {}
        return [
            each
            for each in scan.changes()
            if each.path not in wanted
            or not (each.after in (wanted[each.path], None) or is_kept_folder(each.after))
        ]
