"""Many hooks' replies, as the one answer that a hook point takes. The strictest wins."""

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

from ._caller import Caller
from ._replies import Reply


def report(caller: Caller, replies: Sequence[Reply]) -> None:
    for reply in replies:
        caller.report(reply)


def observed(caller: Caller, replies: Sequence[Reply]) -> None:
    """Report replies to an event that is over, or that hookstead has no say in."""
    report(caller, replies)
    for reply in replies:
        if reply.block or reply.ask or reply.allow or reply.context:
            said = f" It said: {reply.block}" if reply.block else ""
            caller.warn_once(f"The hook {reply.hook} can only observe here.{said}")


def start(caller: Caller, replies: Sequence[Reply]) -> Patch | None:
    """At the start of a session, exit 2 only tells the user."""
    report(caller, replies)
    if told := _joined(reply.block for reply in replies):
        caller.log.warning(told)
    return _patch(replies, _joined(reply.stop for reply in replies))


def prompt(caller: Caller, replies: Sequence[Reply]) -> Patch | None:
    report(caller, replies)
    return _patch(replies, _objection(caller, replies))


def stop(caller: Caller, replies: Sequence[Reply]) -> TurnDecision | None:
    """A failure lets the stop through even when failing closed, or the agent could never stop."""
    report(caller, replies)
    is_final = any(reply.stop for reply in replies)
    retry = None if is_final else _joined(reply.block for reply in replies)
    text = last_text(replies)
    return None if retry is None and text is None else TurnDecision(text=text, retry=retry)


def verdict(
    caller: Caller, replies: Sequence[Reply], *, may_rewrite: bool
) -> Deny | Ask | Rewrite | Allow | None:
    _stop_turn(caller, replies)
    if reason := _objection(caller, replies):
        return Deny(reason)
    rewrites = [reply.args for reply in replies if reply.args is not None]
    if rewrites and may_rewrite:
        if any(args != rewrites[-1] for args in rewrites):
            caller.warn_once("Several hooks rewrote one call. The last one's form is used.")
        return Rewrite(rewrites[-1])
    if question := _joined(reply.ask for reply in replies):
        return Ask(question)
    # An allow that came with a rewrite was not given for the call as it stands.
    return Allow() if any(reply.allow and reply.args is None for reply in replies) else None


def amendment(caller: Caller, replies: Sequence[Reply], earlier: Sequence[Reply]) -> Amend | None:
    """`earlier` are the replies from before the call, whose context had nowhere to go then."""
    report(caller, replies)
    _stop_turn(caller, replies)
    if caller.settings.fail_closed and (failed := [each for each in replies if each.failure]):
        # Not the cause, which can quote the very result.
        return Amend(text=f"The result was withheld: the hook {failed[0].hook} failed.")
    context = _joined(
        [*(each.context for each in (*earlier, *replies)), *(each.block for each in replies)]
    )
    text = last_text(replies)
    return None if text is None and context is None else Amend(text=text, context=context)


def variables(caller: Caller, replies: Sequence[Reply]) -> dict[str, str] | None:
    _insist(caller, replies)
    return {k: v for reply in replies for k, v in (reply.variables or {}).items()} or None


def compaction(caller: Caller, replies: Sequence[Reply]) -> Compaction | None:
    _insist(caller, replies)
    context, text = [reply.context for reply in replies if reply.context], last_text(replies)
    return Compaction(context=context, prompt=text) if context or text else None


def _insist(caller: Caller, replies: Sequence[Reply]) -> None:
    """Block at a point that has no answer for it: there, a failure does."""
    report(caller, replies)
    if reason := _objection(caller, replies):
        raise HooksteadError(reason)


def _objection(caller: Caller, replies: Sequence[Reply]) -> str | None:
    reasons = [reply.block or reply.stop for reply in replies]
    if caller.settings.fail_closed:
        reasons += [f"The hook {r.hook} failed: {r.failure}" for r in replies if r.failure]
    return _joined(reasons)


def _stop_turn(caller: Caller, replies: Sequence[Reply]) -> None:
    if not any(reply.stop for reply in replies):
        return
    if caller.session.runtime == "hookstead" and (execution := caller.thread.execution):
        execution.stop()
    else:
        caller.warn_once(f'"continue": false cannot end a turn of {caller.session.runtime} here.')


def _patch(replies: Sequence[Reply], block: str | None) -> Patch | None:
    instructions = [reply.context for reply in replies if reply.context]
    return Patch(instructions=instructions, block=block) if instructions or block else None


def last_text(replies: Sequence[Reply]) -> str | None:
    return next((reply.text for reply in reversed(replies) if reply.text is not None), None)


def _joined(texts: Iterable[str | None]) -> str | None:
    return "\n\n".join(dict.fromkeys(filter(None, texts))) or None
