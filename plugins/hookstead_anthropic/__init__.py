"""`anthropic:NAME`: the Messages API of Anthropic."""

from collections.abc import Callable, Mapping

from attrs import frozen

from hookstead import Model, hookimpl
from hookstead.providers import ProviderSettings

__all__ = ["Settings", "register_models"]


@frozen(kw_only=True)
class Settings(ProviderSettings):
    """The `[plugins.anthropic]` table. The key can also be in `ANTHROPIC_AUTH_TOKEN`.

    Unset, `max_tokens` is 32,000, thinking included. If the server refuses that, it becomes the
    limit that the server names, or else 8,192.

    Unset, `context_window` is 1,000,000 at Anthropic's own server and 200,000 elsewhere, until the
    server names its window. Set a smaller one to compact sooner and pay less for each step.
    """

    prompt_cache: bool | None = None
    """Have the server cache each prompt, so that the next step reads it cheaply.

    Writing the cache costs extra. Unset, it is on only for Anthropic's own server, since others may
    refuse the field.
    """


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def anthropic(name: str) -> Model:
        from ._model import AnthropicModel

        return AnthropicModel(name, settings, cache=settings.prompt_cache)

    return {"anthropic": anthropic}
