"""The table of hook points: each one's names, answers, and how its answers chain and merge."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from attrs import frozen

from .._values.answers import (
    Allow,
    Amend,
    Ask,
    Compaction,
    Decision,
    Deny,
    Patch,
    Rewrite,
    TurnDecision,
)
from .._values.errors import InvalidError, suggest
from .._values.messages import Message
from .._values.outcomes import Answer
from . import merge, specs

COMMON_ARGUMENTS = ("session", "thread", "log", "settings", "home", "resource", "clients", "hooks")


@frozen(eq=False)
class Point:
    """A place where hooks are called."""

    name: str
    spec: Callable[..., Any]
    answers: tuple[type, ...] = ()
    merge: Callable[[Sequence[Answer], Mapping[str, Any]], Any] | None = None
    """`None` at a point whose hooks only observe."""

    @property
    def function(self) -> str:
        return self.spec.__name__

    @property
    def arguments(self) -> tuple[str, ...]:
        return (*inspect.signature(self.spec).parameters, *COMMON_ARGUMENTS)

    @property
    def at(self) -> str:
        side = self.name.rpartition(".")[2]
        return side if side in ("before", "after") else "on"

    @property
    def scope(self) -> str:
        return self.name.removesuffix(f".{self.at}")


POINTS: Mapping[str, Point] = {
    point.name: point
    for point in (
        Point("session.start", specs.session_start, (Patch,), merge.patches),
        Point("session.end", specs.session_end),
        Point("turn.before", specs.turn_before, (Patch,), merge.patches),
        Point("step.before", specs.step_before, (Patch,), merge.patches),
        Point("step.after", specs.step_after, (Decision,), merge.review),
        Point("turn.after", specs.turn_after, (TurnDecision,), merge.review),
        Point(
            "tool.execute.before",
            specs.tool_execute_before,
            (Deny, Ask, Rewrite, Allow),
            merge.permit,
        ),
        Point("tool.execute.starting", specs.tool_execute_starting, (), merge.failures_only),
        Point("tool.execute.after", specs.tool_execute_after, (Amend,), merge.amendment),
        Point("shell.env", specs.shell_env, (Mapping,), merge.variables),
        Point("session.compacting", specs.session_compacting, (Compaction,), merge.compaction),
        Point("event", specs.event),
        Point("message.create.before", specs.before_create_message, (Message,), merge.message),
        Point("message.create.after", specs.after_create_message),
        Point("messages.filter", specs.filter_messages, (list, tuple), merge.messages),
        Point("history.prefilter", specs.prefilter_llm_history, (list, tuple), merge.messages),
    )
}
BY_FUNCTION: Mapping[str, Point] = {point.function: point for point in POINTS.values()}
POINTS_THAT_ACT = {"tool.execute.starting", *(name for name in POINTS if not POINTS[name].merge)}
"""The hooks at these points decide nothing and exist to act, so `try` and `replay` skip them."""


def find_point(at: str, scope: str) -> Point:
    """Return the point that a builder or a manifest names."""
    choices = {point.scope: point for point in POINTS.values() if point.at == at}
    if scope == "tool":
        scope = "tool.execute"
    if scope not in choices:
        raise InvalidError(f"There is no hook point {at} {scope!r}. {suggest(scope, choices)}")
    return choices[scope]
