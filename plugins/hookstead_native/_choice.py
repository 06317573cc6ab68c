"""Which of the declared handlers run for one event, and on which view of its call."""

import asyncio
import functools
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from hookstead import HooksteadError, ToolCall, ToolResult

from . import _sources
from ._caller import Caller
from ._hook_files import Handler
from ._judges import JUDGES, is_judge
from ._matchers import Subject, matches, miscased
from ._views import Json, View, views

Run = tuple[Handler, View | None]

# The field that an event's matchers test. At the other events with no tool, they are ignored.
_MATCHED_FIELDS = {
    "SessionStart": "source",
    "SessionEnd": "reason",
    "SubagentStart": "agent_type",
    "SubagentStop": "agent_type",
    "PreCompact": "trigger",
    "PostCompact": "trigger",
    "Notification": "notification_type",
    "ConfigChange": "source",
    "FileChanged": "file_path",
    "InstructionsLoaded": "load_reason",
    "PermissionRequest": "tool_name",
    "PermissionDenied": "tool_name",
}


def declared(caller: Caller) -> _sources.Declared:
    plugins = tuple(
        caller.user_home / folder.removeprefix("~/") for folder in caller.settings.claude_plugins
    )
    key = (*_sources.client_folders(caller.session.environ), caller.project, plugins)
    known = caller.memory.declared.get(key)
    if known is None or not known.is_current:
        known = caller.memory.declared[key] = _sources.load(*key)
    return known


def listens(handler: Handler, event: str, result: ToolResult | None) -> bool:
    # Codex has one event for every result, and Claude Code another for failures.
    if result and result.status != "success" and handler.source.client == "claude-code":
        return handler.event == "PostToolUseFailure"
    return handler.event == event


async def choose(
    caller: Caller, handlers: list[Handler], fields: Json, call: ToolCall | None
) -> list[Run]:
    if not handlers:
        return []
    # Off the event loop, since a matcher can be slow, and a command long.
    runs = await asyncio.to_thread(lambda: list(_runs(caller, handlers, fields, call)))
    return [
        (handler, view)
        for handler, view in runs
        if handler.options.get("once") is not True or caller.first_time(handler.label)
    ]


def _runs(
    caller: Caller, handlers: list[Handler], fields: Json, call: ToolCall | None
) -> Iterator[Run]:
    """Yield each run. A hook that is declared twice runs once, and not at all if the client
    that is calling has it too."""
    session = caller.session
    claimed: dict[tuple[str, ...], str] = {}
    done: set[tuple[tuple[str, ...], int]] = set()

    @functools.cache
    def views_for(client: str) -> list[View] | list[None]:
        return views(call, session, client) if call else [None]

    for handler in sorted(handlers, key=lambda each: each.source.client != session.runtime):
        client, identity = handler.source.client, handler.identity
        if client != session.runtime and not caller.runs(client):
            continue
        if handler.type in JUDGES and is_judge(session):
            continue  # A judge's own calls would summon another judge, without end.
        for index, view in enumerate(views_for(client)):
            if (identity, index) in done or not (run := _match(handler, fields, view, caller)):
                continue
            if claimed.setdefault(identity, client) != client or not caller.runs(client):
                continue
            done.add((identity, index))
            yield run


def _match(handler: Handler, fields: Json, view: View | None, caller: Caller) -> Run | None:
    """A handler whose matcher gives no verdict fails, as one does whose matcher is not valid."""
    if view is None and handler.condition:
        return None
    if view is None and handler.event not in _MATCHED_FIELDS:
        return handler, view
    names = view.names if view else (Path(str(fields.get(_MATCHED_FIELDS[handler.event]))).name,)
    subject = Subject(names, caller.root, caller.user_home, view)

    for matcher in (handler.matcher, handler.condition):
        try:
            if matches(matcher, subject):
                continue
        except HooksteadError as error:
            return evolve(handler, fault=str(error)), view
        if (name := miscased(matcher, names)) and caller.runs(handler.source.client):
            caller.warn_once(
                f"The hook {handler.label} does not run for {name!r:.80}, since case counts in a "
                "matcher. Spell it that way."
            )
        return None
    return handler, view
