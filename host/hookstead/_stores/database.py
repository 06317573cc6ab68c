"""What the store needs of a database."""

import contextlib
import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

from .._values.errors import StoreError
from .._values.ids import CHILD_MARK
from .schema import FORMAT, MIGRATIONS, check_format

Row = tuple[Any, ...]

FAMILY = "(id = ? OR (id > ? AND id < ?))"
"""SQL for a thread and its sub-agents' threads."""

SELECT_ENTRIES = "SELECT cursor, id, time, kind, body FROM entries JOIN threads ON thread = number"

_ROWS_AT_ONCE = 32


class Database(ABC):
    """One blocking connection. SQL is written with `?` for its parameters."""

    where: str
    """Names the database to a person. It holds no password."""
    serial: str
    number_key: str
    name_type: str
    is_private = False
    """Whether only this process can see it, and nothing of it outlives the process."""
    is_server = False
    """Whether other machines can reach it, and so even a lock is a round trip."""
    inodes: Mapping[str, int] = {}
    """The files that it is in, as they were when it was opened."""
    lease = 15.0
    """On a server: seconds of silence after which it ends this connection, and frees its threads.

    A live holder is never silent, since it keeps polling their inboxes.
    """

    @abstractmethod
    def connect(self) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def execute(self, sql: str, parameters: Sequence[Any] = ()) -> list[Row]: ...

    def write_thread(self, sql: str, parameters: Sequence[Any], id: str) -> int | None:
        """Insert or update one thread's row. Return its number, or `None` if nothing changed."""
        found = self.execute(f"{sql} RETURNING number", parameters)
        return found[0][0] if found else None

    def insert(self, into: str, rows: Sequence[Sequence[Any]], ending: str = "") -> None:
        """Add rows in order, many to a statement, since starting one costs more than a row."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            marks = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self.execute(f"INSERT INTO {into} VALUES {marks} {ending}", [*chain(*some)])

    @abstractmethod
    def begin(self) -> None:
        """Start a transaction that excludes other writers, so that cursors commit in order."""

    def begin_within(self, seconds: float) -> None:
        """As `begin`, but fail if another process keeps us waiting, where that can be told."""
        self.begin()

    def try_begin(self) -> bool:
        """As `begin`, if that cannot wait for another process or a network."""
        return False

    @abstractmethod
    def commit(self) -> None:
        """Commit durably, and let a daemon that listens know."""

    @abstractmethod
    def lock(self, thread: str) -> bool:
        """Try to become a thread's one writer. The lock ends with the process."""

    @abstractmethod
    def unlock(self, thread: str) -> None: ...

    @abstractmethod
    async def listen(self, notify: Callable[[str], None]) -> None:
        """Until cancelled, pass on what other processes broadcast, and "" for their commits."""

    def broadcast(self, text: str) -> None:  # noqa: B027
        """Send something that is not stored to the other nodes, if there can be any."""

    @abstractmethod
    def has_table(self, name: str) -> bool: ...

    @abstractmethod
    def version(self) -> int: ...

    @abstractmethod
    def set_version(self, version: int) -> None: ...

    @abstractmethod
    def size(self) -> int:
        """Bytes in use."""

    @abstractmethod
    def explain(self, error: Exception) -> StoreError: ...

    @contextlib.contextmanager
    def transaction(self, *, has_begun: bool = False) -> Iterator[None]:
        if not has_begun:
            self.begin()
        try:
            yield
            self.commit()
        except BaseException:
            with contextlib.suppress(Exception):
                self.execute("ROLLBACK")
            raise

    def migrate(self) -> None:
        if self.version() == FORMAT:
            return
        with self.transaction():
            version = self.version()  # Another process may have been first.
            check_format(version, self.where)
            for statements in MIGRATIONS[version:]:
                for sql in statements:
                    self.execute(sql.format(serial=self.serial, name=self.name_type))
            self.set_version(FORMAT)


def number_of(text: str) -> int:
    """Return a number that stands for a text, such as a thread's id for its lock."""
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=7).digest())


def family_of(thread: str) -> tuple[str, str, str]:
    """Return the parameters for `FAMILY`."""
    return thread, thread + CHILD_MARK, thread + chr(ord(CHILD_MARK) + 1)


def in_list(numbers: Iterable[int]) -> str:
    """Return SQL for what follows `IN`. PostgreSQL refuses an empty list, and no key is 0."""
    return f"({', '.join(map(str, numbers)) or 0})"


def like_escaped(text: str) -> str:
    """Return a text as part of a pattern for `LIKE … ESCAPE '!'`."""
    return text.replace("!", "!!").replace("%", "!%").replace("_", "!_")
