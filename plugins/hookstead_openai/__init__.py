"""`openai:NAME`: OpenAI's chat completions, and the many servers that speak them."""

from collections.abc import Callable, Mapping

from attrs import frozen

from hookstead import Model, hookimpl
from hookstead.providers import ProviderSettings

__all__ = ["Settings", "register_models"]


@frozen(kw_only=True)
class Settings(ProviderSettings):
    """The `[plugins.openai]` table."""


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def openai(name: str) -> Model:
        from ._model import OpenAIModel

        return OpenAIModel(name, settings)

    return {"openai": openai}
