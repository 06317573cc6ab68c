"""A history in the content blocks of the Messages API."""

import itertools
from collections.abc import Iterable, Iterator

from hookstead import Image, ToolCall
from hookstead.providers import ChatMessage

from ._reader import Json


def to_messages(history: Iterable[ChatMessage]) -> list[Json]:
    """Return messages that alternate. Each assistant message of `history` gives one."""
    sides = itertools.groupby(history, lambda message: message.role == "assistant")
    return [
        {"role": "assistant", "content": list(_reply_blocks(next(run)))}
        if is_reply
        else {"role": "user", "content": list(_user_blocks(list(run)))}
        for is_reply, run in sides
    ]


def _user_blocks(run: list[ChatMessage]) -> Iterator[Json]:
    yield from (_result(message) for message in run if message.role == "tool")
    for message in run:
        if message.role == "user":
            yield from map(_image, message.images)
            yield from _text(message.text)
        elif message.is_error and message.images:
            yield from _text(f"The failed call {message.call_id} gave these images:")
            yield from map(_image, message.images)


def _result(message: ChatMessage) -> Json:
    # The API takes only text in a failed result, so its images come after all the results.
    images = [] if message.is_error else [_image(image) for image in message.images]
    return {
        "type": "tool_result",
        "tool_use_id": message.call_id,
        "content": _text(message.text) + images if images else message.text,
        "is_error": message.is_error,
    }


def _reply_blocks(message: ChatMessage) -> Iterator[Json]:
    """Thinking blocks keep their positions. Text and calls are sent as hooks left them."""
    layout = message.provider_data.get("layout", ())
    lengths = sum(slot["length"] for slot in layout if slot["type"] == "text")
    text, calls = message.text, map(_call, message.tool_calls)
    for slot in layout:
        if slot["type"] == "text":
            end = slot["length"] if lengths == len(message.text) else len(text)
            yield from _text(text[:end])
            text = text[end:]
        elif slot["type"] == "tool_use":
            yield from itertools.islice(calls, 1)
        else:
            yield slot
    yield from _text(text)
    yield from calls


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _image(image: Image) -> Json:
    source = {"type": "base64", "media_type": image.media_type, "data": image.to_base64()}
    return {"type": "image", "source": source}


def _call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}
