"""One plugin, loaded: its status, its settings, its hooks and what it registers."""

import functools
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal

import pluggy
from attrs import define, field, fields_dict, frozen, has

from .._authoring.agents import Agent
from .._authoring.capabilities import Capability, checked_timeout
from .._authoring.tools import Tool
from .._hooks.dispatch import DEFAULT_TIMEOUT, Hook
from .._hooks.points import BY_FUNCTION, POINTS, Point
from .._hooks.signatures import arguments_of, is_async, picker
from .._values.errors import InvalidError
from .config import Config, Policy
from .registry import Registry, offered_by

_OWN = ("thread", "log", "settings")
_REGISTERED: Mapping[str, Any] = {
    "register_capabilities": Capability,
    "register_agents": Agent,
    "register_effects": Tool,
    "register_endpoints": Tool,
    "register_commands": Tool,
    "register_masks": Callable,
    "register_models": Callable,
}


@frozen
class _NoSettings:
    """Stands in for `Settings`, so that any key in the plugin's table is unknown."""


@define(kw_only=True, eq=False)
class Plugin:
    name: str
    origin: str = ""
    source: Callable[[], bytes] = bytes
    version: str | None = None
    status: Literal["active", "inactive", "failed"] = "active"
    error: str | None = None
    policy: Policy = Policy()
    timeout: float | None = None
    settings: Any = None
    hooks: dict[str, list[Hook]] = field(factory=dict)
    registered: dict[str, Any] = field(factory=dict)
    """By registration hook, what it returned."""
    unload: Callable[[], object] | None = None
    was_deciding: bool = False
    """Of a plugin that loaded and was then refused."""

    @property
    def decides(self) -> bool:
        return any(POINTS[name].merge for name in self.points)

    @property
    def points(self) -> list[str]:
        """The points that it hooks, by itself or through a capability."""
        names = {*self.hooks}
        for capability in self.registered.get("register_capabilities", ()):
            names.update(point.name for point, _ in capability._hooks)
        return [name for name in POINTS if name in names]

    def to_json(self) -> dict[str, Any]:
        keys = ("name", "version", "status")
        return {**{k: getattr(self, k) for k in keys}, "hooks": self.points, "error": self.error}

    def hook(
        self,
        point: Point,
        function: Callable[..., Any],
        marks: pluggy.HookImpl,
        *,
        label: str | None = None,
        timeout: float | None = None,
    ) -> Hook:
        taken = arguments_of(function, point.arguments, point.name)
        return Hook(
            plugin=label or self.name,
            function=function,
            arguments=tuple(name for name in taken if name not in _OWN),
            own=tuple(name for name in taken if name in _OWN),
            pick=None if {*taken} & {*_OWN} else picker(function, taken),
            kind="async" if is_async(function) else "sync",
            rank=marks.trylast - marks.tryfirst,
            timeout=self.policy.timeout or timeout or self.timeout or DEFAULT_TIMEOUT,
            fail_open=self.policy.on_error == "open",
            shadow=self.policy.mode == "shadow",
            settings=self.settings,
        )


def activate(
    plugin: Plugin, module: Any, registry: Registry, config: Config, home: Path, log: Any
) -> Plugin:
    """Fill in a plugin from its imported module or object."""
    if isinstance(module, type):
        module = module()
    kind = getattr(module, "Settings", _NoSettings)
    if not (isinstance(kind, type) and has(kind)):
        raise InvalidError("Its Settings must be an attrs class. Put @attrs.frozen above it.")
    for name in fields_dict(kind).keys() & fields_dict(Policy).keys():
        raise InvalidError(f"The config key {name!r} is the host's own. Rename that setting.")
    settings: Any = config.settings(plugin.name, kind)
    plugin.settings = None if kind is _NoSettings else settings
    plugin.timeout = checked_timeout(getattr(module, "HOOK_TIMEOUT", None), "HOOK_TIMEOUT")

    offered = {"settings": plugin.settings, "home": home}
    for name, implementation in registry.add(module, plugin.name):
        function = implementation.function
        if point := BY_FUNCTION.get(name):
            hook = plugin.hook(point, function, implementation)
            plugin.hooks.setdefault(point.name, []).append(hook)
            continue
        taken = {
            key: log.bind(plugin=plugin.name) if key == "log" else offered[key]
            for key in arguments_of(function, offered_by(name), name)
        }
        if name == "plugin_unload":
            plugin.unload = functools.partial(function, **taken)
        elif (returned := function(**taken)) is not None:
            plugin.registered[name] = _checked(name, returned)
    return plugin


def _checked(name: str, returned: Any) -> Any:
    kind = _REGISTERED[name]
    if name == "register_models":
        if isinstance(returned, Mapping) and all(map(callable, returned.values())):
            return dict(returned)
        raise InvalidError("register_models must return a dict from provider names to functions.")
    items = list(returned) if isinstance(returned, Iterable) else [returned]
    if all(isinstance(item, kind) for item in items):
        return items
    raise InvalidError(f"{name} must return a list of {kind.__name__}.")
