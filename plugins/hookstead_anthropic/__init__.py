"""`anthropic:NAME`: the Messages API of Anthropic."""

from collections.abc import Callable, Mapping

from attrs import frozen

from hookstead import Model, hookimpl
from hookstead.providers import ProviderSettings

__all__ = ["Settings", "register_models"]


@frozen(kw_only=True)
class Settings(ProviderSettings):
    """The `[plugins.anthropic]` table."""

    prompt_cache: bool | None = None
    """Unset, it is on for Anthropic's own server. Others may refuse the field."""


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def anthropic(name: str) -> Model:
        from ._model import AnthropicModel

        return AnthropicModel(name, settings, cache=settings.prompt_cache)

    return {"anthropic": anthropic}
