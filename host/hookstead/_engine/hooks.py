"""Flows that run the hooks at one point, and record what they said."""

from typing import Any

from attrs import evolve

from .._values.answers import Amend, Decision, Patch, TurnDecision
from .._values.convert import compact
from .._values.data import EMPTY
from .._values.entries import HooksRan, StateUpdated, StoredAnswer
from .._values.messages import Message
from .._values.outcomes import ANSWER_NAMES, Messages, Outcome, PluginPatch, Variables
from .actions import BlockedError, Flow, RunHooks, TurnContext

NO_OPINION = Outcome("")


def run_hooks(
    context: TurnContext,
    point: str,
    subject: object,
    args: dict[str, Any],
    depth: int = 0,
    *,
    recheck: bool = False,
    final: bool = False,
) -> Flow[Outcome]:
    """Run one action for all the hooks at a point. `subject` tells it from the turn's others."""
    if point not in context.hooked:
        return NO_OPINION
    call = args.get("call")
    id = f"{point}:{subject}" if subject is not None and context.profile.repeats_requests else None
    outcome: Outcome = yield RunHooks(point, id, args, depth, recheck, final or recheck)

    tally = context.tally.setdefault(point, [0, 0, 0.0])
    tally[0] += 1
    tally[1] += outcome.calls
    tally[2] += outcome.ms
    if outcome.answers:
        yield hooks_ran(outcome, call)
    return outcome


def hooks_ran(outcome: Outcome, call: Any = None) -> HooksRan:
    answers = tuple(
        StoredAnswer(
            a.plugin, ANSWER_NAMES[type(a.value)], _detail(a.value), round(a.ms, 3), a.enforced
        )
        for a in outcome.answers
    )
    silent = max(0, outcome.calls - len(answers))
    return HooksRan(outcome.point, answers, silent, round(outcome.ms, 3), call)


def _detail(value: Any) -> dict[str, Any]:
    """What is stored of an answer. Not its text, from which a later hook may remove a secret."""
    match value:
        case Variables():
            return {"names": sorted(value.values)}
        case Messages():
            return {"count": len(value.messages)}
        case Amend():
            return {"replaced": value.text is not None, "context": value.context}
        case Decision() | TurnDecision():
            detail = dict(compact.unstructure(evolve(value, text=None)))
            replaced = detail.pop("output", value.text) is not None
            return detail | {"replaced": True} if replaced else detail
    return dict(compact.unstructure(value))


def patches_at(
    context: TurnContext, point: str, subject: object, args: dict[str, Any]
) -> Flow[tuple[PluginPatch, ...]]:
    """Run a point that answers with patches. Merge their state, and obey a block."""
    merged = (yield from run_hooks(context, point, subject, args)).merged
    if merged is None:
        return ()
    values = {k: v for each in merged.patches for k, v in each.patch.state.items()}
    is_keyed = subject is not None and context.profile.repeats_requests
    key = f"{point}:{subject}/state" if is_keyed else None
    if values and key not in context.thread.written:
        yield StateUpdated(values, key=key)
    if merged.block:
        raise BlockedError(merged.block)
    rest = (PluginPatch(s.plugin, evolve(s.patch, state=EMPTY)) for s in merged.patches)
    return tuple(each for each in rest if each.patch != Patch())


def created(context: TurnContext, message: Message, depth: int = 0) -> Flow[Message]:
    """Return a message as the create hooks leave it."""
    if "message.create.before" not in context.hooked:
        return message
    outcome = yield from run_hooks(
        context, "message.create.before", message.id, {"message": message}, depth
    )
    if outcome.failure:
        raise BlockedError(outcome.failure)
    return outcome.merged or message


def storable(context: TurnContext, message: Message, notice: str) -> Flow[Message]:
    """As `created`, for a message that must be stored: if a hook fails, `notice` is its text."""
    try:
        return (yield from created(context, message))
    except BlockedError as failure:
        return evolve(message, content=f"{notice} {failure}", images=())


def filtered(
    context: TurnContext, point: str, subject: object, messages: tuple[Message, ...]
) -> Flow[tuple[Message, ...] | None]:
    """Return the messages as a point's hooks leave them, or `None` if they had no opinion."""
    outcome = yield from run_hooks(context, point, subject, {"messages": messages})
    if outcome.failure:
        raise BlockedError(outcome.failure)
    return outcome.merged  # type: ignore[no-any-return]
