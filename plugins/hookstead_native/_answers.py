"""Merging the replies of native hooks into one answer for a hook point. The strictest wins."""

from collections.abc import Iterable, Sequence

from hookstead import (
    Allow,
    Amend,
    Ask,
    Compaction,
    Deny,
    HooksteadError,
    Patch,
    Rewrite,
    TurnDecision,
)

from ._context import NativeContext
from ._replies import HookReply

Replies = Sequence[HookReply]


def report_only(ctx: NativeContext, replies: Replies) -> None:
    """Report replies to an event that hooks can only observe, and warn of any decision."""
    ctx.report(*replies)
    for reply in replies:
        if reply.block or reply.ask or reply.allow or reply.context:
            detail = f" It said: {reply.block}" if reply.block else ""
            advice = "For its answer to count, move it to an event that takes one."
            ctx.thread.notify(f"The hook {reply.hook} can only observe here.{detail} {advice}")


def for_session_start(ctx: NativeContext, replies: Replies) -> Patch | None:
    """At the start of a session, exit 2 only tells the user."""
    ctx.report(*replies)
    if warning := _joined(reply.block for reply in replies):
        ctx.thread.notify(warning)
    return _patch(replies, _joined(reply.stop for reply in replies))


def for_history(ctx: NativeContext, replies: Replies) -> None:
    """Raising is the way to block here. The host hides the error's text, so tell it first."""
    ctx.report(*replies)
    if reason := _block_reason(ctx, replies):
        ctx.thread.notify(f"The history was kept from the model. {reason}")
        raise HooksteadError(reason)


def for_prompt(ctx: NativeContext, replies: Replies) -> Patch | None:
    ctx.report(*replies)
    return _patch(replies, _block_reason(ctx, replies))


def for_stop(ctx: NativeContext, replies: Replies) -> TurnDecision | None:
    """A failed hook never blocks a stop, even with `fail_closed`, or the agent could not end."""
    ctx.report(*replies)
    is_final = any(reply.stop for reply in replies)
    feedback = (text for reply in replies for text in (reply.block, reply.context))
    retry = None if is_final else _joined(feedback)
    text = last_text(replies)
    return None if retry is None and text is None else TurnDecision(text=text, retry=retry)


def for_tool_call(
    ctx: NativeContext, replies: Replies, *, may_rewrite: bool
) -> Deny | Ask | Rewrite | Allow | None:
    _stop_turn(ctx, replies)
    if reason := _block_reason(ctx, replies):
        has_failed = ctx.settings.fail_closed and any(reply.failure for reply in replies)
        # A denied call has no result for the context to come with.
        reason = _joined([reason, *(reply.context for reply in replies)]) or reason
        return Deny(reason, rule="(failure)" if has_failed else "")
    rewrites = [reply.args for reply in replies if reply.args is not None]
    if rewrites and may_rewrite:
        if any(args != rewrites[-1] for args in rewrites):
            ctx.thread.notify(
                "Several hooks rewrote one call. The last one's form is used. "
                "To keep every change, make them in one hook."
            )
        return Rewrite(rewrites[-1])
    if question := _joined(reply.ask for reply in replies):
        return Ask(question)
    # An allow that came with a rewrite applies to the rewritten call, not to this one.
    return Allow() if any(reply.allow and reply.args is None for reply in replies) else None


def for_tool_result(ctx: NativeContext, replies: Replies, earlier: Replies) -> Amend | None:
    """The context of the `earlier` replies has waited, to reach the model with this result."""
    ctx.report(*replies)
    _stop_turn(ctx, replies)
    if ctx.settings.fail_closed and (failed := [each for each in replies if each.failure]):
        # Leave out the cause: it may quote the result.
        return Amend(text=f"The result was withheld: the hook {failed[0].hook} failed.")
    context = _joined(
        [*(each.context for each in (*earlier, *replies)), *(each.block for each in replies)]
    )
    text = last_text(replies)
    return None if text is None and context is None else Amend(text=text, context=context)


def for_shell_env(ctx: NativeContext, replies: Replies) -> dict[str, str] | None:
    ctx.report(*replies)
    if reason := _block_reason(ctx, replies):
        raise HooksteadError(reason)  # This hook point has no answer that blocks.
    return {k: v for reply in replies for k, v in (reply.variables or {}).items()} or None


def for_compaction(ctx: NativeContext, replies: Replies) -> Compaction | None:
    ctx.report(*replies)
    if reason := _block_reason(ctx, replies):
        return Compaction(skip=reason)
    context, text = [reply.context for reply in replies if reply.context], last_text(replies)
    return Compaction(context=context, prompt=text) if context or text else None


def _block_reason(ctx: NativeContext, replies: Replies) -> str | None:
    reasons = [reply.block or reply.stop for reply in replies]
    if ctx.settings.fail_closed:
        reasons += [f"The hook {r.hook} failed: {r.failure}" for r in replies if r.failure]
    return _joined(reasons)


def _stop_turn(ctx: NativeContext, replies: Replies) -> None:
    if not any(reply.stop for reply in replies):
        return
    if ctx.session.runtime == "hookstead" and (execution := ctx.thread.execution):
        execution.stop()
    else:
        ctx.thread.notify(
            f"A hook cannot end a turn of {ctx.session.runtime} here. "
            "To stop the agent, interrupt it."
        )


def _patch(replies: Replies, block: str | None) -> Patch | None:
    instructions = [reply.context for reply in replies if reply.context]
    return Patch(instructions=instructions, block=block) if instructions or block else None


def last_text(replies: Replies) -> str | None:
    return next((reply.text for reply in reversed(replies) if reply.text is not None), None)


def _joined(texts: Iterable[str | None]) -> str | None:
    return "\n\n".join(dict.fromkeys(filter(None, texts))) or None
