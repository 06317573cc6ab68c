"""The failures of Pydantic AI and of the providers' SDKs, as the host and the user need them."""

import os
import re
import textwrap
from collections.abc import Iterator

from pydantic_ai import exceptions as ai

from hookstead import ContextOverflowError, ModelError
from hookstead.providers import TransientError, is_too_long

from ._settings import Settings

_TRANSIENT = (
    ai.ModelConnectionError,
    ai.ModelEmptyResponseError,
    ai.ModelRateLimitError,
    ai.ModelServerError,
    ai.ModelUnavailableError,
)
_CREDENTIALS = {
    "bedrock": "AWS_DEFAULT_REGION and your AWS credentials",
    "google": "GOOGLE_API_KEY",
}
# Pydantic AI's advice for a program that calls it, which our user cannot follow.
_FOR_PROGRAMS = re.compile(r" or pass .*?`\w+\(.*?\)`| To try Pydantic AI .*", re.DOTALL)

_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 8
# The secrets that no variable names: the user of a URL, and a token that an SDK took from a file.
_LIKE_A_SECRET = re.compile(r"(?<=://)[^\s/]+(?=@)|(?=[\w+/=-]{0,40}[A-Z])[\w+/=-]{40,}")
_MAX_CAUSE = 600


class RejectedError(ModelError):
    """The request is refused as it is. It may pass without what the error names."""


def classify(
    error: Exception, model: str, settings: Settings, *, may_retry: bool = False
) -> ModelError:
    """Return the host's error for any that a call has raised, with advice and without secrets."""
    if isinstance(error, ModelError):
        return error
    cause, provider = _safe(_cause(error), settings), model.partition(":")[0]
    credentials = _CREDENTIALS.get(provider, f"your key for {provider}")
    match error:
        case ai.ModelContextWindowExceededError():
            return ContextOverflowError(cause)
        case ai.ModelHTTPError() if is_too_long(error.status_code, cause):
            return ContextOverflowError(cause)
        case _ if may_retry and isinstance(error, _TRANSIENT):
            return TransientError(cause, error.retry_after)
        case ai.ModelAuthenticationError():
            return ModelError(f"{cause}. Check {credentials}")
        case ai.ModelNotFoundError():
            return ModelError(f"{cause}. Check the model's name")
        case ai.ModelRequestRejectedError():
            return RejectedError(cause)
        case ai.UserError() if cause.startswith("Unknown model"):
            return ModelError(f"{cause}. Write it as pydantic-ai:PROVIDER:NAME")
        case ai.ModelAPIError():
            pass
        case _ if re.search("credentials|region", cause):  # An SDK has found none.
            return ModelError(f"{cause}. Check {credentials}")
    return ModelError(cause)


def _safe(text: str, settings: Settings) -> str:
    """Return one short, printable line without secrets."""
    for secret in sorted(_secrets(settings), key=len, reverse=True):
        if len(secret) >= _SHORTEST_SECRET:
            text = text.replace(secret, "[hidden]")
    text = "".join(c if c.isprintable() else " " for c in _LIKE_A_SECRET.sub("[hidden]", text))
    return textwrap.shorten(text, _MAX_CAUSE, placeholder="…", break_on_hyphens=False).rstrip(".")


def _cause(error: Exception) -> str:
    match error:
        case ai.ModelHTTPError(
            body={"error": {"message": str(text)}}
            | {"Error": {"Message": str(text)}}
            | {"message": str(text)}
        ):
            return f"HTTP {error.status_code}: {text}"
    return _FOR_PROGRAMS.sub("", str(error)) or type(error).__name__


def _secrets(settings: Settings) -> Iterator[str]:
    """Yield each word that may be a key. Of "Bearer KEY", a server may quote only the key."""
    values = [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]
    values += settings.model_settings.get("extra_headers", {}).values()
    return (word for value in values for word in str(value).split())
