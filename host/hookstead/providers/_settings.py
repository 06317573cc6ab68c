"""The settings that every HTTP provider has."""

import json
import re
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen
from attrs.validators import ge, gt, optional

# The client sets these. With another value, it could not send the request or read the reply.
_RESERVED_HEADERS = ("accept-encoding", "content-length", "transfer-encoding")


def _is_json(_settings: object, _attribute: object, value: Mapping[str, Any]) -> None:
    try:
        json.dumps(dict(value), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"'extra_body' must be JSON data: {error}") from None


def _is_headers(_settings: object, _attribute: object, headers: Mapping[str, str]) -> None:
    # No error quotes a value, or a name that may be a whole header line: either can hold a key.
    for name, value in headers.items():
        if not re.fullmatch(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+", name):
            raise ValueError("'extra_headers' has a name that HTTP refuses; write one like x-team")
        if name.lower() in _RESERVED_HEADERS:
            raise ValueError(f"'extra_headers' cannot set {name}; take it out")
        if not (isinstance(value, str) and value.isascii() and value.isprintable()):
            raise ValueError(f"'extra_headers' needs one line of ASCII text for {name}")


@frozen(kw_only=True)
class ProviderSettings:
    """The settings that `HTTPModel` takes. A plugin's `Settings` subclasses it."""

    base_url: str | None = None
    """The server's address. It takes precedence over the variable `PROVIDER_BASE_URL`."""
    max_tokens: int | None = field(default=None, validator=optional(gt(0)))
    """The longest reply, in tokens. It is up to the provider's `body` to send it."""
    max_retries: int = field(default=4, validator=ge(0))
    """How many times a request is sent again after a transient failure."""
    request_timeout: float = field(default=600.0, validator=gt(0))
    """Seconds that a reply may go without growing. Keep-alive pings do not count."""
    context_window: int | None = field(default=None, validator=optional(gt(0)))
    """How many tokens the model can take, so that the history is compacted in time."""
    extra_body: Mapping[str, Any] = field(factory=dict, validator=_is_json)
    """Merged over each request, for such things as `temperature` or `thinking`."""
    extra_headers: Mapping[str, str] = field(factory=dict, validator=_is_headers, repr=False)
    """Sent with each request, in place of the provider's headers of the same name."""
