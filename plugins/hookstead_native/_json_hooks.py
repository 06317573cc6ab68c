"""Firing one event at the hooks of Claude Code and Codex, which share a protocol."""

import asyncio
import contextlib
import functools
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead import ToolCall, ToolResult

from . import _choice, _handlers, _transcript
from ._caller import Caller
from ._hook_files import Handler
from ._replies import Reply
from ._views import Json, View

_BACKGROUND_GRACE = 5.0
_AT_ONCE = 32
"""A patch makes a run for each of its files, and each run holds pipes and threads."""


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
    declared = _choice.declared(caller)
    replies = [
        Reply(hook=f"file {source.path}", failure=fault)
        for source, fault in declared.faults
        if caller.runs(source.client)
    ]
    handlers = [each for each in declared.handlers if _choice.listens(each, event, result)]
    runs = await _choice.choose(caller, handlers, fields, call)
    chosen = [(handler, view) for handler, view in runs if handler.label not in skip]
    if not chosen:
        return replies

    transcript = await _transcript.write(caller, fields.get("last_assistant_message"))
    common = {**fields, **_common_fields(caller, transcript)}
    slots, waited = asyncio.Semaphore(_AT_ONCE), []
    for handler, view in chosen:
        payload = {
            **common,
            "hook_event_name": handler.event,
            **_tool_fields(handler, view, result),
        }
        run = functools.partial(_run, handler, payload, view, caller, slots)
        if handler.options.get("async") is True:
            task = asyncio.create_task(_in_background(run, caller))
            caller.memory.background[task] = caller.session.id
            task.add_done_callback(caller.memory.background.pop)
        else:
            waited.append(run())
    return replies + await asyncio.gather(*waited)


async def finish_background(caller: Caller) -> None:
    """Give a session's `async` hooks a moment to finish, and end those that do not."""
    running = caller.memory.background
    if tasks := [task for task, session in running.items() if session == caller.session.id]:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*tasks), _BACKGROUND_GRACE)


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


async def _run(
    handler: Handler, payload: Json, view: View | None, caller: Caller, slots: asyncio.Semaphore
) -> Reply:
    async with slots:
        reply = await _handlers.run(handler, payload, view, caller)
    if (handler.source.client, handler.event) == ("codex", "PostToolUse") and reply.block:
        # There a block's reason takes the result's place, which is how its hooks redact.
        return evolve(reply, block=None, text=reply.block)
    return reply


async def _in_background(run: Callable[[], Awaitable[Reply]], caller: Caller) -> None:
    reply = await run()
    # The call that started it is over, so only the log is left.
    caller.report(Reply(hook=reply.hook, failure=reply.failure))
    if reply.message:
        caller.log.warning(reply.message)
