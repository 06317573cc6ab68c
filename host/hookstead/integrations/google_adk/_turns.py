"""Which hookstead session and turn each of ADK's callbacks belongs to."""

import hashlib
import weakref
from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, NamedTuple

from attrs import define, field
from google.adk.agents import BaseAgent, InvocationContext, LlmAgent
from google.adk.sessions import Session
from google.adk.tools.base_tool import BaseTool

from hookstead import Review

from .._governor import Governor
from .._run import Run, Verdict


@define
class Turn:
    run: Run
    can_pause: bool
    is_open: bool = False
    """If false, the next model call submits the prompt first, so that the turn's rules hold."""
    feedback: str = ""
    """Why the last answer was sent back."""
    tools: Mapping[str, BaseTool] = field(factory=dict)
    """The tools of the last model request."""
    model: str | None = None
    """The model that the last request named."""

    async def begin(self, prompt: str) -> Review:
        review = await self.run.begin(prompt)
        self.is_open = review.allowed
        return review

    async def close(self, error: BaseException | None = None) -> None:
        self.is_open = False
        await self.run.close(error)


class RunningCall(NamedTuple):
    turn: Turn
    verdict: Verdict
    args: dict[str, Any]
    """A copy of the arguments that were judged."""


running_call = ContextVar[RunningCall | None]("running_call", default=None)
"""ADK gives each call a task of its own, in which its callbacks and its tool all run."""


class Invocation:
    """One `Runner.run_async`. Agents that transfer to each other share the `main` turn."""

    def __init__(self, governor: Governor, context: InvocationContext) -> None:
        agent, caller = context.agent, running_call.get()
        # The root of a graph workflow is not an agent.
        self._root = agent.root_agent.name if isinstance(agent, BaseAgent) else None
        self._governor = governor
        self._sub_agents: dict[str, Turn] = {}
        if caller:  # An `AgentTool` throws its session away, so nothing can resume it.
            run = Run(governor, context.session.id, self._root, caller.turn.run)
        else:
            run = Run(governor, _session_id(context.session), self._root or context.app_name)
        self.main = Turn(run, can_pause=caller is None)
        self.is_resumed = False
        self.refusal: str | None = None
        """Why the prompt was blocked."""

    def turn(self, context: InvocationContext) -> Turn:
        """Return an agent's turn. In a workflow each has its own, as its answer ends no run."""
        if context.agent is None or self._is_main(context.agent):
            return self.main
        id = ".".join(filter(None, (context.branch, context.agent.name)))
        if id not in self._sub_agents:
            run = Run(self._governor, id, context.agent.name, self.main.run)
            self._sub_agents[id] = Turn(run, self.main.can_pause)
        return self._sub_agents[id]

    async def close(self, error: BaseException | None = None) -> None:
        for turn in (*self._sub_agents.values(), self.main):
            await turn.close(error)

    def _is_main(self, agent: object) -> bool:
        if not isinstance(agent, LlmAgent):
            return False
        is_chat = agent.mode in (None, "chat")
        return agent.name == self._root or (is_chat and self._is_main(agent.parent_agent))


class Invocations:
    """The open invocations. ADK reports no end of a cancelled one: it goes with its `Session`."""

    def __init__(self, governor: Governor) -> None:
        self._governor = governor
        self._open: dict[tuple[int, str], Invocation] = {}

    def get(self, context: InvocationContext) -> Invocation:
        # ADK copies the context for each agent, but not its session.
        key = id(context.session), context.invocation_id
        if key not in self._open:
            self._open[key] = Invocation(self._governor, context)
            weakref.finalize(context.session, self._open.pop, key, None)
        return self._open[key]

    async def close(self, context: InvocationContext, error: Exception | None = None) -> None:
        if invocation := self._open.pop((id(context.session), context.invocation_id), None):
            await invocation.close(error)


def _session_id(session: Session) -> str:
    """ADK's id is unique only for one user of one app, and users must not share a thread."""
    owner = hashlib.sha256(ascii((session.app_name, session.user_id)).encode())
    return f"{session.id}-{owner.hexdigest()[:16]}"
