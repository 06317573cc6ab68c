"""The flows behind `ExternalSession`. An app can obey every answer, and pauses in its own way."""

from .._values import entries
from .._values.calls import Approval, ToolCall, ToolResult
from .._values.errors import NotFoundError
from .._values.messages import Message
from .._values.models import ToolSpec
from .._values.outcomes import PluginPatch, Reason
from .._values.permits import Permit
from .._values.sessions import Additions, Review
from . import external
from .actions import BlockedError, Flow, RunTool, TurnContext
from .calls import execute, unknown_tool
from .hooks import created, patches_at
from .model_input import additions, instructions_of, offer
from .pipeline import authorize, denied, unanswered
from .steps import Draft, review_reply

Patches = tuple[PluginPatch, ...]

_WAITS = "The call waits for a person's approval."


def begin_turn(
    context: TurnContext, request: entries.TurnRequest, prompt: str
) -> Flow[tuple[Review, Patches | None]]:
    response = yield from external.begin_turn(context, request, prompt)
    if response.decision:
        return Review(decision="deny", reason=response.reason), None
    text = prompt if response.text is None else response.text
    review = Review(text=text, instructions=instructions_of(context.thread.current_patches))
    return review, context.thread.turn.patches if context.thread.turn else None


def begin_step(context: TurnContext, id: str) -> Flow[tuple[Review, Patches]]:
    turn = yield from external.ensure_turn(context, id)
    try:
        if reason := external.session_block(context.thread):
            raise BlockedError(reason)
        patches = yield from patches_at(context, "step.before", turn.step, {"step": turn.step})
    except BlockedError as blocked:
        return (yield from _blocked(context, blocked)), ()
    return Review(instructions=instructions_of(patches)), patches


def review_step(context: TurnContext, id: str, draft: Draft) -> Flow[Review]:
    turn = yield from external.ensure_turn(context, id)
    if draft.usage.total_tokens:
        yield entries.ModelCalled(draft.model, draft.usage)
    try:
        yield from review_reply(context, turn, draft)
        if not (draft.calls or draft.retry):  # It is the answer, which `review_answer` stores.
            return Review(text=draft.text)
        message = Message("assistant", draft.text, id=id, tool_calls=draft.calls)
        message = yield from created(context, message)
    except BlockedError as blocked:
        return (yield from _blocked(context, blocked))
    yield entries.StepCompleted(
        message=message, deny=draft.deny, approve=draft.approve, retry=draft.retry
    )
    if draft.retry:
        return Review(decision="retry", reason=draft.retry.feedback.reason, text=message.content)
    return Review(text=message.content)


def review_answer(context: TurnContext, id: str, text: str) -> Flow[Review]:
    turn = yield from external.ensure_turn(context, id)
    response = yield from external.review_answer(context, id, text, "turn.after" in turn.attempts)
    text = yield from external.record_answer(context, id, text, response)
    if response.decision in ("deny", "retry"):
        return Review(decision=response.decision, reason=response.reason, text=text)
    return Review(text=text)


def permit(context: TurnContext, given: Permit, patches: Patches) -> Flow[Permit]:
    """Decide on a call that the app runs itself. `given` is a denial if the call is unreadable."""
    # The test kit proposes calls to our own tools, in a thread of our own runtime.
    proposed = external.proposed(context, given.call, patches, is_ours=context.thread.is_own)
    if not given.allowed:
        proposed.denial = Reason(given.reason, ())
    decided = yield from authorize(context, proposed)
    return decided if decided.decision == "ask" else (yield from external.release(context, decided))


def plugin_permit(context: TurnContext, call: ToolCall, patches: Patches) -> Flow[Permit]:
    """Decide on a call to a plugin's tool, which the app will have `run_permitted` run."""
    tool = context.manifest.tools.get(call.name)
    if tool is None:
        return Permit(call, "deny", unknown_tool(context, call).text)
    proposed = external.proposed_to_plugin(context, tool.normalize(call, context.cwd), patches)
    decided = yield from authorize(context, proposed, confirm=tool.confirm)
    return decided if decided.decision == "ask" else (yield from external.release(context, decided))


def run_permitted(context: TurnContext, permit: Permit) -> Flow[ToolResult]:
    """Run a plugin's tool for a call that was released. The result is not yet reviewed."""
    call = permit.call
    if call.name not in context.manifest.tools:
        return unknown_tool(context, call)
    start = entries.CallStarted(call) if call.id in context.thread.left_to_client else None
    return (yield RunTool(call, start, permit.env, 0)) or denied(_WAITS)


def added(context: TurnContext, turn_patches: Patches | None) -> Flow[Additions]:
    """`turn_patches` are those of the caller's turn, which need not be the thread's latest."""
    yield from ()
    thread = context.thread
    patches = thread.current_patches if turn_patches is None else thread.patches + turn_patches
    return additions(context.manifest, context.portable, patches)


def has_turn(context: TurnContext) -> Flow[bool]:
    yield from ()
    return context.thread.turn is not None


def question(context: TurnContext, call_id: str) -> Flow[Approval | None]:
    yield from ()
    asked = context.thread.questions.get(call_id)
    return asked.approval if asked else None


def answer(context: TurnContext, call_id: str, approved: bool, by: str, reason: str) -> Flow[None]:
    if (asked := context.thread.questions.get(call_id)) is None:
        raise NotFoundError("No question is open for this call. Call before_tool again.")
    if asked.answer is None or (asked.answer.approved and not approved):
        yield entries.Answered(asked.approval.id, approved, by, reason)


def tools(context: TurnContext, patches: Patches) -> Flow[tuple[ToolSpec, ...]]:
    yield from ()
    return offer(context.manifest, "a", context.thread.current_patches + patches).tools


def call_tool(
    context: TurnContext, call: ToolCall, id: str, patches: Patches, timeout: float | None = None
) -> Flow[ToolResult]:
    """Judge, run and review a call to a plugin's tool. `timeout` is as for `authorize`."""
    tool = context.manifest.tools.get(call.name)
    if tool is None:
        return unknown_tool(context, call)
    proposed = external.proposed_to_plugin(context, tool.normalize(call, context.cwd), patches)
    decided = yield from authorize(context, proposed, confirm=tool.confirm, timeout=timeout)
    if timeout is not None:
        decided = unanswered(decided, timeout)
    result = None if decided.decision == "ask" else (yield from execute(context, decided, id))
    return result or denied(f"{decided.reason} {_WAITS}".lstrip())


def end(context: TurnContext, failure: str | None = None) -> Flow[None]:
    """End the open turn, unless a question waits: the app may come back with its answer."""
    if context.thread.questions:
        return
    if failure:
        yield from external.end_turn(context, "failed", failure)
    else:
        yield from external.end_turn(context, "stopped", "The session ended.")


def _blocked(context: TurnContext, blocked: BlockedError) -> Flow[Review]:
    yield from external.end_turn(context, "blocked", str(blocked))
    return Review(decision="deny", reason=str(blocked))
