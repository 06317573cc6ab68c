"""The figures of a day or a week. Each is counted by the query that lists its calls."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, TypeVar

from attrs import frozen

from .._stores.call_filters import Group, group_tests
from .._stores.call_log import CallLog
from .._values.allowances import plugin_of
from .._values.call_log import NO_RULE, CallQuery, parse_query

Span = Literal["day", "week"]
Name = TypeVar("Name", str, tuple[str, str])

_PERIODS = {"day": (24, 3600), "week": (28, 6 * 3600)}
"""How many periods a span has, and their length in seconds."""
_STOPPED, _OVERRIDDEN = "deny,ask", "overridden,approved"
_TOP = 20


@frozen
class Figure:
    count: int
    query: Mapping[str, str]
    """The parameters with which `GET /calls` finds these calls."""


@frozen
class RuleFigure(Figure):
    plugin: str
    rule: str


@frozen
class ProjectFigure(Figure):
    project: str


@frozen
class Period:
    start: int
    calls: Figure
    stopped: Figure


@frozen(kw_only=True)
class Overview:
    since: int
    until: int
    calls: Figure
    denied: Figure
    asked: Figure
    shadow: Figure
    overridden: Figure
    periods: tuple[Period, ...]
    stops_by_rule: tuple[RuleFigure, ...]
    stops_by_project: tuple[ProjectFigure, ...]
    overridden_rules: tuple[RuleFigure, ...]
    """Those whose calls a person has allowed or approved."""
    shadow_rules: tuple[RuleFigure, ...]


async def overview(log: CallLog, span: Span) -> Overview:
    count, length = _PERIODS[span]
    now = int(time.time())
    starts = [(now // length - back) * length for back in reversed(range(count))]
    parts = []
    # One query for each period, so that new calls are stored in between.
    for since, until in zip(starts, [*starts[1:], now + 1], strict=True):
        parts.append(_Tally(since, until, await log.counts(CallQuery(since=since, until=until))))

    whole = _Tally(starts[0], now + 1, [each for part in parts for each in part.counts])
    return Overview(
        since=whole.since,
        until=whole.until,
        calls=whole.figure(),
        denied=whole.figure(decision="deny"),
        asked=whole.figure(decision="ask"),
        shadow=whole.figure(decision="shadow"),
        overridden=whole.figure(decision=_OVERRIDDEN),
        periods=tuple(Period(p.since, p.figure(), p.figure(decision=_STOPPED)) for p in parts),
        stops_by_rule=whole.by_rule(_STOPPED),
        stops_by_project=whole.by_project(_STOPPED),
        overridden_rules=whole.by_rule(_OVERRIDDEN),
        shadow_rules=whole.by_rule("shadow"),
    )


@frozen
class _Tally:
    """The calls of a stretch of time, counted by group."""

    since: int
    until: int
    counts: Sequence[tuple[Group, int]]

    def figure(self, **filters: str) -> Figure:
        fits = _matcher(filters)
        return Figure(sum(n for group, n in self.counts if fits(group)), self._query(**filters))

    def by_project(self, decision: str) -> tuple[ProjectFigure, ...]:
        totals = Counter[str]()
        for group, count in self._having(decision):
            totals[group["project"]] += count
        return tuple(
            ProjectFigure(count, self._query(decision=decision, root=project), project)
            for project, count in _top(totals)
        )

    def by_rule(self, decision: str) -> tuple[RuleFigure, ...]:
        def filters(plugin: str, rule: str) -> dict[str, str]:
            return {"decision": decision, "plugin": plugin, "rule": rule or NO_RULE}

        totals = Counter[tuple[str, str]]()
        for group, count in self._having(decision):
            for names in {(plugin_of(source), rule) for source, rule, _ in group["rules"]}:
                if _matcher(filters(*names))(group):
                    totals[names] += count
        return tuple(
            RuleFigure(count, self._query(**filters(*names)), *names)
            for names, count in _top(totals)
        )

    def _having(self, decision: str) -> Iterable[tuple[Group, int]]:
        fits = _matcher({"decision": decision})
        return ((group, count) for group, count in self.counts if fits(group))

    def _query(self, **filters: str) -> dict[str, str]:
        return {"since": str(self.since), "until": str(self.until), **filters}


def _top(totals: Counter[Name]) -> list[tuple[Name, int]]:
    """Equal counts go by name, so that a list does not shuffle from one look to the next."""
    return sorted(totals.items(), key=lambda item: (-item[1], item[0]))[:_TOP]


def _matcher(filters: Mapping[str, str]) -> Callable[[Group], bool]:
    tests = group_tests(parse_query(**filters))
    return lambda group: all(test(group) for test in tests)
