"""Everything that a program can be written against. None of it may ever change or go."""

import argparse
import enum
import importlib
import inspect
import typing
from importlib.metadata import entry_points
from pathlib import Path

import attrs

import hookstead
from hookstead import adapters, client, events, files, process, providers, proxies, shell, testing
from hookstead._cli import parser
from hookstead._daemon.http import asgi, openapi, routing
from hookstead._plugins import config, registry

SURFACE = Path(__file__).parent / "fixtures" / "surface.txt"


def signature(function):
    """Names, order and kinds of parameters, and which have defaults."""
    parameters = [
        each.replace(
            annotation=each.empty, default=each.default if each.default is each.empty else ...
        )
        for name, each in inspect.signature(function).parameters.items()
        if name != "self" and not name.startswith("_")
    ]
    return str(inspect.Signature(parameters)).replace("Ellipsis", "...")


def members(name, kind):
    for member in dir(kind):
        inherited = hasattr(Exception if issubclass(kind, Exception) else object, member)
        if not (member.startswith("_") or inherited):
            value = getattr(kind, member)
            yield f"{name}.{member}{signature(value) if inspect.isfunction(value) else ''}"


def python():
    made_by_the_host = (
        "BlockingSession",
        "Capability",
        "Execution",
        "ExternalSession",
        "Logger",
        "Pattern",
        "ThreadState",
        "Tool",
    )
    for module in (hookstead, adapters, client, files, process, providers, proxies, shell, testing):
        for short in module.__all__:
            name, value = f"{module.__name__}.{short}", getattr(module, short)
            is_class = isinstance(value, type)
            is_called = inspect.isfunction(value) or (
                is_class and not issubclass(value, Exception | enum.Enum)
            )
            yield name + (signature(value) if is_called and short not in made_by_the_host else "")
            yield from members(name, value) if is_class else ()
    yield from (
        f"@tool option {key}"
        for key in typing.get_type_hints(hookstead.tool)["options"].__args__[0].__annotations__
    )


def hooks():
    for name in registry.SPECS:
        yield from (f"hook {name} {argument}" for argument in registry.offered_by(name))
    for name, value in vars(events).items():
        if name.isupper():
            yield f"event {name} {value}"
        elif typing.is_typeddict(value):
            yield from (f"event data {name} {key}" for key in value.__annotations__)


def flags(command, path):
    yield path
    for action in command._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from flags(inner, f"{path} {name}")
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            yield f"{path} {' '.join(action.option_strings) or action.dest.upper()}"


def routes():
    assert asgi.api.health in [route.handler for route in routing.ROUTES]
    for path, methods in openapi.openapi()["paths"].items():
        for method, operation in methods.items():
            name = f"{method.upper()} {path}"
            yield name
            yield from (f"{name} {each['in']} {each['name']}" for each in operation["parameters"])
            bodies = {"body": operation.get("requestBody"), "reply": operation["responses"]["200"]}
            for part, body in bodies.items():
                for content in body["content"].values() if body else ():
                    schema = content["schema"].get("items", content["schema"])
                    yield from (f"{name} {part} {key}" for key in schema.get("properties", ()))


def keys(kind, path):
    for name, hint in typing.get_type_hints(kind).items():
        if not name.startswith("_") and attrs.fields_dict(kind)[name].init:
            yield f"config {path}{name}"
            for inner in filter(attrs.has, (hint, *typing.get_args(hint))):
                yield from keys(inner, f"{path}{name}.")


def configuration():
    yield from keys(config.Options, "")
    yield from keys(config.Policy, "plugins.*.")
    for entry in entry_points(group="hookstead"):
        if entry.dist.name == "hookstead":
            yield f"plugin {entry.name}"
            if settings := getattr(importlib.import_module(entry.module), "Settings", None):
                yield from keys(settings, f"plugins.{entry.name}.")


def surface():
    return {*python(), *hooks(), *flags(parser(), "hookstead"), *routes(), *configuration()}


def test_nothing_public_has_changed_or_gone():
    assert set(SURFACE.read_text().splitlines()) - surface() == set()


def test_nothing_has_become_public_unnoticed():
    assert surface() - set(SURFACE.read_text().splitlines()) == set()
