"""Classifying a failed request: transient, a context overflow, or permanent."""

import json
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from hookstead import ContextOverflowError, ModelError

_OVERFLOW = re.compile(
    "context_length_exceeded|maximum context length|exceeds the context window"  # OpenAI, vLLM
    "|prompt is too long|exceed context limit|request_too_large"  # Anthropic
    "|exceed_context_size|exceeds the available context size"  # llama.cpp
    "|longer than the maximum model length"  # vLLM
    "|tokens, but the model takes at most",  # transformers serve
    re.IGNORECASE,
)
_TRANSIENT = re.compile("overloaded|rate_limit|server_error|api_error|timeout", re.IGNORECASE)


class TransientError(ModelError):
    """A failure that is worth a retry. `retry_after` is the seconds that the server asked for."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class StatusError(ModelError):
    """The server rejected the request with this HTTP status."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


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


def _classify(message: str, text: str, status: int, headers: Mapping[str, str]) -> ModelError:
    # A rate limit also mentions too many tokens, but compacting the history would not help.
    if status == 413 or (status != 429 and _OVERFLOW.search(text)):
        return ContextOverflowError(message)
    is_transient = (status in (408, 409, 429) or status >= 500) and "insufficient_quota" not in text
    # The servers of OpenAI and Anthropic can overrule the status with this header.
    if {"true": True, "false": False}.get(headers.get("x-should-retry", ""), is_transient):
        return TransientError(message, _retry_after(headers))
    return StatusError(message, status)


def _message(body: object) -> str | None:
    match body:
        case {"error": {"message": str(text)} | str(text)}:
            return text
        case {"message": str(text)} | {"detail": str(text)} | str(text):
            return text
    return None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", value := headers.get(name, "")):
            return float(value) / per_second
    try:
        return max(
            0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    except (ValueError, OverflowError):
        return None
