"""One plugin, loaded: its status, its settings, its hooks and what it registers."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any, Literal

import pluggy
from attrs import define, field

from .._authoring.tools import Tool
from .._hooks.hook import DEFAULT_TIMEOUT, Hook
from .._hooks.points import COMMON_ARGUMENTS, POINTS, Point
from .._hooks.signatures import arguments_of, is_async, picker, signature_of
from .._values.errors import InvalidError
from .resources import Resource
from .set_aside import Code
from .tables import Policy

MASKS = "masks"

_NO_RESOURCE = (
    "takes `resource`, but its plugin has no plugin_resource. Add one, or for an agent that you "
    "give to a Host, pass Host(resource=...)."
)
_LATER_ARGUMENTS = {"resource", "clients", "hooks", "usage", "model"}
"""A hook from before they were offered may have a default of its own under one of these names."""


@define(kw_only=True, eq=False)
class Plugin:
    """One plugin, as configured for one project."""

    name: str
    origin: str = ""
    source: Callable[[], bytes] = bytes
    version: str | None = None
    is_package: bool = False
    revision: str = ""
    """Changes with its settings, and with its file if it is no package."""
    code: Code | None = None
    status: Literal["active", "inactive", "failed"] = "active"
    error: str | None = None
    policy: Policy = Policy()
    module: Any = None
    functions: dict[str, list[Callable[..., Any]]] = field(factory=dict)
    """By spec, those of its module that are marked as hooks."""
    timeout: float | None = None
    fixed: dict[str, Any] = field(factory=lambda: {"settings": None}, repr=False)
    """The arguments that are the same in all its hooks: `settings`, `resource` and the like."""
    resource: Resource | None = None
    hooks: dict[str, list[Hook]] = field(factory=dict)
    registered: dict[str, Any] = field(factory=dict)
    """By registration hook, what it returned."""
    deciding_specs: tuple[str, ...] = ()
    """The hooks that it offers to other plugins, and whose answers are part of its policy."""
    implements: tuple[str, ...] = ()
    """Those of other plugins' `deciding_specs` that it implements."""
    unloads: list[Callable[[], object]] = field(factory=list)
    lost_duties: tuple[str, ...] = ()
    """Its `duties`, as far as it had shown them before it failed."""
    lacks_masks: bool = False
    """It has failed, and its masks with it."""
    is_set_aside: bool = False
    _all_hooks: list[Hook] = field(factory=list)

    @property
    def duties(self) -> tuple[str, ...]:
        """What would be lost with it: its deciding points, its masks, and its part in others'."""
        masks = [MASKS] if self.registered.get("register_masks") else []
        return (*self.deciding_points, *masks, *self.implements)

    @property
    def deciding_points(self) -> list[str]:
        return [name for name in self.points if POINTS[name].merge]

    @property
    def problem(self) -> str:
        """Says why it has failed."""
        state = "is set aside" if self.is_set_aside else "could not load"
        return f"Plugin {self.name!r} {state}: {self.error}"

    @property
    def points(self) -> list[str]:
        """The points that it hooks, by itself or through a capability."""
        names = {*self.hooks}
        for capability in self.registered.get("register_capabilities", ()):
            names.update(point.name for point, _ in capability._hooks)
        return [name for name in POINTS if name in names]

    def fail(self, error: str) -> None:
        self.status, self.error, self.lost_duties = "failed", error, self.duties
        self.hooks, self.registered, self.resource = {}, {}, None

    def set_aside(self, cause: str) -> None:
        """Make its hooks fail, those too that a call in flight has already picked up."""
        self.status, self.is_set_aside = "failed", True
        self.error = (
            f"{cause} Its hooks fail until its code or its settings change. To try it again as it "
            f"is, run `hookstead plugins enable {self.name}`."
        )
        self.lacks_masks = bool(self.registered.pop("register_masks", None))
        for hook in self._all_hooks:
            hook.fail_with(self.problem)

    @property
    def offers(self) -> list[str]:
        return [name.removeprefix("register_") for name in self.registered]

    def to_json(self) -> dict[str, Any]:
        keys = ("name", "version", "status")
        return {**{k: getattr(self, k) for k in keys}, "hooks": self.points, "error": self.error}

    def arguments(
        self, function: Callable[..., Any], offered: Sequence[str], hook: str
    ) -> list[str]:
        """Return the arguments to give one of its hooks."""
        taken = arguments_of(function, offered, hook)
        for name in _LATER_ARGUMENTS.intersection(taken):
            default = signature_of(function).parameters[name].default
            is_offered = name in self.fixed or name not in COMMON_ARGUMENTS
            if default is inspect.Parameter.empty and not is_offered:
                raise InvalidError(f"The {hook} hook {_NO_RESOURCE}")
            if not (is_offered and (default is None or default is inspect.Parameter.empty)):
                taken.remove(name)
        return taken

    def hook(
        self,
        point: Point,
        function: Callable[..., Any],
        marks: pluggy.HookImpl | None = None,
        *,
        label: str | None = None,
        timeout: float | None = None,
    ) -> Hook:
        taken = self.arguments(function, point.arguments, point.name)
        shared = [name for name in taken if name not in (*self.fixed, "thread", "log")]
        hook = Hook(
            plugin=label or self.name,
            revision=self.revision,
            function=function,
            arguments=tuple(shared),
            fixed={name: self.fixed[name] for name in taken if name in self.fixed},
            takes_thread="thread" in taken,
            takes_log="log" in taken,
            pick=picker(function, taken) if shared == taken else None,
            kind="async" if is_async(function) else "sync",
            rank=marks.trylast - marks.tryfirst if marks else 0,
            timeout=self.policy.timeout or timeout or self.timeout or DEFAULT_TIMEOUT,
            fail_open=self.policy.on_error == "open",
            shadow=self.policy.mode == "shadow",
        )
        self._all_hooks.append(hook)
        if self.is_set_aside:
            hook.fail_with(self.problem)
        return hook

    def tool(self, tool: Tool) -> Tool:
        """Return the form of one of its tools that fits: `resource` is ours only if it has one."""
        if "resource" in self.fixed:
            return tool._with_resource or tool
        if "resource" in tool._given:
            raise InvalidError(f"The tool {tool.name!r} {_NO_RESOURCE}")
        return tool
