"""The index of calls: its tables, and bringing them up to date with the journal.

It holds nothing that the entries do not, so it is no part of the stored format. It is made at its
first use, and catches up with whatever any version has written since.
"""

import contextlib
import json
from collections.abc import Sequence
from typing import Any

from .call_rows import FOLDS, CallRow, Fold, Place
from .database import Database, Row, number_of

_TABLES = (
    # The last entry that has been read.
    "CREATE TABLE call_index (cursor BIGINT NOT NULL)",
    "INSERT INTO call_index VALUES (0)",
    """CREATE TABLE calls (
        position {key}, id {name} NOT NULL, thread BIGINT NOT NULL, call_id {name} NOT NULL,
        entry BIGINT NOT NULL, body TEXT NOT NULL)""",
    "CREATE INDEX calls_by_id ON calls (id)",
    "CREATE INDEX calls_by_thread ON calls (thread, call_id)",
    # All that a filter asks about, once for each combination that occurs. There are few.
    "CREATE TABLE call_groups (number {key}, body TEXT NOT NULL)",
    # Narrow, since a search reads all of it.
    "CREATE TABLE call_texts (position {key}, call_group BIGINT NOT NULL, text TEXT NOT NULL)",
    "CREATE INDEX call_texts_by_group ON call_texts (call_group, position)",
    "CREATE TABLE call_places (thread {key}, body TEXT NOT NULL)",
)
_ENTRIES = (
    "SELECT cursor, thread, time, kind, body FROM entries "
    f"WHERE cursor > ? AND kind IN ({', '.join(map(repr, FOLDS))}) ORDER BY cursor LIMIT ?"
)
_ROW = (
    "SELECT calls.position, id, call_id, entry, calls.body, call_groups.body, text FROM calls "
    "JOIN call_texts ON calls.position = call_texts.position "
    "JOIN call_groups ON call_group = number"
)
_PAGE, _PAGES_AT_ONCE = 200, 10
_OWN_FIELDS = ("stop", "reason", "status", "by", "was_asked")

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def indexed_up_to(database: Database) -> int | None:
    """Return the cursor of the last entry that has been read, or `None` if there is no index."""
    if not database.has_table("call_index"):
        return None
    return int(database.execute("SELECT cursor FROM call_index")[0][0])


def advance(database: Database) -> int:
    """Within a transaction, read some more of the journal. Return the cursor that is reached."""
    cursor = indexed_up_to(database)
    if cursor is None:
        for sql in _TABLES:
            database.execute(sql.format(key=database.number_key, name=database.name_type))
    rows, cursor = _Rows(database), cursor or 0
    for _ in range(_PAGES_AT_ONCE):
        page = database.execute(_ENTRIES, (cursor, _PAGE))
        for cursor, thread, time, kind, body in page:
            # A damaged entry is reported when its thread is read. It must not hide all other calls.
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                if kind != "stepped" or '"deny"' in body:
                    FOLDS[kind](Fold(rows, cursor, thread, time, json.loads(body)))
        if len(page) < _PAGE:
            cursor = database.execute("SELECT coalesce(max(cursor), ?) FROM entries", (cursor,))[0][
                0
            ]
            break
    rows.write()
    database.execute("UPDATE call_index SET cursor = ?", (cursor,))
    return int(cursor)


def forget(database: Database, threads: str, parameters: Sequence[Any]) -> None:
    """Remove all that is known of some threads. `threads` is SQL that selects their numbers."""
    if not database.has_table("call_index"):
        return
    positions = f"position IN (SELECT position FROM calls WHERE thread IN ({threads}))"
    groups = database.execute(
        f"SELECT DISTINCT call_group FROM call_texts WHERE {positions}", parameters
    )
    database.execute(f"DELETE FROM call_texts WHERE {positions}", parameters)
    for table in ("calls", "call_places"):
        database.execute(f"DELETE FROM {table} WHERE thread IN ({threads})", parameters)
    _drop_if_unused(database, {number for (number,) in groups})


