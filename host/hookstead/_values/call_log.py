"""The query behind `hookstead log`, and what it returns."""

import contextlib
import datetime
import re
import time
from collections.abc import Mapping
from typing import Any, Literal, cast

from attrs import frozen

from ..events import TOOL_STOPPED, ToolStopped
from .calls import Kind
from .durations import parse_duration
from .errors import InvalidError

_RuleResult = Literal["deny", "ask", "shadow", "overridden"]
"""What came of a rule's answer. `shadow` is also for a pause, and `overridden` for an allowance."""

DECISIONS = ("allow", "deny", "ask", "shadow", "overridden", "approved")

NO_RULE = "-"
"""In a query, the rule of an answer that names none."""

CallStatus = Literal[
    "waiting", "asked", "started", "unreported", "success", "error", "denied", "uncertain"
]
"""`waiting` is among the approvals. `asked` is a question with no word of the call since.
`unreported` has started, and no result has come by the end of its turn, or for ten minutes."""


@frozen(kw_only=True)
class CallQuery:
    """A call must fit all that is given. Of a list, it must fit any one item."""

    text: str = ""
    """Words to find, in any order and case, in a call's name, arguments, rules or reason."""
    decisions: tuple[str, ...] = ()
    plugin: str | None = None
    rule: str | None = None
    """With it, `plugin` and `decisions` are about that rule."""
    runtime: str | None = None
    project: str | None = None
    """An absolute path, or the name of any folder on the way to a call's own."""
    root: str | None = None
    """Exactly a call's `project`, and so none that lies within it."""
    member: str | None = None
    thread: str | None = None
    since: float | None = None
    until: float | None = None
    changed_after: int | None = None
    """The `cursor` of an earlier page."""


@frozen(kw_only=True)
class RuleOutcome:
    plugin: str
    rule: str
    outcome: _RuleResult


@frozen(kw_only=True)
class LoggedCall:
    key: str
    """Orders the calls, and never changes. The `id` does when a call is stopped."""
    id: str
    time: float
    thread: str
    call_id: str
    runtime: str
    member: str | None
    cwd: str
    project: str
    """The repository or the hookstead project around `cwd`, or else `cwd`."""
    name: str
    kind: Kind
    command: str
    """Empty unless it is a shell call."""
    args: Mapping[str, Any]
    paths: tuple[str, ...]
    decision: Literal["allow", "deny", "ask"]
    """`allow` is for any call that passed without a question."""
    reason: str
    plugins: tuple[str, ...]
    """All that answered, about the call or its result."""
    rules: tuple[RuleOutcome, ...]
    status: CallStatus | None
    """The last that is known of it."""
    by: str | None
    """Who answered its question, or gave the allowance that let it through."""
    events: tuple[Mapping[str, Any], ...] | None = None
    """Its own stored events, if they were asked for."""

    @property
    def stop(self) -> ToolStopped | None:
        """Of its events, the last that says why it was stopped."""
        stops = [each for each in self.events or () if each["type"] == TOOL_STOPPED]
        return cast(ToolStopped, stops[-1]) if stops else None


@frozen(kw_only=True)
class RuleCount:
    plugin: str
    rule: str
    deny: int = 0
    ask: int = 0
    shadow: int = 0
    overridden: int = 0


@frozen
class CallSummary:
    calls: int
    rules: tuple[RuleCount, ...]
    """The most frequent first."""


@frozen
class CallPage:
    calls: tuple[LoggedCall, ...]
    next: str | None
    """Pass it as `before` for the older calls, if there may be any."""
    cursor: int
    """The page knows of all events up to this one."""
    summary: CallSummary | None = None


@frozen(kw_only=True)
class CallFilters:
    """The values that calls have."""

    plugins: tuple[str, ...]
    rules: tuple[str, ...]
    runtimes: tuple[str, ...]
    members: tuple[str, ...]
    projects: tuple[str, ...]


def why_no_stop(call: LoggedCall) -> str:
    """Explain that a call with no `tool.stopped` event cannot be allowed."""
    if call.decision == "allow":
        return "This call was not stopped, so there is nothing to allow."
    return (
        "This call cannot be allowed: no rule is on record for it. A hook may have failed as it "
        "was about to run, or an earlier version stopped it. Have the agent try again."
    )


def parse_query(*, decision: str = "", since: str = "", until: str = "", **rest: Any) -> CallQuery:
    """Return the query for filters as a person types them."""
    return CallQuery(
        decisions=tuple(filter(None, map(str.strip, decision.split(",")))),
        since=parse_time(since) if since else None,
        until=parse_time(until) if until else None,
        **rest,
    )


def parse_time(text: str) -> float:
    """Return a time that is given as an age, a day, a date or seconds since the epoch.

    A date without a zone is local.
    """
    if re.fullmatch("[0-9]{9,10}", text):
        return int(text)
    if (age := parse_duration(text.removesuffix("ago"))) is not None:
        return time.time() - age
    days_back = {"today": 0, "yesterday": 1}.get(text.strip().lower())
    if days_back is not None:
        text = (datetime.date.today() - datetime.timedelta(days_back)).isoformat()
    with contextlib.suppress(ValueError, OverflowError, OSError):
        return datetime.datetime.fromisoformat(text.strip()).timestamp()
    raise InvalidError(
        f"{text!r:.60} is not a time. Give an age such as 2h or 7d, today, yesterday, or a date "
        "such as 2026-03-01 or 2026-03-01T14:30."
    )
