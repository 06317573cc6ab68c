"""The plugins, in an agent of the OpenAI Agents SDK: `agent = govern(agent)`.

The SDK has no slot for a plugin, and tells an agent nothing about the run that it is in. So an
agent gets a mixin, which governs its tools and instructions, and the SDK's runner gets a wrapper,
which sees each run's prompt, session, pause and end.
"""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Any, ClassVar, TypeVar, Unpack, cast

from hookstead import InvalidError
from hookstead.adapters import ToolMap

from .._framework import Framework, importing
from .._governor import Governor, Options

with importing("openai-agents"):
    from agents import (
        Agent,
        ModelResponse,
        RunContextWrapper,
        RunHooks,
        RunResult,
        RunResultStreaming,
        RunState,
        Tool,
        UserError,
    )
    from agents._run_state_agent_identity import _iter_agent_graph
    from agents.lifecycle import RunHooksBase
    from agents.run import AgentRunner, get_default_agent_runner, set_default_agent_runner

    from ._handler import CALLER, HANDLER, UNSEEN_RUN, using
    from ._tools import governed
    from ._turn import TURN, Input, Turn

__all__ = ["govern"]

AgentT = TypeVar("AgentT", bound=Agent[Any])

_FRAMEWORK = Framework(
    name="openai-agents",
    tools={  # A sandbox agent's.
        "exec_command": ToolMap("shell", command="cmd", requires_command=False),
        "write_stdin": ToolMap("shell", command="chars", requires_command=False),
        "view_image": ToolMap("read"),
    },
)

_EVENTS = [name for name in vars(RunHooksBase) if name.startswith("on_")]


def govern(agent: AgentT, **options: Unpack[Options]) -> AgentT:
    """Put an agent under the plugins, with all that it hands off to or uses as a tool.

    The agent is changed in place and returned, since the SDK tells agents apart by their identity.
    The SDK's default runner is wrapped too. Start each run with `Runner` and a governed agent: in
    any other run, a governed agent raises `UserError`.

    The session's id is the `Session`'s, else `conversation_id`, else the trace's `group_id`, else
    new for each run. A run that overlaps another with the same id gets a suffix.

    A plugin's question goes to the tool's `on_approval`, if it has one. A blocked prompt, step or
    answer raises the SDK's guardrail error, with the reason as its text. Sending the agent back
    starts one more run, so guardrails run again, and `new_items` has only the last attempt.

    It knows the kinds of `ShellTool`, `LocalShellTool`, `ApplyPatchTool`, local MCP tools,
    `as_tool` agents, and a sandbox's `exec_command`, `write_stdin`, `apply_patch` and `view_image`.
    Each command of a `ShellTool` is a call, and a patch is a `*** Begin Patch` text in the argument
    `input`.
    """
    if not isinstance(agent, Agent):
        raise InvalidError(f"govern takes an agents.Agent, not {agent!r:.60}.")
    governor = Governor(_FRAMEWORK, **options)
    _mix_in(agent, governor, is_adopted=False)
    _adopt(agent, governor)
    if not isinstance(runner := get_default_agent_runner(), _Runner):
        set_default_agent_runner(_Runner(runner))
    return agent


class _Governed(Agent[Any]):
    """The mixin for an agent. Its options are class attributes, so that a clone keeps them."""

    _governor: ClassVar[Governor]
    _is_adopted: ClassVar[bool]
    """The agent was not passed to `govern`, and has the options of one that can reach it."""

    async def get_all_tools(self, run_context: RunContextWrapper[Any]) -> list[Tool]:
        tools = await super().get_all_tools(run_context)
        if turn := TURN.get():  # There is none while a stored state is being loaded.
            tools = await turn.offer(self._governor, tools)
        return [*map(governed, tools)]

    async def get_system_prompt(self, run_context: RunContextWrapper[Any]) -> str | None:
        if (turn := TURN.get()) is None:
            raise UserError(UNSEEN_RUN)
        own, added = await super().get_system_prompt(run_context), await turn.before_step()
        return "\n\n".join(filter(None, [own, *added])) or own


