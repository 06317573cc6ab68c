"""Folding the journal's entries, as stored JSON, into one row for each call."""

import json
import os.path
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Protocol

from attrs import Factory, define

from .. import events
from .._values.allowances import HOST, plugin_of
from .._values.answers import FAILURE_RULE
from .._values.entries import OWN_RUNTIME
from .._values.ids import digest
from .schema import storable

Json = Mapping[str, Any]

CALLS_IN_AN_ENTRY = 2**7

_MAX_TEXT = 20_000
"""So many characters of a call's arguments can be searched."""
_MAX_REASON, _MAX_ID = 4000, 200
_ANSWERS = {"deny": "deny", "failure": "deny", "ask": "ask"}
_ENDED = ("success", "error", "denied", "uncertain")
_IN_PROGRESS = ("started", "unreported")
_STATUS_AFTER_TURN = {"started": "unreported", "waiting": "asked"}
"""What becomes of an open call when its turn ends."""
_PROJECT_MARKS = (".git", "hookstead.toml")
_RULE_IN_REASON = re.compile(r"The guard rule '([^']+)'")
"""Version 0.1 names a rule only in its reason."""


@define(kw_only=True)
class Place:
    """Where a thread's calls are made."""

    runtime: str
    cwd: str
    project: str
    member: str | None

    @classmethod
    def find(cls, runtime: str, cwd: str, member: str | None) -> "Place":
        project = cwd if member else project_of(cwd)  # A member's folder is on another machine.
        return cls(runtime=runtime, cwd=cwd, project=project, member=member)


def project_of(cwd: str) -> str:
    """Return the repository or the hookstead project around a folder, or else that folder."""
    for folder in (Path(cwd), *Path(cwd).parents):
        if folder == Path.home():  # A repository of dotfiles does not make the home one project.
            break
        if any(os.path.lexists(folder / name) for name in _PROJECT_MARKS):
            return str(folder)
    return cwd


@define(kw_only=True)
class CallRow:
    position: int
    id: str
    thread: int
    call_id: str
    time: float
    entry: int
    """The cursor of the entry that has the call's latest form."""
    entries: list[int] = Factory(list)
    """The cursors of all the entries that are about it."""
    changed: int = 0
    """The cursor of the last entry that changed it, which may be its turn's end."""
    place: Place
    text: str = ""
    decision: str = "allow"
    reason: str = ""
    status: str | None = None
    by: str | None = None
    was_asked: bool = False
    forms: list[str] = Factory(list)
    """Digests of the call as it was judged and asked about. A rewrite makes them differ."""
    plugins: set[str] = Factory(set)
    rules: dict[tuple[str, str], str] = Factory(dict)
    """By plugin and rule, what came of its answer."""

    @property
    def is_open(self) -> bool:
        return self.status in _STATUS_AFTER_TURN

    @property
    def is_approved(self) -> bool:
        return self.was_asked and self.status not in ("waiting", "asked", "denied")

    def add_entry(self, cursor: int) -> None:
        self.entries.append(cursor)
        self.changed = cursor

    def add_text(self, *parts: str) -> None:
        for part in map(searchable, parts):
            if part not in self.text:
                self.text += f"{part}\n"

    def set_reason(self, reason: str) -> None:
        self.reason = reason[:_MAX_REASON]
        self.add_text(self.reason)

    def set_rule(self, plugin: str, rule: str, outcome: str) -> None:
        self.rules[plugin, rule] = outcome
        self.plugins.add(plugin_of(plugin))
        self.add_text(plugin, rule)


