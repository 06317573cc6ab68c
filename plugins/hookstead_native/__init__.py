"""Runs the hooks that a user wrote for Claude Code, Codex and OpenCode, in every runtime.

For the hooks of Claude Code and Codex:

- A hook that the calling client's own file repeats word for word is left to that client. The
  entries that `hookstead install` writes are never run.
- The default `timeout` is 600 s for `command` and `http`, 30 s for `prompt` and 60 s for `agent`.
  It is at most 30 s at `UserPromptSubmit`, and 1.5 s at `SessionEnd`. Up to 32 hooks run at once.
- Case counts in a matcher, so `bash` does not match `Bash`, and gives a warning. A regular
  expression that takes over a second of processor time is a failure of its hook.
- A Claude Code hook's JSON reply counts whatever its exit status, and a Codex hook's only after
  status 0. Status 2 always blocks. An `async` hook decides nothing.
- `sessionTitle`, `initialUserMessage`, `watchPaths`, `reloadSkills`, `terminalSequence` and
  `classifierContext` in a reply are ignored.
- `transcript_path` is a JSON Lines file in Claude Code's shape, under `native/` in the home.
- `permission_mode` is `bypassPermissions` with `--yes` or `confirm=False`, and `model` is `unknown`
  if the calling client names none.

For OpenCode's plugins:

- They load in this order: the user's `plugin` list, the project's, the user's `plugins` folder, and
  then the list and the folder in `.opencode`. Of two entries for one plugin, the later counts.
- What a plugin sets in `process.env` reaches the shell. A variable that it deletes is empty there.
- A person confirms each call to a plugin's tool, so `context.ask` returns at once. A result over
  50,000 bytes loses its middle.
"""

from contextlib import closing

from attrs import evolve

from hookstead import (
    Agent,
    Allow,
    Amend,
    Ask,
    Capability,
    Compaction,
    Deny,
    Event,
    Message,
    Patch,
    Rewrite,
    Session,
    ToolCall,
    ToolResult,
    TurnDecision,
    hookimpl,
)
from hookstead.process import missing_program

from . import (
    _answers,
    _env_file,
    _evaluators,
    _events,
    _json_hooks,
    _limitations,
    _opencode,
    _opencode_tools,
)
from ._context import NativeContext, with_context
from ._memory import Memory, PreToolReplies
from ._settings import Settings

__all__ = ["Settings"]

# Each native hook has its own timeout, and fails open. The host's timeout would deny the call, so
# it must never expire first.
HOOK_TIMEOUT = 86_400

_END_REASONS = ("clear", "logout", "prompt_input_exit", "resume")


@hookimpl
def plugin_check(session: Session, settings: Settings) -> list[str]:
    if not settings.clients:
        return ["native has no hooks to run. Set clients in [plugins.native]."]
    named = [settings.javascript] if settings.javascript else []
    program = missing_program(named, cwd=session.cwd, env=session.environ)
    advice = "Install it, or change javascript in [plugins.native]."
    return [f"native cannot find {program!r}. {advice}"] if program else []


@hookimpl
@with_context(in_evaluators=False)
async def session_start(ctx: NativeContext, source: str) -> Patch | None:
    ctx.tell_of_skipped_hooks()
    _limitations.tell(ctx)
    if ctx.session.parent:
        fields = {"agent_type": ctx.session.agent}
        replies = await _json_hooks.fire(ctx, "SubagentStart", fields)
    else:
        replies = await _json_hooks.fire(ctx, "SessionStart", {"source": source})
    return _answers.for_session_start(ctx, replies)


@hookimpl
@with_context(in_evaluators=True)
async def session_end(ctx: NativeContext, source: str) -> None:
    if not ctx.session.parent:
        reason = source if source in _END_REASONS else "other"
        _answers.report_only(ctx, await _json_hooks.fire(ctx, "SessionEnd", {"reason": reason}))
    await _json_hooks.finish_background(ctx)


@hookimpl
@with_context(in_evaluators=False)
async def turn_before(ctx: NativeContext, input: str) -> Patch | None:
    ctx.tell_of_skipped_hooks()
    _limitations.tell(ctx)
    replies = await _opencode.prompt(ctx, input)
    if not ctx.session.parent:
        replies += await _json_hooks.fire(ctx, "UserPromptSubmit", {"prompt": input})
    return _answers.for_prompt(ctx, _json_hooks.take_late(ctx) + replies)


