"""The three flows that every tool call passes: `authorize`, `prepare` and `finish`.

Own turns, `invoke_tool`, clients, apps' sessions, the test kit, `try` and `replay` all use them.
They differ only in how a person is asked, and in who runs the tool.
"""

from attrs import evolve

from .._values.answers import Amend
from .._values.calls import Approval, ToolCall, ToolResult
from .._values.data import EMPTY, MAX_TEXT
from .._values.entries import Asked, CallEnded
from .._values.ids import digest
from .._values.messages import Message
from .._values.permits import Permit
from .actions import Confirm, Flow, TurnContext
from .central import ask_central
from .hooks import run_hooks, storable
from .judgment import Judgment, judge_again, judge_first, record_stop, tell_remedy, use_allowances
from .state import OpenCall, Question

_NO_AMENDMENT = Amend()
_STORED_TEXT = 200_000
"""Of a result in another runtime, which keeps its own transcript whole."""


def authorize(
    context: TurnContext,
    proposed: OpenCall,
    *,
    confirm: bool = False,
    host_asks: bool = True,
    timeout: float | None = None,
    fixed: str | None = None,
) -> Flow[Permit]:
    """Decide whether a call may run, and in what form.

    The permit says `ask` while a person's answer is missing. Run this again once there is one.

    Args:
        confirm: The tool wants a person's confirmation, unless a hook answers `Allow`.
        host_asks: Whether to record a question and ask. If not, that is left to the caller.
        timeout: Seconds to wait for an answer from elsewhere, such as `hookstead approvals`.
        fixed: Why the call cannot be rewritten, if it cannot.
    """
    call, thread = proposed.call, context.thread
    question, env = thread.questions.get(call.id), EMPTY
    judged = None
    if proposed.denial or question is None or question.approval.call != call:
        judged = yield from judge_first(context, proposed, confirm=confirm, fixed=fixed)
        if not judged.objections or judged.permit.decision == "deny" or not host_asks:
            return (yield from _conclude(context, judged))
        env = judged.unopposed.env
        if question is None or question.approval.call != judged.call:
            question = yield from _record_question(context, judged)

    while True:
        approval, is_stopping = question.approval, thread.turn and thread.turn.stop
        answer = question.answer or (None if is_stopping else (yield Confirm(approval, timeout)))
        if answer is None:
            if judged and timeout is not None:
                yield from tell_remedy(context, judged, approval.id, has_waited=True)
            return Permit(approval.call, "ask", approval.prompt, approval.plugins)
        if not answer.approved:
            why = f": {answer.reason}" if answer.reason else "."
            return Permit(approval.call, "deny", f"Denied by {answer.by}{why}")

        again = yield from judge_again(context, approval, proposed.depth)
        judged = evolve(again, lifted=again.lifted + judged.lifted) if judged else again
        if judged.permit.decision == "deny":
            return (yield from _conclude(context, judged))
        if {*judged.permit.plugins} <= {*approval.plugins}:
            approved = Judgment(Permit(approval.call, env=env), lifted=judged.lifted)
            return (yield from _conclude(context, approved))
        question = yield from _record_question(context, judged, approval.plugins)


def unanswered(permit: Permit, timeout: float) -> Permit:
    """Return a denial in place of a question that has waited for `timeout` seconds."""
    if permit.decision != "ask":
        return permit
    advice = "Ask the user to watch `hookstead approvals` or the dashboard, then try again."
    reason = f"{permit.reason}\nNobody approved it in {timeout:g} s. {advice}"
    return Permit(permit.call, "deny", reason)


def _conclude(context: TurnContext, judged: Judgment) -> Flow[Permit]:
    """Use up the allowances of a call that goes on, and record why one is stopped."""
    if judged.lifted and judged.permit.decision != "deny":
        judged = yield from use_allowances(context, judged)
    if judged.objections:
        id = digest(context.thread.id, judged.call.id, context.thread.head)[:12]
        yield from record_stop(context, judged, id)
        yield from tell_remedy(context, judged, id)
    return judged.permit


