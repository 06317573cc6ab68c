"""A model request in Pydantic AI's types."""

import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import evolve
from pydantic_ai import messages as ai
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from hookstead import ModelRequest, ToolCall, ToolSpec
from hookstead.providers import ChatMessage, chat_history

_NO_IMAGES = "[The images of this message were left out, since the server refused them.]"


class Prompt:
    """What one model call sends."""

    def __init__(self, request: ModelRequest, model: str) -> None:
        self._request = request
        self._system, self._history = chat_history(request, "pydantic-ai", model)
        self._names = {call.id: call.name for each in self._history for call in each.tool_calls}
        self.is_fresh_start = False
        """The server has refused the earlier thinking, so this call and later ones leave it out."""
        starts = (i for i, each in enumerate(self._history) if "fresh_start" in each.provider_data)
        self._forget_thinking_before(max(starts, default=0))

    @property
    def lacks_thinking(self) -> bool:
        """Whether this is the middle of a turn whose thinking is gone. Claude refuses to think."""
        return self.is_fresh_start and self._history[-1].role == "tool"

    def drop_thinking(self) -> bool:
        """Leave out all earlier thinking, and say whether that is worth another try."""
        if self.is_fresh_start or not any(each.provider_data for each in self._history):
            return False
        self.is_fresh_start = True
        self._forget_thinking_before(len(self._history))
        return True

    def drop_images(self) -> bool:
        """Put a note in the place of the images, and say whether there were any."""
        had_images = any(each.images for each in self._history)
        self._history = [
            evolve(each, text=f"{each.text}\n\n{_NO_IMAGES}", images=()) if each.images else each
            for each in self._history
        ]
        return had_images

    def messages(self) -> list[ai.ModelMessage]:
        messages: list[ai.ModelMessage] = []
        for is_reply, run in itertools.groupby(self._history, lambda m: m.role == "assistant"):
            if is_reply:
                messages += (ai.ModelResponse([*_reply_parts(each)]) for each in run)
            else:
                messages.append(ai.ModelRequest([*map(self._request_part, run)]))
        return messages

    def parameters(self) -> ModelRequestParameters:
        # Bedrock refuses a history with calls unless some tools are declared.
        called = [ToolSpec(name, "Unavailable.", {}) for name in sorted({*self._names.values()})]
        return ModelRequestParameters(
            function_tools=[*map(_definition, self._request.tools or called)],
            instruction_parts=[ai.InstructionPart(self._system)] if self._system else None,
        )

    def _request_part(self, message: ChatMessage) -> ai.ModelRequestPart:
        images = [ai.BinaryImage(each.data, media_type=each.media_type) for each in message.images]
        content: str | list[ai.UserContent] = [message.text, *images] if images else message.text
        if message.role == "user":
            return ai.UserPromptPart(content)
        return ai.ToolReturnPart(
            self._names[message.call_id],
            content,
            message.call_id,
            outcome="failed" if message.is_error else "success",
        )

    def _forget_thinking_before(self, end: int) -> None:
        self._history[:end] = (evolve(each, provider_data={}) for each in self._history[:end])


def _reply_parts(message: ChatMessage) -> Iterator[ai.ModelResponsePart]:
    """Thinking and signatures keep their positions. Text and calls are sent as hooks left them."""
    layout = plain_copy(message.provider_data).get("layout", ())
    lengths = sum(slot.get("length", 0) for slot in layout)
    text, calls = message.text, iter(message.tool_calls)
    for slot in layout:
        match slot.pop("type"):
            case "thinking":
                yield ai.ThinkingPart(**slot)
            case "text":
                length = slot.pop("length")
                end = length if lengths == len(message.text) else len(text)
                if text[:end].strip() or slot.get("provider_details"):
                    yield ai.TextPart(text[:end], **slot)
                text = text[end:]
            case "tool-call" if call := next(calls, None):
                yield _call_part(call, **slot)
    if text.strip():
        yield ai.TextPart(text)
    yield from map(_call_part, calls)


def _call_part(call: ToolCall, **slot: Any) -> ai.ToolCallPart:
    return ai.ToolCallPart(call.name, plain_copy(call.args), call.id, **slot)


def _definition(tool: ToolSpec) -> ToolDefinition:
    schema = {"type": "object", **plain_copy(tool.parameters)}
    return ToolDefinition(
        name=tool.name, description=tool.description, parameters_json_schema=schema
    )


def plain_copy(data: Mapping[str, Any]) -> dict[str, Any]:
    """Return read-only JSON data as dicts and lists, which an SDK may change."""
    return dict(json.loads(json.dumps(dict(data))))
