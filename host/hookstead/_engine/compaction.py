"""Replacing the older part of a context with a summary. The journal keeps everything."""

import json
from collections.abc import Sequence

from .._values.answers import Compaction
from .._values.entries import Compacted, Patched
from .._values.errors import ContextOverflowError, ModelError
from .._values.messages import Message, Side
from .._values.models import ModelReply
from .actions import BlockedError, CallModel, Flow, TurnContext
from .history import size_of
from .hooks import created, patches_at, run_hooks
from .model_input import assemble

_CHARS_PER_TOKEN = 4
_FULL = 0.8
_PROMPT = (
    "Summarise this conversation for an agent who will carry on with nothing else to go by. Keep "
    "the user's goals and rules, what has been done and found, exact names and paths, and what is "
    "still to do."
)


def start_session(context: TurnContext, source: str) -> Flow[None]:
    # A session can start again within one turn, so these writes have no key.
    patches = yield from patches_at(context, "session.start", None, {"source": source})
    if patches != context.thread.patches:
        yield Patched("session", patches)


def is_nearly_full(context: TurnContext, side: Side) -> bool:
    window, thread = context.context_window(side), context.thread
    if window is None or len(thread.history.messages) < 2:
        return False
    tokens, size_then = thread.measured
    tokens += (thread.history.size - size_then) // _CHARS_PER_TOKEN
    # After a summary that was skipped, or left the context too full, wait until there is more.
    size_then = max(thread.compacted_size, thread.skipped_size)
    grown = (thread.history.size - size_then) // _CHARS_PER_TOKEN
    return tokens > window * _FULL and (not size_then or grown > window * (1 - _FULL))


def compact(context: TurnContext, side: Side) -> Flow[None]:
    thread = context.thread
    messages, window = thread.history.snapshot(), context.context_window(side)
    room = min(thread.history.size, window * _CHARS_PER_TOKEN) if window else thread.history.size
    cut = _cut(messages, keep=room // 4)
    if thread.turn:
        cut = min(cut, _unseen_images_start(messages, thread.turn.request.id))
    older = messages[:cut]
    if not older or thread.history.size == thread.compacted_size:  # Nothing new to summarise.
        yield Compacted()
        return

    subject = f"summary.{older[-1].id}"
    outcome = yield from run_hooks(context, "session.compacting", subject, {"messages": older})
    if outcome.failure:
        raise BlockedError(outcome.failure)
    steering: Compaction = outcome.merged or Compaction()
    if steering.skip:
        yield Compacted(skipped=steering.skip)
        return

    visible = yield from assemble(context, subject, None, older)
    limit = window * _CHARS_PER_TOKEN // 2 if window else None
    summary = yield from _summarise(side, steering.prompt or _PROMPT, _transcript(visible), limit)
    text = "\n\n".join(["A summary of the conversation so far:", summary.text, *steering.context])
    message = yield from created(context, Message("user", text, id=subject[:64], silent=True))
    yield Compacted(message, len(older))
    yield from start_session(context, "compact")


def _cut(messages: Sequence[Message], keep: int) -> int:
    """Return where the kept tail starts. It never starts between a call and its results."""
    cut = len(messages)
    for index in range(len(messages) - 1, 0, -1):
        keep -= size_of(messages[index])
        if keep < 0:
            break
        if messages[index].role != "tool":
            cut = index
    return cut


def _unseen_images_start(messages: Sequence[Message], prompt_id: str) -> int:
    """Return where a tail must start to keep the images that the model is yet to see.

    A summary is made from text alone, so the model would answer without ever having seen them.
    """
    starts = (n for n, m in enumerate(messages) if m.role == "assistant" or m.id == prompt_id)
    start = max(starts, default=0)
    return start if any(message.images for message in messages[start:]) else len(messages)


def _transcript(messages: Sequence[Message]) -> str:
    lines = []
    for message in messages:
        lines.append(f"[{message.role}] {message.content}")
        lines += ["[an image]"] * len(message.images)
        lines += [f"[call] {call.name} {json.dumps(call.args)}" for call in message.tool_calls]
    return "\n".join(lines)


def _summarise(side: Side, prompt: str, transcript: str, limit: int | None) -> Flow[ModelReply]:
    limit = min(limit or len(transcript), len(transcript), 2_000_000)
    for _ in range(6):
        shown = transcript
        if len(transcript) > limit:
            shown = f"{transcript[: limit // 3]}\n[…]\n{transcript[-(limit * 2 // 3) :]}"
        try:
            messages = (Message("user", shown),)
            reply: ModelReply = yield CallModel(side, (prompt,), messages, is_summary=True)
        except ContextOverflowError:
            limit = max(limit // 2, 3)
            continue
        if not reply.text.strip():
            raise ModelError("The model gave an empty summary, so the history is as it was.")
        return reply
    raise ModelError("The history cannot be summarised in the model's context. Start a new thread.")
