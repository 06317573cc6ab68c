"""Everything that a program can be written against. None of it may ever change or go.

The integrations need their frameworks, so `frameworks/test_integration_surface.py` lists them.
"""

import argparse
import enum
import importlib
import inspect
import re
import typing
from importlib.metadata import entry_points
from pathlib import Path

import attrs

import hookstead
import hookstead_guard
import hookstead_pytest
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


def attributes(kind):
    """Those that `dir` misses: they are only annotated, or are set by `__init__`."""
    for base in kind.__mro__:
        if base.__module__.startswith("hookstead"):
            yield from inspect.get_annotations(base)
        if inspect.isfunction(init := base.__init__) and not attrs.has(base):
            for targets in re.findall(r"^ +(self\..*?) = ", inspect.getsource(init), re.MULTILINE):
                yield from re.findall(r"self\.(\w+)", targets)


def members(name, kind):
    for member in {*dir(kind), *attributes(kind)}:
        inherited = hasattr(Exception if issubclass(kind, Exception) else object, member)
        if not (member.startswith("_") or inherited):
            value = getattr(kind, member, None)
            is_called = inspect.isfunction(value) or inspect.ismethod(value)
            yield f"{name}.{member}{signature(value) if is_called else ''}"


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
    yield f"hookstead_guard.PackRule{signature(hookstead_guard.PackRule)}"


def fixtures():
    for name, value in vars(hookstead_pytest).items():
        if isinstance(value, type(hookstead_pytest.kit)) and not name.startswith(("_", "pytest_")):
            yield f"pytest fixture {name}"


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
            if operation.get("x-internal"):
                continue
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
        field = attrs.fields_dict(kind)[name]
        is_set_by_the_host = not field.init or field.metadata.get("hookstead") == "root"
        if not (name.startswith("_") or is_set_by_the_host):
            yield f"config {path}{name}"
            for inner in filter(attrs.has, (hint, *typing.get_args(hint))):
                yield from keys(inner, f"{path}{name}.")


def configuration():
    yield from keys(config.Options, "")
    yield from keys(config.Policy, "plugins.*.")


def plugin(name, module):
    """A first-party plugin's name, settings, commands and hooks for other plugins."""
    yield f"plugin {name}"
    if settings := getattr(module, "Settings", None):
        yield from keys(settings, f"plugins.{name}.")

    def registered(hook):
        if not (function := getattr(module, hook, None)):
            return ()
        offered = {"home": Path(), "settings": settings and settings()}
        return function(*(offered[each] for each in inspect.signature(function).parameters))

    for command in registered("register_cli_commands"):
        arguments = argparse.ArgumentParser()
        if command.add_arguments:
            command.add_arguments(arguments)
        yield from flags(arguments, f"hookstead {command.name}")
    for specs in registered("register_hookspecs"):
        for hook, function in inspect.getmembers(specs):
            if hasattr(function, "hookstead_spec"):
                yield f"plugin {name} hook {hook}{signature(function)}"


def plugins():
    for entry in entry_points(group="hookstead"):
        if entry.dist.name == "hookstead":
            yield from plugin(entry.name, importlib.import_module(entry.module))


def surface():
    return {
        *python(),
        *fixtures(),
        *hooks(),
        *flags(parser(), "hookstead"),
        *routes(),
        *configuration(),
        *plugins(),
    }


def test_nothing_public_has_changed_or_gone():
    assert set(SURFACE.read_text().splitlines()) - surface() == set()


def test_nothing_has_become_public_unnoticed():
    assert surface() - set(SURFACE.read_text().splitlines()) == set()
