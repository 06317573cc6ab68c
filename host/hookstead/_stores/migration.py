"""Copying a SQLite journal to PostgreSQL, row for row. It can be cut off and run again."""

import hashlib
from collections.abc import Callable, Iterator

from .._values.errors import StoreError
from .database import Database, Row

Progress = Callable[[str, int, int], None]

_PAGE = 2000
_TABLES = {
    "threads": "number, id, agent, runtime, cwd, title, created, updated, status, head, messages, "
    "silent, approvals, due",
    "entries": "cursor, thread, seq, time, kind, shown, body",
    "inbox": "number, thread, kind, body",
}
"""Each table's first column is its key, and is kept, so that listeners' cursors stay good."""


def _key(table: str) -> str:
    return _TABLES[table].partition(",")[0]


def _pages(database: Database, table: str, after: int = 0) -> Iterator[list[Row]]:
    sql = f"SELECT {_TABLES[table]} FROM {table} WHERE {_key(table)} > ? ORDER BY 1 LIMIT {_PAGE}"
    while rows := database.execute(sql, (after,)):
        yield rows
        after = rows[-1][0]


def _fingerprint(database: Database, table: str, last: int) -> str:
    digest = hashlib.sha256()
    for rows in _pages(database, table):
        for row in rows:
            if row[0] > last:
                return digest.hexdigest()
            digest.update(ascii(row).encode())
    return digest.hexdigest()


def _last(database: Database, table: str) -> int:
    return int(database.execute(f"SELECT coalesce(max({_key(table)}), 0) FROM {table}")[0][0])


def _count(database: Database, table: str) -> int:
    return int(database.execute(f"SELECT count(*) FROM {table}")[0][0])


def migrate(source: Database, target: Database, progress: Progress) -> dict[str, int]:
    """Copy and verify. Return the number of rows in each table. The source is only read."""
    source.execute("BEGIN")  # One snapshot, whatever else is writing.
    for table in _TABLES:
        # Nothing is ever overwritten: what is there must be the start of this very copy.
        last = _last(target, table)
        if _fingerprint(source, table, last) != _fingerprint(target, table, last):
            raise StoreError(
                f"{target.where} holds {table} that differ from those in {source.where}. "
                "Neither was changed. Migrate to an empty database."
            )
    for table in _TABLES:
        _copy(source, target, table, progress)
    with target.transaction():
        records = source.execute("SELECT kind, name, body FROM records")
        target.insert("records", records, "ON CONFLICT DO NOTHING")
    _copy_images(source, target, progress)

    for number, table in enumerate(_TABLES, 1):
        if _fingerprint(source, table, 2**63) != _fingerprint(target, table, 2**63):
            raise StoreError(
                f"The copy of {table} differs from {source.where}, which is unchanged."
            )
        progress("verified tables", number, len(_TABLES))
    return {table: _count(target, table) for table in _TABLES}


def _copy(source: Database, target: Database, table: str, progress: Progress) -> None:
    total, done, columns = _count(source, table), _count(target, table), _TABLES[table]
    # Start the target's sequence after every key that the source has used, deleted rows' too.
    for (highest,) in source.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)):
        sequence = f"pg_get_serial_sequence('{table}', '{_key(table)}')"
        target.execute(f"SELECT setval({sequence}, greatest(?, nextval({sequence})))", (highest,))

    for rows in _pages(source, table, _last(target, table)):
        with target.transaction():
            target.insert(f"{table} ({columns})", rows)
        progress(table, done := done + len(rows), total)


def _copy_images(source: Database, target: Database, progress: Progress) -> None:
    """One at a time, since each may be megabytes."""
    ids = source.execute("SELECT id FROM images")
    for done, (id,) in enumerate(ids, 1):
        sql = "SELECT id, data FROM images WHERE id = ?"
        row = source.execute(sql, (id,))
        target.insert("images", row, "ON CONFLICT DO NOTHING")
        if target.execute(sql, (id,)) != row:
            raise StoreError(
                f"The copy of an image differs from {source.where}, which is unchanged."
            )
        progress("images", done, len(ids))
    with target.transaction():
        uses = source.execute("SELECT thread, image FROM thread_images")
        target.insert("thread_images", uses, "ON CONFLICT DO NOTHING")