@hookimpl
@with_context(in_evaluators=False)
async def turn_after(ctx: NativeContext, text: str, attempt: int) -> TurnDecision | None:
    fields = {"stop_hook_active": attempt > 0, "last_assistant_message": text}
    fields |= {"background_tasks": [], "session_crons": []}
    if ctx.session.parent:
        fields["agent_type"] = ctx.session.agent
    name = "SubagentStop" if ctx.session.parent else "Stop"
    replies = await _json_hooks.fire(ctx, name, fields)
    return _answers.for_stop(ctx, replies + await _opencode.complete_text(ctx, text))


@hookimpl
@with_context(in_evaluators=True)
async def tool_execute_before(
    ctx: NativeContext, call: ToolCall
) -> Deny | Ask | Rewrite | Allow | None:
    """Run the hooks on a call. After a rewrite, the host calls this again with the new arguments.

    The second time, skip the hook that made the rewrite: it has already judged it. The rest of its
    first reply, such as an ask, applies then, since one answer cannot both rewrite and ask.
    """
    ctx.tell_of_skipped_hooks()
    first = ctx.memory.calls.get((ctx.session.id, call.id))
    if first and first.args == call.args:  # No rewrite came between, so start afresh.
        first = None
    earlier = first.replies if first else ()
    carried_over = [evolve(reply, args=None) for reply in earlier if reply.args == call.args]
    skip = {reply.hook for reply in carried_over}

    replies = await _json_hooks.fire(ctx, "PreToolUse", {}, call, skip=skip)
    if _opencode.LABEL not in skip:
        replies += await _opencode.tool_before(ctx, call)
    ctx.report(*replies)

    ctx.memory.calls[ctx.session.id, call.id] = PreToolReplies(
        first.args if first else call.args,
        (*(reply for reply in earlier if reply.hook in skip), *replies),
    )
    return _answers.for_tool_call(ctx, carried_over + replies, may_rewrite=first is None)


@hookimpl
@with_context(in_evaluators=True)
async def tool_execute_after(
    ctx: NativeContext, call: ToolCall, result: ToolResult
) -> Amend | None:
    before = ctx.memory.calls.pop((ctx.session.id, call.id), None)
    replies = await _json_hooks.fire(ctx, "PostToolUse", {}, call, result)
    # Give OpenCode plugins the replaced result, or they would restore what a hook removed.
    if (text := _answers.last_text(replies)) is not None:
        result = ToolResult(result.status, text)
    replies += await _opencode.tool_after(ctx, call, result)
    earlier = [*_json_hooks.take_late(ctx), *(before.replies if before else ())]
    return _answers.for_tool_result(ctx, replies, earlier)


@hookimpl
@with_context(in_evaluators=True)
async def shell_env(ctx: NativeContext, cwd: str) -> dict[str, str] | None:
    replies = await _env_file.variables(ctx) + await _opencode.shell_env(ctx, cwd)
    return _answers.for_shell_env(ctx, replies)


@hookimpl
@with_context(in_evaluators=False)
async def session_compacting(ctx: NativeContext) -> Compaction | None:
    fields = {"trigger": "auto", "custom_instructions": None}
    replies = await _json_hooks.fire(ctx, "PreCompact", fields)
    return _answers.for_compaction(ctx, replies + await _opencode.compacting(ctx))


@hookimpl
@with_context(in_evaluators=True)
async def prefilter_llm_history(
    ctx: NativeContext, messages: tuple[Message, ...]
) -> list[Message] | None:
    changed, replies = await _opencode.transform(ctx, messages)
    _answers.for_history(ctx, replies)
    return changed


@hookimpl
@with_context(in_evaluators=False)
async def event(ctx: NativeContext, event: Event) -> None:
    await _events.forward(ctx, event)


@hookimpl
def register_agents() -> list[Agent]:
    return _evaluators.agents()


@hookimpl
def register_capabilities() -> list[Capability]:
    return [_opencode_tools.declare()]


@hookimpl
def plugin_resource() -> closing[Memory]:
    return closing(Memory())
