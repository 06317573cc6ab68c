"""The plugin's table in config."""

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen
from attrs.validators import ge, gt, optional


@frozen(kw_only=True)
class Settings:
    """The `[plugins.pydantic-ai]` table."""

    max_tokens: int | None = field(default=None, validator=optional(gt(0)))
    max_retries: int = field(default=4, validator=ge(0))
    request_timeout: float = field(default=600.0, validator=gt(0))
    """Seconds that a reply may go without growing."""
    context_window: int | None = field(default=None, validator=optional(gt(0)))
    """Unset, it is what Pydantic AI knows of the model."""
    model_settings: Mapping[str, Any] = field(factory=dict, repr=False)
    """Pydantic AI's `ModelSettings`, such as `temperature` or `thinking`."""
