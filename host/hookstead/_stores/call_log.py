"""Searching the calls of the whole journal, through their index."""

import functools
import json
import os.path
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from typing import Any

from .. import events
from .._values.call_log import (
    DECISIONS,
    CallPage,
    CallQuery,
    CallSummary,
    LoggedCall,
    RuleCount,
    RuleOutcome,
)
from .._values.errors import InvalidError, StoreError
from .._values.operations import check_choice
from . import call_index
from .call_rows import call_in, position_at, searchable
from .database import FAMILY, Database, Row, family_of, like_escaped
from .schema import storable
from .worker import Worker

Group = Mapping[str, Any]
Progress = Callable[[int, int], None]

_MAX_QUERY, _MAX_WORDS = 2000, 50
_DETAILS = (
    "SELECT calls.position, calls.id, call_id, calls.body, call_groups.body, entries.body, "
    "threads.id FROM calls JOIN call_texts ON calls.position = call_texts.position "
    "JOIN call_groups ON call_group = call_groups.number JOIN entries ON entry = cursor "
    "JOIN threads ON calls.thread = threads.number"
)


class CallLog:
    """Call `catch_up` first. A query sees only the calls that are in the index."""

    def __init__(self, database: Database, worker: Worker) -> None:
        self._database, self._submit = database, worker.submit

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

    async def page(self, query: CallQuery, limit: int, before: str | None = None) -> CallPage:
        """Return the newest calls that fit. `before` is an earlier page's `next`."""
        if before is not None and not (re.fullmatch("[0-9]{1,19}", before) and int(before) < 2**63):
            raise InvalidError("`before` takes the `next` of an earlier page.")

        def read() -> CallPage:
            where, parameters = self._conditions(query, self._groups)
            where += f" AND position < {int(before)}" if before else ""
            sql = f"SELECT position FROM call_texts WHERE {where} ORDER BY position DESC LIMIT ?"
            positions = [each for (each,) in self._database.execute(sql, [*parameters, limit])]
            is_full = 0 < limit == len(positions)
            return CallPage(self._calls(positions), str(positions[-1]) if is_full else None)

        return await self._submit(read)

    async def summary(self, query: CallQuery) -> CallSummary:
        """Count the calls that fit, and what came of each rule in them."""

        def read() -> tuple[Mapping[int, Group], list[Row]]:
            groups = self._groups()
            where, parameters = self._conditions(query, lambda: groups)
            sql = f"SELECT call_group, count(*) FROM call_texts WHERE {where} GROUP BY call_group"
            return groups, self._database.execute(sql, parameters)

        groups, rows = await self._submit(read)
        counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        for number, count in rows:
            for plugin, rule, outcome in groups[number]["rules"] if number in groups else ():
                counts[plugin, rule][outcome] += count
        ordered = sorted(counts.items(), key=lambda item: (-item[1].total(), item[0]))
        rules = (RuleCount(plugin=plugin, rule=rule, **each) for (plugin, rule), each in ordered)
        return CallSummary(sum(count for _, count in rows), tuple(rules))

    async def starting_with(self, prefix: str, limit: int) -> tuple[LoggedCall, ...]:
        """Return the newest calls whose ids have a prefix."""
        if not re.fullmatch("[0-9a-f]{1,12}", prefix):
            return ()
        sql = "SELECT position FROM calls WHERE id >= ? AND id < ? ORDER BY position DESC LIMIT ?"

        def read() -> tuple[LoggedCall, ...]:
            rows = self._database.execute(sql, (prefix, f"{prefix}g", limit))
            return self._calls([position for (position,) in rows])

        return await self._submit(read)

    async def names(self) -> dict[str, set[str]]:
        """Return the values that calls have, by the name of a query's field."""
        groups = (await self._submit(self._groups)).values()
        return {
            "plugin": {name for group in groups for name in group["plugins"]},
            "rule": {rule for group in groups for _, rule, _ in group["rules"] if rule},
            "runtime": {group["runtime"] for group in groups},
            "member": {group["member"] for group in groups if group["member"]},
        }

    async def stop_of(self, call: LoggedCall) -> events.ToolStopped | None:
        """Return the event that says why a call was stopped, if it was."""

        def read() -> events.ToolStopped | None:
            execute = self._database.execute
            sql = "SELECT body FROM calls WHERE id = ? ORDER BY position DESC LIMIT 1"
            cursors = [json.loads(body).get("stop", 0) for (body,) in execute(sql, (call.id,))]
            rows = execute("SELECT body FROM entries WHERE cursor = ?", cursors or [0])
            return json.loads(rows[0][0])["data"] if rows else None

        return await self._submit(read)

    def _groups(self) -> Mapping[int, Group]:
        rows = self._database.execute("SELECT number, body FROM call_groups")
        return {number: json.loads(body) for number, body in rows}

    def _conditions(
        self, query: CallQuery, groups: Callable[[], Mapping[int, Group]]
    ) -> tuple[str, list[Any]]:
        """Return SQL for the table `call_texts`, with its parameters."""
        words = searchable(query.text[: _MAX_QUERY + 1]).split()
        if len(query.text) > _MAX_QUERY or len(words) > _MAX_WORDS:
            raise InvalidError(
                f"Search for up to {_MAX_WORDS} words and {_MAX_QUERY:,} characters."
            )
        conditions = ["text LIKE ? ESCAPE '!'"] * len(words)
        parameters = [f"%{like_escaped(word)}%" for word in words]
        if tests := _group_tests(query):
            fitting = [n for n, group in groups().items() if all(test(group) for test in tests)]
            conditions.append(f"call_group IN ({', '.join(map(str, fitting)) or '0'})")
        if query.since is not None:
            conditions.append(f"position >= {position_at(query.since)}")
        if query.until is not None:
            conditions.append(f"position < {position_at(query.until)}")
        if query.thread is not None:
            threads = f"SELECT number FROM threads WHERE {FAMILY}"
            conditions.append(
                f"position IN (SELECT position FROM calls WHERE thread IN ({threads}))"
            )
            parameters += family_of(storable(query.thread))
        return " AND ".join(conditions) or "TRUE", parameters

    def _calls(self, positions: list[int]) -> tuple[LoggedCall, ...]:
        listed = ", ".join(map(str, positions)) or "0"
        sql = f"{_DETAILS} WHERE calls.position IN ({listed}) ORDER BY calls.position DESC"
        return tuple(_logged(*row[1:]) for row in self._database.execute(sql))


