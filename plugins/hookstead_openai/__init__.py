"""`openai:NAME`: OpenAI's two APIs, and the many servers that speak them."""

from collections.abc import Callable, Mapping
from typing import Literal

from attrs import frozen

from hookstead import Model, hookimpl
from hookstead.providers import ProviderSettings

__all__ = ["Settings", "register_models"]


@frozen(kw_only=True)
class Settings(ProviderSettings):
    """The `[plugins.openai]` table. `OPENAI_ORG_ID` and `OPENAI_PROJECT_ID` are read too.

    Azure's `base_url` ends in `/openai/v1`.

    With the Responses API, the server is asked to store nothing, so the model's encrypted reasoning
    is kept in the journal. You can still write `extra_body` for chat completions:
    `reasoning_effort`, `verbosity`, `response_format`, `tool_choice` and the token limit are
    translated, and other keys are sent as they are.
    """

    api: Literal["auto", "chat", "responses"] = "auto"
    """Which of OpenAI's APIs to speak.

    `auto` uses chat completions until the server answers that the model needs the Responses API.
    That costs one refused request for each model in each process. Choose `responses` to keep a
    model's reasoning between steps even where chat completions would work.
    """


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def openai(name: str) -> Model:
        from ._model import OpenAIModel

        return OpenAIModel(name, settings, api=settings.api)

    return {"openai": openai}
