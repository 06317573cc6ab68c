"""Turning an imported module or object into an active plugin."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from attrs import asdict, fields_dict, frozen, has

from .._authoring.agents import Agent
from .._authoring.capabilities import Capability, checked_timeout
from .._authoring.cli_commands import CliCommand
from .._authoring.clients import ClientAdapter
from .._authoring.tools import Tool
from .._hooks.points import BY_FUNCTION
from .._hooks.signatures import signature_of
from .._values.errors import InvalidError
from .._values.logger import Logger
from .config import Config
from .plugin import Plugin
from .registry import Registry, implementations, offered_by
from .resources import Resources
from .tables import Policy

_RETURNS: Mapping[str, Any] = {
    "register_capabilities": Capability,
    "register_agents": Agent,
    "register_effects": Tool,
    "register_endpoints": Tool,
    "register_commands": Tool,
    "register_masks": Callable,
    "register_clients": ClientAdapter,
    "register_cli_commands": CliCommand,
    "register_hookspecs": object,
}


@frozen
class _NoSettings:
    """Stands in for `Settings`, so that any key in the plugin's table is unknown."""


@frozen(kw_only=True)
class Activation:
    """The stages of loading one set. Every plugin passes a stage before any enters the next.

    So a plugin can implement the spec of a later one, and `hooks` is complete before its use.
    """

    registry: Registry
    config: Config
    home: Path
    log: Logger
    clients: Mapping[str, ClientAdapter]
    resources: Resources

    def configure(self, plugin: Plugin, module: Any) -> None:
        """Read the plugin's settings, and add its specs."""
        plugin.module = module = module() if isinstance(module, type) else module
        kind = getattr(module, "Settings", _NoSettings)
        if not (isinstance(kind, type) and has(kind)):
            raise InvalidError("Its Settings must be an attrs class. Put @attrs.frozen above it.")
        for name in fields_dict(kind).keys() & fields_dict(Policy).keys():
            raise InvalidError(f"The config key {name!r} is the host's own. Rename that setting.")
        settings: Any = self.config.settings(plugin.name, kind)
        plugin.fixed = {
            "settings": None if kind is _NoSettings else settings,
            "clients": self.clients,
            "hooks": self.registry.hook,
        }
        plugin.timeout = checked_timeout(getattr(module, "HOOK_TIMEOUT", None), "HOOK_TIMEOUT")
        plugin.functions = implementations(module)
        self._collect(plugin, "register_hookspecs")
        for namespace in plugin.registered.get("register_hookspecs", ()):
            names = self.registry.add_specs(namespace)
            if getattr(namespace, "DECIDES", False):
                plugin.deciding_specs += tuple(names)

    def register(self, plugin: Plugin) -> None:
        """Have pluggy check the plugin's hooks, and bind those at points."""
        found = self.registry.add(plugin.module, plugin.name)
        if plugin.policy.mode == "shadow":  # Its answers to other plugins' hooks must not count.
            self.registry.unregister(name=plugin.name)
        self._enter_resource(plugin)
        for name, implementation in found:
            if point := BY_FUNCTION.get(name):
                hook = plugin.hook(point, implementation.function, implementation)
                plugin.hooks.setdefault(point.name, []).append(hook)

    def collect_all(self, plugin: Plugin) -> None:
        """Run the plugin's registration hooks."""
        for name in sorted({*_RETURNS, "register_models"} - {"register_hookspecs"}):
            self._collect(plugin, name)
        plugin.unloads = [*self._bound(plugin, "plugin_unload")]

    def collect_one(self, plugin: Plugin, module: Any, name: str) -> None:
        """In place of all the stages: run one registration hook, if the plugin has it."""
        if functions := implementations(module).get(name):
            self.configure(plugin, module)
            if any("resource" in signature_of(each).parameters for each in functions):
                self._enter_resource(plugin)
            self._collect(plugin, name)

    def _enter_resource(self, plugin: Plugin) -> None:
        functions = self._bound(plugin, "plugin_resource")
        if len(functions) > 1:
            raise InvalidError("It has several plugin_resource hooks. Join them in one.")
        for function in functions:
            # The settings go in as plain data, since a file's class is a new one at each load.
            settings = function.keywords.get("settings")
            key = plugin.name, plugin.origin, plugin.source(), settings and asdict(settings)
            plugin.resource = self.resources.enter(key, function)
            plugin.fixed = {**plugin.fixed, "resource": plugin.resource.value}

    def _collect(self, plugin: Plugin, name: str) -> None:
        for function in self._bound(plugin, name):
            if (returned := function()) is None:
                continue
            if name == "register_models":
                plugin.registered[name] = {
                    **plugin.registered.get(name, {}),
                    **_providers(returned),
                }
                continue
            items = list(returned) if isinstance(returned, Iterable) else [returned]
            if not all(isinstance(item, _RETURNS[name]) for item in items):
                raise InvalidError(f"{name} must return a list of {_RETURNS[name].__name__}.")
            if _RETURNS[name] is Tool:
                items = [plugin.tool(item) for item in items]
            plugin.registered[name] = [*plugin.registered.get(name, ()), *items]

    def _bound(self, plugin: Plugin, name: str) -> list[functools.partial[Any]]:
        bound = []
        for function in plugin.functions.get(name, ()):
            offered = {**plugin.fixed, "home": self.home}
            taken = {
                key: self.log.bind(plugin=plugin.name) if key == "log" else offered[key]
                for key in plugin.arguments(function, offered_by(name), name)
            }
            bound.append(functools.partial(function, **taken))
        return bound


def _providers(returned: Any) -> Mapping[str, Any]:
    if isinstance(returned, Mapping) and all(map(callable, returned.values())):
        return returned
    raise InvalidError("register_models must return a dict from provider names to functions.")
