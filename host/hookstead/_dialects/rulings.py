"""What happens at each moment of a client's session, as scripts for the engine's runner."""

from collections.abc import Mapping
from typing import Any

from attrs import define, evolve, field, frozen

from .. import events
from .._engine import calls
from .._engine.actions import BlockedError, Flow, TurnContext
from .._engine.compaction import start_session
from .._engine.hooks import created, patches_at, run_hooks
from .._engine.model_input import Switches
from .._values import entries
from .._values.answers import Patch
from .._values.calls import ToolCall, ToolResult
from .._values.data import MAX_TEXT, freeze_object
from .._values.messages import Message
from .._values.outcomes import MergedDecision, Permit, PluginPatch, Reason
from .._values.sessions import TurnStatus
from .abilities import can, shortfall
from .exchange import HookRequest, HookResponse

_STORED_TEXT = 200_000
"""Of a result. The client keeps its own transcript whole."""


@define
class Memo:
    """What one daemon remembers of a session between two hook calls."""

    warned: set[str] = field(factory=set)
    may_have_env: bool = True
    """Whether the client may still hold variables that were set earlier."""
    kept: tuple[str, ...] = ()
    """Context to give back after a compaction."""


@frozen
class Visit:
    """One hook call from a client."""

    context: TurnContext
    occasion: HookRequest
    runtime: str
    memo: Memo
    id: str
    ruling: HookResponse = field(factory=HookResponse)

    def lacks(self, ability: str) -> bool:
        """Say whether the client lacks an ability that is now wanted, and warn once if so."""
        if not can(self.runtime, ability):
            self.warn(shortfall(self.runtime, ability))
        return not can(self.runtime, ability)

    def warn(self, text: str) -> None:
        if text not in self.memo.warned and len(self.memo.warned) < 100:
            self.memo.warned.add(text)
            self.ruling.warnings += (text,)

    def apply(self, patches: tuple[PluginPatch, ...]) -> None:
        for signed in patches:
            self.ruling.context += signed.patch.instructions
            if signed.patch.capabilities:
                self.lacks("capabilities")

    def refuse(self, reason: str) -> None:
        self.ruling.decision, self.ruling.reason, self.ruling.args = "deny", reason, None

    def message(self, role: Any, text: str, **fields: Any) -> Flow[Message]:
        draft = Message(role, text[:MAX_TEXT], id=f"{self.id}.{role}", **fields)
        try:
            return (yield from created(self.context, draft))
        except BlockedError as failure:
            return evolve(draft, content=f"The text was withheld. {failure}")


def start(visit: Visit, source: str | None = None) -> Flow[None]:
    try:
        yield from start_session(visit.context, source or visit.occasion.text or "startup")
    except BlockedError as reason:
        # No client can refuse a start, so the block waits for the first prompt.
        yield entries.Patched("session", (PluginPatch("", Patch(block=str(reason))),))
        visit.warn(str(reason))
    visit.apply(visit.context.thread.patches)
    visit.ruling.context += visit.memo.kept
    visit.memo.kept = ()


def end(visit: Visit) -> Flow[None]:
    yield from _end_turn(visit, "stopped", "The session ended.")


def cut_short(visit: Visit) -> Flow[None]:
    occasion = visit.occasion
    if occasion.payload:
        yield client_event(occasion)
    if occasion.moment == "interrupt":
        yield from _end_turn(visit, "stopped", "It was interrupted.")
    else:
        yield from _end_turn(visit, "failed", occasion.text[:_STORED_TEXT] or "The client gave up.")


def _end_turn(visit: Visit, status: TurnStatus, text: str) -> Flow[None]:
    if turn := visit.context.thread.turn:
        changed = tuple(turn.changed)
        yield entries.TurnEnd(turn=turn.request.id, status=status, text=text, changed=changed)


def prompt(visit: Visit) -> Flow[None]:
    context, text = visit.context, visit.occasion.text
    yield from _end_turn(visit, "stopped", "A new prompt came first.")
    message = yield from visit.message("user", text)
    yield entries.TurnStart(entries.TurnRequest(id=visit.id, message=message))
    if can(visit.runtime, "message"):
        text = message.content
    try:
        if _session_block(context):
            yield from start(visit, "resume")
        if reason := _session_block(context):
            raise BlockedError(reason)
        patches = yield from patches_at(context, "turn.before", "", {"input": text})
    except BlockedError as blocked:
        visit.refuse(str(blocked))
        yield from _end_turn(visit, "blocked", str(blocked))
        return
    if patches:
        yield entries.Patched("turn", patches)
    visit.apply(patches)
    if message.content != text:
        visit.lacks("message")


def _session_block(context: TurnContext) -> str | None:
    return next(
        (signed.patch.block for signed in context.thread.patches if signed.patch.block), None
    )


