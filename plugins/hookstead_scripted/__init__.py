"""`scripted:FILE`: a model that plays its replies from JSON Lines, for demos and tests."""

from collections.abc import Callable, Mapping

from hookstead import Model, hookimpl

__all__ = ["register_models"]


@hookimpl
def register_models() -> Mapping[str, Callable[[str], Model]]:
    def scripted(path: str) -> Model:
        from ._model import ScriptedModel
        from ._script import read_script

        return ScriptedModel(read_script(path))

    return {"scripted": scripted}
