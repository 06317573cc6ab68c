"""The settings that every HTTP provider has."""

import json
from collections.abc import Mapping
from typing import Any

from attrs import field, frozen
from attrs.validators import ge, gt, optional


def _is_json(_settings: object, _attribute: object, value: Mapping[str, Any]) -> None:
    try:
        json.dumps(dict(value), allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ValueError(f"'extra_body' must be JSON data: {error}") from None


@frozen(kw_only=True)
class ProviderSettings:
    """The settings that `HTTPModel` takes. A plugin's `Settings` subclasses it."""

    base_url: str | None = None
    """Takes precedence over the environment variable."""
    max_tokens: int | None = field(default=None, validator=optional(gt(0)))
    """The longest reply. The provider puts it in its request."""
    max_retries: int = field(default=4, validator=ge(0))
    request_timeout: float = field(default=600.0, validator=gt(0))
    """Seconds that a reply may go without growing. Keep-alive pings do not count."""
    context_window: int | None = field(default=None, validator=optional(gt(0)))
    extra_body: Mapping[str, Any] = field(factory=dict, validator=_is_json)
    """Merged over each request, for such things as `temperature` or `thinking`."""
