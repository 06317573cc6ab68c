"""Where and when a waiting call was asked about.

This is read from the entries themselves, so that no approval waits for the index of calls.
"""

import json
from collections.abc import Mapping
from typing import Any

from attrs import asdict

from .. import events
from .._values.api import WaitingCall
from .._values.calls import Approval
from .call_rows import Place
from .database import Database

_NO_STOP: Mapping[str, Any] = {"rules": [], "whyBinding": "an earlier version asked about it"}
_LAST = (
    "SELECT seq, time, body FROM entries WHERE thread = ? AND seq <= ? AND kind = ? "
    "AND body LIKE ? ORDER BY seq DESC LIMIT 1"
)


def describe(database: Database, approval: Approval, deadline: float | None) -> WaitingCall | None:
    """Return `None` if its thread has been deleted meanwhile."""
    sql = "SELECT number, head, updated, runtime, cwd FROM threads WHERE id = ?"
    if not (threads := database.execute(sql, (approval.thread,))):
        return None
    thread, head, updated, runtime, cwd = threads[0]
    its_id = f'"id":"{approval.id}"'
    questions = database.execute(_LAST, (thread, head, "asked", f"%{its_id}%"))
    seq, time, _ = questions[0] if questions else (head, updated, "")
    moved = _last_event(database, thread, seq, events.SESSION_MOVED)
    stop = _last_event(database, thread, head, events.TOOL_STOPPED, its_id) or _NO_STOP
    return WaitingCall(
        **asdict(approval, recurse=False),
        **asdict(Place.find(runtime, moved.get("cwd", cwd), moved.get("member"))),
        asked=time,
        deadline=deadline,
        rules=tuple(
            events.Rule(plugin=each["plugin"], rule=each["rule"], answer=each["answer"])
            for each in stop["rules"]
        ),
        why_binding=stop["whyBinding"],
    )


def _last_event(
    database: Database, thread: int, seq: int, type: str, part: str = ""
) -> Mapping[str, Any]:
    """Return the data of the last event of a type, up to `seq`, whose JSON has `part` in it."""
    rows = database.execute(_LAST, (thread, seq, "emitted", f'{{"type":"{type}"%{part}%'))
    return json.loads(rows[0][2])["data"] if rows else {}
