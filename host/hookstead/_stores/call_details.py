"""Reading calls whole: their rows in the index, and the entries that those point to."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from .._values.call_log import LoggedCall, RuleOutcome
from .._values.cursors import numbered
from .._values.entries import Record, StepCompleted
from .._values.errors import StoreError
from .call_rows import call_in
from .database import SELECT_ENTRIES, Database, in_list
from .schema import load

SHORT_TEXT = 4000
"""In a list of calls, the strings in their events are cut to so many characters."""

_RESULT_SECONDS = 600
"""Another runtime can die unnoticed, so a call with no result after this long is `unreported`."""
_CALLS = (
    "SELECT calls.position, calls.id, call_id, calls.body, call_groups.body, entries.body, "
    "entries.time, threads.id FROM calls JOIN call_texts ON calls.position = call_texts.position "
    "JOIN call_groups ON call_group = call_groups.number JOIN entries ON entry = cursor "
    "JOIN threads ON calls.thread = threads.number"
)


def read_records(database: Database, cursors: Iterable[int]) -> list[Record]:
    sql = f"{SELECT_ENTRIES} WHERE cursor IN {in_list(cursors)} ORDER BY cursor"
    rows = database.execute(sql)
    return [Record(cursor, id, time, load(kind, body, id)) for cursor, id, time, kind, body in rows]


def read_calls(
    database: Database, positions: Sequence[int], longest: float | None = None
) -> tuple[LoggedCall, ...]:
    """Return calls, the newest first. With `longest`, they have their events, cut to that."""
    sql = f"{_CALLS} WHERE calls.position IN {in_list(positions)} ORDER BY calls.position DESC"
    calls = []
    for position, id, call_id, own, shared, entry, proposed, thread in database.execute(sql):
        row, group, call = json.loads(own), json.loads(shared), call_in(json.loads(entry), call_id)
        kind, args, status = call.get("kind", "other"), call.get("args", {}), row.get("status")
        command = args.get("command") if kind == "shell" else None
        is_overdue = status == "started" and time.time() - proposed > _RESULT_SECONDS
        calls.append(
            LoggedCall(
                key=str(position),
                id=id,
                time=row["time"],
                thread=thread,
                call_id=call_id,
                runtime=group["runtime"],
                member=group["member"],
                cwd=group["cwd"],
                project=group["project"],
                name=call["name"],
                kind=kind,
                command=command if isinstance(command, str) else "",
                args=args,
                paths=tuple(call.get("paths", ())),
                decision=group["decision"],
                reason=row.get("reason", ""),
                plugins=tuple(group["plugins"]),
                rules=tuple(RuleOutcome(plugin=p, rule=r, outcome=o) for p, r, o in group["rules"]),
                status="unreported" if is_overdue else status,
                by=row.get("by"),
                events=_events(database, row["entries"], longest) if longest else None,
            )
        )
    return tuple(calls)


def _events(
    database: Database, entries: Sequence[int], longest: float
) -> tuple[Mapping[str, Any], ...]:
    try:
        records = read_records(database, entries)
    except StoreError:  # The damage is reported when its thread is read. It must hide no call.
        return ()
    events = []
    for record in records:
        # A model's reply may deny several calls, and is an event of none of them.
        if isinstance(record.entry, StepCompleted):
            continue
        for event in numbered(record):
            short = _shortened(event, longest)
            events.append(event if short == event else short | {"cut": True})
    return tuple(events)


def _shortened(value: Any, longest: float) -> Any:
    match value:
        case str() if len(value) > longest:
            return value[: int(longest)]
        case dict():
            return {key: _shortened(item, longest) for key, item in value.items()}
        case list():
            return [_shortened(item, longest) for item in value]
        case tuple():
            return tuple(_shortened(item, longest) for item in value)
    return value
