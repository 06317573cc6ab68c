"""Selecting the handlers that run for an event, each with its translation of the call."""

import asyncio
import functools
import re
from collections.abc import Iterator
from pathlib import Path

from attrs import evolve

from hookstead import HooksteadError, ToolCall, ToolResult

from . import _declared
from ._context import NativeContext
from ._evaluators import EVALUATORS, is_evaluator
from ._hook_files import NativeHandler
from ._matchers import MatchSubject, case_mismatch, matches
from ._translation import Json, TranslatedCall

Run = tuple[NativeHandler, TranslatedCall | None]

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
    "StopFailure": "error",
}


def declared(ctx: NativeContext) -> _declared.DeclaredHooks:
    plugins = tuple(
        ctx.user_home / folder.removeprefix("~/") for folder in ctx.settings.claude_plugins
    )
    key = (ctx.hook_files("claude-code"), ctx.hook_files("codex"), ctx.project, plugins)
    known = ctx.memory.declared.get(key)
    if known is None or not known.is_current:
        known = ctx.memory.declared[key] = _declared.load(*key)
    return known


def handles(handler: NativeHandler, event: str, result: ToolResult | None) -> bool:
    # Codex has one event for every result, and Claude Code another for failures.
    if result and result.status != "success" and handler.source.client == "claude-code":
        return handler.event == "PostToolUseFailure"
    return handler.event == event


async def select(
    ctx: NativeContext, handlers: list[NativeHandler], fields: Json, call: ToolCall | None
) -> list[Run]:
    if not handlers:
        return []
    # Off the event loop, since a matcher can be slow, and a command long.
    runs = await asyncio.to_thread(lambda: list(_runs(ctx, handlers, fields, call)))
    return [
        (handler, translated)
        for handler, translated in runs
        if handler.options.get("once") is not True or ctx.claim_once(handler.label)
    ]


def _runs(
    ctx: NativeContext, handlers: list[NativeHandler], fields: Json, call: ToolCall | None
) -> Iterator[Run]:
    """Yield each run. A duplicate hook runs once, or not at all if the calling client has it."""
    session = ctx.session
    owners: dict[tuple[str, ...], str] = {}
    done: set[tuple[tuple[str, ...], int]] = set()

    @functools.cache
    def translate_for(client: str) -> list[TranslatedCall] | list[None]:
        return ctx.translate(call, client) if call else [None]

    for handler in sorted(handlers, key=lambda each: each.source.client != session.runtime):
        client, identity = handler.source.client, handler.identity
        if client != session.runtime and not ctx.runs_hooks_of(client):
            continue
        if handler.type in EVALUATORS and is_evaluator(session):
            continue  # An evaluator's own calls would start another evaluator, without end.
        for index, translated in enumerate(translate_for(client)):
            if (identity, index) in done or not (run := _match(handler, fields, translated, ctx)):
                continue
            if owners.setdefault(identity, client) != client or not ctx.runs_hooks_of(client):
                continue
            done.add((identity, index))
            yield run


def _match(
    handler: NativeHandler, fields: Json, translated: TranslatedCall | None, ctx: NativeContext
) -> Run | None:
    """Return the run if the handler matches. A matcher that times out makes the handler fail."""
    if translated:
        names = translated.names
    elif handler.condition:
        return None
    elif field := _MATCHED_FIELDS.get(handler.event):
        names = (Path(str(fields.get(field))).name,)
    else:
        return handler, None
    subject = MatchSubject(names, ctx.root, ctx.user_home, ctx.session, translated)

    # In an `if`, the name of an MCP server stands for all its tools.
    condition = re.sub(r"^mcp__(?:(?!__)[\w-])+$", r"^\g<0>__", handler.condition)
    for matcher in (handler.matcher, condition):
        try:
            if matches(matcher, subject):
                continue
        except HooksteadError as error:
            return evolve(handler, fault=str(error)), translated
        if (name := case_mismatch(matcher, names)) and ctx.runs_hooks_of(handler.source.client):
            ctx.thread.notify(
                f"The hook {handler.label} does not run for {name!r:.80}, since case counts in a "
                "matcher. Spell it that way.",
                problem=True,
            )
        return None
    return handler, translated
