"""The `Agent` builder."""

import re
from collections.abc import Callable, Iterable
from typing import Annotated, Any

from attrs import evolve, field, frozen

from .._hooks.points import Point
from .._values.errors import InvalidError, ToolError
from .._values.models import Model
from .._values.schema import schema_of
from .capabilities import Capability, bind
from .tools import Tool, as_tools, tool


class SuspendedError(Exception):
    """A sub-agent waits for a person, so the call that started it is made again later."""


def _tools(tools: Iterable[Tool | Callable[..., Any]]) -> tuple[Tool, ...]:
    return as_tools(tools)


@frozen(eq=False)
class Agent:
    """An agent's definition. Each method returns a new agent, and leaves this one as it is."""

    id: str
    """The name that `Host.run` takes: up to 64 letters, digits, `_`, `.` and `-`."""
    instructions: str = field(default="", kw_only=True)
    """What the model is told first."""
    description: str = field(default="", kw_only=True)
    """What the agent is for. People read it, and so does a model that has it as a tool."""
    model: str | Model | None = field(default=None, kw_only=True)
    """A `provider:name` or a `Model`. By default, the host's, or a sub-agent's parent's."""
    tools: tuple[Tool, ...] = field(default=(), kw_only=True, converter=_tools)
    """Tools, or plain functions to make tools of."""
    output: Any = field(default=None, kw_only=True)
    """A type, such as an attrs class, that the final answer must fit."""
    max_steps: int | None = field(default=None, kw_only=True)
    """The most model calls in one turn, or 0 for no limit. By default, as in config."""
    stream: bool = field(default=True, kw_only=True)
    """If false, text is held back until the after hooks have passed it."""
    _parts: "_Parts" = field(factory=lambda: _Parts(), kw_only=True, repr=False, alias="_parts")

    def use(self, *capabilities: Capability | str) -> "Agent":
        """Add capabilities. A string is the id of one that a plugin registers."""
        for each in capabilities:
            if not isinstance(each, Capability | str):
                raise InvalidError(f"use() takes a capability or its id, not {each!r:.60}.")
        return self._with(uses=(*self._parts.uses, *capabilities))

    def before(self, scope: str, function: Callable[..., Any]) -> "Agent":
        """Add a hook before `turn`, `step`, `tool.execute` or `message.create`."""
        return self._with(hooks=(*self._parts.hooks, bind("before", scope, function)))

    def after(self, scope: str, function: Callable[..., Any]) -> "Agent":
        """Add a hook after `turn`, `step`, `tool.execute` or `message.create`."""
        return self._with(hooks=(*self._parts.hooks, bind("after", scope, function)))

    def on(self, point: str, function: Callable[..., Any]) -> "Agent":
        """Add a hook at any other point, by its dotted name, such as `shell.env` or `event`."""
        return self._with(hooks=(*self._parts.hooks, bind("on", point, function)))

    def facing(self, other: "Agent", *, until: str | None = None, max_rounds: int = 10) -> "Agent":
        """Return one agent, with this one's id, whose two sides take turns.

        This agent is side a, and begins each turn. Each side has its own instructions, model and
        tools, and reads the other's answers as the user's. `turn.after` judges only the last
        answer.

        Args:
            other: The agent for side b.
            until: The turn completes when an answer holds this text.
            max_rounds: The most answers from each side. The turn then ends as `stopped`, or as
                `completed` if there is no `until`.
        """
        if other._parts.other or self.output or other.output:
            raise InvalidError("A side cannot have sides of its own, or an output schema.")
        if max_rounds < 1:
            raise InvalidError("max_rounds must be 1 or more.")
        return self._with(other=other.build(), until=until, max_rounds=max_rounds)

    def build(self) -> "Agent":
        """Check the definition, and return it."""
        if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", self.id, re.ASCII):
            raise InvalidError(f"{self.id!r} cannot name an agent. Use letters, digits, _ and -.")
        if self.max_steps is not None and self.max_steps < 0:
            raise InvalidError("max_steps cannot be negative. Use 0 for no limit.")
        if self.output is not None:
            schema_of(self.output)
        return self

    def as_tool(self, name: str | None = None, description: str | None = None) -> Tool:
        """Return a tool that runs this agent on a child thread, and gives back its answer.

        The child has its parent's folder and `info`, and host-wide plugins govern its calls.

        Args:
            name: The tool's name. By default, the agent's id.
            description: The tool's description. By default, the agent's.
        """

        async def run(prompt: Annotated[str, "The whole task."], thread: Any) -> str:
            result = await thread.run_agent(self.id, prompt)
            if result.status == "waiting":
                raise SuspendedError
            if result.status != "completed":
                raise ToolError(f"Agent {self.id!r} ended as {result.status}: {result.text}")
            return str(result.text)

        made = tool(
            run,
            name=name or self.id.replace(".", "_"),
            description=description or self.description or f"Hand a task to {self.id}.",
            kind="agent",
            idempotent=True,  # A second run finds the child thread, and waits for the same turn.
        )
        return AgentTool(
            made._function, made._manifest, made._given, made._arguments, agent=self.build()
        )

    def _with(self, **changes: Any) -> "Agent":
        return evolve(self, _parts=evolve(self._parts, **changes))


@frozen(eq=False, kw_only=True)
class AgentTool(Tool):
    """A tool that runs a sub-agent, which the host must then know too."""

    _agent: Agent = field(repr=False)


@frozen
class _Parts:
    uses: tuple[Capability | str, ...] = ()
    hooks: tuple[tuple[Point, Callable[..., Any]], ...] = ()
    other: Agent | None = None
    until: str | None = None
    max_rounds: int = 0