def _group_tests(query: CallQuery) -> list[Callable[[Group], object]]:
    for decision in query.decisions:
        check_choice("decision", decision, *DECISIONS)

    real_path = functools.cache(os.path.realpath)

    def has_decision(group: Group) -> bool:
        # A rule's own `deny` or `ask` may have lost to a stricter one, so those go by the call's.
        outcomes = {outcome for *_, outcome in group["rules"]} - {"deny", "ask"}
        return not {group["decision"], *outcomes}.isdisjoint(query.decisions)

    def is_in_project(group: Group) -> bool:
        folder, cwd = f"{(query.project or '').rstrip('/')}/", group["cwd"]
        if not folder.startswith("/"):
            return f"/{folder}" in f"{cwd}/"
        return any(f"{form}/".startswith(folder) for form in (cwd, real_path(cwd)))

    tests: list[tuple[object, Callable[[Group], object]]] = [
        (query.decisions, has_decision),
        (query.project, is_in_project),
        (query.plugin, lambda group: query.plugin in group["plugins"]),
        (query.rule, lambda group: any(query.rule == rule for _, rule, _ in group["rules"])),
        (query.runtime, lambda group: query.runtime == group["runtime"]),
        (query.member, lambda group: query.member == group["member"]),
    ]
    return [test for given, test in tests if given]


def _logged(id: str, call_id: str, own: str, shared: str, entry: str, thread: str) -> LoggedCall:
    row, group = json.loads(own), json.loads(shared)
    call = call_in(json.loads(entry), call_id)
    kind, args = call.get("kind", "other"), call.get("args", {})
    command = args.get("command") if kind == "shell" else None
    return LoggedCall(
        id=id,
        time=row["time"],
        thread=thread,
        call_id=call_id,
        runtime=group["runtime"],
        member=group["member"],
        cwd=group["cwd"],
        name=call["name"],
        kind=kind,
        command=command if isinstance(command, str) else "",
        args=args,
        paths=tuple(call.get("paths", ())),
        decision=group["decision"],
        reason=row.get("reason", ""),
        plugins=tuple(group["plugins"]),
        rules=tuple(RuleOutcome(plugin=p, rule=r, outcome=o) for p, r, o in group["rules"]),
        status=row.get("status"),
        by=row.get("by"),
    )
