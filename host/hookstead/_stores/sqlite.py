"""The journal in one SQLite file, or in memory."""

import asyncio
import contextlib
import errno
import fcntl
import os
import sqlite3
import struct
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from .._values.errors import StoreError
from .database import Database, Row, number_of
from .open_files import OpenFiles
from .schema import check_format

_APPLICATION_ID = int.from_bytes(b"hkst")
_BUSY_SECONDS = 30
_PRAGMAS = (
    "synchronous = FULL",
    "fullfsync = ON",
    # A sync costs nearly twice as much while the log still grows, so start reusing it early.
    "wal_autocheckpoint = 400",
    "journal_size_limit = 8000000",
)


class SQLite(Database):
    """A commit is signalled to the daemon through a named pipe beside the file."""

    serial = "INTEGER PRIMARY KEY AUTOINCREMENT"
    number_key = "INTEGER PRIMARY KEY"
    name_type = "TEXT"

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._pipe_path = f"{path}-bell"
        self._locks: int | None = None
        self._files: OpenFiles | None = None
        self._listening, self._busy_seconds = False, float(_BUSY_SECONDS)
        self.where = str(path or "The journal in memory")
        self.is_private = path is None

    def connect(self) -> None:
        if self._path:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            # Never opened here if it exists: a close would drop this process's SQLite locks.
            with contextlib.suppress(FileExistsError):
                self._path.touch(0o600, exist_ok=False)
        self._connection = sqlite3.connect(
            self._path or ":memory:",
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )
        check_format(self.version(), self.where)
        if self._path:
            # A commit writes a few rows to four pages, so small pages make for a short sync.
            self.execute("PRAGMA page_size = 2048")
            self._use_wal()
            self._locks = os.open(f"{self._path}-locks", os.O_RDWR | os.O_CREAT, 0o600)
            for pragma in _PRAGMAS:
                self.execute(f"PRAGMA {pragma}")
        self.migrate()
        if self._path:
            self._files = OpenFiles(self._path.resolve())
            self.inodes = self._files.inodes

    def _use_wal(self) -> None:
        # This pragma does not wait for the busy timeout.
        deadline = time.monotonic() + _BUSY_SECONDS
        while True:
            try:
                self.execute("PRAGMA journal_mode = WAL")
            except sqlite3.OperationalError as error:
                if error.sqlite_errorname != "SQLITE_BUSY" or time.monotonic() > deadline:
                    raise
                time.sleep(0.01)
            else:
                return

    def close(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()
        if self._locks is not None:
            os.close(self._locks)
            self._locks = None

    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]:
        if self._busy_seconds != _BUSY_SECONDS and not self._connection.in_transaction:
            self._wait_for_locks(_BUSY_SECONDS)
        return self._connection.execute(sql, parameters).fetchall()

    def write_thread(self, sql: str, parameters: Sequence[Any], id: str) -> int | None:
        # RETURNING makes SQLite open a temporary table, which costs more than a second statement.
        if not self._connection.execute(sql, parameters).rowcount:
            return None
        return int(self.execute("SELECT number FROM threads WHERE id = ?", (id,))[0][0])

    def begin(self) -> None:
        self.execute("BEGIN IMMEDIATE")

    def begin_within(self, seconds: float) -> None:
        if self._busy_seconds != seconds:
            self._wait_for_locks(seconds)
        self._connection.execute("BEGIN IMMEDIATE")

    def try_begin(self) -> bool:
        try:
            self.begin_within(0)
        except sqlite3.Error:
            return False
        return True

    def _wait_for_locks(self, seconds: float) -> None:
        self._connection.execute(f"PRAGMA busy_timeout = {int(seconds * 1000)}")
        self._busy_seconds = seconds

    def commit(self) -> None:
        self._connection.execute("COMMIT")
        if self._files:
            self._files.check()
        if self._path and not self._listening and os.access(self._pipe_path, os.F_OK):
            with contextlib.suppress(OSError):  # No daemon listens, or it has been signalled.
                pipe = os.open(self._pipe_path, os.O_WRONLY | os.O_NONBLOCK)
                try:
                    os.write(pipe, b"!")
                finally:
                    os.close(pipe)

    async def listen(self, notify: Callable[[str], None]) -> None:
        if self._path is None:
            return
        with contextlib.suppress(FileExistsError):
            os.mkfifo(self._pipe_path, 0o600)
        # Open for writing too, or it would read as closed each time a writer leaves.
        pipe, loop = os.open(self._pipe_path, os.O_RDWR | os.O_NONBLOCK), asyncio.get_running_loop()

        def signalled() -> None:
            with contextlib.suppress(BlockingIOError):
                os.read(pipe, 65_536)
            notify("")

        loop.add_reader(pipe, signalled)
        self._listening = True
        try:
            await loop.create_future()
        finally:
            self._listening = False
            loop.remove_reader(pipe)
            os.close(pipe)

    def lock(self, thread: str) -> bool:
        try:
            self._set_lock(thread, fcntl.F_WRLCK)
        except (BlockingIOError, PermissionError):
            return False
        return True

    def unlock(self, thread: str) -> None:
        self._set_lock(thread, fcntl.F_UNLCK)

    def _set_lock(self, thread: str, kind: int) -> None:
        """Lock one byte of a shared file, so that a thousand threads need one descriptor."""
        if self._locks is None:
            return
        if hasattr(fcntl, "F_OFD_SETLK"):
            # These also hold between two hosts in one process.
            span = struct.pack("hhqqi4x", kind, os.SEEK_SET, number_of(thread), 1, 0)
            fcntl.fcntl(self._locks, fcntl.F_OFD_SETLK, span)
        else:
            command = fcntl.LOCK_UN if kind == fcntl.F_UNLCK else fcntl.LOCK_EX | fcntl.LOCK_NB
            fcntl.lockf(self._locks, command, 1, number_of(thread))

    def has_table(self, name: str) -> bool:
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", (name,)))

    def version(self) -> int:
        ((application, version, tables),) = self.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master) "
            "FROM pragma_application_id, pragma_user_version"
        )
        if tables and application != _APPLICATION_ID:
            raise StoreError(f"{self.where} is another program's database. Move it away.")
        return int(version)

    def set_version(self, version: int) -> None:
        self.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
        self.execute(f"PRAGMA user_version = {version}")

    def size(self) -> int:
        ((size,),) = self.execute(
            "SELECT (page_count - freelist_count) * page_size "
            "FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        )
        return int(size)

    def explain(self, error: Exception) -> StoreError:
        code = getattr(error, "sqlite_errorname", "")
        if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            advice = "Restore it from a backup, or move it away to start afresh."
            return StoreError(f"{self.where} is damaged ({error}), and was left as it is. {advice}")
        is_out_of_space = isinstance(error, OSError) and error.errno == errno.ENOSPC
        if is_out_of_space or code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            return StoreError(
                f"Cannot write {self.where} ({error}). The disk may be full: free some space and "
                "try again. What was stored before is safe."
            )
        if code.startswith("SQLITE_BUSY"):
            return StoreError(f"Cannot use {self.where}: {error}. End the program that holds it.")
        return StoreError(f"Cannot use {self.where}: {error}. Check that folder and its owner.")
