"""The three flows that every tool call passes: `authorize`, `prepare` and `finish`.

Own turns, `invoke_tool`, clients, apps' sessions, the test kit, `try` and `replay` all use them.
They differ only in how a person is asked, and in who runs the tool.
"""

from typing import Any

from attrs import evolve

from .._values.answers import Amend
from .._values.calls import Approval, ToolCall, ToolResult
from .._values.data import EMPTY, MAX_TEXT
from .._values.entries import Asked, CallEnded
from .._values.ids import digest
from .._values.messages import Message
from .._values.permits import Opinion, Permit, tightened
from .._values.requests import HookResponse
from .actions import AskCentral, Confirm, Flow, TurnContext
from .hooks import run_hooks, storable
from .state import OpenCall, Question

_NO_RESPONSE = HookResponse()
_NO_AMENDMENT = Amend()
_STORED_TEXT = 200_000
"""Of a result in another runtime, which keeps its own transcript whole."""


def authorize(
    context: TurnContext,
    proposed: OpenCall,
    *,
    confirm: bool = False,
    asks: bool = True,
    timeout: float | None = None,
    fixed: str | None = None,
) -> Flow[Permit]:
    """Decide whether a call may run, and in what form.

    The permit says `ask` while a person's answer is missing. Run this again once there is one.

    Args:
        confirm: The tool wants a person's confirmation, unless a hook answers `Allow`.
        asks: Whether to record a question and ask. If not, that is left to the caller.
        timeout: Seconds to wait for an answer from elsewhere, such as `hookstead approvals`.
        fixed: Why the call cannot be rewritten, if it cannot.
    """
    call, thread = proposed.call, context.thread
    question, env = thread.questions.get(call.id), EMPTY
    if proposed.denial or question is None or question.approval.call != call:
        permit = yield from _judge_first(context, proposed, fixed)
        if permit.decision is None and confirm:
            permit = Permit(permit.call, "ask", f"Run {call.name}?", env=permit.env)
        if permit.decision != "ask" or not asks:
            return permit
        env = permit.env
        if question is None or question.approval.call != permit.call:
            question = yield from _record_question(context, permit)

    while True:
        approval, is_stopping = question.approval, thread.turn and thread.turn.stop
        answer = question.answer or (None if is_stopping else (yield Confirm(approval, timeout)))
        if answer is None:
            return Permit(approval.call, "ask", approval.prompt, approval.plugins)
        if not answer.approved:
            why = f": {answer.reason}" if answer.reason else "."
            return Permit(approval.call, "deny", f"Denied by {answer.by}{why}")

        # The answer may have taken days, so the host-wide plugins judge the call again.
        again = yield from _judge(context, approval.call, proposed.depth, recheck=True)
        if again.decision == "deny":
            return again
        if again.decision != "ask" or {*again.plugins} <= {*approval.plugins}:
            return Permit(approval.call, env=env)
        plugins = tuple(dict.fromkeys(approval.plugins + again.plugins))
        question = yield from _record_question(context, evolve(again, plugins=plugins))


def _judge_first(context: TurnContext, proposed: OpenCall, fixed: str | None) -> Flow[Permit]:
    """Apply a switch's or a step's denial, else run the hooks. Then ask the central daemon."""
    if denial := proposed.denial:
        permit = Permit(proposed.call, "deny", denial.reason, denial.plugins)
    else:
        permit = yield from _judge(context, proposed.call, proposed.depth)
    if asked := proposed.question:
        permit = tightened(permit, Opinion("ask", asked.reason, asked.plugins))
    if context.forward:
        permit = yield from _judge_centrally(context, permit)
    if fixed and permit.decision != "deny" and permit.call.args != proposed.call.args:
        form = permit.call.command or dict(permit.call.args)
        reason = f"A hook rewrote this call, but {fixed} Make this call in its place: {form}"
        return Permit(permit.call, "deny", reason)
    return permit


def _judge(
    context: TurnContext, call: ToolCall, depth: int, *, recheck: bool = False
) -> Flow[Permit]:
    outcome = yield from run_hooks(
        context, "tool.execute.before", call.id, {"call": call}, depth, recheck=recheck
    )
    return outcome.merged or Permit(call)


def _judge_centrally(context: TurnContext, permit: Permit) -> Flow[Permit]:
    # A call that is denied here is sent too, for the team's record.
    refusal = permit.reason if permit.decision == "deny" else None
    theirs = yield from ask_central(context, call=permit.call, refusal=refusal)
    opinions = [Opinion(theirs.decision, theirs.reason)]
    if theirs.args is not None and refusal is None:
        if permit.decision == "ask":  # An allow held only for the earlier form; a question stands.
            opinions.append(Opinion("ask", permit.reason, permit.plugins))
        final = context.rewritten(permit.call, theirs.args)
        permit = yield from _judge(context, final, 0, recheck=True)
    return evolve(tightened(permit, *opinions), env=theirs.env or permit.env)


def _record_question(context: TurnContext, permit: Permit) -> Flow[Question]:
    thread = context.thread.id
    id = digest(thread, permit.call, permit.plugins)[:12]
    approval = Approval(id, thread, permit.call, permit.reason, permit.plugins)
    yield Asked(approval)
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
        seen = result if amend.text is None else result.with_text(amend.text)
        theirs = yield from ask_central(context, result=seen)
        added = "\n\n".join(filter(None, (amend.context, *theirs.context)))[:MAX_TEXT]
        amend = Amend(
            text=amend.text if theirs.text is None else theirs.text, context=added or None
        )
    if amend.text is not None or amend.context is not None:
        text = result.text if amend.text is None else amend.text
        result = result.with_text("\n\n".join(filter(None, (text, amend.context)))[:MAX_TEXT])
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
    )
    stored = message = yield from storable(context, draft, "The result was withheld.")
    if not context.thread.is_own:
        stored = evolve(message, content=message.content[:_STORED_TEXT])
    yield CallEnded(call.id, call.name, result.status, stored, changed=changed)
    return result if message.content == draft.content else result.with_text(message.content)


def ask_central(context: TurnContext, **changes: Any) -> Flow[HookResponse]:
    """Return the central daemon's response to the request that is being served, if there is one."""
    if context.forward is None:
        return _NO_RESPONSE
    response: HookResponse = yield AskCentral(evolve(context.forward, **changes))
    return response


def denied(reason: str) -> ToolResult:
    return ToolResult("denied", error=reason)
