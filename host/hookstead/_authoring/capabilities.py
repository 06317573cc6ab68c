"""A capability: instructions, tools and hooks that are switched on and off together."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import frozen

from .._hooks.points import Point, find_point
from .._hooks.signatures import arguments_of
from .._values.errors import InvalidError
from .._values.manifests import CapabilityManifest, HookManifest
from .._values.messages import Side
from .tools import Tool, as_tools

Hooks = Mapping[str, Callable[..., Any]]


@frozen(eq=False)
class Capability:
    """Instructions, tools and hooks under one id. `capability()` makes it."""

    id: str
    """The name that `Agent.use` and a `Patch` know it by."""
    _instructions: tuple[str, ...] = ()
    _tools: tuple[Tool, ...] = ()
    _hooks: tuple[tuple[Point, Callable[..., Any]], ...] = ()
    _enabled: bool = True
    _timeout: float | None = None
    _portable: bool = True
    _refresh: Callable[..., Any] | None = None

    def _manifest(self, sides: tuple[Side, ...], tools: Iterable[Tool]) -> CapabilityManifest:
        hooks = dict.fromkeys(HookManifest(point.at, point.scope) for point, _ in self._hooks)
        return CapabilityManifest(
            id=self.id,
            instructions=self._instructions,
            tools=tuple(tool._manifest for tool in tools),
            hooks=tuple(hooks),
            enabled=self._enabled,
            sides=sides,
        )


def _refresh_spec() -> Capability | None:
    """A `refresh` has no arguments but those that every hook can take."""


REFRESH = Point("refresh", _refresh_spec, (Capability,))
"""A `refresh` is called as a hook is. It is not in `POINTS`, since no `@hookimpl` can name it."""


def capability(
    id: str,
    *,
    instructions: str | Iterable[str] = (),
    tools: Iterable[Tool | Callable[..., Any]] = (),
    before: Hooks | None = None,
    after: Hooks | None = None,
    on: Hooks | None = None,
    enabled: bool = True,
    timeout: float | None = None,
    portable: bool = True,
    refresh: Callable[..., Any] | None = None,
) -> Capability:
    """Bundle instructions, tools and hooks under one id. The hooks need no decorator.

    Args:
        id: The name that `Agent.use` and a `Patch` know it by.
        instructions: One text for the model, or several.
        tools: Tools, or plain functions to make tools of.
        before: Hooks by scope: `turn`, `step`, `tool.execute` or `message.create`.
        after: Hooks by the same scopes.
        on: Hooks at any other point, by its dotted name, such as `shell.env`.
        enabled: If false, its tools and instructions are hidden until a `Patch` switches it on. Its
            hooks run either way.
        timeout: Seconds for each of its hooks, unless its plugin's config says otherwise.
        portable: If false, its tools and instructions are for hookstead's own agents alone, and are
            not offered to clients or frameworks. The built-in tools are not portable.
        refresh: A function for tools that change while the host runs. It is called as a hook is,
            whenever a turn starts or resumes. If it returns a capability, the turn gets that one's
            tools and instructions, less any tool whose name is taken. If it returns `None` or
            fails, the declared ones stay. Clients, frameworks and executors get only the declared
            ones.
    """
    if not isinstance(id, str) or not id:
        raise InvalidError("A capability needs an id, such as capability('refunds').")
    given = {"before": before, "after": after, "on": on}
    hooks = [
        bind(at, scope, function)
        for at, by_scope in given.items()
        for scope, function in (by_scope or {}).items()
    ]
    lines = (instructions,) if isinstance(instructions, str) else tuple(instructions)
    timeout = checked_timeout(timeout, "timeout")
    if refresh is not None:
        arguments_of(refresh, REFRESH.arguments, REFRESH.name)
    return Capability(id, lines, as_tools(tools), tuple(hooks), enabled, timeout, portable, refresh)


def checked_timeout(seconds: Any, name: str) -> float | None:
    if seconds is not None and not (type(seconds) in (int, float) and 0 < seconds <= 86_400):
        raise InvalidError(f"{name} must be a number of seconds, up to a day; not {seconds!r:.60}.")
    return None if seconds is None else float(seconds)


def bind(at: str, scope: str, function: Callable[..., Any]) -> tuple[Point, Callable[..., Any]]:
    """Pair a function with its point. Raise now if it takes an argument that the point lacks."""
    point = find_point(at, scope)
    arguments_of(function, point.arguments, point.name)
    return point, function
