"""One project's record in SQLite: its latest snapshot, the changes that led to it, and the calls.

Changes are numbered in the order in which they were seen, and a call holds the range of numbers
from its start to its end. So calls can overlap, in any number of processes.
"""

import json
import os
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import asdict, field, frozen

from hookstead import HooksteadError

from ._entries import Change, Entry

_FORMAT = 1
_SCHEMA = f"""
PRAGMA auto_vacuum = FULL;
PRAGMA journal_mode = WAL;
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS generation (id INTEGER PRIMARY KEY, number);
CREATE TABLE IF NOT EXISTS files (path PRIMARY KEY, entry) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT, path, before, after, undo, reverts
);
CREATE TABLE IF NOT EXISTS calls (id, session, key, started, first, last, has_ended, about);
CREATE INDEX IF NOT EXISTS unended ON calls (session) WHERE NOT has_ended;
PRAGMA user_version = {_FORMAT};
COMMIT;
"""
_LAST_CHANGE = "coalesce((SELECT seq FROM sqlite_sequence WHERE name = 'changes'), 0)"
_UNENDED_CALL = "(SELECT max(rowid) FROM calls WHERE NOT has_ended AND session = ? AND key = ?)"
_CHANGE_COLUMNS = "id, path, before, after, reverts"
_UNDO_SESSION = ""
"""The session of an undo."""


def new_id() -> str:
    return os.urandom(4).hex()


@frozen(kw_only=True)
class Turn:
    """One prompt, which groups the calls that answer it."""

    id: str = field(factory=new_id)
    started: float = field(factory=time.time)
    runtime: str = ""
    cwd: str = ""
    prompt: str = ""


@frozen(kw_only=True)
class Call:
    """A tool call or an undo. An undo is the only call of its turn, and has no session."""

    id: str = field(factory=new_id)
    session: str = _UNDO_SESSION
    key: str = ""
    """The runtime's id for the call."""
    started: float = field(factory=time.time)
    turn: Turn
    text: str
    paths: tuple[bytes, ...] | None = None
    """The files that it says it changes. `None` if it may change any."""
    first: int | None = None
    """The id of the last change before the call. `None` if the files could not be recorded then."""
    last: int | None = None
    """The id of the last change that can be the call's. `None` while the call may be running."""
    has_ended: bool = False
    """Its end was reported, and the files were recorded then."""

    @property
    def is_undo(self) -> bool:
        return self.session == _UNDO_SESSION


def group_by_turn(calls: Iterable[Call]) -> dict[str, list[Call]]:
    """Return each turn's calls, by the turn's id. The turn with the latest call is last."""
    turns: dict[str, list[Call]] = {}
    for call in calls:
        turns[call.turn.id] = turns.pop(call.turn.id, [])  # This moves the turn to the end.
        turns[call.turn.id].append(call)
    return turns


