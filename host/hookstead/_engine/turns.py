"""A turn, from its request to its end."""

from attrs import evolve

from .._values.entries import (
    Answered,
    CallDequeued,
    Compacted,
    MessageAdded,
    Patched,
    TurnEnd,
    TurnRequest,
)
from .._values.errors import HooksteadError, StoreError
from .._values.messages import Message
from .._values.sessions import TurnStatus
from .actions import BlockedError, Flow, TurnContext
from .calls import UNCERTAIN, message_id, run_calls
from .compaction import compact, start_session
from .hooks import created, patches_at
from .pipeline import denied, record_end
from .state import Turn
from .steps import step

Ending = tuple[TurnStatus, str]


class ManifestChangedError(HooksteadError):
    def __init__(self, agent: str) -> None:
        super().__init__(
            f"The agent {agent!r} has changed since this turn began, and no executor serves its "
            "old manifest. Send the message again."
        )


def prepare_request(context: TurnContext, request: TurnRequest) -> Flow[TurnRequest]:
    """Put a request's message through the create hooks, before anything of it is stored."""
    if request.message is None:
        return request
    try:
        return evolve(
            request, message=(yield from created(context, request.message, request.depth))
        )
    except BlockedError as failure:
        return evolve(request, message=None, blocked=str(failure))


def run_turn(context: TurnContext, turn: Turn, session: str | None, has_model: bool) -> Flow[None]:
    """Take a turn from wherever it stands until it ends or waits.

    `session` is the source for `session.start`, if that is due.
    """
    try:
        # Version 0.1 pinned a turn to the whole manifest.
        is_pinned = turn.manifest == context.pin or turn.manifest == context.manifest.hash
        if not (is_pinned or turn.stop):
            raise ManifestChangedError(context.manifest.agent)
        if turn.request.blocked:
            raise BlockedError(turn.request.blocked)
        if session and not turn.stop:
            yield from start_session(context, session)
            context.has_started_session = True
        ending: Ending | None = None
        while ending is None:
            ending = yield from _advance(context, turn, has_model)
        status, text = ending
    except BlockedError as reason:
        status, text = "blocked", str(reason)
    except StoreError:
        raise
    except HooksteadError as error:
        status, text = "failed", str(error)
    yield from end_turn(context, turn, status, text)


def _advance(context: TurnContext, turn: Turn, has_model: bool) -> Flow[Ending | None]:
    """Do the one thing that comes next."""
    thread, request = context.thread, turn.request
    if turn.stop and (turn.calls or thread.tool_queue or not turn.final):
        return "stopped", turn.stop.reason

    if turn.calls:
        wakes = turn.wakes
        if not (yield from run_calls(context, turn)) and turn.wakes == wakes:
            return "waiting", "The turn waits for approval."
    elif not turn.opened and "turn.before" in context.hooked:
        text = request.message.content if request.message else ""
        yield Patched("turn", (yield from patches_at(context, "turn.before", "", {"input": text})))
    elif turn.owes_feedback and turn.retry:
        feedback = Message(
            "user",
            turn.retry.feedback.reason,
            id=f"{request.id}.{turn.step}.feedback",
            silent=not context.manifest.stream,
            metadata={"feedback": turn.retry.feedback.plugins},
        )
        yield MessageAdded((yield from created(context, feedback)), is_feedback=True)
    elif thread.tool_queue:
        call = thread.tool_queue[0].call
        proposal = Message("assistant", id=f"queued.{call.id}", tool_calls=(call,), side=turn.side)
        yield CallDequeued((yield from created(context, proposal)))
    elif turn.final:
        if turn.final.final == "stopped":
            return "stopped", f"The sides used their {context.manifest.max_rounds} rounds."
        return "completed", turn.final.message.content
    elif request.message is None and not has_model:
        return "completed", ""
    elif 0 < context.max_steps <= turn.step:
        return "stopped", _over_budget(context, turn)
    else:
        yield from step(context, turn)
    return None


def _over_budget(context: TurnContext, turn: Turn) -> str:
    cause = ""
    if turn.retry and turn.retry.feedback.plugins:
        hooks = " and ".join(map(repr, turn.retry.feedback.plugins))
        cause = f" The {turn.retry.point} hook of {hooks} kept asking for a retry."
    return (
        f"The turn used its budget of {context.max_steps} steps.{cause} "
        "Raise max_steps, or set it to 0 for no limit."
    )


def end_turn(context: TurnContext, turn: Turn, status: TurnStatus, text: str) -> Flow[None]:
    """End a turn with a valid history: every call that is open or queued gets a result."""
    thread, request = context.thread, turn.request
    if status != "waiting" and (turn.calls or thread.tool_queue):
        not_run = denied(f"Not run, because the turn ended as {status}: {text}")
        # These texts are the host's own, and a turn must end even if no hook can be reached.
        unhooked = TurnContext(thread, context.manifest, hooked=())
        for id in list(thread.approvals):
            yield Answered(id, False, "hookstead", f"The turn ended as {status}.")
        for open in list(turn.calls.values()):
            result = UNCERTAIN if open.started else not_run
            yield from record_end(unhooked, open.call, result, message_id(turn, open.call))
        while thread.tool_queue:
            yield from record_end(unhooked, thread.tool_queue[0].call, not_run)

    refused = status == "blocked" and not turn.step and request.message is not None
    yield TurnEnd(
        turn=request.id,
        status=status,
        text=text,
        output=turn.final.output if turn.final and status == "completed" else None,
        usage=turn.usage,
        hooks={point: [*tally[:2], round(tally[2], 2)] for point, tally in context.tally.items()},
        changed=tuple(turn.changed),
        withdrawn=request.id if refused else None,
    )


def compact_at_rest(context: TurnContext) -> Flow[None]:
    try:
        yield from compact(context, "a")
    except StoreError:
        raise
    except (BlockedError, HooksteadError) as error:
        yield Compacted(error=str(error))
