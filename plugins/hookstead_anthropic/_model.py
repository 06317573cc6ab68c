"""Building a request for the Messages API, and changing it when the server refuses it."""

import re

from attrs import evolve

from hookstead import ModelReply, ModelRequest, ToolSpec
from hookstead.providers import ChatMessage, HTTPModel, ProviderSettings, Rejection

from . import _instructions, _thinking
from ._messages import to_messages
from ._reader import Json, MessagesReader, Record

_TOKEN = "ANTHROPIC_AUTH_TOKEN"
_CACHE_MARK = {"type": "ephemeral"}

# Thinking counts toward this limit. It fits in what the host leaves free of a 200,000 window.
_MAX_TOKENS = 32_000
_SAFE_MAX_TOKENS = 8192
_OFFICIAL_WINDOW = 1_000_000
# Another server may cut a long prompt in silence, or refuse it in words that we do not know.
_OTHER_WINDOW = 200_000

_BAD_THINKING = re.compile(r"(?i)invalid .{0,20} in .{0,12}thinking|thinking.{0,80} be modified")
_BAD_MAX_TOKENS = re.compile(rf"(?i)max_?(output_?|new_|completion_)?tokens|\b{_MAX_TOKENS}\b")
_BAD_ROLE = re.compile(r"(?i)\brole|\bsystem")
_STATED_MAX_TOKENS = re.compile(r"\b([1-9]\d{2,8}), which is the maximum allowed number of output")
_STATED_WINDOW = re.compile(
    r"(?:prompt is too long: \d+ tokens|exceed context limit: \d+ \+ \d+) \S+ ([1-9]\d{3,8})\b"
)


class AnthropicModel(HTTPModel):
    """A model behind the Messages API."""

    provider = "anthropic"
    default_url = "https://api.anthropic.com"
    key_variables = ("ANTHROPIC_API_KEY", _TOKEN)
    path = "/v1/messages"
    reader = MessagesReader

    def __init__(self, name: str, settings: ProviderSettings, *, cache: bool | None) -> None:
        super().__init__(name, settings)
        window = _OFFICIAL_WINDOW if self.is_official else _OTHER_WINDOW
        self.context_window = settings.context_window or window
        self._max_tokens = _MAX_TOKENS
        self._cache = self.is_official if cache is None else cache
        self._places_instructions = self._cache

    def headers(self) -> dict[str, str]:
        headers = {"anthropic-version": "2023-06-01"}
        if self.key_variable == _TOKEN:
            headers["authorization"] = f"Bearer {self.key}"
        elif self.key:
            headers["x-api-key"] = self.key
        return headers

    def body(self, request: ModelRequest) -> Json:
        opening, history = self.history(evolve(request, instructions=()))
        instructions, messages = _instructions_of(request), to_messages(history)
        if self._places_instructions:
            # The API refuses a mark that outlasts an earlier one, so all are alike.
            mark = self.settings.extra_body.get("cache_control", _CACHE_MARK)
            records = _records(history)
            instructions, messages = _instructions.place(instructions, messages, records, mark)

        body: Json = {
            "model": self.name,
            "max_tokens": self.settings.max_tokens or self._max_tokens,
            "stream": True,
            "messages": messages,
        }
        if system := "\n\n".join(filter(None, [*instructions, opening])):
            body["system"] = system
        if self._cache:
            body["cache_control"] = _CACHE_MARK

        called = {call.name for message in history for call in message.tool_calls}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        elif called:
            # A history with calls is refused unless some tools are declared.
            body["tools"] = [_tool(ToolSpec(name, "Unavailable.", {})) for name in sorted(called)]
            body["tool_choice"] = {"type": "none"}
        return body

    def payload(self, request: ModelRequest) -> Json:
        return _thinking.without_stale(super().payload(request), _records(self.history(request)[1]))

    def annotate(self, reply: ModelReply, request: ModelRequest, payload: Json) -> ModelReply:
        records = _records(self.history(request)[1])
        record: Json = dict(reply.provider_data.get(self.provider, {}))
        if record or _thinking.is_checked(records):
            record |= _thinking.to_record(payload, records)
        if self._places_instructions:
            record |= _instructions.to_record(_instructions_of(request))
        if not record:
            return reply
        # An empty layout says that the reply had no thinking; a missing one, that it was lost.
        record = {"model": self.name, "layout": []} | record
        return evolve(reply, provider_data={self.provider: record})

    def recover(self, request: ModelRequest, rejection: Rejection) -> ModelRequest | None:
        text = rejection.text
        if rejection.status == 429:  # A rate limit can name max_tokens too.
            return None
        if _BAD_THINKING.search(text):
            others = _thinking.after_refusal(request)
            return next((each for each in others if self.payload(each) != rejection.payload), None)
        if stated := _STATED_WINDOW.search(text):
            self.context_window = self.settings.context_window or int(stated[1])
            return None  # The host compacts the history.

        if stated := _STATED_MAX_TOKENS.search(text):
            self._max_tokens = min(self._max_tokens, int(stated[1]))
        elif _BAD_MAX_TOKENS.search(text):
            self._max_tokens = min(self._max_tokens, _SAFE_MAX_TOKENS)
        if rejection.status < 500 and _BAD_ROLE.search(text) and _has_system_message(rejection):
            self._places_instructions = False
        return request  # It is sent again only if its form has changed.


def _instructions_of(request: ModelRequest) -> list[str]:
    return [text for text in request.instructions if text.strip()]


def _records(history: list[ChatMessage]) -> list[Record]:
    return [message.provider_data for message in history if message.role == "assistant"]


def _has_system_message(rejection: Rejection) -> bool:
    return any(message["role"] == "system" for message in rejection.payload["messages"])


def _tool(tool: ToolSpec) -> Json:
    schema = {"type": "object", **tool.parameters}
    return {"name": tool.name, "description": tool.description, "input_schema": schema}
