"""Classifying a failed request: transient, a context overflow, or permanent."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from typing import Any

from attrs import field, frozen

from hookstead import ContextOverflowError, ModelError

from ._too_long import is_max_tokens_too_large, is_too_long

_TRANSIENT = re.compile("overloaded|rate_limit|server_error|api_error|timeout", re.IGNORECASE)
_TOO_MANY_TOOLS = re.compile(
    "tools.{0,20}(array too long|maximum number of items)|too many tools|maximum tools limit",
    re.IGNORECASE,
)


class TransientError(ModelError):
    """A failure that may pass. Raise it to have the request retried."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that the server asked to wait, if it did."""


@frozen(kw_only=True)
class Rejection:
    """A server's error, as `HTTPModel.recover` gets it."""

    status: int
    """The HTTP status. An error inside a stream has the status that it stands for."""
    text: str = field(repr=False)
    """The whole error, usually JSON. It can quote the key, so never show it."""
    payload: Mapping[str, Any] = field(repr=False)
    """The JSON that was refused."""


class StatusError(ModelError):
    """The server rejected the request with this HTTP status and this text."""

    def __init__(self, message: str, status: int, text: str) -> None:
        super().__init__(message)
        self.status = status
        self.text = text


class _TooLongError(StatusError, ContextOverflowError):
    pass


class _TransientStatusError(StatusError, TransientError):
    pass


def http_error(status: int, headers: Mapping[str, str], body: bytes) -> ModelError:
    text = body.decode(errors="replace")
    try:
        detail = _message(json.loads(text)) or text
    except (ValueError, RecursionError):
        detail = text
    return _classify(f"HTTP {status}: {detail or 'no reason given'}", text, status, headers)


def stream_error(error: object) -> ModelError:
    """Return the exception for an error event inside a 200 response."""
    text = str(error)
    match error:
        case {"code": int(status)} if 400 <= status < 600:
            pass
        case _:
            status = 500 if _TRANSIENT.search(text) else 400
    return _classify(_message(error) or text, text, status, {})


def advice(error: StatusError, key_variable: str) -> str:
    """Return a sentence on what the user can change, or nothing if that is not known."""
    if _TOO_MANY_TOOLS.search(error.text):
        return (
            "Offer fewer tools: for an MCP server, list those that you need as `tools` "
            "in [plugins.mcp.servers.NAME]."
        )
    if is_max_tokens_too_large(error.text):
        return "Lower max_tokens."
    if error.status in (401, 403):
        return f"Check {key_variable}."
    if error.status < 400 or error.status in (404, 405):
        return "Check the model's name and the base URL."
    return ""


def _classify(message: str, text: str, status: int, headers: Mapping[str, str]) -> ModelError:
    if is_too_long(status, text):
        return _TooLongError(message, status, text)
    is_transient = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in text
    # The servers of OpenAI and Anthropic can overrule the status with this header.
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_transient):
        error = _TransientStatusError(message, status, text)
        error.retry_after = _retry_after(headers)
        return error
    return StatusError(message, status, text)


def _message(body: object) -> str | None:
    match body:
        case {"error": {"message": str(text)} | str(text)}:
            return text
        case {"message": str(text)} | {"detail": str(text)} | str(text):
            return text
        case [{"error": {"message": str(text)}}]:  # Gemini
            return text
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) / per_second
    try:
        due = parsedate_to_datetime(headers.get("retry-after", "")).timestamp()
        return max(0.0, due - time.time())
    except (ValueError, OverflowError):
        return None
