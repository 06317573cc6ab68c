"""Firing one event at the hooks of Claude Code and Codex, which share a protocol."""

import asyncio
import contextlib
import functools
from collections import deque
from collections.abc import Awaitable, Callable, Collection
from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead import ToolCall, ToolResult, TurnInfo

from . import _handlers, _selection, _transcript
from ._context import NativeContext
from ._hook_files import NativeHandler
from ._replies import HookReply
from ._translation import Json, TranslatedCall

_BACKGROUND_GRACE = 5.0
_MAX_CONCURRENT = 32
"""A patch makes a run for each of its files, and each run holds pipes and threads."""
_MAX_LATE = 100
_TURN_KEYS = {"claude-code": "prompt_id", "codex": "turn_id"}


async def fire(
    ctx: NativeContext,
    event: str,
    fields: Json,
    call: ToolCall | None = None,
    result: ToolResult | None = None,
    *,
    skip: Collection[str] = (),
) -> list[HookReply]:
    """Run the matching handlers concurrently, as the clients do. Replies are in file order."""
    declared = _selection.declared(ctx)
    replies = [
        HookReply(hook=f"file {source.path}", failure=fault)
        for source, fault in declared.faults
        if ctx.runs_hooks_of(source.client)
    ]
    handlers = [each for each in declared.handlers if _selection.handles(each, event, result)]
    runs = await _selection.select(ctx, handlers, fields, call)
    chosen = [(handler, translated) for handler, translated in runs if handler.label not in skip]
    if not chosen:
        return replies

    transcript = await _transcript.write(ctx, fields.get("last_assistant_message"))
    turn = await ctx.thread.get_turn()
    common = {**fields, **_common_fields(ctx, turn, transcript)}
    semaphore = asyncio.Semaphore(_MAX_CONCURRENT)
    foreground = []
    for handler, translated in chosen:
        payload = {
            **common,
            _TURN_KEYS[handler.source.client]: turn.id or ctx.session.id,
            "hook_event_name": handler.event,
            **_tool_fields(handler, translated, result),
        }
        run = functools.partial(_run, handler, payload, translated, ctx, semaphore)
        if handler.options.get("async") is True:
            task = asyncio.create_task(_in_background(handler, run, ctx))
            ctx.memory.background[task] = ctx.session.id
            task.add_done_callback(ctx.memory.background.pop)
        else:
            foreground.append(run())
    return replies + await asyncio.gather(*foreground)


def take_late(ctx: NativeContext) -> list[HookReply]:
    """Return, once, what the session's finished `async` hooks have for the model."""
    return list(ctx.memory.late.pop(ctx.session.id, ()))


async def finish_background(ctx: NativeContext) -> None:
    """Give a session's `async` hooks a moment to finish, and end those that do not."""
    running = ctx.memory.background
    if tasks := [task for task, session in running.items() if session == ctx.session.id]:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(asyncio.gather(*tasks), _BACKGROUND_GRACE)


def _common_fields(ctx: NativeContext, turn: TurnInfo, transcript: Path) -> dict[str, Any]:
    session, model = ctx.session, turn.model or "unknown"
    fields = {
        "session_id": session.parent or session.id,
        "transcript_path": str(transcript),
        "cwd": session.cwd,
        # The clients name a model without its provider.
        "model": model.split(":", 1)[-1] if session.runtime == "hookstead" else model,
        "permission_mode": turn.permission_mode or "default",
    }
    if session.parent:
        fields |= {"agent_id": session.id, "agent_transcript_path": str(transcript)}
        fields["agent_type"] = session.agent
    return fields


def _tool_fields(
    handler: NativeHandler, translated: TranslatedCall | None, result: ToolResult | None
) -> Json:
    if translated is None:
        return {}
    fields = {
        "tool_name": translated.name,
        "tool_input": translated.input,
        "tool_use_id": translated.call.id,
    }
    if result is None:
        return fields
    if handler.event == "PostToolUseFailure":
        return {**fields, "error": result.text, "is_interrupt": False}
    return {**fields, "tool_response": translated.response(result, handler.source.client)}


async def _run(
    handler: NativeHandler,
    payload: Json,
    translated: TranslatedCall | None,
    ctx: NativeContext,
    semaphore: asyncio.Semaphore,
) -> HookReply:
    async with semaphore:
        reply = await _handlers.run(handler, payload, translated, ctx)
    match handler.source.client, handler.event:
        case "codex", "PostToolUse" if reply.block:
            # In Codex a block's reason replaces the result, which is how its hooks redact.
            return evolve(reply, block=None, text=reply.block)
        case "codex", "Stop" | "SubagentStop":
            return evolve(reply, context="")  # In Codex only a block sends the agent back.
    return reply


async def _in_background(
    handler: NativeHandler, run: Callable[[], Awaitable[HookReply]], ctx: NativeContext
) -> None:
    """Run an `async` hook. Its event has been answered by then, so its reply can only inform."""
    reply = await run()
    ctx.report(HookReply(hook=reply.hook, failure=reply.failure, ignored=reply.ignored))
    if reply.message:
        ctx.thread.notify(reply.message)

    texts = [
        reply.context,
        reply.message if handler.source.client == "claude-code" else None,
        reply.block if handler.options.get("asyncRewake") is True else None,
    ]
    if context := "\n\n".join(filter(None, texts)):
        late = ctx.memory.late.get(ctx.session.id) or deque(maxlen=_MAX_LATE)
        late.append(HookReply(hook=reply.hook, context=context))
        ctx.memory.late[ctx.session.id] = late
