"""The index of calls: its tables, and bringing them up to date with the journal.

It holds nothing that the entries do not, so it is no part of the stored format. It is made at its
first use, and catches up with whatever any version has written since.
"""

import contextlib
import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from attrs import fields_dict

from .call_rows import FOLDS, CallRow, Fold, Place
from .database import Database, Row, in_list, number_of

_STATE = "call_index_3"
"""Holds the last entry that has been read. Its name tells this layout from an earlier one."""
_EARLIER_STATES = ("call_index", "call_index_2")
_TABLES = {
    _STATE: "cursor BIGINT NOT NULL",
    "calls": """position {key}, id {name} NOT NULL, thread BIGINT NOT NULL, call_id {name} NOT NULL,
        entry BIGINT NOT NULL, began BIGINT NOT NULL, changed BIGINT NOT NULL,
        is_open SMALLINT NOT NULL, body TEXT NOT NULL""",
    # All that a filter asks about, once for each combination that occurs. There are few.
    "call_groups": "number {key}, body TEXT NOT NULL",
    # Narrow, since a search reads all of it.
    "call_texts": "position {key}, call_group BIGINT NOT NULL, text TEXT NOT NULL",
    "call_places": "thread {key}, body TEXT NOT NULL",
    "call_notices": "entry {key}, thread BIGINT NOT NULL",
    "call_turns": "entry {key}, thread BIGINT NOT NULL",
}
_INDEXES = {
    "calls_by_id": "calls (id)",
    "calls_by_call_id": "calls (thread, call_id)",
    "calls_in_order": "calls (thread, began)",
    "calls_by_change": "calls (changed)",
    "calls_open": "calls (thread, is_open) WHERE is_open = 1",
    "call_texts_by_group": "call_texts (call_group, position)",
    "call_turns_in_order": "call_turns (thread, entry)",
}
_ENTRIES = (
    "SELECT cursor, thread, time, kind, body FROM entries "
    f"WHERE cursor > ? AND kind IN ({', '.join(map(repr, FOLDS))}) ORDER BY cursor LIMIT ?"
)
_ROW = (
    "SELECT calls.position, id, call_id, entry, changed, calls.body, call_groups.body, text "
    "FROM calls JOIN call_texts ON calls.position = call_texts.position "
    "JOIN call_groups ON call_group = number"
)
_PAGE, _PAGES_AT_ONCE = 200, 10
_OWN_FIELDS = ("entries", "reason", "status", "by", "was_asked", "forms")

_to_json = json.JSONEncoder(separators=(",", ":")).encode


def indexed_up_to(database: Database) -> int | None:
    """Return the cursor of the last entry that has been read, or `None` if there is no index."""
    if not database.has_table(_STATE):
        return None
    return int(database.execute(f"SELECT cursor FROM {_STATE}")[0][0])


def _create(database: Database) -> None:
    if any(map(database.has_table, _EARLIER_STATES)):
        for name in (*_EARLIER_STATES, *_TABLES):
            database.execute(f"DROP TABLE IF EXISTS {name}")
    for name, columns in _TABLES.items():
        columns = columns.format(key=database.number_key, name=database.name_type)
        database.execute(f"CREATE TABLE {name} ({columns})")
    for name, columns in _INDEXES.items():
        database.execute(f"CREATE INDEX {name} ON {columns}")
    database.execute(f"INSERT INTO {_STATE} VALUES (0)")


def advance(database: Database) -> int:
    """Within a transaction, read some more of the journal. Return the cursor that is reached."""
    cursor = indexed_up_to(database)
    if cursor is None:
        _create(database)
    rows, cursor = _Rows(database), cursor or 0
    for _ in range(_PAGES_AT_ONCE):
        page = database.execute(_ENTRIES, (cursor, _PAGE))
        for cursor, thread, time, kind, body in page:
            # A damaged entry is reported when its thread is read. It must not hide all other calls.
            with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
                if kind != "stepped" or '"deny"' in body:
                    FOLDS[kind](Fold(rows, cursor, thread, time, json.loads(body)))
        if len(page) < _PAGE:
            sql = "SELECT coalesce(max(cursor), ?) FROM entries"
            ((cursor,),) = database.execute(sql, (cursor,))
            break
    rows.write()
    database.execute(f"UPDATE {_STATE} SET cursor = ?", (cursor,))
    return int(cursor)


def forget(database: Database, threads: str, parameters: Sequence[Any]) -> None:
    """Remove all that is known of some threads. `threads` is SQL that selects their numbers."""
    if not database.has_table(_STATE):
        return
    positions = f"position IN (SELECT position FROM calls WHERE thread IN ({threads}))"
    groups = database.execute(
        f"SELECT DISTINCT call_group FROM call_texts WHERE {positions}", parameters
    )
    database.execute(f"DELETE FROM call_texts WHERE {positions}", parameters)
    for table in ("calls", "call_places", "call_notices", "call_turns"):
        database.execute(f"DELETE FROM {table} WHERE thread IN ({threads})", parameters)
    _drop_if_unused(database, {number for (number,) in groups})


