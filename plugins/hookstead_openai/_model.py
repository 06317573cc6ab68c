"""The request, as chat completions want it."""

import json

from _hookstead_streaming.history import ChatMessage, _safe_name, call_id, normalize_history
from _hookstead_streaming.model import HTTPModel
from _hookstead_streaming.reader import Json
from _hookstead_streaming.server import ModelEndpoint, header_from_env
from _hookstead_streaming.settings import ProviderSettings
from hookstead import ModelRequest, ToolCall, ToolSpec

from ._reader import ChatReader

_CALL_ID = r"[!-~]{1,40}"
_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class OpenAIModel(HTTPModel):
    path = "/chat/completions"
    reader = ChatReader

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        endpoint = ModelEndpoint.find(
            "openai", settings.base_url, "https://api.openai.com/v1", "OPENAI_API_KEY"
        )
        super().__init__(name, endpoint, settings)
        self._account = {header: header_from_env(variable) for header, variable in _ACCOUNT.items()}

    def headers(self) -> dict[str, str]:
        key = {"authorization": f"Bearer {self.endpoint.key}"} if self.endpoint.key else {}
        return key | {header: value for header, value in self._account.items() if value}

    def body(self, request: ModelRequest) -> Json:
        system, entries = normalize_history(request)
        messages = [{"role": "system", "content": system}] if system else []
        messages += map(self._message, entries)

        body: Json = {"model": self.name, "messages": messages, "stream": True}
        if self.settings.extra_body.get("stream", True):
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if self.settings.max_tokens:
            # OpenAI's newer models refuse the old name, and other servers may not know the new.
            limit = "max_completion_tokens" if self.endpoint.is_official else "max_tokens"
            body[limit] = self.settings.max_tokens
        return {**body, **self.settings.extra_body}

    def _message(self, entry: ChatMessage) -> Json:
        message: Json = {"role": entry.role, "content": entry.text}
        if entry.role == "tool":
            message["tool_call_id"] = call_id(entry.last.call_id, _CALL_ID)
        if entry.role != "assistant":
            return message

        provider_data = entry.kept_by("openai", self.name)
        if calls := entry.last.tool_calls:
            # By position, since the host may have replaced the ids.
            extras = provider_data.get("calls", ())
            if len(extras) != len(calls):
                extras = [{}] * len(calls)
            pairs = zip(extras, calls, strict=True)
            message["tool_calls"] = [{**extra, **_call(call)} for extra, call in pairs]
        return {**provider_data.get("message", {}), **message}


def _call(call: ToolCall) -> Json:
    arguments = json.dumps(call.args, ensure_ascii=False)
    return {
        "id": call_id(call.id, _CALL_ID),
        "type": "function",
        "function": {"name": _safe_name(call.name), "arguments": arguments},
    }


def _tool(tool: ToolSpec) -> Json:
    parameters = {"type": "object", "properties": {}, **tool.parameters}
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }
