"""Building a request for the Messages API."""

import itertools
from collections.abc import Iterator

from hookstead import ModelRequest, ToolCall, ToolSpec
from hookstead.providers import ChatMessage, HTTPModel, ProviderSettings

from ._reader import Json, MessagesReader

_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_MAX_TOKENS = 8192
_CONTEXT_WINDOW = 200_000


class AnthropicModel(HTTPModel):
    """A model behind the Messages API."""

    provider = "anthropic"
    default_url = "https://api.anthropic.com"
    key_variables = ("ANTHROPIC_API_KEY", _TOKEN)
    path = "/v1/messages"
    reader = MessagesReader

    def __init__(self, name: str, settings: ProviderSettings, *, cache: bool | None) -> None:
        super().__init__(name, settings)
        self.context_window = settings.context_window or _CONTEXT_WINDOW
        self._cache = self.is_official if cache is None else cache

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if self.key_variable == _TOKEN:
            headers["authorization"] = f"Bearer {self.key}"
        elif self.key:
            headers["x-api-key"] = self.key
        return headers

    def body(self, request: ModelRequest) -> Json:
        system, history = self.history(request)
        sides = itertools.groupby(history, lambda message: message.role.replace("tool", "user"))
        body: Json = {
            "model": self.name,
            "max_tokens": self.settings.max_tokens or _MAX_TOKENS,
            "stream": True,
            "messages": [
                {"role": role, "content": [block for each in run for block in self._blocks(each)]}
                for role, run in sides
            ],
        }
        if system:
            body["system"] = system
        if self._cache:
            body["cache_control"] = {"type": "ephemeral"}

        called = {call.name for message in history for call in message.tool_calls}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        elif called:
            # A history with calls is refused unless some tools are declared.
            body["tools"] = [_tool(ToolSpec(name, "Unavailable.", {})) for name in sorted(called)]
            body["tool_choice"] = {"type": "none"}
        return body

    def payload(self, request: ModelRequest) -> Json:
        payload = super().payload(request)
        if "thinking" in payload and _has_lost_thinking(self.history(request)[1]):
            # With thinking on, the API refuses a turn that lacks it. With it off, one that has it.
            del payload["thinking"]
            for message in payload["messages"]:
                blocks = message["content"]
                message["content"] = [b for b in blocks if not b["type"].endswith("thinking")]
        return payload

    def _blocks(self, message: ChatMessage) -> Iterator[Json]:
        if message.role == "tool":
            yield {
                "type": "tool_result",
                "tool_use_id": message.call_id,
                "content": message.text,
                "is_error": message.is_error,
            }
            return

        # Thinking blocks keep their positions. Text and calls are sent as hooks left them.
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


def _has_lost_thinking(history: list[ChatMessage]) -> bool:
    """Whether the journal has left out thinking of the open turn, because it held a secret."""
    is_lost = False
    for before, message in itertools.pairwise(history):
        if message.role == "user" and before.role != "tool":
            is_lost = False  # A new turn.
        elif message.provider_data and "layout" not in message.provider_data:
            is_lost = True
    return is_lost


def _text(text: str) -> list[Json]:
    return [{"type": "text", "text": text}] if text.strip() else []


def _call(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.args}


def _tool(tool: ToolSpec) -> Json:
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.name, "description": tool.description, "input_schema": schema}
