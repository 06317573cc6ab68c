"""`anthropic:NAME`: the Messages API of Anthropic."""

from collections.abc import Callable, Mapping

from attrs import frozen

from _hookstead_streaming.settings import ProviderSettings
from hookstead import Model, hookimpl

__all__ = ["Settings", "register_models"]


@frozen(kw_only=True)
class Settings(ProviderSettings):
    """The `[plugins.anthropic]` table."""


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def anthropic(name: str) -> Model:
        from ._model import AnthropicModel

        return AnthropicModel(name, settings)

    return {"anthropic": anthropic}
