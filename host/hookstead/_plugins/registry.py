"""Registration with pluggy, with its silent failures turned into errors."""

import inspect
import types
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pluggy

from .._hooks import specs as point_specs
from .._hooks.points import BY_FUNCTION, Point
from .._hooks.signatures import arguments_of, is_async, signature_of
from .._values.errors import InvalidError, suggest
from . import specs as loading_specs

SPECS = {
    name: spec
    for module in (point_specs, loading_specs)
    for name, spec in vars(module).items()
    if hasattr(spec, "hookstead_spec")
}
_EARLY = ("register_hookspecs", "register_clients", "plugin_resource")
"""These give `hooks`, `clients` and `resource`, so they cannot take them."""

_MARK = "hookstead_impl"


def offered_by(name: str) -> tuple[str, ...]:
    """Return the arguments that one of the host's hooks can take."""
    if name in BY_FUNCTION:
        return BY_FUNCTION[name].arguments
    return (
        "settings",
        "home",
        "log",
        *(() if name in _EARLY else ("resource", "clients", "hooks")),
        *(("session",) if name == "plugin_check" else ()),
    )


class Registry(pluggy.PluginManager):
    """pluggy's manager for one set of plugins."""

    def __init__(self) -> None:
        super().__init__("hookstead")
        self.add_hookspecs(point_specs)
        self.add_hookspecs(loading_specs)
        for name in SPECS:  # The common arguments are not in each spec's signature.
            getattr(self.hook, name).spec.argnames = offered_by(name)

    def add_specs(self, namespace: Any) -> list[str]:
        """Add a plugin's own specs, and return their names."""
        try:
            self.add_hookspecs(namespace)
        except ValueError as error:
            raise InvalidError(f"register_hookspecs: {error}. Mark each with @hookspec.") from None
        return [name for name in dir(namespace) if self.parse_hookspec_opts(namespace, name)]

    def add(self, plugin: object, name: str) -> list[tuple[str, pluggy.HookImpl]]:
        """Register all of a plugin or none of it. Return its hooks for the host's own specs."""
        for attribute, function in _routines(plugin):
            self._check(plugin, attribute, function)
        try:
            self.register(plugin, name)
        except (pluggy.PluginValidationError, ValueError) as error:
            if self.get_plugin(name) is plugin:
                self.unregister(name=name)
            raise InvalidError(" ".join(str(error).split())) from None
        return [
            (caller.name, implementation)
            for caller in dict.fromkeys(self.get_hookcallers(plugin) or ())
            for implementation in caller.get_hookimpls()
            if implementation.plugin is plugin and caller.name in SPECS
        ]

    def add_function(self, point: Point, function: Callable[..., Any]) -> pluggy.HookImpl:
        """Register one of a capability's hooks, which needs no decorator."""

        def placeholder() -> None:
            """Carries the marker, since a bound method or a partial cannot."""

        marks = getattr(function, _MARK, None) or {}
        first, last = bool(marks.get("tryfirst")), bool(marks.get("trylast"))
        holder = types.ModuleType("capability")
        marked = point_specs.hookimpl(placeholder, tryfirst=first, trylast=last)
        setattr(holder, point.function, marked)
        ((_, implementation),) = self.add(holder, f"capability-{id(holder)}")
        return implementation

    def _check(self, plugin: Any, attribute: str, function: Any) -> None:
        known = [name for name, caller in vars(self.hook).items() if caller.has_spec()]
        marks = self.parse_hookimpl_opts(plugin, attribute)
        if marks is None:
            imported = inspect.ismodule(plugin) and function.__module__ != plugin.__name__
            if attribute in SPECS and not imported:
                raise InvalidError(f"{attribute} would never run. Put @hookimpl above it.")
            return

        name = marks.get("specname") or attribute
        if name not in known and not marks.get("optionalhook"):
            raise InvalidError(f"There is no hook named {name!r}. {suggest(name, known)}")
        if name not in SPECS:
            if name in known:
                _check_required(function, getattr(self.hook, name).spec.argnames, name)
            return
        if marks.get("wrapper") or marks.get("hookwrapper"):
            raise InvalidError(
                f"{name} is a wrapper, which could hide another plugin's denial. "
                "Use a before hook and an after hook."
            )
        if name == "plugin_resource" and (
            inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function)
        ):
            raise InvalidError(
                "plugin_resource must return a context manager. Put @contextlib.contextmanager or "
                "@contextlib.asynccontextmanager under @hookimpl."
            )
        if name not in BY_FUNCTION and is_async(function):
            raise InvalidError(f"{name} runs while plugins load. Make it a plain def, not async.")
        arguments_of(function, offered_by(name), name)


def _check_required(function: Callable[..., Any], offered: Sequence[str], hook: str) -> None:
    """pluggy checks this too, but its message evaluates the annotations, which can fail."""
    for name, parameter in signature_of(function).parameters.items():
        is_positional = parameter.kind is parameter.POSITIONAL_OR_KEYWORD
        if is_positional and parameter.default is parameter.empty and name not in offered:
            raise InvalidError(
                f"The {hook} hook has no argument {name!r}. {suggest(name, offered)}"
            )


def implementations(plugin: object) -> dict[str, list[Callable[..., Any]]]:
    """Return a plugin's functions by spec, without registering the plugin."""
    found: dict[str, list[Callable[..., Any]]] = {}
    for attribute, function in _routines(plugin):
        if isinstance(marks := getattr(function, _MARK, None), dict):
            found.setdefault(marks.get("specname") or attribute, []).append(function)
    return found


def _routines(plugin: object) -> Iterator[tuple[str, Any]]:
    """A module needs no `getattr_static`, which is slow."""
    own = vars(plugin) if type(plugin) is types.ModuleType else {}
    for attribute in (name for name in dir(plugin) if not name.endswith("__")):
        found = own.get(attribute) if own else inspect.getattr_static(plugin, attribute, None)
        if inspect.isroutine(found):
            yield attribute, getattr(plugin, attribute)
        elif isinstance(inspect.getattr_static(found, _MARK, None), dict):
            raise InvalidError(f"{attribute} would never run. Put @hookimpl on a plain function.")
