"""Choosing the API and the parameters that a server takes, going by what it refuses."""

import os
import re
from collections import deque
from typing import Literal

from hookstead import InvalidError, ModelError, ModelRequest
from hookstead.providers import HTTPModel, ProviderSettings, Rejection

from ._chat_reader import ChatReader
from ._chat_request import chat_body
from ._responses_reader import ResponsesReader
from ._responses_request import responses_body, translate
from ._shapes import Json

_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}
_CHAT, _RESPONSES = "/chat/completions", "/responses"
_MAX_STALE = 10_000

_OTHER_NAMES = {
    "max_tokens": "max_completion_tokens",
    "max_completion_tokens": "max_tokens",
    # These two only ask for more in the reply, so a request can do without them.
    "stream_options": None,
    "include": None,
}
_UNKNOWN = re.compile(
    "unsupported|not supported|unrecognized|unknown|unexpected|not permitted", re.IGNORECASE
)
_NEEDS_RESPONSES = re.compile("v1/responses|responses api", re.IGNORECASE)
_STALE_REASONING = re.compile("encrypted.content|of type .reasoning", re.IGNORECASE)


class OpenAIModel(HTTPModel):
    """A model behind chat completions or the Responses API."""

    provider = "openai"
    default_url = "https://api.openai.com/v1"
    key_variables = ("OPENAI_API_KEY",)
    call_id_pattern = r"[!-~]{1,40}"

    def __init__(
        self, name: str, settings: ProviderSettings, *, api: Literal["auto", "chat", "responses"]
    ) -> None:
        super().__init__(name, settings)
        self._account = {header: _header_value(variable) for header, variable in _ACCOUNT.items()}
        self._is_auto = api == "auto"
        self._use(_RESPONSES if api == "responses" else _CHAT)
        self._refused_names: set[str] = set()
        self._stale: deque[int] = deque(maxlen=_MAX_STALE)
        """The hashes of reasoning items that the server has refused."""

    def headers(self) -> dict[str, str]:
        key = {"authorization": f"Bearer {self.key}"} if self.key else {}
        return key | {header: value for header, value in self._account.items() if value}

    def body(self, request: ModelRequest) -> Json:
        system, history = self.history(request)
        body: Json = {"model": self.name, "stream": True}
        if self.settings.max_tokens:
            body[self._limit_name()] = self.settings.max_tokens

        if self.path == _RESPONSES:
            stale = set(self._stale)
            return body | responses_body(system, history, request.tools, lambda c: hash(c) in stale)
        if self.settings.extra_body.get("stream", True):
            body["stream_options"] = {"include_usage": True}
        return body | chat_body(system, history, request.tools)

    def payload(self, request: ModelRequest) -> Json:
        payload = super().payload(request)
        if self.path == _RESPONSES:
            payload = translate(payload)
        for name in self._refused_names & payload.keys():
            value = payload.pop(name)
            if other := _OTHER_NAMES[name]:
                payload.setdefault(other, value)
        return payload

    def recover(self, request: ModelRequest, rejection: Rejection) -> ModelRequest | None:
        if rejection.status not in (400, 404, 405, 422):
            return None
        was_chat = "messages" in rejection.payload
        if self._is_auto and was_chat and _NEEDS_RESPONSES.search(rejection.text):
            self._use(_RESPONSES)
        elif self._is_auto and not was_chat and _is_missing(rejection):
            self._use(_CHAT)  # Calls without tools may still work there.
            raise ModelError(
                f"openai:{self.name} needs the Responses API, but {_RESPONSES} answered HTTP "
                f"{rejection.status}. Use a base URL that has it; Azure's ends in /openai/v1."
            )
        elif names := _unknown_names(rejection):
            self._refused_names -= {_OTHER_NAMES[name] for name in names}
            self._refused_names |= names
        elif not was_chat and _STALE_REASONING.search(rejection.text):
            # The error does not say which items, as after a change of the key's organisation.
            items = rejection.payload["input"]
            self._stale.extend(
                hash(item["encrypted_content"]) for item in items if "encrypted_content" in item
            )
        else:
            return None
        return request

    def _limit_name(self) -> str:
        if self.path == _RESPONSES:
            return "max_output_tokens"
        # OpenAI's newer models refuse the old name, and other servers may ignore the new.
        return "max_completion_tokens" if self.is_official else "max_tokens"

    def _use(self, path: str) -> None:
        self.path = path
        self.reader = ResponsesReader if path == _RESPONSES else ChatReader


def _header_value(variable: str) -> str:
    value = os.environ.get(variable, "").strip()
    if not (value.isascii() and value.isprintable()):
        raise InvalidError(f"{variable} has a character that cannot be sent. Copy it again.")
    return value


def _is_missing(rejection: Rejection) -> bool:
    """Whether the path was not found. A 404 can also mean that no model there takes images."""
    return rejection.status in (404, 405) and "image" not in rejection.text


def _unknown_names(rejection: Rejection) -> set[str]:
    """Return the parameters that were sent, and that the error names as ones it does not take."""
    if not _UNKNOWN.search(rejection.text):
        return set()
    sent = _OTHER_NAMES.keys() & rejection.payload.keys()
    # After a quote or a colon, since "include" is also a plain word.
    return {name for name in sent if re.search(rf"""(['"`]|: ){name}\b""", rejection.text)}
