"""Answering one hook request from a coding client, within what that client supports."""

import json

from attrs import evolve

from .._values import entries
from .._values.allowances import MEMBER
from .._values.calls import ToolCall
from .._values.data import well_formed
from .._values.features import Feature
from .._values.manifests import ToolManifest
from .._values.outcomes import Reason
from .._values.permits import Permit
from .._values.requests import HookRequest, HookResponse, merged
from . import external
from .actions import Flow, TurnContext, Warn
from .central import ask_central
from .external import lacks
from .hooks import run_hooks
from .pipeline import authorize, finish, unanswered
from .state import OpenCall

_STORED_CAUSE = 200_000


def respond(
    context: TurnContext,
    request: HookRequest,
    id: str,
    timeout: float,
    tool: ToolManifest | None = None,
) -> Flow[HookResponse]:
    """Return the response to a request.

    Args:
        id: Is new for each request.
        timeout: How long a call waits for a person.
        tool: The plugin's tool that the call is to, if the client calls one.
    """
    if request.moment == "prompt" and _is_feedback(context, request.text):
        return HookResponse()
    if request.moment == "call" and request.call:
        response = yield from _call(context, request, request.call, timeout, tool)
    elif request.moment == "result" and request.call and request.result:
        if request.call.id in context.thread.left_to_client:
            yield entries.CallStarted(request.call)
        amend, _ = yield from finish(context, request.call, request.result, f"{id}.tool")
        text = None if amend.text == request.result.text else amend.text
        response = HookResponse(text=text, context=(amend.context,) if amend.context else ())
    else:
        response = merged(
            (yield from _other(context, request, id)), (yield from ask_central(context))
        )

    response = yield from _supported(context, request, response)
    if request.moment == "stop":
        yield from external.record_answer(context, id, request.text, response)
    return response


def _is_feedback(context: TurnContext, prompt: str) -> bool:
    """Some clients report the reason with which a hook has sent the agent back as a prompt."""
    turn = context.thread.turn
    return bool(turn and turn.retry and turn.retry.feedback.reason.strip() == prompt.strip())


def _call(
    context: TurnContext,
    request: HookRequest,
    call: ToolCall,
    timeout: float,
    tool: ToolManifest | None,
) -> Flow[HookResponse]:
    profile, fixed = context.profile, None
    proposed = (external.proposed_to_plugin if tool else external.proposed)(context, call)
    if request.refusal:  # A member's own plugins have decided, and this is the team's record of it.
        answer = entries.StoredAnswer(MEMBER, "deny", {"reason": request.refusal}, 0.0)
        yield entries.HooksRan("tool.execute.before", (answer,), 0, 0.0, call)
        proposed = OpenCall(call, Reason(request.refusal, (MEMBER,)))
    if request.is_fixed or Feature.REWRITE not in profile.supports:
        fixed = f"{profile.runtime} cannot rewrite it at {request.name}."

    host_asks = Feature.ASK not in profile.supports  # Or the client does, in its own interface.
    permit = yield from authorize(
        context,
        proposed,
        confirm=bool(tool and tool.confirm),
        host_asks=host_asks,
        timeout=timeout,
        fixed=fixed,
    )
    args = None if permit.call.args == call.args else permit.call.args
    if host_asks and permit.decision == "ask":
        permit = unanswered(permit, timeout)
    elif args and well_formed(text := json.dumps(args, ensure_ascii=False)) != text:
        reason = "A hook rewrote this call, but its new arguments are not valid Unicode."
        permit = permit if permit.decision == "deny" else Permit(permit.call, "deny", reason)

    permit = yield from external.release(context, permit)
    if permit.decision == "deny":
        return HookResponse(decision="deny", reason=permit.reason)
    env = permit.env if call.kind == "shell" and "call" in profile.env_at else None
    return HookResponse(decision=permit.decision, reason=permit.reason, args=args, env=env)


def _other(context: TurnContext, request: HookRequest, id: str) -> Flow[HookResponse]:
    if request.moment == "event" or request.payload:
        yield external.client_event(request)
    match request.moment:
        case "start":
            instructions = yield from external.start(context, request.text or "startup")
            # A failure of `shell.env` does not refuse the start. It counts at each command.
            env = (yield from _env(context, id)).env if "start" in context.profile.env_at else None
            return HookResponse(context=instructions, env=env)
        case "prompt":
            return (
                yield from external.begin_turn(context, entries.TurnRequest(id=id), request.text)
            )
        case "env":
            return (yield from _env(context, id))
        case "stop":
            return (yield from external.review_answer(context, id, request.text, request.again))
        case "compact":
            return (yield from _compact(context, id))
        case "end":
            yield from external.end_turn(context, "stopped", "The session ended.")
        case "interrupt":
            yield from external.end_turn(context, "stopped", "It was interrupted.")
        case "failure":
            cause = request.text[:_STORED_CAUSE] or "The client gave up."
            yield from external.end_turn(context, "failed", cause)
    return HookResponse()


def _env(context: TurnContext, id: str) -> Flow[HookResponse]:
    """For a client that takes its shell's variables apart from any call."""
    outcome = yield from run_hooks(context, "shell.env", id, {"cwd": context.cwd})
    if outcome.failure:
        return HookResponse(decision="deny", reason=outcome.failure)
    return HookResponse(env=outcome.merged or {})


def _compact(context: TurnContext, id: str) -> Flow[HookResponse]:
    outcome = yield from run_hooks(context, "session.compacting", id, {"messages": ()})
    if outcome.failure:
        yield Warn(outcome.failure)  # To refuse would leave the client stuck at its limit.
    if outcome.merged is None:
        return HookResponse()
    if skip := outcome.merged.skip:
        yield Warn(f"A plugin cannot skip a summary in {context.profile.runtime}. It said: {skip}")
    return HookResponse(context=outcome.merged.context, prompt=outcome.merged.prompt)


def _supported(
    context: TurnContext, request: HookRequest, response: HookResponse
) -> Flow[HookResponse]:
    """Take out what the client cannot obey, and warn. A denial is always sent."""
    moment, decision = request.moment, response.decision

    def lacks_either(usual: Feature, where_fixed: Feature) -> Flow[bool]:
        return (yield from lacks(context, usual)) or (
            request.is_fixed and (yield from lacks(context, where_fixed))
        )

    if decision == "deny" and moment in ("call", "prompt"):
        yield from lacks(context, Feature.DENY if moment == "call" else Feature.BLOCK)
    if (decision == "allow" and Feature.ALLOW not in context.profile.supports) or (
        decision == "retry" and (yield from lacks_either(Feature.RETRY, Feature.RETRY_ANY))
    ):
        response = evolve(response, decision=None, reason="")
    is_replaced = moment == "result" and response.text is not None
    if is_replaced and (yield from lacks_either(Feature.REPLACE, Feature.REPLACE_ANY)):
        response = evolve(response, text=None)
    adds = Feature.KEEP_CONTEXT if moment == "compact" else Feature.CONTEXT
    if response.context and (yield from lacks(context, adds)):
        response = evolve(response, context=())
    if response.env and (yield from lacks(context, Feature.ENV)):
        response = evolve(response, env=None)
    if response.prompt:  # Pass it on all the same: an adapter may add it to the client's own.
        yield from lacks(context, Feature.SUMMARY_PROMPT)
    return response
