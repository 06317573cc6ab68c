"""One step: a model call, between its before and after hooks."""

import re
from collections.abc import Mapping
from typing import Any

from attrs import define

from .._values.calls import ToolCall
from .._values.data import MAX_TEXT, freeze, parse_json
from .._values.entries import MessageAdded, Retry, StepCompleted
from .._values.errors import ContextOverflowError, InvalidError, ModelError
from .._values.messages import Message, Side
from .._values.models import ModelReply, Usage
from .._values.outcomes import MergedDecision, Reason, overruled
from .._values.sessions import TurnStatus
from .actions import BlockedError, CallModel, CheckOutput, Flow, TurnContext, Withdraw
from .compaction import compact, is_nearly_full
from .hooks import created, patches_at, run_hooks
from .model_input import Offer, assemble, offer
from .state import Turn

_OUTPUT_ATTEMPTS = 3
_OVERFLOW_ATTEMPTS = 2
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


@define
class Draft:
    """A reply that the hooks have not finished with. Nothing of it is stored until they have."""

    text: str
    calls: tuple[ToolCall, ...]
    deny: dict[str, Reason]
    approve: dict[str, Reason]
    retry: Retry | None = None
    final: TurnStatus | None = None
    output: Any = None
    usage: Usage = Usage()
    model: str = ""

    def apply(self, point: str, review: MergedDecision) -> None:
        if review.block:
            raise BlockedError(review.block)
        if review.text is not None:
            self.text = review.text
        self._add_denials(review.deny)
        self.approve |= review.approve
        if review.retry:
            self.retry, self.final = Retry(point, review.retry), None
            self._add_denials(dict.fromkeys((call.id for call in self.calls), review.retry))

    def _add_denials(self, denials: Mapping[str, Reason]) -> None:
        for id, reason in denials.items():
            self.deny[id] = overruled(self.deny.get(id), reason) or reason


def step(context: TurnContext, turn: Turn) -> Flow[None]:
    thread, manifest = context.thread, context.manifest
    patches = yield from patches_at(context, "step.before", turn.step, {"step": turn.step})
    if turn.stop:
        return

    if thread.wants_compaction or is_nearly_full(context, turn.side):
        yield from compact(context, turn.side)

    side, forced = turn.side, turn.forced
    id = _reply_id(turn)
    patches = thread.current_patches + patches
    if side not in context.offers or context.offers[side][0] != patches:
        context.offers[side] = patches, offer(manifest, side, patches)
    offered: Offer = context.offers[side][1]
    try:
        reply = yield from _call_model(context, turn, side, offered, id)
        draft = _draft(context, reply, offered)
        draft.usage, draft.model = reply.usage, context.model_name(side)
        yield from _review(context, turn, draft)
        # A rejected answer that was held back stays hidden from people.
        hidden = draft.retry is not None and not manifest.stream
        message = Message(
            "assistant",
            draft.text,
            id=id,
            tool_calls=draft.calls,
            side=side,
            silent=hidden,
            provider_data=reply.provider_data,
        )
        message = yield from created(context, message)
        if draft.final and message.content != draft.text:
            yield from _reread_output(context, draft, message.content)
    except (BlockedError, ModelError):
        yield Withdraw(id)
        raise
    if message.content != reply.text:
        yield Withdraw(id)

    answered = not draft.calls and not draft.retry
    if turn.following or turn.forced != forced:
        side = turn.following or turn.side
    elif answered and len(manifest.sides) > 1:
        side = "b" if side == "a" else "a"
    yield StepCompleted(
        message=message,
        deny=draft.deny,
        approve=draft.approve,
        retry=draft.retry,
        final=draft.final,
        output=draft.output if draft.final else None,
        next_side=side,
    )


def keep_cut_off(context: TurnContext, turn: Turn, text: str) -> Flow[None]:
    """Store the start of a reply that was stopped, as far as the hooks pass it."""
    id = _reply_id(turn)
    draft = Draft(text[:MAX_TEXT], (), {}, {}, model=context.model_name(turn.side))
    try:
        yield from review_reply(context, turn, draft)
        proposed = Message("assistant", draft.text, id=id, side=turn.side)
        message = None if draft.retry else (yield from created(context, proposed))
    except BlockedError:
        message = None
    if message is None or message.content != text:
        yield Withdraw(id)
    if message and message.content.strip():
        yield MessageAdded(message)


def _reply_id(turn: Turn) -> str:
    return f"{turn.request.id}.{turn.step}"


def _call_model(
    context: TurnContext, turn: Turn, side: Side, offered: Offer, id: str
) -> Flow[ModelReply]:
    manifest, overflows = context.manifest, 0
    while True:
        messages = yield from assemble(context, turn.step, side, context.thread.history.snapshot())
        try:
            reply: ModelReply = yield CallModel(
                side,
                offered.instructions,
                messages,
                offered.tools,
                manifest.output_schema,
                stream_as=id if manifest.stream else None,
            )
        except ContextOverflowError as error:
            overflows += 1
            if overflows > _OVERFLOW_ATTEMPTS:
                advice = (
                    "Summaries did not help: use fewer instructions or tools, or a larger model."
                )
                raise ModelError(f"{error} {advice}") from None
            yield from compact(context, side)
            if skipped := context.thread.compaction_error:
                raise ModelError(f"{error} A plugin has skipped the summary: {skipped}") from None
        else:
            return reply


def _draft(context: TurnContext, reply: ModelReply, offered: Offer) -> Draft:
    """Give each call an id of its own and its kind, and deny those that were not on offer."""
    draft = Draft(reply.text, (), {}, {})
    used = context.thread.call_ids
    taken: set[str] = set()
    for call in reply.tool_calls:
        number = len(used)
        while not call.id or call.id in used or call.id in taken:
            number += 1
            call = ToolCall(f"call_{number}", call.name, call.args, fault=call.fault)
        taken.add(call.id)
        if tool := context.manifest.tools.get(call.name):
            call = tool.normalize(call, context.thread.created.cwd)
            if reason := offered.against(context.manifest, call):
                draft.deny[call.id] = reason
        draft.calls += (call,)
    return draft


def review_reply(context: TurnContext, turn: Turn, draft: Draft) -> Flow[None]:
    """Run `step.after`, and apply its decision to the draft."""
    args = {
        "text": draft.text,
        "tool_calls": draft.calls,
        "step": turn.step,
        "usage": draft.usage,
        "model": draft.model,
        "attempt": turn.attempts.get("step.after", 0),
    }
    if review := (yield from run_hooks(context, "step.after", turn.step, args)).merged:
        draft.apply("step.after", review)


def _review(context: TurnContext, turn: Turn, draft: Draft) -> Flow[None]:
    yield from review_reply(context, turn, draft)
    if draft.calls or draft.retry:
        return

    draft.final = _final_status(context, turn, draft.text)
    if draft.final and context.manifest.output_schema is not None:
        yield from _read_output(turn, draft)
    if draft.final:
        yield from _review_answer(context, turn, draft)


def _final_status(context: TurnContext, turn: Turn, text: str) -> TurnStatus | None:
    manifest = context.manifest
    if len(manifest.sides) == 1 or (manifest.until is not None and manifest.until in text):
        return "completed"
    if turn.answers + 1 < 2 * manifest.max_rounds:
        return None
    return "completed" if manifest.until is None else "stopped"


def _parse_output(text: str) -> Flow[Any]:
    fenced = _FENCED.fullmatch(text.strip())
    data = freeze(parse_json(fenced[1] if fenced else text))
    yield CheckOutput(data)
    return data


def _read_output(turn: Turn, draft: Draft) -> Flow[None]:
    try:
        draft.output = yield from _parse_output(draft.text)
    except InvalidError as error:
        problem = f"The answer does not fit the output schema: {error}"
        if turn.attempts.get("output", 0) + 1 >= _OUTPUT_ATTEMPTS:
            raise ModelError(f"After {_OUTPUT_ATTEMPTS} tries: {problem}") from None
        feedback = Reason(f"{problem}\nAnswer again, with JSON alone.", ())
        draft.retry, draft.final = Retry("output", feedback), None


def _review_answer(context: TurnContext, turn: Turn, draft: Draft) -> Flow[None]:
    args = {
        "text": draft.text,
        "output": draft.output,
        "attempt": turn.attempts.get("turn.after", 0),
    }
    review: MergedDecision | None = (
        yield from run_hooks(context, "turn.after", turn.step, args)
    ).merged
    if review is None:
        return
    draft.apply("turn.after", review)
    if draft.final and review.text is not None:
        yield from _reread_output(context, draft, draft.text)


def _reread_output(context: TurnContext, draft: Draft, text: str) -> Flow[None]:
    """Keep the output true to a text that a hook has changed."""
    if context.manifest.output_schema is not None:
        try:
            draft.output = yield from _parse_output(text)
        except InvalidError as error:
            raise BlockedError(f"A hook broke the output schema: {error}") from None
