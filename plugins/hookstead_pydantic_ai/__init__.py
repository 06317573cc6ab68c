"""`pydantic-ai:PROVIDER:NAME`: Gemini, Bedrock and the other models that Pydantic AI speaks to."""

import importlib.util
from collections.abc import Callable, Mapping

from hookstead import InvalidError, Model, hookimpl

from ._settings import Settings

__all__ = ["Settings", "register_models"]


@hookimpl
def register_models(settings: Settings) -> Mapping[str, Callable[[str], Model]]:
    def pydantic_ai(name: str) -> Model:
        if importlib.util.find_spec("pydantic_ai") is None:
            raise InvalidError(
                "This model needs the pydantic-ai extra. "
                "In hookstead's checkout, run: pip install '.[pydantic-ai]'"
                " (for a uv tool: uv tool install '.[pydantic-ai]')"
            )
        from ._model import PydanticAIModel

        return PydanticAIModel(name, settings)

    return {"pydantic-ai": pydantic_ai}
