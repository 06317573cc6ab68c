"""A query for calls, as a test of their groups and as SQL."""

import functools
import json
import os.path
from collections.abc import Callable, Mapping
from typing import Any

from .._values.allowances import plugin_of
from .._values.call_log import DECISIONS, NO_RULE, CallQuery
from .._values.cursors import entry_before
from .._values.errors import InvalidError
from .._values.operations import check_choice
from .call_rows import position_at, searchable
from .database import FAMILY, Database, family_of, in_list, like_escaped
from .schema import storable

Group = Mapping[str, Any]
"""What some calls have in common: all that a filter asks about, but their text and time."""

_MAX_QUERY, _MAX_WORDS = 2000, 50


def all_groups(database: Database) -> dict[int, Group]:
    rows = database.execute("SELECT number, body FROM call_groups")
    return {number: json.loads(body) for number, body in rows}


def _words(text: str) -> list[str]:
    """Return the words of a search, each of which must occur in a `searchable` text."""
    words = searchable(text[: _MAX_QUERY + 1]).split()
    if len(text) > _MAX_QUERY or len(words) > _MAX_WORDS:
        raise InvalidError(f"Search for up to {_MAX_WORDS} words and {_MAX_QUERY:,} characters.")
    return words


def conditions(database: Database, query: CallQuery) -> tuple[str, list[Any]]:
    """Return SQL for the table `call_texts`, with its parameters."""
    parameters = [f"%{like_escaped(word)}%" for word in _words(query.text)]
    parts = ["text LIKE ? ESCAPE '!'"] * len(parameters)
    if tests := group_tests(query):
        groups = all_groups(database).items()
        fitting = [number for number, group in groups if all(test(group) for test in tests)]
        parts.append(f"call_group IN {in_list(fitting)}")
    if query.since is not None:
        parts.append(f"position >= {position_at(query.since)}")
    if query.until is not None:
        parts.append(f"position < {position_at(query.until)}")

    of_calls = []
    if query.changed_after is not None:
        of_calls.append(f"changed > {entry_before(query.changed_after)}")
    if query.thread is not None:
        of_calls.append(f"thread IN (SELECT number FROM threads WHERE {FAMILY})")
        parameters += family_of(storable(query.thread))
    if of_calls:
        parts.append(f"position IN (SELECT position FROM calls WHERE {' AND '.join(of_calls)})")
    return " AND ".join(parts) or "TRUE", parameters


def group_tests(query: CallQuery) -> list[Callable[[Group], bool]]:
    """Return the tests that the group of a call must pass."""
    for decision in query.decisions:
        check_choice("decision", decision, *DECISIONS)

    real_path = functools.cache(os.path.realpath)

    def has_decision(group: Group) -> bool:
        outcomes = {outcome for *_, outcome in group["rules"]}
        return not _decisions(group, outcomes).isdisjoint(query.decisions)

    def has_rule(group: Group) -> bool:
        outcomes = {
            outcome
            for source, rule, outcome in group["rules"]
            if query.rule == (rule or NO_RULE) and query.plugin in (None, "", plugin_of(source))
        }
        decisions = _decisions(group, outcomes)
        if outcomes.isdisjoint(("deny", "ask")):  # Another rule stopped it, if any did.
            decisions -= {"deny", "ask", "approved"}
        return bool(outcomes) and not decisions.isdisjoint(query.decisions or DECISIONS)

    def is_in_project(group: Group) -> bool:
        folder, cwd = f"{(query.project or '').rstrip('/')}/", group["cwd"]
        if not folder.startswith("/"):
            return f"/{folder}" in f"{cwd}/"
        return any(f"{form}/".startswith(folder) for form in (cwd, real_path(cwd)))

    tests: list[tuple[object, Callable[[Group], bool]]] = [
        (query.decisions, has_decision),
        (query.project, is_in_project),
        (query.root, lambda group: query.root == group["project"]),
        (query.plugin, lambda group: query.plugin in group["plugins"]),
        (query.rule, has_rule),
        (query.runtime, lambda group: query.runtime == group["runtime"]),
        (query.member, lambda group: query.member == group["member"]),
    ]
    return [test for given, test in tests if given]


def _decisions(group: Group, outcomes: set[str]) -> set[str]:
    """A rule's own `deny` or `ask` may have lost to a stricter one, so those go by the call's."""
    approved = ["approved"] * group["is_approved"]
    return {group["decision"], *approved, *outcomes - {"deny", "ask"}}