def _record_question(
    context: TurnContext, judged: Judgment, approved: tuple[str, ...] = ()
) -> Flow[Question]:
    thread, permit = context.thread.id, judged.permit
    plugins = tuple(dict.fromkeys(approved + permit.plugins))
    id = digest(thread, permit.call, plugins)[:12]
    approval = Approval(id, thread, permit.call, permit.reason, plugins)
    yield Asked(approval)
    yield from record_stop(context, judged, id)
    return Question(approval)


def prepare(context: TurnContext, permit: Permit, depth: int = 0) -> Flow[Permit]:
    """Ready a call that may run: add its shell's variables, and await `tool.execute.starting`."""
    call = permit.call
    if call.kind == "shell" and "call" in context.profile.env_at:
        outcome = yield from run_hooks(context, "shell.env", call.id, {"cwd": context.cwd}, depth)
        if outcome.failure:
            return Permit(call, "deny", outcome.failure)
        if outcome.merged:
            permit = evolve(permit, env={**outcome.merged, **permit.env})
    if "tool.execute.starting" in context.hooked and not context.profile.is_remote:
        args = {"call": call}
        outcome = yield from run_hooks(context, "tool.execute.starting", call.id, args, depth)
        if outcome.failure:
            return Permit(call, "deny", outcome.failure)
    return permit


def finish(
    context: TurnContext,
    call: ToolCall,
    result: ToolResult,
    message_id: str | None,
    depth: int = 0,
    key: str | None = None,
) -> Flow[tuple[Amend, ToolResult]]:
    """Review a call that ran, and record it. Return the change, and the result as it then reads."""
    args = {"call": call, "result": result}
    outcome = yield from run_hooks(context, "tool.execute.after", call.id, args, depth)
    amend: Amend = outcome.merged or _NO_AMENDMENT
    if context.forward:
        seen = evolve(result, images=()) if amend.text is None else result.with_text(amend.text)
        theirs = yield from ask_central(context, moment="result", call=call, result=seen)
        added = "\n\n".join(filter(None, (amend.context, *theirs.context)))[:MAX_TEXT]
        amend = Amend(
            text=amend.text if theirs.text is None else theirs.text, context=added or None
        )
    if amend.text is not None or amend.context is not None:
        kept = result if amend.text is None else result.with_text(amend.text)
        text = "\n\n".join(filter(None, (kept.text, amend.context)))[:MAX_TEXT]
        result = evolve(result.with_text(text), images=kept.images)
    return amend, (yield from record_end(context, call, result, message_id, key))


def record_end(
    context: TurnContext,
    call: ToolCall,
    result: ToolResult,
    message_id: str | None = None,
    key: str | None = None,
) -> Flow[ToolResult]:
    """Store how a call ended. With a `message_id` it is a message, which hooks can change."""
    changed = call.paths if call.kind in ("write", "edit") and result.status == "success" else ()
    if message_id is None:
        yield CallEnded(call.id, call.name, result.status, None, result, changed, key=key)
        return result

    history = context.thread.history.messages
    draft = Message(
        "tool",
        result.text[:MAX_TEXT],
        id=message_id,
        call_id=call.id,
        status=result.status,
        side=history[-1].side if history else "a",
        images=result.images,
    )
    message = yield from storable(context, draft, "The result was withheld.")
    if message.content != draft.content:
        # A hook that knows nothing of images must still be able to withhold a result.
        added = [image for image in message.images if image not in draft.images]
        message, result = evolve(message, images=added), result.with_text(message.content)
    stored = message
    if not context.thread.is_own:
        stored = evolve(message, content=message.content[:_STORED_TEXT], images=())
    yield CallEnded(call.id, call.name, result.status, stored, changed=changed)
    return result if message.images == result.images else evolve(result, images=message.images)


def denied(reason: str) -> ToolResult:
    return ToolResult("denied", error=reason)