def _drop_if_unused(database: Database, groups: set[int]) -> None:
    if groups:
        database.execute(
            f"DELETE FROM call_groups WHERE number IN ({', '.join(map(str, groups))}) "
            "AND NOT EXISTS (SELECT 1 FROM call_texts WHERE call_group = number)"
        )


class _Rows:
    """The rows that one transaction reads and changes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._all: dict[int, CallRow] = {}
        self._latest: dict[tuple[int, str], CallRow] = {}
        self._places: dict[int, Place] = {}
        self._old_groups: set[int] = set()

    def latest(self, thread: int, call_id: str) -> CallRow | None:
        if row := self._latest.get((thread, call_id)):
            return row
        return self._load(thread, "call_id", call_id)

    def by_id(self, thread: int, id: str) -> CallRow | None:
        found = (
            row for row in reversed(self._all.values()) if (row.thread, row.id) == (thread, id)
        )
        return next(found, None) or self._load(thread, "id", id)

    def add(self, row: CallRow) -> None:
        self._all[row.position] = self._latest[row.thread, row.call_id] = row

    def _load(self, thread: int, column: str, value: str) -> CallRow | None:
        sql = f"{_ROW} WHERE thread = ? AND {column} = ? ORDER BY calls.position DESC LIMIT 1"
        for position, id, call_id, entry, own, shared, text in self._database.execute(
            sql, (thread, value)
        ):
            group = json.loads(shared)
            self._old_groups.add(number_of(shared))
            row = self._all.get(position) or CallRow(
                position=position,
                id=id,
                thread=thread,
                call_id=call_id,
                entry=entry,
                text=text,
                place=Place(runtime=group["runtime"], cwd=group["cwd"], member=group["member"]),
                decision=group["decision"],
                plugins={*group["plugins"]},
                rules={(plugin, rule): outcome for plugin, rule, outcome in group["rules"]},
                **json.loads(own),
            )
            self.add(row)
            return row
        return None

    def place(self, thread: int) -> Place:
        if thread not in self._places:
            ((runtime, cwd, moved),) = self._database.execute(
                "SELECT runtime, cwd, body FROM threads LEFT JOIN call_places ON thread = number "
                "WHERE number = ?",
                (thread,),
            )
            cwd, member = json.loads(moved) if moved else (cwd, None)
            self._places[thread] = Place(runtime=runtime, cwd=cwd, member=member)
        return self._places[thread]

    def move(self, thread: int, place: Place) -> None:
        self._places[thread] = place
        self._upsert("call_places", "thread, body", [(thread, _to_json([place.cwd, place.member]))])

    def write(self) -> None:
        calls, texts, groups = [], [], dict[str, int]()
        for row in self._all.values():
            shared = _to_json(_group_of(row))
            number = groups.get(shared) or groups.setdefault(shared, number_of(shared))
            given = {name: value for name in _OWN_FIELDS if (value := getattr(row, name))}
            own = _to_json({"time": row.time, **given})
            calls.append((row.position, row.id, row.thread, row.call_id, row.entry, own))
            texts.append((row.position, number, row.text))
        self._upsert("calls", "position, id, thread, call_id, entry, body", calls)
        self._upsert("call_texts", "position, call_group, text", texts)
        self._upsert("call_groups", "number, body", [(n, body) for body, n in groups.items()])
        _drop_if_unused(self._database, self._old_groups)

    def _upsert(self, table: str, columns: str, rows: Sequence[Row]) -> None:
        key, *others = columns.split(", ")
        changes = ", ".join(f"{name} = excluded.{name}" for name in others)
        ending = f"ON CONFLICT ({key}) DO UPDATE SET {changes}"
        self._database.insert(f"{table} ({columns})", rows, ending)


def _group_of(row: CallRow) -> dict[str, Any]:
    return {
        "runtime": row.place.runtime,
        "cwd": row.place.cwd,
        "member": row.place.member,
        "decision": row.decision,
        "plugins": sorted(row.plugins),
        "rules": [[*names, outcome] for names, outcome in sorted(row.rules.items())],
    }
