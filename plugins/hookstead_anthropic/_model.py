"""The request, as the Messages API wants it."""

import itertools
from collections.abc import Iterator

from _hookstead_streaming.history import ChatMessage, _safe_name, call_id, normalize_history
from _hookstead_streaming.model import HTTPModel
from _hookstead_streaming.reader import Json
from _hookstead_streaming.server import ModelEndpoint
from _hookstead_streaming.settings import ProviderSettings
from hookstead import ModelRequest, ToolCall, ToolSpec

from ._reader import MessagesReader

_CALL_ID = r"[A-Za-z0-9_-]{1,64}"
_KEY, _TOKEN = "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"
_MAX_TOKENS = 8192
_CONTEXT_WINDOW = 200_000


class AnthropicModel(HTTPModel):
    path = "/v1/messages"
    reader = MessagesReader

    def __init__(self, name: str, settings: ProviderSettings, *, cache: bool | None) -> None:
        endpoint = ModelEndpoint.find(
            "anthropic", settings.base_url, "https://api.anthropic.com", _KEY, _TOKEN
        )
        super().__init__(name, endpoint, settings)
        self.context_window = settings.context_window or _CONTEXT_WINDOW
        self._cache = endpoint.is_official if cache is None else cache

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if self.endpoint.key_variable == _TOKEN:
            headers["authorization"] = f"Bearer {self.endpoint.key}"
        elif self.endpoint.key:
            headers["x-api-key"] = self.endpoint.key
        return headers

    def body(self, request: ModelRequest) -> Json:
        system, entries = normalize_history(request)
        sides = itertools.groupby(entries, lambda entry: entry.role.replace("tool", "user"))
        body: Json = {
            "model": self.name,
            "max_tokens": self.settings.max_tokens or _MAX_TOKENS,
            "stream": True,
            "messages": [
                {"role": role, "content": [block for entry in run for block in self._blocks(entry)]}
                for role, run in sides
            ],
        }
        if system:
            body["system"] = system
        if self._cache:
            body["cache_control"] = {"type": "ephemeral"}

        called = {_safe_name(call.name) for entry in entries for call in entry.last.tool_calls}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        elif called:
            # A history with calls is refused unless some tools are declared.
            body["tools"] = [_tool(ToolSpec(name, "Unavailable.", {})) for name in sorted(called)]
            body["tool_choice"] = {"type": "none"}
        return {**body, **self.settings.extra_body}

    def _blocks(self, entry: ChatMessage) -> Iterator[Json]:
        if entry.role == "tool":
            yield {
                "type": "tool_result",
                "tool_use_id": call_id(entry.last.call_id, _CALL_ID),
                "content": entry.text,
                "is_error": entry.last.status not in (None, "success"),
            }
            return

        # Thinking goes back in its place. Text and calls come from the message, as hooks left it.
        layout = entry.kept_by("anthropic", self.name).get("layout", ())
        lengths = sum(slot["length"] for slot in layout if slot["type"] == "text")
        text, calls = entry.text, map(_call, entry.last.tool_calls)
        for slot in layout:
            if slot["type"] == "text":
                end = slot["length"] if lengths == len(entry.text) else len(text)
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


def _call(call: ToolCall) -> Json:
    id = call_id(call.id, _CALL_ID)
    return {"type": "tool_use", "id": id, "name": _safe_name(call.name), "input": call.args}


def _tool(tool: ToolSpec) -> Json:
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.name, "description": tool.description, "input_schema": schema}
