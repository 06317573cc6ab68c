"""`openai:NAME`: OpenAI's two APIs, and the many servers that speak them."""

from collections.abc import Callable, Mapping
from typing import Literal

from attrs import frozen

from hookstead import Model, hookimpl
from hookstead.providers import ProviderSettings

__all__ = ["Settings", "register_models"]


@frozen(kw_only=True)
class Settings(ProviderSettings):
    """The `[plugins.openai]` table."""

    api: Literal["auto", "chat", "responses"] = "auto"
    """With `auto`, chat completions, until the server asks for the Responses API."""


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def openai(name: str) -> Model:
        from ._model import OpenAIModel

        return OpenAIModel(name, settings, api=settings.api)

    return {"openai": openai}
