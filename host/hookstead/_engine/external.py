"""A session that another runtime drives: a coding client, or an app with its own agent.

The runtime calls the model and runs the tools. These flows judge, and keep the record.
"""

from attrs import evolve

from .. import events
from .._values import entries
from .._values.answers import Patch
from .._values.calls import ToolCall
from .._values.data import MAX_TEXT, freeze_object
from .._values.errors import StoreError
from .._values.features import Feature
from .._values.messages import Message, Role
from .._values.outcomes import MergedDecision, PluginPatch, Reason, overruled
from .._values.permits import Permit
from .._values.requests import HookRequest, HookResponse
from .._values.sessions import TurnStatus
from .actions import BlockedError, Flow, Flush, TurnContext, Warn
from .compaction import start_session
from .hooks import patches_at, run_hooks, storable
from .model_input import Switches, instructions_of, offer
from .pipeline import denied, prepare, record_end
from .state import OpenCall, State, Turn


def lacks(context: TurnContext, feature: Feature) -> Flow[bool]:
    """Say whether the runtime lacks a feature that is now needed. If so, the person is warned."""
    if feature in context.profile.supports:
        return False
    yield Warn(context.profile.shortfall(feature))
    return True


def start(context: TurnContext, source: str) -> Flow[tuple[str, ...]]:
    """Start a session, and return its instructions."""
    try:
        yield from start_session(context, source)
    except BlockedError as reason:
        # No runtime can refuse a start, so the block is kept for the prompts and calls to come.
        yield entries.Patched("session", (PluginPatch("", Patch(block=str(reason))),))
        yield Warn(str(reason))
    return (yield from _instructions(context, context.thread.patches))


def _instructions(context: TurnContext, patches: tuple[PluginPatch, ...]) -> Flow[tuple[str, ...]]:
    if any(each.patch.capabilities for each in patches):
        yield from lacks(context, Feature.CAPABILITIES)
    return instructions_of(patches)


def session_block(thread: State) -> str | None:
    return next((each.patch.block for each in thread.patches if each.patch.block), None)


def begin_turn(
    context: TurnContext, request: entries.TurnRequest, prompt: str
) -> Flow[HookResponse]:
    """Record a prompt and run `turn.before`. The response's `text` is the prompt, if it changed."""
    yield from end_turn(context, "stopped", "A new prompt came first.")
    message = yield from _message(context, request.id, "user", prompt)
    yield entries.TurnStart(evolve(request, message=message))
    is_edited = message.content != prompt and not (yield from lacks(context, Feature.EDIT_PROMPT))
    text = message.content if is_edited else prompt
    try:
        standing = (yield from start(context, "resume")) if session_block(context.thread) else ()
        if reason := session_block(context.thread):
            raise BlockedError(reason)
        patches = yield from patches_at(context, "turn.before", "", {"input": text})
    except BlockedError as blocked:
        yield from end_turn(context, "blocked", str(blocked))
        return HookResponse(decision="deny", reason=str(blocked))
    if patches:
        yield entries.Patched("turn", patches)
    added = yield from _instructions(context, patches)
    return HookResponse(context=standing + added, text=text if is_edited else None)


def ensure_turn(context: TurnContext, id: str) -> Flow[Turn]:
    """Return the open turn, which is begun here if the runtime has reported no prompt."""
    request = entries.TurnRequest(id=id)
    if context.thread.turn is None:
        yield entries.TurnStart(request)
    return context.thread.turn or Turn(request, "", request.info)  # Another node holds the thread.


def end_turn(context: TurnContext, status: TurnStatus, text: str) -> Flow[None]:
    if turn := context.thread.turn:
        id, changed = turn.request.id, tuple(turn.changed)
        yield entries.TurnEnd(turn=id, status=status, text=text, usage=turn.usage, changed=changed)


def proposed(
    context: TurnContext,
    call: ToolCall,
    step_patches: tuple[PluginPatch, ...] = (),
    *,
    is_ours: bool = False,
) -> OpenCall:
    """Return a call with all that stands against it before its own hooks run.

    A capability's switch binds only a call that `is_ours`: one to a plugin's tool.
    """
    thread = context.thread
    earlier = (thread.turn and thread.turn.calls.get(call.id)) or OpenCall(call)
    capabilities = context.manifest.capabilities_of(call.name) if is_ours else ()
    denial = Switches(thread.current_patches + step_patches).against(call, capabilities)
    if block := session_block(thread):
        denial = Reason(block, ())
    return OpenCall(call, overruled(denial, earlier.denial), earlier.question)


