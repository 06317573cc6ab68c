"""The plugins, in a Strands agent: `Agent(model, plugins=[Hookstead()])`."""

import math
from typing import Any, Unpack, cast
from weakref import WeakKeyDictionary

from hookstead import InvalidError

from .._framework import Framework, importing
from .._governor import Governor, Options
from .._run import Run
from ._data import BUILT_IN, is_output, text_of, with_text
from ._turn import DELEGATION, NAME, Delegation, Events, Turn

with importing("strands-agents"):
    from strands import Agent
    from strands.hooks import (
        AfterInvocationEvent,
        AfterModelCallEvent,
        BeforeInvocationEvent,
        BeforeToolCallEvent,
    )
    from strands.interventions import InterventionHandler, Proceed
    from strands.middleware import (
        ExecuteToolContext,
        ExecuteToolStage,
        InvokeModelContext,
        InvokeModelStage,
        MiddlewareNext,
        TypedEvent,
    )
    from strands.plugins import Plugin
    from strands.types.content import Message

__all__ = ["Hookstead"]

_FRAMEWORK = Framework(
    name="strands",
    tools={name: BUILT_IN[name] for name in ("read", "write", "edit", "file_editor")},
    how_to_pause="Let the model make the call, not `agent.tool`, or give the host an approver.",
)

_LAST = math.inf
_UNFINISHED = ("cancelled", "max_tokens", "tool_use")


class _Inherited(InterventionHandler):
    """Strands gives a sub-agent its parent's interventions, and neither its plugins nor hooks."""

    name = f"{NAME}:inherited"

    def before_invocation(self, event: BeforeInvocationEvent, **kwargs: Any) -> Proceed:
        self._attach(event)
        return Proceed()

    def before_tool_call(self, event: BeforeToolCallEvent, **kwargs: Any) -> Proceed:
        self._attach(event)
        return Proceed()

    def _attach(self, event: BeforeInvocationEvent | BeforeToolCallEvent) -> None:
        _hooks_of(event.agent)


class Hookstead(Plugin, _Inherited):
    """Puts a Strands agent under the plugins. It goes in `plugins`, or in `interventions`.

    Several agents may share one. `agent.session_id` names the session. Local sub-agents are
    governed while they work for this agent, unless they have a `Hookstead` of their own.

    Strands's own approvals come first, and see a call before any rewrite. To resume in another
    process, give the agent a session manager. A direct `agent.tool.shell(...)` call cannot pause,
    so a question denies it unless the host has an approver.

    In a result's text, hooks read an image or a binary document as `[image]` or `[document]`.

    It knows the kinds of MCP tools, of `agent.as_tool()`, and of these `strands.vended_tools` under
    any name: `shell`, `read`, `write`, `edit`, `file_editor`, `web_fetch`, `http_request`,
    `mcp_router`, `subagent`, `swarm`, `graph` and `a2a_client`.
    """

    name = NAME

    def __init__(self, **options: Unpack[Options]) -> None:
        self._governor = Governor(_FRAMEWORK, **options)
        super().__init__()

    def init_agent(self, agent: Agent) -> None:
        # Middleware that is added last is innermost, so wait until the app has added its own.
        agent.add_hook(self._attach, BeforeInvocationEvent)
        agent.add_hook(self._attach, BeforeToolCallEvent)

    def _attach(self, event: BeforeInvocationEvent | BeforeToolCallEvent) -> None:
        hooks = _hooks_of(event.agent)
        if hooks.governor not in (None, self._governor):
            raise InvalidError("This agent has been given two Hookstead objects. Keep only one.")
        hooks.governor = self._governor


def _hooks_of(agent: Agent) -> "_Hooks":
    if "_hookstead" not in vars(agent):
        vars(agent)["_hookstead"] = _Hooks(agent)
    return cast(_Hooks, vars(agent)["_hookstead"])


