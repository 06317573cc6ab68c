"""Registration with pluggy, with its silent failures turned into errors."""

import inspect
import types
from collections.abc import Callable, Iterator
from typing import Any

import pluggy

from .._hooks import specs
from .._hooks.points import BY_FUNCTION, Point
from .._hooks.signatures import arguments_of, is_async
from .._values.errors import InvalidError, suggest

_SPECS = {name: spec for name, spec in vars(specs).items() if hasattr(spec, "hookstead_spec")}
_REGISTRATION_ARGUMENTS = ("settings", "home", "log")
_MARK = "hookstead_impl"


class Registry(pluggy.PluginManager):
    def __init__(self) -> None:
        super().__init__("hookstead")
        self.add_hookspecs(specs)
        for point in BY_FUNCTION.values():
            # The common arguments are said once in `specs`, not in each signature.
            getattr(self.hook, point.function).spec.argnames = point.arguments
        for name in _SPECS.keys() - BY_FUNCTION.keys():
            getattr(self.hook, name).spec.argnames = _REGISTRATION_ARGUMENTS

    def add(self, plugin: object, name: str) -> list[tuple[str, pluggy.HookImpl]]:
        """Register all of a plugin or none of it. Return its hooks, with their specs' names."""
        for attribute, function in _routines(plugin):
            _check(plugin, attribute, function, self.parse_hookimpl_opts(plugin, attribute))
        try:
            self.register(plugin, name)
        except (pluggy.PluginValidationError, ValueError) as error:
            if self.get_plugin(name) is plugin:
                self.unregister(name=name)
            raise InvalidError(" ".join(str(error).split())) from None
        return [
            (caller.name, implementation)
            for caller in self.get_hookcallers(plugin) or ()
            for implementation in caller.get_hookimpls()
            if implementation.plugin is plugin and caller.has_spec()
        ]

    def add_function(self, point: Point, function: Callable[..., Any]) -> pluggy.HookImpl:
        """Register one of a capability's hooks, which needs no decorator."""

        def stand_in() -> None:
            """Carries the marker, since a bound method or a partial cannot."""

        marks = getattr(function, _MARK, None) or {}
        first, last = bool(marks.get("tryfirst")), bool(marks.get("trylast"))
        holder = types.ModuleType("capability")
        setattr(holder, point.function, specs.hookimpl(stand_in, tryfirst=first, trylast=last))
        ((_, implementation),) = self.add(holder, f"capability-{id(holder)}")
        return implementation


def _routines(plugin: object) -> Iterator[tuple[str, Any]]:
    for attribute in dir(plugin):
        found = inspect.getattr_static(plugin, attribute, None)
        if inspect.isroutine(found):
            yield attribute, getattr(plugin, attribute)
        elif isinstance(inspect.getattr_static(found, _MARK, None), dict):
            raise InvalidError(f"{attribute} would never run. Put @hookimpl on a plain function.")


def _check(plugin: object, attribute: str, function: Any, marks: Any) -> None:
    if marks is None:
        imported = inspect.ismodule(plugin) and function.__module__ != plugin.__name__
        if attribute in _SPECS and not imported:
            raise InvalidError(f"{attribute} would never run. Put @hookimpl above it.")
        return

    name = marks.get("specname") or attribute
    if name not in _SPECS:
        if marks.get("optionalhook"):
            return
        raise InvalidError(f"There is no hook named {name!r}. {suggest(name, _SPECS)}")
    if marks.get("wrapper") or marks.get("hookwrapper"):
        raise InvalidError(
            f"{name} is a wrapper, which could hide another plugin's denial. "
            "Use a before hook and an after hook."
        )
    if name not in BY_FUNCTION and is_async(function):
        raise InvalidError(f"{name} runs while plugins load. Make it a plain def, not async.")
    arguments_of(function, offered_by(name), name)


def offered_by(name: str) -> tuple[str, ...]:
    return BY_FUNCTION[name].arguments if name in BY_FUNCTION else _REGISTRATION_ARGUMENTS
