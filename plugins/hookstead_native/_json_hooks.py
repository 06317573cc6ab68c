"""Firing one event at the hooks of Claude Code and Codex, which share a protocol."""

import asyncio
import contextlib
import functools
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from attrs import evolve

import _hookstead_processes as processes
from hookstead import HooksteadError, ToolCall, ToolResult

from . import _handlers, _sources, _transcript
from ._caller import Caller
from ._hook_files import Handler
from ._judges import JUDGES, is_judge
from ._matchers import Subject, matches
from ._replies import Reply
from ._views import Json, View, views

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
_BACKGROUND_GRACE = 5.0
_LIST_SOURCE_LIST = r"""env -0; printf '\0'; . "$HOOK_ENV_FILE" >/dev/null; env -0"""


async def fire(
    caller: Caller,
    event: str,
    fields: Json,
    call: ToolCall | None = None,
    result: ToolResult | None = None,
    *,
    skip: Collection[str] = (),
) -> list[Reply]:
    """Run the matching handlers side by side, as at home. The replies are in the files' order."""
    declared = _declared(caller)
    replies = [
        Reply(hook=f"file {source.path}", failure=fault)
        for source, fault in declared.faults
        if caller.runs(source.client)
    ]
    handlers = [each for each in declared.handlers if _listens(each, event, result)]
    chosen = [run for run in _choose(caller, handlers, fields, call) if run[0].label not in skip]
    if not chosen:
        return replies

    transcript = await _transcript.write(caller, fields.get("last_assistant_message"))
    common = {**fields, **_common_fields(caller, transcript)}
    waited = []
    for handler, view in chosen:
        payload = {
            **common,
            "hook_event_name": handler.event,
            **_tool_fields(handler, view, result),
        }
        if handler.options.get("async") is True:
            task = asyncio.create_task(_in_background(handler, payload, view, caller))
            caller.memory.background[task] = caller.session.id
            task.add_done_callback(caller.memory.background.pop)
        else:
            waited.append(_run(handler, payload, view, caller))
    return replies + await asyncio.gather(*waited)


async def variables(caller: Caller) -> list[Reply]:
    """Return what SessionStart hooks have exported in `CLAUDE_ENV_FILE`."""
    file = caller.file(_handlers.ENV_SUFFIX)
    if not file.exists() or not file.stat().st_size:
        return []
    try:
        done = await processes.run(
            _LIST_SOURCE_LIST,
            cwd=caller.session.cwd,
            env=caller.session.environ,
            extra_env={"HOOK_ENV_FILE": str(file)},
            timeout=10,
            merge=False,
            limit=4_000_000,
        )
        if not done.ok or done.truncated:
            raise HooksteadError(f"the shell could not read it. {done.stderr[-500:]}")
    except HooksteadError as error:
        return [Reply(hook=f"file {file}", failure=str(error))]
    before, _, after = done.stdout.partition("\0\0")
    changed = {*after.split("\0")} - {*before.split("\0"), ""}
    return [Reply(hook=f"file {file}", variables=dict(line.split("=", 1) for line in changed))]


async def finish_background(caller: Caller) -> None:
    """Give a session's `async` hooks a moment to finish, and end those that do not."""
    running = caller.memory.background
    if tasks := [task for task, session in running.items() if session == caller.session.id]:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*tasks), _BACKGROUND_GRACE)


def _declared(caller: Caller) -> _sources.Declared:
    plugins = tuple(
        caller.user_home / folder.removeprefix("~/") for folder in caller.settings.claude_plugins
    )
    key = (*_sources.client_folders(caller.session.environ), caller.project, plugins)
    known = caller.memory.declared.get(key)
    if known is None or not known.is_current:
        known = caller.memory.declared[key] = _sources.load(*key)
    return known


def _listens(handler: Handler, event: str, result: ToolResult | None) -> bool:
    # Codex has one event for every result, and Claude Code another for failures.
    if result and result.status != "success" and handler.source.client == "claude-code":
        return handler.event == "PostToolUseFailure"
    return handler.event == event


def _choose(
    caller: Caller, handlers: list[Handler], fields: Json, call: ToolCall | None
) -> Iterator[tuple[Handler, View | None]]:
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
            if (identity, index) in done or not _applies(handler, fields, view, caller):
                continue
            if claimed.setdefault(identity, client) != client or not caller.runs(client):
                continue
            done.add((identity, index))
            if handler.options.get("once") is not True or caller.first_time(handler.label):
                yield handler, view


def _applies(handler: Handler, fields: Json, view: View | None, caller: Caller) -> bool:
    if view is None and handler.condition:
        return False
    if view is None and handler.event not in _MATCHED_FIELDS:
        return True
    names = view.names if view else (Path(str(fields.get(_MATCHED_FIELDS[handler.event]))).name,)
    subject = Subject(names, caller.root, caller.user_home, view)
    return matches(handler.matcher, subject) and matches(handler.condition, subject)


def _common_fields(caller: Caller, transcript: Path) -> dict[str, Any]:
    session = caller.session
    fields = {
        "session_id": session.parent or session.id,
        "transcript_path": str(transcript),
        "cwd": session.cwd,
        "permission_mode": "default",
    }
    if session.parent:
        fields |= {"agent_id": session.id, "agent_transcript_path": str(transcript)}
        fields["agent_type"] = session.agent
    return fields


def _tool_fields(handler: Handler, view: View | None, result: ToolResult | None) -> Json:
    if view is None:
        return {}
    fields = {"tool_name": view.name, "tool_input": view.input, "tool_use_id": view.call.id}
    if result is None:
        return fields
    if handler.event == "PostToolUseFailure":
        return {**fields, "error": result.text, "is_interrupt": False}
    return {**fields, "tool_response": view.response(result, handler.source.client)}


async def _run(handler: Handler, payload: Json, view: View | None, caller: Caller) -> Reply:
    reply = await _handlers.run(handler, payload, view, caller)
    if (handler.source.client, handler.event) == ("codex", "PostToolUse") and reply.block:
        # There a block's reason takes the result's place, which is how its hooks redact.
        return evolve(reply, block=None, text=reply.block)
    return reply


async def _in_background(
    handler: Handler, payload: Json, view: View | None, caller: Caller
) -> None:
    reply = await _handlers.run(handler, payload, view, caller)
    # The call that started it is over, so only the log is left.
    caller.report(Reply(hook=reply.hook, failure=reply.failure))
    if reply.message:
        caller.log.warning(reply.message)