class _Hooks:
    """Finds the turn that each of one agent's events belongs to.

    It holds no reference to the agent, which closes its MCP clients when it is dropped.
    """

    def __init__(self, agent: Agent) -> None:
        self.governor: Governor | None = None
        """Without one, the agent is governed only while it works for a governed agent."""
        self._turns = WeakKeyDictionary[object, Turn]()  # By invocation context.
        self._running: list[Turn] = []
        self._paused: Turn | None = None

        # These run last, so they get the event that is being dispatched now as well.
        agent.add_hook(self._begin, BeforeInvocationEvent, order=_LAST)
        agent.add_hook(self._after_model, AfterModelCallEvent, order=_LAST)
        agent.add_hook(self._end, AfterInvocationEvent, order=_LAST)
        agent.add_hook(self._select_tool, BeforeToolCallEvent, order=_LAST)
        agent.add_middleware(InvokeModelStage, self._call_model)
        agent.add_middleware(ExecuteToolStage, self._call_tool)

        # No public API adds an intervention. If this stops working, `Turn` warns of the sub-agent.
        registry = getattr(agent, "_intervention_registry", None)
        if registry and not any(isinstance(each, _Inherited) for each in registry.handlers):
            registry._handlers = [*registry.handlers, _Inherited()]

    def _turn(self, invocation: object) -> Turn | None:
        return None if invocation is None else self._turns.get(invocation)

    def _new_turn(self, agent: Agent, parent: Delegation | None = None) -> Turn | None:
        governor = self.governor or (parent.governor if parent else None)
        if governor is None:
            return None
        if parent is None:
            return Turn(governor, Run(governor, agent.session_id, agent.name), can_pause=True)
        # Strands builds a sub-agent anew when it resumes, with another `session_id`.
        run = Run(governor, f"{parent.call_id}-{agent.name}", agent.name, parent.run)
        return Turn(governor, run, can_pause=parent.can_pause)

    async def _begin(self, event: BeforeInvocationEvent) -> None:
        agent, parent = event.agent, event.invocation_state.get(DELEGATION)
        earlier, paused = self._turn(event.invocation_context), self._paused
        turn = (None if event.messages else paused or earlier) or self._new_turn(agent, parent)
        if turn is None:
            return
        if event.messages is None or event.invocation_context is None:
            await turn.run.warn_ungoverned("the deprecated `Agent.structured_output`")
            await turn.run.close()
            return

        if earlier and earlier.feedback and earlier.feedback == _text_in(event.messages):
            turn, earlier.feedback = earlier, ""  # The model is being sent back.
        elif not event.cancel:
            await _submit(event, turn, is_paused=turn is paused)

        self._turns[event.invocation_context] = turn
        self._paused = None
        self._running.append(turn)
        if parent:
            parent.has_child = True

    async def _after_model(self, event: AfterModelCallEvent) -> None:
        if turn := self._turn(event.invocation_context):
            turn.error = event.exception
            if (reply := event.stop_response) and not event.retry:
                wants_output = any(map(is_output, event.agent.tool_registry.dynamic_tools.values()))
                is_final = reply.stop_reason not in _UNFINISHED and not wants_output
                await turn.review_answer(reply.message, is_final=is_final)

    async def _end(self, event: AfterInvocationEvent) -> None:
        turn = self._turn(event.invocation_context)
        if turn is None or turn not in self._running:
            return
        self._running.remove(turn)
        stop_reason = event.result and event.result.stop_reason
        if stop_reason in ("interrupt", "checkpoint"):
            self._paused = turn  # It stays open, so that its switches hold when it resumes.
        elif turn.feedback and stop_reason in ("end_turn", "stop_sequence"):
            event.resume = turn.feedback
        else:
            error, turn.error = turn.error, None
            await turn.run.close(error)

    def _select_tool(self, event: BeforeToolCallEvent) -> None:
        if event.selected_tool is None and (turn := self._turn(event.invocation_context)):
            event.selected_tool = turn.plugin_tool(event.tool_use["name"])

    def _call_model(
        self, context: InvokeModelContext, proceed: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> Events:
        turn = self._turn(context.invocation_context)
        return turn.call_model(context, proceed) if turn else proceed(context)

    async def _call_tool(
        self, context: ExecuteToolContext, proceed: MiddlewareNext[ExecuteToolContext, TypedEvent]
    ) -> Events:
        # A direct call belongs to the turn that is running, if any, and else to one of its own.
        running = self._turn(context.invocation_context) or next(reversed(self._running), None)
        turn = running or self._new_turn(cast(Agent, context.agent))
        # As in Strands, `agent.as_tool()` has no public class.
        if turn and isinstance(child := getattr(context.tool, "agent", None), Agent):
            _hooks_of(child)
        try:
            async for event in turn.call_tool(context, proceed) if turn else proceed(context):
                yield event
        finally:
            if turn and not running:
                await turn.run.close()


async def _submit(event: BeforeInvocationEvent, turn: Turn, *, is_paused: bool) -> None:
    """Submit the user's messages at the end of the input, or else at the end of the history."""
    messages = event.messages or event.agent.messages
    start = len(messages)
    while start and messages[start - 1]["role"] == "user":
        start -= 1
    blocks = [block for message in messages[start:] for block in message["content"]]

    if not event.messages and (is_paused or not blocks or "toolResult" in blocks[0]):
        said = (_text_in([each]) for each in reversed(messages) if each["role"] == "user")
        review = await turn.resume(next(filter(None, said), ""), event.agent)
    else:
        review = await turn.run.begin(text_of(blocks))
        kept = messages[:start]
        if review.allowed and review.text != text_of(blocks):
            kept.append({"role": "user", "content": with_text(blocks, review.text)})
        elif review.allowed:
            return
        if event.messages:
            event.messages = kept
        else:
            event.agent.messages[:] = kept
    if not review.allowed:
        event.cancel = review.reason or True  # An empty reason would cancel nothing.


def _text_in(messages: list[Message]) -> str:
    return text_of([block for message in messages for block in message["content"]])
