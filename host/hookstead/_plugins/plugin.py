"""One plugin, loaded: its status, its settings, its hooks and what it registers."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal

import pluggy
from attrs import define, field

from .._authoring.tools import Tool
from .._hooks.hook import DEFAULT_TIMEOUT, Hook
from .._hooks.points import POINTS, Point
from .._hooks.signatures import arguments_of, is_async, picker
from .._values.errors import InvalidError
from .config import Policy
from .resources import Resource

_NO_RESOURCE = "takes `resource`, but its plugin has no plugin_resource. Add one."


@define(kw_only=True, eq=False)
class Plugin:
    """One plugin, as configured for one project."""

    name: str
    origin: str = ""
    source: Callable[[], bytes] = bytes
    version: str | None = None
    status: Literal["active", "inactive", "failed"] = "active"
    error: str | None = None
    policy: Policy = Policy()
    module: Any = None
    timeout: float | None = None
    fixed: dict[str, Any] = field(factory=lambda: {"settings": None}, repr=False)
    """The arguments that are the same in all its hooks: `settings`, `resource` and the like."""
    resource: Resource | None = None
    hooks: dict[str, list[Hook]] = field(factory=dict)
    registered: dict[str, Any] = field(factory=dict)
    """By registration hook, what it returned."""
    unloads: list[Callable[[], object]] = field(factory=list)
    was_deciding: bool = False
    """It has failed, after showing that it has a deciding hook."""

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

    def fail(self, error: str) -> None:
        self.status, self.error, self.was_deciding = "failed", error, self.decides
        self.hooks, self.registered, self.resource = {}, {}, None

    def to_json(self) -> dict[str, Any]:
        keys = ("name", "version", "status")
        return {**{k: getattr(self, k) for k in keys}, "hooks": self.points, "error": self.error}

    def arguments(
        self, function: Callable[..., Any], offered: Sequence[str], hook: str
    ) -> list[str]:
        """Return the arguments to give one of its hooks."""
        taken = arguments_of(function, offered, hook)
        for name in {"resource", "clients", "hooks"}.intersection(taken):
            default = inspect.signature(function).parameters[name].default
            if default is inspect.Parameter.empty and name not in self.fixed:
                raise InvalidError(f"The {hook} hook {_NO_RESOURCE}")
            # A default under one of these names is the author's own value.
            if name not in self.fixed or not (
                default is None or default is inspect.Parameter.empty
            ):
                taken.remove(name)
        return taken

    def hook(
        self,
        point: Point,
        function: Callable[..., Any],
        marks: pluggy.HookImpl,
        *,
        label: str | None = None,
        timeout: float | None = None,
    ) -> Hook:
        taken = self.arguments(function, point.arguments, point.name)
        shared = [name for name in taken if name not in (*self.fixed, "thread", "log")]
        return Hook(
            plugin=label or self.name,
            function=function,
            arguments=tuple(shared),
            fixed={name: self.fixed[name] for name in taken if name in self.fixed},
            takes_thread="thread" in taken,
            takes_log="log" in taken,
            pick=picker(function, taken) if shared == taken else None,
            kind="async" if is_async(function) else "sync",
            rank=marks.trylast - marks.tryfirst,
            timeout=self.policy.timeout or timeout or self.timeout or DEFAULT_TIMEOUT,
            fail_open=self.policy.on_error == "open",
            shadow=self.policy.mode == "shadow",
        )

    def tool(self, tool: Tool) -> Tool:
        """Return the form of one of its tools that fits: `resource` is ours only if it has one."""
        if self.resource:
            return tool._with_resource or tool
        if "resource" in tool._given:
            raise InvalidError(f"The tool {tool.name!r} {_NO_RESOURCE}")
        return tool
