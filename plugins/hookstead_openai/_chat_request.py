"""Writing a chat completions request."""

import itertools
from collections.abc import Iterable, Iterator, Sequence

from hookstead import ToolCall, ToolSpec
from hookstead.providers import ChatMessage

from ._shapes import Json, data_url, function, function_call


def chat_body(system: str, history: Iterable[ChatMessage], tools: Sequence[ToolSpec]) -> Json:
    opening = [{"role": "system", "content": system}] if system else []
    body: Json = {"messages": [*opening, *_messages(history)]}
    if tools:
        body["tools"] = [{"type": "function", "function": function(tool)} for tool in tools]
    return body


def _messages(history: Iterable[ChatMessage]) -> Iterator[Json]:
    for is_assistant, run in itertools.groupby(history, lambda m: m.role == "assistant"):
        if is_assistant:
            yield from map(_assistant, run)
        else:
            yield from _results_and_prompt(run)


def _results_and_prompt(run: Iterable[ChatMessage]) -> Iterator[Json]:
    """A tool message takes only text, so its images go in the user message after the results."""
    parts: list[Json] = []
    for message in run:
        if message.role == "tool":
            yield {"role": "tool", "content": message.text, "tool_call_id": message.call_id}
            if message.images:
                parts += _parts(f"The images in the result of {message.call_id}:", message)
        else:
            parts += _parts(message.text, message)
    if parts:
        # Plain text goes as a string, since some servers take no list.
        yield {"role": "user", "content": parts if len(parts) > 1 else parts[0]["text"]}


def _parts(text: str, message: ChatMessage) -> Iterator[Json]:
    yield {"type": "text", "text": text}
    for image in message.images:
        yield {"type": "image_url", "image_url": {"url": data_url(image)}}


def _assistant(message: ChatMessage) -> Json:
    data: Json = {"role": "assistant", "content": message.text}
    if calls := message.tool_calls:
        # By position, since the host may have replaced the ids.
        extras = message.provider_data.get("calls", ())
        if len(extras) != len(calls):
            extras = [{}] * len(calls)
        pairs = zip(extras, calls, strict=True)
        data["tool_calls"] = [{**extra, **_call(call)} for extra, call in pairs]
    return {**message.provider_data.get("message", {}), **data}


def _call(call: ToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": function_call(call)}
