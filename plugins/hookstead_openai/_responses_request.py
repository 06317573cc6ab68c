"""Writing a request for the Responses API. The server stores nothing, so each has all the history.

No item is sent with its id. The server checks an item that has one against what it wrote, and
would refuse a history that a hook, a mask or a compaction has changed.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from hookstead import ToolCall, ToolSpec
from hookstead.providers import ChatMessage

from ._responses_reader import SEPARATOR
from ._shapes import Json, data_url, function, function_call

_PHASES = ("commentary", "final_answer")


def responses_body(
    system: str,
    history: Iterable[ChatMessage],
    tools: Sequence[ToolSpec],
    is_stale: Callable[[str], bool],
) -> Json:
    """`is_stale` says whether the server has refused a reasoning item's encrypted content."""
    body: Json = {
        "input": [item for message in history for item in _items(message, is_stale)],
        "store": False,
        "include": ["reasoning.encrypted_content"],
    }
    if system:
        body["instructions"] = system
    if tools:
        # Left to itself, this API makes a schema strict, and so every argument required.
        body["tools"] = [{"type": "function", **function(tool), "strict": False} for tool in tools]
    return body


def translate(payload: Json) -> Json:
    """Give the parameters of chat completions, as `extra_body` may hold them, their new form."""
    result = dict(payload)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in result:
            result["max_output_tokens"] = result.pop(name)
    if "tool_choice" in result:
        result["tool_choice"] = _flatten(result["tool_choice"])
    for name, parent, key in (
        ("reasoning_effort", "reasoning", "effort"),
        ("verbosity", "text", "verbosity"),
        ("response_format", "text", "format"),
    ):
        if name in result and isinstance(others := result.get(parent, {}), Mapping):
            result[parent] = {key: _flatten(result.pop(name)), **others}
    result.pop("stream_options", None)  # Here the usage always comes.
    return result


def _flatten(value: Any) -> Any:
    """Turn `{"type": "function", "function": {"name": "f"}}` into one object, and the like."""
    match value:
        case {"type": str(kind)} if isinstance(value.get(kind), Mapping):
            return {"type": kind, **value[kind]}
    return value


def _items(message: ChatMessage, is_stale: Callable[[str], bool]) -> list[Json]:
    if message.role == "user":
        return [{"role": "user", "content": _content(message)}]
    if message.role == "tool":
        output = _content(message)
        return [{"type": "function_call_output", "call_id": message.call_id, "output": output}]

    items = list(_output(message, is_stale))
    while items[-1].get("type") == "reasoning":  # The server refuses one that leads to nothing.
        items.pop()
    return items


def _content(message: ChatMessage) -> str | list[Json]:
    images = [
        {"type": "input_image", "image_url": data_url(image), "detail": "auto"}
        for image in message.images
    ]
    return [{"type": "input_text", "text": message.text}, *images] if images else message.text


def _output(message: ChatMessage, is_stale: Callable[[str], bool]) -> Iterator[Json]:
    """Reasoning items keep their positions. Text and calls are sent as hooks left them."""
    layout = message.provider_data.get("layout", ())
    lengths = [slot["length"] for slot in layout if "length" in slot]
    if sum(lengths) != len(message.text):  # All of a changed text goes in the last of its slots.
        lengths = [0] * (len(lengths) - 1) + [len(message.text)]

    text, calls = message.text, map(_call, message.tool_calls)
    for slot in layout:
        if "length" in slot:
            length = lengths.pop(0)
            yield from _text(text[:length], slot.get("phase"))
            text = text[length:]
        elif "encrypted_content" not in slot:
            yield from itertools.islice(calls, 1)
        elif not is_stale(slot["encrypted_content"]):
            yield slot
    yield from _text(text, None)
    yield from calls


def _text(text: str, phase: str | None) -> Iterator[Json]:
    if text.strip():
        message = {"role": "assistant", "content": text.removeprefix(SEPARATOR)}
        yield {**message, "phase": phase} if phase in _PHASES else message


def _call(call: ToolCall) -> Json:
    return {"type": "function_call", "call_id": call.id, **function_call(call)}