def _mix_in(agent: Agent[Any], governor: Governor, *, is_adopted: bool) -> None:
    own = type(agent).__bases__[-1] if isinstance(agent, _Governed) else type(agent)
    attributes = {"_governor": governor, "_is_adopted": is_adopted, "__module__": own.__module__}
    agent.__class__ = type(own.__name__, (_Governed, own), attributes)


def _adopt(agent: Agent[Any], governor: Governor) -> None:
    """Govern for good all that an agent can reach: the next run may start with `last_agent`."""
    for each in _iter_agent_graph(agent):
        if not isinstance(each, _Governed):
            _mix_in(each, governor, is_adopted=True)


class _Hooks(RunHooks[Any]):
    """A turn's hooks, and after them the app's own."""

    def __init__(self, turn: Turn, own: RunHooks[Any]) -> None:
        self._turn, self._own = turn, own
        for name in {*_EVENTS} - {*vars(_Hooks)}:
            setattr(self, name, getattr(own, name))

    async def on_handoff(
        self, context: RunContextWrapper[Any], from_agent: Agent[Any], to_agent: Agent[Any]
    ) -> None:
        _adopt(to_agent, self._turn.governor)  # A handoff can choose its target as it runs.
        await self._own.on_handoff(context, from_agent, to_agent)

    async def on_llm_end(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        await self._turn.after_step(context, agent, response)
        await self._own.on_llm_end(context, agent, response)

    async def on_agent_end(self, context: Any, agent: Agent[Any], output: Any) -> None:
        await self._turn.after_output(agent, output)
        await self._own.on_agent_end(context, agent, output)


class _Runner(AgentRunner):
    """Leaves the work to the runner that was there before. `run_sync` goes through `run`."""

    def __init__(self, inner: AgentRunner) -> None:
        self._inner = inner

    async def run(self, starting_agent: Agent[Any], input: Input, **options: Any) -> RunResult:
        turn = _turn_for(starting_agent, input, options)
        with _inside(turn):
            if turn is None:
                return await self._inner.run(starting_agent, input, **options)
            async with turn:
                await turn.begin()
                result = await self._inner.run(starting_agent, turn.edited(input), **options)
                while again := turn.send_back(result, options):
                    result = await self._inner.run(result.last_agent, again, **options)
                turn.finish(result)
                return result

    def run_streamed(
        self, starting_agent: Agent[Any], input: Input, **options: Any
    ) -> RunResultStreaming:
        turn = _turn_for(starting_agent, input, options)
        with _inside(turn):
            if turn is None:
                return self._inner.run_streamed(starting_agent, input, **options)
            turn.guard_history(options)
            turn.stream = result = self._inner.run_streamed(starting_agent, input, **options)
        running = cast(asyncio.Task[None], result.run_loop_task)

        async def follow() -> None:
            async with turn:
                await running
                turn.finish(result)

        # `stream_events` ends only when this task does. It may be cancelled before it starts.
        result.run_loop_task = asyncio.create_task(follow())
        result.run_loop_task.add_done_callback(lambda _: running.cancel())
        return result


@contextlib.contextmanager
def _inside(turn: Turn | None) -> Iterator[None]:
    """A run that is not governed, such as a guardrail's, must not find the turn around it."""
    with using(TURN, turn), using(HANDLER, turn.handler if turn else None), using(CALLER, None):
        yield


def _turn_for(agent: Agent[Any], input: Input, options: dict[str, Any]) -> Turn | None:
    """Return the turn of a governed run, and put its hooks in the `options`."""
    caller, hooks = CALLER.get(), options.get("hooks") or RunHooks[Any]()
    resumed = input._current_agent if isinstance(input, RunState) else None
    known = next((each for each in (agent, resumed) if isinstance(each, _Governed)), None)
    if caller and (known is None or known._is_adopted):
        governor = caller.handler.governor  # Whatever a governed tool runs is a sub-agent.
    elif known:
        governor = known._governor
    else:
        return None
    if not isinstance(hooks, RunHooksBase):
        raise TypeError(f"`hooks` takes an agents.RunHooks, not {type(hooks).__name__}.")
    _adopt(resumed or agent, governor)
    turn = Turn(governor, agent.name, input, options, caller)
    options["hooks"] = _Hooks(turn, hooks)
    return turn