def judge(visit: Visit, call: ToolCall, *, recheck: bool = False) -> Flow[Permit]:
    thread = visit.context.thread
    switches = Switches(thread.patches + (thread.turn.patches if thread.turn else ()))
    # Our own tools are named after their kinds, so one switch serves every runtime.
    if not (switches.is_on("tools", call.name) and switches.is_on("tools", call.kind)):
        return Permit(call, "deny", f"The tool {call.name!r} is switched off.")
    return (yield from calls.judge(visit.context, call, recheck=recheck))


def env(visit: Visit) -> Flow[None]:
    outcome = yield from run_hooks(
        visit.context, "shell.env", visit.id, {"cwd": visit.occasion.cwd}
    )
    variables: Mapping[str, str] = outcome.merged or {}
    if outcome.failure:
        visit.refuse(outcome.failure)
    elif (variables or visit.memo.may_have_env) and not (variables and visit.lacks("env")):
        visit.ruling.env, visit.memo.may_have_env = variables, bool(variables)


def result(visit: Visit, call: ToolCall, given: ToolResult) -> Flow[ToolResult]:
    amend = yield from calls.review(visit.context, call, given)
    if amend and amend.context:
        visit.ruling.context = (amend.context,)
    if amend and amend.text is not None and amend.text != given.text:
        visit.ruling.text = amend.text
        return given.with_text(amend.text)
    return given


def record_result(visit: Visit, call: ToolCall, given: ToolResult) -> Flow[None]:
    ruling = visit.ruling
    text = given.text if ruling.text is None else ruling.text
    message = yield from visit.message(
        "tool", "\n\n".join([text, *ruling.context]), call_id=call.id, status=given.status
    )
    message = evolve(message, content=message.content[:_STORED_TEXT])
    changed = calls.changed_by(call, given)
    yield entries.CallEnded(call.id, call.name, given.status, message, changed=changed)
    if ruling.text is not None and visit.occasion.is_fixed and visit.lacks("replace-any"):
        ruling.text = None


def stop(visit: Visit) -> Flow[None]:
    context, occasion = visit.context, visit.occasion
    if context.thread.turn is None:
        yield entries.TurnStart(entries.TurnRequest(id=visit.id))
    earlier = context.thread.turn.attempts.get("turn.after", 0) if context.thread.turn else 0
    attempt = max(earlier, 1) if occasion.again else 0

    args = {"text": occasion.text, "output": None, "attempt": attempt}
    outcome = yield from run_hooks(context, "turn.after", visit.id, args)
    review: MergedDecision | None = outcome.merged
    if review is None:
        return
    if can(visit.runtime, "edit"):
        visit.ruling.text = review.text
        if review.block:
            visit.refuse(review.block)
    elif review.block:
        visit.warn(review.block)  # The answer is out already, and a failure never causes a retry.
    if not outcome.failure and (review.block or review.text is not None):
        visit.lacks("edit")
    if review.retry and not review.block:
        if 0 < context.max_steps <= attempt:
            hooks = ", ".join(review.retry.plugins)
            visit.warn(f"The turn.after hook of {hooks} has asked for {attempt} retries. No more.")
        else:
            visit.ruling.decision, visit.ruling.reason = "retry", review.retry.reason


def record_stop(visit: Visit) -> Flow[None]:
    ruling = visit.ruling
    if ruling.decision == "retry" and visit.occasion.is_fixed and visit.lacks("retry-any"):
        ruling.decision = None
    if ruling.decision == "deny":
        yield from _end_turn(visit, "blocked", ruling.reason)
        return
    text = visit.occasion.text if ruling.text is None else ruling.text
    message = yield from visit.message("assistant", text)
    if ruling.decision == "retry":
        feedback = Reason(ruling.reason, ())
        yield entries.StepCompleted(message=message, retry=entries.Retry("turn.after", feedback))
        yield entries.MessageAdded(
            (yield from visit.message("user", ruling.reason)), is_feedback=True
        )
    else:
        yield entries.StepCompleted(message=message, final="completed")
        yield from _end_turn(visit, "completed", message.content)


def compact(visit: Visit) -> Flow[None]:
    outcome = yield from run_hooks(visit.context, "session.compacting", visit.id, {"messages": ()})
    if outcome.failure:
        visit.warn(outcome.failure)  # To refuse would leave the client stuck at its limit.
    if outcome.merged:
        visit.ruling.context = visit.memo.kept = outcome.merged.context
        visit.ruling.prompt = outcome.merged.prompt
        if outcome.merged.prompt:
            visit.lacks("summary")


def client_event(occasion: HookRequest) -> entries.Emitted:
    data = {"name": occasion.name, "payload": freeze_object(occasion.payload)}
    return entries.Emitted(str(events.CLIENT), data)
