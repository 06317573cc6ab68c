"""Runs the hooks that a user wrote for Claude Code, Codex and OpenCode, in every runtime."""

from pathlib import Path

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
    ToolCall,
    ToolResult,
    TurnDecision,
    hookimpl,
)

from . import _answers, _env_file, _events, _json_hooks, _judges, _opencode
from ._caller import Caller, with_caller
from ._memory import Judged, forget
from ._settings import Settings

__all__ = ["Settings"]

# Each hook is held to its own timeout, and fails open. The host's would come first, and deny.
HOOK_TIMEOUT = 86_400

_END_REASONS = ("clear", "logout", "prompt_input_exit", "resume")


@hookimpl
@with_caller(in_judges=False)
async def session_start(caller: Caller, source: str) -> Patch | None:
    caller.check_trust()
    if caller.session.parent:
        fields = {"agent_type": caller.session.agent}
        replies = await _json_hooks.fire(caller, "SubagentStart", fields)
    else:
        replies = await _json_hooks.fire(caller, "SessionStart", {"source": source})
    return _answers.start(caller, replies)


@hookimpl
@with_caller(in_judges=True)
async def session_end(caller: Caller, source: str) -> None:
    if not caller.session.parent:
        reason = source if source in _END_REASONS else "other"
        _answers.observed(caller, await _json_hooks.fire(caller, "SessionEnd", {"reason": reason}))
    await _json_hooks.finish_background(caller)


@hookimpl
@with_caller(in_judges=False)
async def turn_before(caller: Caller, input: str) -> Patch | None:
    caller.check_trust()
    replies = await _opencode.prompt(caller, input)
    if not caller.session.parent:
        replies += await _json_hooks.fire(caller, "UserPromptSubmit", {"prompt": input})
    return _answers.prompt(caller, replies)


@hookimpl
@with_caller(in_judges=False)
async def turn_after(caller: Caller, text: str, attempt: int) -> TurnDecision | None:
    fields = {"stop_hook_active": attempt > 0, "last_assistant_message": text}
    if caller.session.parent:
        fields["agent_type"] = caller.session.agent
    name = "SubagentStop" if caller.session.parent else "Stop"
    replies = await _json_hooks.fire(caller, name, fields)
    return _answers.stop(caller, replies + await _opencode.answer(caller, text))


@hookimpl
@with_caller(in_judges=True)
async def tool_execute_before(
    caller: Caller, call: ToolCall
) -> Deny | Ask | Rewrite | Allow | None:
    """One answer cannot both rewrite and ask, but the host comes back with the final form.

    A hook whose rewrite that is has had its say: it is not run again, and the rest of its reply
    counts now. The others judge the final form.
    """
    caller.check_trust()
    first = caller.memory.calls.get((caller.session.id, call.id))
    if first is None or first.args == call.args:
        first = None
    earlier = first.replies if first else ()
    standing = [evolve(reply, args=None) for reply in earlier if reply.args == call.args]
    skip = {reply.hook for reply in standing}

    replies = await _json_hooks.fire(caller, "PreToolUse", {}, call, skip=skip)
    if _opencode.LABEL not in skip:
        replies += await _opencode.tool_before(caller, call)
    _answers.report(caller, replies)

    caller.memory.calls[caller.session.id, call.id] = Judged(
        first.args if first else call.args,
        (*(reply for reply in earlier if reply.hook in skip), *replies),
    )
    return _answers.verdict(caller, standing + replies, may_rewrite=first is None)


@hookimpl
@with_caller(in_judges=True)
async def tool_execute_after(caller: Caller, call: ToolCall, result: ToolResult) -> Amend | None:
    judged = caller.memory.calls.pop((caller.session.id, call.id), None)
    replies = await _json_hooks.fire(caller, "PostToolUse", {}, call, result)
    # The plugins go on from a replaced result, or theirs would bring back what a hook took out.
    if (text := _answers.last_text(replies)) is not None:
        result = ToolResult(result.status, text)
    replies += await _opencode.tool_after(caller, call, result)
    return _answers.amendment(caller, replies, judged.replies if judged else ())


@hookimpl
@with_caller(in_judges=True)
async def shell_env(caller: Caller, cwd: str) -> dict[str, str] | None:
    replies = await _env_file.variables(caller) + await _opencode.shell_env(caller, cwd)
    return _answers.variables(caller, replies)


@hookimpl
@with_caller(in_judges=False)
async def session_compacting(caller: Caller) -> Compaction | None:
    fields = {"trigger": "auto", "custom_instructions": None}
    replies = await _json_hooks.fire(caller, "PreCompact", fields)
    return _answers.compaction(caller, replies + await _opencode.compacting(caller))


@hookimpl
@with_caller(in_judges=False)
async def event(caller: Caller, event: Event) -> None:
    await _events.pass_on(caller, event)


@hookimpl
def register_agents() -> list[Agent]:
    return _judges.agents()


@hookimpl
def plugin_unload(home: Path) -> None:
    forget(home)