def proposed_to_plugin(
    context: TurnContext, call: ToolCall, step_patches: tuple[PluginPatch, ...] = ()
) -> OpenCall:
    """As `proposed`, for a call to a plugin's tool, which must also be on offer."""
    manifest, open = context.manifest, proposed(context, call, step_patches, is_ours=True)
    offered = offer(manifest, "a", context.thread.current_patches + step_patches)
    return evolve(open, denial=overruled(offered.against(manifest, call), open.denial))


def release(context: TurnContext, permit: Permit) -> Flow[Permit]:
    """Prepare a call that the runtime may now run, and record that; or record its denial."""
    if permit.decision != "deny":
        permit = yield from prepare(context, permit)
    if permit.decision == "deny":
        yield from record_end(context, permit.call, denied(permit.reason))
    elif permit.decision == "ask":
        # The client asks its own user, and does not say what came of it.
        call = permit.call
        data = {"callId": call.id, "name": call.name, "kind": call.kind, "args": call.args}
        data |= {"paths": [*call.paths], "prompt": permit.reason}
        yield entries.Emitted(str(events.TOOL_ASKED), freeze_object(data))
    else:
        yield entries.CallStarted(permit.call)

    if context.must_record and permit.decision != "deny":
        try:
            yield Flush()
        except StoreError as error:
            reason = f'The call cannot be recorded, and config says `unrecorded = "deny"`. {error}'
            return (yield from release(context, Permit(permit.call, "deny", reason)))
    return permit


def review_answer(context: TurnContext, id: str, text: str, again: bool) -> Flow[HookResponse]:
    """Run `turn.after`. `again` says that a hook has already sent the agent back in this turn."""
    turn = yield from ensure_turn(context, id)
    attempt = max(turn.attempts.get("turn.after", 0), 1) if again else 0
    args = {"text": text, "output": None, "attempt": attempt}
    outcome = yield from run_hooks(context, "turn.after", id, args)
    decision: MergedDecision | None = outcome.merged
    if decision is None:
        return HookResponse()

    can_edit = Feature.EDIT_ANSWER in context.profile.supports
    if decision.block and can_edit:
        return HookResponse(decision="deny", reason=decision.block)
    if decision.block:
        yield Warn(decision.block)  # The answer is out already, and a failure never causes a retry.
    if not outcome.failure and (decision.block or decision.text is not None):
        yield from lacks(context, Feature.EDIT_ANSWER)

    response = HookResponse(text=decision.text if can_edit else None)
    if decision.block or decision.retry is None:
        return response
    if 0 < context.max_steps <= attempt:
        hooks = ", ".join(decision.retry.plugins)
        yield Warn(f"The turn.after hook of {hooks} has asked for {attempt} retries. No more.")
        return response
    return evolve(response, decision="retry", reason=decision.retry.reason)


def record_answer(context: TurnContext, id: str, text: str, response: HookResponse) -> Flow[str]:
    """Store an answer as it was reviewed, and return its stored text."""
    if response.decision == "deny":
        yield from end_turn(context, "blocked", response.reason)
        return ""
    text = text if response.text is None else response.text
    message = yield from _message(context, id, "assistant", text)
    if response.decision == "retry":
        retry = entries.Retry("turn.after", Reason(response.reason, ()))
        yield entries.StepCompleted(message=message, retry=retry)
        feedback = yield from _message(context, id, "user", response.reason)
        yield entries.MessageAdded(feedback, is_feedback=True)
    else:
        yield entries.StepCompleted(message=message, final="completed")
        yield from end_turn(context, "completed", message.content)
    return message.content


def _message(context: TurnContext, id: str, role: Role, text: str) -> Flow[Message]:
    draft = Message(role, text[:MAX_TEXT], id=f"{id}.{role}")
    return (yield from storable(context, draft, "The text was withheld."))


def client_event(request: HookRequest) -> entries.Emitted:
    data = {"name": request.name, "payload": freeze_object(request.payload)}
    return entries.Emitted(str(events.CLIENT), data)