def _drop_if_unused(database: Database, groups: set[int]) -> None:
    if groups:
        database.execute(
            f"DELETE FROM call_groups WHERE number IN {in_list(groups)} "
            "AND NOT EXISTS (SELECT 1 FROM call_texts WHERE call_group = number)"
        )


class _Rows:
    """The rows that one transaction reads and changes."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._by_thread: defaultdict[int, dict[int, CallRow]] = defaultdict(dict)
        self._latest: dict[tuple[int, str], CallRow] = {}
        self._places: dict[int, Place] = {}
        self._notices: list[Row] = []
        self._turns: list[Row] = []
        self._old_groups: set[int] = set()

    def latest(self, thread: int, call_id: str) -> CallRow | None:
        key = thread, call_id
        if key not in self._latest and (row := self._load_last(thread, "call_id", call_id)):
            self._latest[key] = row
        return self._latest.get(key)

    def by_id(self, thread: int, id: str) -> CallRow | None:
        found = (row for row in reversed(self._by_thread[thread].values()) if row.id == id)
        return next(found, None) or self._load_last(thread, "id", id)

    def open(self, thread: int) -> list[CallRow]:
        self._load(thread, "is_open = 1")
        return [row for row in self._by_thread[thread].values() if row.is_open]

    def add(self, row: CallRow) -> None:
        self._by_thread[row.thread][row.position] = self._latest[row.thread, row.call_id] = row

    def add_notice(self, cursor: int, thread: int) -> None:
        self._notices.append((cursor, thread))

    def add_turn(self, cursor: int, thread: int) -> None:
        self._turns.append((cursor, thread))

    def _load_last(self, thread: int, column: str, value: str) -> CallRow | None:
        rows = self._load(thread, f"{column} = ? ORDER BY calls.position DESC LIMIT 1", value)
        return next(iter(rows), None)

    def _load(self, thread: int, where: str, *parameters: str) -> list[CallRow]:
        """Return stored rows, each as this transaction has left it."""
        known, rows = self._by_thread[thread], []
        for position, id, call_id, entry, changed, own, shared, text in self._database.execute(
            f"{_ROW} WHERE thread = ? AND {where}", (thread, *parameters)
        ):
            group = json.loads(shared)
            self._old_groups.add(number_of(shared))
            stored = CallRow(
                position=position,
                id=id,
                thread=thread,
                call_id=call_id,
                entry=entry,
                changed=changed,
                text=text,
                place=Place(**{name: group[name] for name in fields_dict(Place)}),
                decision=group["decision"],
                plugins={*group["plugins"]},
                rules={(plugin, rule): outcome for plugin, rule, outcome in group["rules"]},
                **json.loads(own),
            )
            rows.append(known.setdefault(position, stored))
        return rows

    def place(self, thread: int) -> Place:
        if thread not in self._places:
            ((runtime, cwd, moved),) = self._database.execute(
                "SELECT runtime, cwd, body FROM threads LEFT JOIN call_places ON thread = number "
                "WHERE number = ?",
                (thread,),
            )
            cwd, member = json.loads(moved) if moved else (cwd, None)
            self._places[thread] = Place.find(runtime, cwd, member)
        return self._places[thread]

    def move(self, thread: int, place: Place) -> None:
        self._places[thread] = place
        self._upsert("call_places", "thread, body", [(thread, _to_json([place.cwd, place.member]))])

    def write(self) -> None:
        calls, texts, groups = [], [], dict[str, int]()
        for row in (row for rows in self._by_thread.values() for row in rows.values()):
            shared = _to_json(_group_of(row))
            number = groups.get(shared) or groups.setdefault(shared, number_of(shared))
            given = {name: value for name in _OWN_FIELDS if (value := getattr(row, name))}
            own = _to_json({"time": row.time, **given})
            names = row.position, row.id, row.thread, row.call_id
            calls.append((*names, row.entry, row.entries[0], row.changed, int(row.is_open), own))
            texts.append((row.position, number, row.text))
        columns = "position, id, thread, call_id, entry, began, changed, is_open, body"
        self._upsert("calls", columns, calls)
        self._upsert("call_notices", "entry, thread", self._notices)
        self._upsert("call_turns", "entry, thread", self._turns)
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
        "project": row.place.project,
        "member": row.place.member,
        "decision": row.decision,
        "is_approved": row.is_approved,
        "plugins": sorted(row.plugins),
        "rules": [[*names, outcome] for names, outcome in sorted(row.rules.items())],
    }