class History:
    """The database of one project. Each method that writes is one transaction."""

    def __init__(self, path: Path) -> None:
        if not path.exists():  # Closing the file would drop this process's other locks on it.
            path.touch(0o600)
        self._db = sqlite3.connect(path, timeout=30, check_same_thread=False)
        try:
            [format] = self._db.execute("PRAGMA user_version").fetchone()
            if format > _FORMAT:
                raise HooksteadError(f"{path} is from a newer hookstead. Upgrade this one.")
            if not format:
                self._db.executescript(_SCHEMA)
            self._db.execute("PRAGMA synchronous = NORMAL")
        except BaseException:
            self._db.close()
            raise

    def close(self) -> None:
        self._db.close()

    def generation(self) -> int:
        """Return how often `files` has changed."""
        return int(self._db.execute("SELECT total(number) FROM generation").fetchone()[0])

    def files(self) -> dict[bytes, Entry]:
        rows = self._db.execute("SELECT path, entry FROM files")
        return {path: _load(entry) for path, entry in rows}

    def add_snapshot(
        self, updates: Mapping[bytes, Entry | None], changes: Iterable[Change]
    ) -> None:
        gone = ([path] for path, entry in updates.items() if not entry)
        rows = ((path, _dump(entry)) for path, entry in updates.items() if entry)
        with self._db:
            self._db.execute("REPLACE INTO generation VALUES (1, ?)", [self.generation() + 1])
            self._db.executemany("DELETE FROM files WHERE path = ?", gone)
            self._db.executemany("REPLACE INTO files VALUES (?, ?)", rows)
            self._add_changes(changes)

    def changes(self) -> defaultdict[str | None, list[Change]]:
        """Return the changes in order: under `None` those seen, and under its id each undo's."""
        found = defaultdict[str | None, list[Change]](list)
        query = f"SELECT undo, {_CHANGE_COLUMNS} FROM changes ORDER BY id"
        for undo, *row in self._db.execute(query):
            found[undo].append(_change(*row))
        return found

    def calls(self) -> list[Call]:
        return self._calls("true")

    def latest_turn(self, session: str) -> Turn | None:
        calls = self._calls("rowid = (SELECT max(rowid) FROM calls WHERE session = ?)", session)
        return calls[0].turn if calls else None

    def start_call(self, call: Call, *, is_recorded: bool = True) -> None:
        with self._db:
            self._add_call(call, _LAST_CHANGE if is_recorded else "NULL")

    def end_call(self, session: str, key: str, unscanned: Iterable[Change] = ()) -> None:
        """Mark a call as ended. `unscanned` has the paths it used that no snapshot covers."""
        with self._db:
            self._add_changes(unscanned)
            self._db.execute(
                f"UPDATE calls SET last = {_LAST_CHANGE}, has_ended = true "
                f"WHERE rowid = {_UNENDED_CALL}",
                [session, key],
            )

    def forget_call(self, session: str, key: str) -> None:
        with self._db:
            self._db.execute(f"DELETE FROM calls WHERE rowid = {_UNENDED_CALL}", [session, key])

    def abandon_calls(self, started_before: float, session: str | None = None) -> None:
        """Stop counting changes for calls that have not ended. A late `end_call` overrides it."""
        with self._db:
            self._db.execute(
                f"UPDATE calls SET last = {_LAST_CHANGE} WHERE NOT has_ended AND last IS NULL "
                "AND started < ? AND session = coalesce(?, session)",
                [started_before, session],
            )

    def start_undo(self, undo: Call, changes: Iterable[Change]) -> None:
        """Write down all that an undo will do, so that another process can finish it."""
        self._db.execute("PRAGMA synchronous = FULL")
        with self._db:
            self._add_call(undo, _LAST_CHANGE)
            self._add_changes(changes, undo.id)

    def end_undo(self, undo: Call, failed: Iterable[Change], partial: Iterable[Change]) -> None:
        """Replace the steps that failed with `partial`, the part of them that was done."""
        with self._db:
            self._add_changes(partial, undo.id)
            self._db.executemany("DELETE FROM changes WHERE id = ?", ([c.id] for c in failed))
            self._db.execute(
                "UPDATE calls SET has_ended = true, started = ? WHERE id = ?",
                [time.time(), undo.id],
            )

    def unfinished_undo(self) -> Call | None:
        return next(iter(self._calls("NOT has_ended AND session = ?", _UNDO_SESSION)), None)

    def undos_since(self, moment: float | None) -> list[Call]:
        """Return the undos since a moment, or with `None`, since an agent's last call."""
        last_call = "(SELECT max(started) FROM calls WHERE session != ?)"
        condition = f"session = ? AND started > coalesce(?, {last_call})"
        # Not numbered placeholders, which Python 3.12.0 to 3.12.3 warn of.
        return self._calls(condition, _UNDO_SESSION, moment, _UNDO_SESSION)

    def changes_of(self, undo: Call) -> list[Change]:
        query = f"SELECT {_CHANGE_COLUMNS} FROM changes WHERE undo = ? ORDER BY id"
        return [_change(*row) for row in self._db.execute(query, [undo.id])]

    def drop_calls(self, calls: Iterable[Call]) -> int:
        """Delete calls, and the changes older than all other calls. Return how many changes."""
        with self._db:
            self._db.executemany("DELETE FROM calls WHERE id = ?", ([call.id] for call in calls))
            return self._db.execute(
                "DELETE FROM changes WHERE undo NOT IN (SELECT id FROM calls) OR (undo IS NULL "
                "AND id <= coalesce((SELECT min(first) FROM calls), id))"
            ).rowcount

    def _calls(self, condition: str, *values: object) -> list[Call]:
        rows = self._db.execute(f"SELECT * FROM calls WHERE {condition} ORDER BY rowid", values)
        return [_call(*row) for row in rows]

    def _add_call(self, call: Call, first: str) -> None:
        paths = call.paths and [path.hex() for path in call.paths]
        about = json.dumps({"turn": asdict(call.turn), "text": call.text, "paths": paths})
        self._db.execute(
            f"INSERT INTO calls VALUES (?, ?, ?, ?, {first}, NULL, false, ?)",
            [call.id, call.session, call.key, call.started, about],
        )

    def _add_changes(self, changes: Iterable[Change], undo: str | None = None) -> None:
        rows = (
            (each.path, _dump(each.before), _dump(each.after), undo, each.reverts)
            for each in changes
        )
        self._db.executemany("INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?)", rows)


def _dump(entry: Entry | None) -> str | None:
    if entry is None:
        return None
    return json.dumps([entry.mode, entry.blob, entry.not_kept, entry.fingerprint, entry.is_recent])


def _load(text: str) -> Entry:
    mode, blob, not_kept, fingerprint, is_recent = json.loads(text)
    return Entry(mode, blob, not_kept, tuple(fingerprint), is_recent)


def _change(id: int, path: bytes, before: str | None, after: str | None, reverts: int) -> Change:
    old, new = (_load(text) if text else None for text in (before, after))
    return Change(path, old, new, id, reverts)


def _call(*row: Any) -> Call:
    id, session, key, started, first, last, has_ended, text = row
    about = json.loads(text)
    return Call(
        id=id,
        session=session,
        key=key,
        started=started,
        turn=Turn(**about["turn"]),
        text=about["text"],
        paths=None if about["paths"] is None else tuple(map(bytes.fromhex, about["paths"])),
        first=first,
        last=last,
        has_ended=bool(has_ended),
    )
