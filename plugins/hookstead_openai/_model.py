"""Building a chat completions request."""

import json

from hookstead import ModelRequest, ToolCall, ToolSpec
from hookstead.providers import ChatMessage, HTTPModel, ProviderSettings, header_from_env

from ._chat_reader import ChatReader, Json

_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


class OpenAIModel(HTTPModel):
    """A model behind the chat completions API."""

    provider = "openai"
    default_url = "https://api.openai.com/v1"
    key_variables = ("OPENAI_API_KEY",)
    path = "/chat/completions"
    reader = ChatReader
    call_id_pattern = r"[!-~]{1,40}"

    def __init__(self, name: str, settings: ProviderSettings) -> None:
        super().__init__(name, settings)
        self._account = {header: header_from_env(variable) for header, variable in _ACCOUNT.items()}

    def headers(self) -> dict[str, str]:
        key = {"authorization": f"Bearer {self.key}"} if self.key else {}
        return key | {header: value for header, value in self._account.items() if value}

    def body(self, request: ModelRequest) -> Json:
        system, history = self.history(request)
        messages = [{"role": "system", "content": system}] if system else []
        messages += map(self._message, history)

        body: Json = {"model": self.name, "messages": messages, "stream": True}
        if self.settings.extra_body.get("stream", True):
            body["stream_options"] = {"include_usage": True}
        if request.tools:
            body["tools"] = [_tool(tool) for tool in request.tools]
        if self.settings.max_tokens:
            # OpenAI's newer models refuse the old name, and other servers may not know the new.
            limit = "max_completion_tokens" if self.is_official else "max_tokens"
            body[limit] = self.settings.max_tokens
        return body

    def _message(self, message: ChatMessage) -> Json:
        data: Json = {"role": message.role, "content": message.text}
        if message.role == "tool":
            data["tool_call_id"] = message.call_id
        if message.role != "assistant":
            return data

        provider_data = message.provider_data
        if calls := message.tool_calls:
            # By position, since the host may have replaced the ids.
            extras = provider_data.get("calls", ())
            if len(extras) != len(calls):
                extras = [{}] * len(calls)
            pairs = zip(extras, calls, strict=True)
            data["tool_calls"] = [{**extra, **_call(call)} for extra, call in pairs]
        return {**provider_data.get("message", {}), **data}


def _call(call: ToolCall) -> Json:
    arguments = json.dumps(call.args, ensure_ascii=False)
    return {
        "id": call.id,
        "type": "function",
        "function": {"name": call.name, "arguments": arguments},
    }


def _tool(tool: ToolSpec) -> Json:
    parameters = {"type": "object", "properties": {}, **tool.parameters}
    return {
        "type": "function",
        "function": {"name": tool.name, "description": tool.description, "parameters": parameters},
    }
