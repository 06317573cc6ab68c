"""One step: a model call, between its before and after hooks."""

import re
from typing import Any

from attrs import define

from .._values.calls import ToolCall
from .._values.data import freeze, parse_json
from .._values.entries import Retry, Stepped
from .._values.errors import ContextOverflowError, InvalidError, ModelError
from .._values.messages import Message, Side
from .._values.models import ModelReply
from .._values.outcomes import Objection, Review
from .._values.sessions import TurnStatus
from .actions import BlockedError, CallModel, CheckOutput, Scene, Script, Withdraw
from .compaction import compact, is_nearly_full
from .hooks import consult, created, patches_at
from .model_input import Offer, assemble, offer
from .state import Turn

_OUTPUT_ATTEMPTS = 3
_OVERFLOW_ATTEMPTS = 2
_FENCED = re.compile(r"```(?:json)?(.*)```", re.DOTALL)


@define
class _Draft:
    """A reply that the hooks have not finished with. Nothing of it is stored until they have."""

    text: str
    calls: tuple[ToolCall, ...]
    deny: dict[str, Objection]
    approve: dict[str, Objection]
    retry: Retry | None = None
    final: TurnStatus | None = None
    output: Any = None

    def heed(self, point: str, review: Review) -> None:
        if review.block:
            raise BlockedError(review.block)
        if review.text is not None:
            self.text = review.text
        self.deny |= review.deny
        self.approve |= review.approve
        if review.retry:
            self.retry, self.final = Retry(point, review.retry), None
            self.deny = dict.fromkeys((call.id for call in self.calls), review.retry)


def step(scene: Scene, turn: Turn) -> Script[None]:
    thread, manifest = scene.thread, scene.manifest
    patches = yield from patches_at(scene, "step.before", turn.step, {"step": turn.step})
    if turn.stop:
        return

    if thread.wants_compaction or is_nearly_full(scene, turn.side):
        yield from compact(scene, turn.side)

    side, forced = turn.side, turn.forced
    id = f"{turn.request.id}.{turn.step}"
    patches = thread.patches + turn.patches + patches
    if scene.offered is None or scene.offered[0] != (side, patches):
        scene.offered = (side, patches), offer(manifest, side, patches)
    offered: Offer = scene.offered[1]
    try:
        reply = yield from _call_model(scene, turn, side, offered, id)
        draft = _draft(scene, reply, offered)
        yield from _review(scene, turn, draft)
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
        message = yield from created(scene, message)
        if draft.final and message.content != draft.text:
            yield from _reread_output(scene, draft, message.content)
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
    yield Stepped(
        message=message,
        usage=reply.usage,
        deny=draft.deny,
        approve=draft.approve,
        retry=draft.retry,
        final=draft.final,
        output=draft.output if draft.final else None,
        next_side=side,
    )


def _call_model(
    scene: Scene, turn: Turn, side: Side, offered: Offer, id: str
) -> Script[ModelReply]:
    manifest, overflows = scene.manifest, 0
    while True:
        messages = yield from assemble(scene, turn.step, side, scene.thread.history.snapshot())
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
            yield from compact(scene, side)
        else:
            return reply


def _draft(scene: Scene, reply: ModelReply, offered: Offer) -> _Draft:
    """Give each call an id of its own and its view, and deny those that were not on offer."""
    draft = _Draft(reply.text, (), {}, {})
    used = scene.thread.call_ids
    taken: set[str] = set()
    for call in reply.tool_calls:
        number = len(used)
        while not call.id or call.id in used or call.id in taken:
            number += 1
            call = ToolCall(f"call_{number}", call.name, call.args, fault=call.fault)
        taken.add(call.id)
        if tool := scene.manifest.tools.get(call.name):
            call = tool.view(call, scene.thread.created.cwd)
            if call.name not in offered.names:
                plugins = offered.switches.against(scene.manifest, call.name)
                draft.deny[call.id] = Objection(f"The tool {call.name!r} is switched off.", plugins)
        draft.calls += (call,)
    return draft


def _review(scene: Scene, turn: Turn, draft: _Draft) -> Script[None]:
    args = {
        "text": draft.text,
        "tool_calls": draft.calls,
        "step": turn.step,
        "attempt": turn.attempts.get("step.after", 0),
    }
    if review := (yield from consult(scene, "step.after", turn.step, args)).merged:
        draft.heed("step.after", review)
    if draft.calls or draft.retry:
        return

    draft.final = _final_status(scene, turn, draft.text)
    if draft.final and scene.manifest.output_schema is not None:
        yield from _read_output(turn, draft)
    if draft.final:
        yield from _review_answer(scene, turn, draft)


def _final_status(scene: Scene, turn: Turn, text: str) -> TurnStatus | None:
    manifest = scene.manifest
    if len(manifest.sides) == 1 or (manifest.until is not None and manifest.until in text):
        return "completed"
    if turn.answers + 1 < 2 * manifest.max_rounds:
        return None
    return "completed" if manifest.until is None else "stopped"


def _parse_output(text: str) -> Script[Any]:
    fenced = _FENCED.fullmatch(text.strip())
    data = freeze(parse_json(fenced[1] if fenced else text))
    yield CheckOutput(data)
    return data


def _read_output(turn: Turn, draft: _Draft) -> Script[None]:
    try:
        draft.output = yield from _parse_output(draft.text)
    except InvalidError as error:
        problem = f"The answer does not fit the output schema: {error}"
        if turn.attempts.get("output", 0) + 1 >= _OUTPUT_ATTEMPTS:
            raise ModelError(f"After {_OUTPUT_ATTEMPTS} tries: {problem}") from None
        feedback = Objection(f"{problem}\nAnswer again, with JSON alone.", ())
        draft.retry, draft.final = Retry("output", feedback), None


def _review_answer(scene: Scene, turn: Turn, draft: _Draft) -> Script[None]:
    args = {
        "text": draft.text,
        "output": draft.output,
        "attempt": turn.attempts.get("turn.after", 0),
    }
    review: Review | None = (yield from consult(scene, "turn.after", turn.step, args)).merged
    if review is None:
        return
    draft.heed("turn.after", review)
    if draft.final and review.text is not None:
        yield from _reread_output(scene, draft, draft.text)


def _reread_output(scene: Scene, draft: _Draft, text: str) -> Script[None]:
    """Keep the output true to a text that a hook has changed."""
    if scene.manifest.output_schema is not None:
        try:
            draft.output = yield from _parse_output(text)
        except InvalidError as error:
            raise BlockedError(f"A hook broke the output schema: {error}") from None
