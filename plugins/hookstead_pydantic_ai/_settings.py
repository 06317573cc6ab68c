"""The plugin's table in config."""

from collections.abc import Mapping
from typing import Any

from attrs import field, frozen
from attrs.validators import ge, gt, optional


@frozen(kw_only=True)
class Settings:
    """The `[plugins.pydantic-ai]` table."""

    max_tokens: int | None = field(default=None, validator=optional(gt(0)))
    """The longest reply, in tokens. Unset, it is the provider's default."""
    max_retries: int = field(default=4, validator=ge(0))
    """How often to try again after a transient failure."""
    request_timeout: float = field(default=600.0, validator=gt(0))
    """Seconds that a reply may go without growing."""
    context_window: int | None = field(default=None, validator=optional(gt(0)))
    """The model's window, in tokens. The host compacts a history that comes near it.

    Unset, it is what Pydantic AI knows of the model.
    """
    model_settings: Mapping[str, Any] = field(factory=dict, repr=False)
    """Pydantic AI's `ModelSettings`, such as `temperature` or `thinking`, passed on unchecked."""