def searchable(text: str) -> str:
    """Return a text in the one form that all its cases and compositions have."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    return storable(text.lower())


def position_at(seconds: float, cursor: int = 0, nth: int = 0) -> int:
    """Return a number that orders calls by time, and within a second as the journal has them."""
    second = min(max(int(seconds), 0), 2**32 - 1)
    return (second << 24 | cursor % 2**24) * CALLS_IN_AN_ENTRY + nth % CALLS_IN_AN_ENTRY


def _short_id(call_id: str) -> str:
    return storable(call_id[:_MAX_ID])


def call_in(body: Json, call_id: str) -> Json:
    """Return the name, the arguments and so on of a call, from any entry that is about it."""
    proposed = body.get("message", {}).get("tool_calls", ())
    found = (each for each in proposed if _short_id(each["id"]) == call_id)
    holder: Json = body.get("approval") or body
    call: Json = holder.get("call") or holder.get("data") or next(found, body)
    return call


def _digest_of(call: Json) -> str:
    return digest(call["name"], json.dumps(call.get("args", {}), sort_keys=True))[:12]


class Rows(Protocol):
    """The rows so far. Whichever is returned is written again."""

    def latest(self, thread: int, call_id: str) -> CallRow | None: ...

    def by_id(self, thread: int, id: str) -> CallRow | None: ...

    def open(self, thread: int) -> list[CallRow]: ...

    def add(self, row: CallRow) -> None: ...

    def add_notice(self, cursor: int, thread: int) -> None: ...

    def add_turn(self, cursor: int, thread: int) -> None: ...

    def place(self, thread: int) -> Place: ...

    def move(self, thread: int, place: Place) -> None: ...


@define
class Fold:
    """Applies one entry to the rows."""

    rows: Rows
    cursor: int
    thread: int
    time: float
    body: Json
    nth: int = 0
    """Counts the calls of an entry that has several."""

    def _row(self, call_id: str, *, may_have_started: bool = False) -> CallRow:
        """Return the call's row. A runtime may use an id again, once its call is over."""
        call_id = _short_id(call_id)
        row = self.rows.latest(self.thread, call_id)
        # Our own engine's ids are unique. It starts a call again to go on with a sub-agent.
        may_have_started = may_have_started or (
            row is not None and row.place.runtime == OWN_RUNTIME
        )
        if (
            row is None
            or row.status in _ENDED
            or (row.status in _IN_PROGRESS and not may_have_started)
        ):
            row = self._new_row(call_id)
        row.add_entry(self.cursor)
        return row

    def _new_row(self, call_id: str) -> CallRow:
        row = CallRow(
            position=position_at(self.time, self.cursor, self.nth),
            id=digest(self.thread, self.cursor, call_id)[:12],
            thread=self.thread,
            call_id=call_id,
            time=self.time,
            entry=0,
            place=self.rows.place(self.thread),
        )
        self.rows.add(row)
        return row

    def _proposed_row(self, call: Json) -> CallRow:
        """Another call may come with the id of one that was asked about. It gets its own key."""
        asked = self.rows.latest(self.thread, call_id := _short_id(call["id"]))
        if asked and asked.was_asked and asked.forms and _digest_of(call) not in asked.forms:
            if asked.is_open:
                self._close(asked)
            self._new_row(call_id)
        return self._with_call(call_id)

    def _close(self, row: CallRow) -> None:
        row.status, row.changed = _STATUS_AFTER_TURN[row.status or ""], self.cursor

    def _with_call(self, call_id: str, *, may_have_started: bool = False) -> CallRow:
        row = self._row(call_id, may_have_started=may_have_started)
        if not (row.entry and may_have_started):
            call = call_in(self.body, row.call_id)
            row.entry = self.cursor
            words = _strings([call.get("paths", ()), call.get("args", {})])
            row.add_text(call["name"], "\n".join(dict.fromkeys(words))[:_MAX_TEXT])
        return row

    def hooks_ran(self) -> None:
        point, call, answers = self.body["point"], self.body.get("call"), self.body["answers"]
        if call is None:
            return
        if is_judging := point == "tool.execute.before":
            row = self._proposed_row(call)
            row.forms.append(_digest_of(call))
        else:
            row = self._with_call(call["id"], may_have_started=True)
        row.plugins.update(plugin_of(answer["plugin"]) for answer in answers)
        if not is_judging:
            return

        reasons: dict[str, list[str]] = {}
        for answer in answers:
            if outcome := _ANSWERS.get(answer["answer"]):
                outcome = outcome if answer.get("enforced", True) else "shadow"
                row.set_rule(answer["plugin"], _rule_of(answer), outcome)
                reasons.setdefault(outcome, []).append(answer["detail"]["reason"])
        if strictest := next((each for each in ("deny", "ask", "shadow") if each in reasons), None):
            row.decision = row.decision if strictest == "shadow" else strictest
            row.set_reason("\n".join(reasons[strictest]))

    def step_completed(self) -> None:
        for number, (call_id, denial) in enumerate(self.body.get("deny", {}).items()):
            self.nth = number
            row = self._with_call(call_id)
            for plugin in denial["plugins"]:
                row.set_rule(plugin, "", "deny")

    def asked(self) -> None:
        approval = self.body["approval"]
        row = self._proposed_row(approval["call"])
        row.forms.append(_digest_of(approval["call"]))
        row.id, row.decision, row.status, row.was_asked = approval["id"], "ask", "waiting", True
        row.set_reason(approval["prompt"])

    def answered(self) -> None:
        if row := self.rows.by_id(self.thread, self.body["approval"]):
            row.add_entry(self.cursor)
            row.by = self.body["by"]
            if row.status == "waiting":
                row.status = "asked"

    def started(self) -> None:
        row = self._proposed_row(self.body["call"])
        row.status = "started"
        row.decision = "ask" if row.was_asked else "allow"

    def ended(self) -> None:
        row = self._with_call(self.body["call_id"], may_have_started=True)
        row.status = self.body["status"]
        if row.status == "denied" and row.decision == "allow":
            message, ending = self.body.get("message"), self.body.get("ending", {})
            row.decision = "deny"
            row.set_reason(message["content"] if message else ending.get("error", ""))
            if "deny" not in row.rules.values():
                row.set_rule(HOST, "", "deny")

    def turn_started(self) -> None:
        self.rows.add_turn(self.cursor, self.thread)

    def turn_ended(self) -> None:
        if self.body["status"] != "waiting":
            for row in self.rows.open(self.thread):
                self._close(row)

    def emitted(self) -> None:
        data = self.body["data"]
        match self.body["type"]:
            case events.SESSION_MOVED:
                runtime = self.rows.place(self.thread).runtime
                self.rows.move(self.thread, Place.find(runtime, data["cwd"], data["member"]))
            case events.NOTICE:
                self.rows.add_notice(self.cursor, self.thread)
            case events.TOOL_ASKED:
                row = self._with_call(data["callId"])
                row.decision, row.status, row.was_asked = "ask", "asked", True
                row.forms = []  # In a client's own question, its user may edit the call.
            case events.TOOL_STOPPED:
                row = self._with_call(data["callId"])
                row.id, row.decision = data["id"], data["decision"]
                row.set_reason(data["reason"])
                for rule in data["rules"]:
                    row.set_rule(rule["plugin"], rule["rule"], rule["answer"])
            case events.TOOL_ALLOWED:
                row = self._row(data["callId"])
                row.by = data["by"]
                for rule in data["rules"]:
                    row.set_rule(rule["plugin"], rule["rule"], "overridden")
            case events.ALLOWANCE_GIVEN:
                if stopped := self.rows.latest(self.thread, _short_id(data["callId"])):
                    stopped.add_entry(self.cursor)


FOLDS: Mapping[str, Callable[[Fold], None]] = {
    "judged": Fold.hooks_ran,
    "stepped": Fold.step_completed,
    "asked": Fold.asked,
    "answered": Fold.answered,
    "call.started": Fold.started,
    "call.ended": Fold.ended,
    "turn.started": Fold.turn_started,
    "turn.ended": Fold.turn_ended,
    "emitted": Fold.emitted,
}
"""By the stored kind of an entry."""


def _rule_of(answer: Json) -> str:
    if answer["answer"] == "failure":
        return FAILURE_RULE
    named = _RULE_IN_REASON.match(answer["detail"]["reason"])
    return str(answer["detail"].get("rule") or (named[1] if named else ""))


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        items: Iterable[Any] = value.values() if isinstance(value, dict) else value
        for item in items:
            yield from _strings(item)
    elif value is not None and not isinstance(value, bool):
        yield str(value)[:_MAX_TEXT]
