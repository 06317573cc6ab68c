"""Runs the hooks that a user wrote for Claude Code, Codex and OpenCode, in every runtime."""

from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead import (
    Agent,
    Allow,
    Amend,
    Ask,
    Compaction,
    Deny,
    Event,
    Patch,
    Rewrite,
    Session,
    ThreadState,
    ToolCall,
    ToolResult,
    TurnDecision,
    hookimpl,
)

from . import _answers, _events, _json_hooks, _judges, _opencode
from ._caller import Caller
from ._memory import Judged, forget
from ._settings import Settings

__all__ = ["Settings"]

# Each hook is held to its own timeout, and fails open. The host's would come first, and deny.
HOOK_TIMEOUT = 86_400

_END_REASONS = ("clear", "logout", "prompt_input_exit", "resume")


@hookimpl
async def session_start(
    source: str, session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> Patch | None:
    if _judges.is_judge(session):
        return None
    caller = Caller(session, thread, settings, home, log)
    caller.check_trust()
    if session.parent:
        replies = await _json_hooks.fire(caller, "SubagentStart", {"agent_type": session.agent})
    else:
        replies = await _json_hooks.fire(caller, "SessionStart", {"source": source})
    return _answers.start(caller, replies)


@hookimpl
async def session_end(
    source: str, session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> None:
    caller = Caller(session, thread, settings, home, log)
    if not session.parent:
        reason = source if source in _END_REASONS else "other"
        _answers.observed(caller, await _json_hooks.fire(caller, "SessionEnd", {"reason": reason}))
    await _json_hooks.finish_background(caller)


@hookimpl
async def turn_before(
    input: str, session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> Patch | None:
    if _judges.is_judge(session):
        return None
    caller = Caller(session, thread, settings, home, log)
    caller.check_trust()
    replies = await _opencode.prompt(caller, input)
    if not session.parent:
        replies += await _json_hooks.fire(caller, "UserPromptSubmit", {"prompt": input})
    return _answers.prompt(caller, replies)


@hookimpl
async def turn_after(
    text: str,
    attempt: int,
    session: Session,
    thread: ThreadState,
    settings: Settings,
    home: Path,
    log: Any,
) -> TurnDecision | None:
    if _judges.is_judge(session):
        return None
    caller = Caller(session, thread, settings, home, log)
    fields = {"stop_hook_active": attempt > 0, "last_assistant_message": text}
    if session.parent:
        fields["agent_type"] = session.agent
    replies = await _json_hooks.fire(caller, "SubagentStop" if session.parent else "Stop", fields)
    return _answers.stop(caller, replies + await _opencode.answer(caller, text))


@hookimpl
async def tool_execute_before(
    call: ToolCall, session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> Deny | Ask | Rewrite | Allow | None:
    """One answer cannot both rewrite and ask, but the host comes back with the final form.

    A hook whose rewrite that is has had its say: it is not run again, and the rest of its reply
    counts now. The others judge the final form.
    """
    caller = Caller(session, thread, settings, home, log)
    caller.check_trust()
    first = caller.memory.calls.get((session.id, call.id))
    if first is None or first.args == call.args:
        first = None
    earlier = first.replies if first else ()
    standing = [evolve(reply, args=None) for reply in earlier if reply.args == call.args]
    skip = {reply.hook for reply in standing}

    replies = await _json_hooks.fire(caller, "PreToolUse", {}, call, skip=skip)
    if _opencode.LABEL not in skip:
        replies += await _opencode.tool_before(caller, call)
    _answers.report(caller, replies)

    caller.memory.calls[session.id, call.id] = Judged(
        first.args if first else call.args,
        (*(reply for reply in earlier if reply.hook in skip), *replies),
    )
    return _answers.verdict(caller, standing + replies, may_rewrite=first is None)


@hookimpl
async def tool_execute_after(
    call: ToolCall,
    result: ToolResult,
    session: Session,
    thread: ThreadState,
    settings: Settings,
    home: Path,
    log: Any,
) -> Amend | None:
    caller = Caller(session, thread, settings, home, log)
    judged = caller.memory.calls.pop((session.id, call.id), None)
    replies = await _json_hooks.fire(caller, "PostToolUse", {}, call, result)
    # The plugins go on from a replaced result, or theirs would bring back what a hook took out.
    if (text := _answers.last_text(replies)) is not None:
        result = ToolResult(result.status, text)
    replies += await _opencode.tool_after(caller, call, result)
    return _answers.amendment(caller, replies, judged.replies if judged else ())


@hookimpl
async def shell_env(
    cwd: str, session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> dict[str, str] | None:
    caller = Caller(session, thread, settings, home, log)
    replies = await _json_hooks.variables(caller) + await _opencode.shell_env(caller, cwd)
    return _answers.variables(caller, replies)


@hookimpl
async def session_compacting(
    session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> Compaction | None:
    if _judges.is_judge(session):
        return None
    caller = Caller(session, thread, settings, home, log)
    fields = {"trigger": "auto", "custom_instructions": None}
    replies = await _json_hooks.fire(caller, "PreCompact", fields)
    return _answers.compaction(caller, replies + await _opencode.compacting(caller))


@hookimpl
async def event(
    event: Event, session: Session, thread: ThreadState, settings: Settings, home: Path, log: Any
) -> None:
    if not _judges.is_judge(session):
        await _events.pass_on(Caller(session, thread, settings, home, log), event)


@hookimpl
def register_agents() -> list[Agent]:
    return _judges.agents()


@hookimpl
def plugin_unload(home: Path) -> None:
    forget(home)
