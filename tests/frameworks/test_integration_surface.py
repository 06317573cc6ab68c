"""What an app can be written against in `hookstead.integrations`. None of it may change or go.

The methods of `Hookstead` are its framework's own, so they are not listed.
"""

import importlib
import inspect
import pkgutil
import typing

import pytest

from hookstead import integrations

SURFACE = {
    "agent_framework": ["Hookstead(*, host=..., tools=..., cwd=...)"],
    "google_adk": ["Hookstead(*, host=..., tools=..., cwd=...)"],
    "langchain": ["Hookstead(*, host=..., tools=..., cwd=...)"],
    "openai_agents": ["govern(agent, *, host=..., tools=..., cwd=...)"],
    "pydantic_ai": ["Hookstead(*, host=..., tools=..., cwd=...)"],
    "strands": ["Hookstead(*, host=..., tools=..., cwd=...)"],
}


def parameters(value):
    """Yield each parameter, with `**options` spelt out."""
    function = value.__init__ if isinstance(value, type) else value
    for name, each in inspect.signature(function).parameters.items():
        if each.kind is each.VAR_KEYWORD:
            [options] = typing.get_args(typing.get_type_hints(function)[name])
            yield "*"
            for key in options.__annotations__:
                yield f"{key}=..." if key in options.__optional_keys__ else key
        elif name != "self":
            yield name if each.default is each.empty else f"{name}=..."


def test_no_integration_has_come_or_gone():
    names = {module.name for module in pkgutil.iter_modules(integrations.__path__)}

    assert {name for name in names if not name.startswith("_")} == SURFACE.keys()


@pytest.mark.parametrize("name", SURFACE)
def test_an_integration_offers_what_it_did(name):
    module = importlib.import_module(f"hookstead.integrations.{name}")

    found = [f"{each}({', '.join(parameters(getattr(module, each)))})" for each in module.__all__]

    assert found == SURFACE[name]
