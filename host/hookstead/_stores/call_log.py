"""Searching the calls of the whole journal, through their index."""

import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from .._values.api import WaitingCall
from .._values.call_log import CallFilters, CallPage, CallQuery, CallSummary, LoggedCall, RuleCount
from .._values.calls import Approval
from .._values.cursors import cursor_after, entry_before, numbered
from .._values.errors import InvalidError, NotFoundError, StoreError
from .._values.timeline import NoticePage, TimelinePage
from . import call_index
from .call_details import SHORT_TEXT, read_calls, read_records
from .call_filters import Group, all_groups, conditions
from .call_questions import describe
from .call_timeline import Timeline
from .database import Row
from .store import Store

Progress = Callable[[int, int], None]


class CallLog:
    """Call `catch_up` first. A query sees only the calls that are in the index."""

    def __init__(self, store: Store) -> None:
        self._database, self._submit = store.database, store.submit

    async def catch_up(self, progress: Progress = lambda done, total: None) -> StoreError | None:
        """Index the new entries. If that fails but there is an index to search, return why."""
        database = self._database

        def span() -> tuple[int | None, int]:
            ((last,),) = database.execute("SELECT coalesce(max(cursor), 0) FROM entries")
            return call_index.indexed_up_to(database), last

        first, last = await self._submit(span)
        reached = first
        while reached is None or reached < last:
            before = reached
            try:  # A short transaction at a time, so that calls are stored in between.
                reached = await self._submit(
                    lambda: call_index.advance(database), writes=True, can_wait=False
                )
            except StoreError as error:
                if reached is None:
                    raise
                return error
            if reached == before:  # The newest entries have been deleted meanwhile.
                break
            if reached < last:
                progress(reached - (first or 0), last - (first or 0))
        return None

    async def page(
        self, query: CallQuery, limit: int, before: str | None = None, *, events: bool = False
    ) -> CallPage:
        """Return the newest calls that fit. `before` is an earlier page's `next`."""
        database = self._database

        def read() -> CallPage:
            cursor = cursor_after(call_index.indexed_up_to(database) or 0)
            where, parameters = conditions(database, query)
            where += "" if before is None else f" AND position < {_position(before)}"
            sql = f"SELECT position FROM call_texts WHERE {where} ORDER BY position DESC LIMIT ?"
            positions = [each for (each,) in database.execute(sql, [*parameters, limit])]
            calls = read_calls(database, positions, SHORT_TEXT if events else None)
            is_full = 0 < limit == len(positions)
            return CallPage(calls, str(positions[-1]) if is_full else None, cursor)

        return await self._submit(read)

    async def get(self, key: str) -> LoggedCall:
        """Return one call, with its events whole."""
        position = _position(key)
        for call in await self._submit(lambda: read_calls(self._database, [position], math.inf)):
            return call
        raise NotFoundError(f"There is no call {key}. Its thread may have been deleted.")

    async def counts(self, query: CallQuery) -> list[tuple[Group, int]]:
        """Count the calls that fit, by group."""

        def read() -> list[Row]:
            where, parameters = conditions(self._database, query)
            sql = f"SELECT call_group, count(*) AS calls FROM call_texts WHERE {where} GROUP BY 1"
            sql = f"SELECT body, calls FROM call_groups JOIN ({sql}) AS c ON call_group = number"
            return self._database.execute(sql, parameters)

        return [(json.loads(body), count) for body, count in await self._submit(read)]

    async def summary(self, query: CallQuery) -> CallSummary:
        """Count the calls that fit, and what came of each rule in them."""
        groups = await self.counts(query)
        counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for group, count in groups:
            for plugin, rule, outcome in group["rules"]:
                counts[plugin, rule][outcome] += count
        ordered = sorted(counts.items(), key=lambda item: (-item[1].total(), item[0]))
        rules = (RuleCount(plugin=plugin, rule=rule, **each) for (plugin, rule), each in ordered)
        return CallSummary(sum(count for _, count in groups), tuple(rules))

    async def starting_with(self, prefix: str, limit: int) -> tuple[LoggedCall, ...]:
        """Return the newest calls whose ids have a prefix."""
        if not re.fullmatch("[0-9a-f]{1,12}", prefix):
            return ()
        sql = "SELECT position FROM calls WHERE id >= ? AND id < ? ORDER BY position DESC LIMIT ?"

        def read() -> tuple[LoggedCall, ...]:
            rows = self._database.execute(sql, (prefix, f"{prefix}g", limit))
            return read_calls(self._database, [position for (position,) in rows])

        return await self._submit(read)

    async def filters(self) -> CallFilters:
        groups = (await self._submit(lambda: all_groups(self._database))).values()
        return CallFilters(
            plugins=_distinct(name for group in groups for name in group["plugins"]),
            rules=_distinct(rule for group in groups for _, rule, _ in group["rules"]),
            runtimes=_distinct(group["runtime"] for group in groups),
            members=_distinct(group["member"] for group in groups),
            projects=_distinct(group["project"] for group in groups),
        )

    async def timeline(
        self,
        thread: str,
        limit: int,
        *,
        before: int | None = None,
        after: int | None = None,
        around: str | None = None,
        changed_after: int | None = None,
    ) -> TimelinePage:
        """Return `limit` entries of a thread as items: by default, the last ones."""
        if sum(each is not None for each in (before, after, around, changed_after)) > 1:
            raise InvalidError("Give only one of before, after, around and changedAfter.")

        def read() -> TimelinePage:
            timeline = Timeline(self._database, thread, limit)
            if around is not None:
                return timeline.around(_position(around))
            if changed_after is not None:
                return timeline.changed_after(changed_after)
            return timeline.before(before) if after is None else timeline.after(after)

        return await self._submit(read)

    async def waiting(
        self, approvals: Iterable[Approval], deadlines: Mapping[str, float]
    ) -> list[WaitingCall]:
        """Describe approvals, the oldest question first. This needs no `catch_up`."""
        found = await self._submit(
            lambda: [describe(self._database, each, deadlines.get(each.id)) for each in approvals]
        )
        return sorted(filter(None, found), key=lambda each: each.asked)

    async def notices(self, limit: int, before: int | None = None) -> NoticePage:
        """Return the newest notices of all threads."""
        sql = "SELECT entry FROM call_notices WHERE entry <= ? ORDER BY entry DESC LIMIT ?"
        last = 2**62 if before is None else entry_before(before)

        def read() -> NoticePage:
            cursors = [entry for (entry,) in self._database.execute(sql, (last, limit))]
            records = reversed(read_records(self._database, cursors))
            found = tuple(event for record in records for event in numbered(record))
            return NoticePage(found, found[-1]["cursor"] if 0 < limit == len(found) else None)

        return await self._submit(read)


def _position(key: str) -> int:
    if re.fullmatch("[0-9]{1,19}", key) and int(key) < 2**63:
        return int(key)
    raise InvalidError(f"{key!r:.60} is not the `key` of a call, or the `next` of a page.")


def _distinct(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(sorted({name for name in names if name}))
