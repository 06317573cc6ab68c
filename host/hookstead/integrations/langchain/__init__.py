"""The plugins in a LangChain agent: `create_agent(model, tools, middleware=[Hookstead()])`."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable, Coroutine
from contextvars import ContextVar
from typing import Annotated, Any, NotRequired, TypeVar, Unpack, cast
from uuid import uuid4

from hookstead import HooksteadError
from hookstead.adapters import ToolMap

from .._calls import Call
from .._framework import Framework, importing
from .._governor import Governor, Options
from .._run import Run, UserAnswer, Verdict, undecided
from ._messages import Prompt, Result, is_feedback
from ._tools import runnable
from ._turn import Approved, Turn

with importing("langchain"):
    from langchain.agents.middleware import (
        AgentMiddleware,
        AgentState,
        ModelRequest,
        ModelResponse,
        ToolCallRequest,
        hook_config,
    )
    from langchain.agents.middleware.types import PrivateStateAttr
    from langchain_core.messages import AIMessage, ToolMessage
    from langgraph.config import get_config
    from langgraph.constants import CONFIG_KEY_CHECKPOINTER
    from langgraph.errors import GraphBubbleUp, is_invalid_resume
    from langgraph.types import Command, interrupt

__all__ = ["Hookstead"]

T = TypeVar("T")
_Update = dict[str, Any] | None
_Reply = ModelResponse[Any] | AIMessage
_Output = ToolMessage | Command[Any]

_FRAMEWORK = Framework(
    name="langchain",
    tools={"glob_search": ToolMap("search"), "grep_search": ToolMap("search")},
    how_to_pause="Give create_agent a checkpointer, and each run a thread_id.",
)

_MAX_OPEN_RUNS = 4096
"""LangChain does not say when an app abandons a run. One that is forgotten can still resume."""
_STOPS = asyncio.CancelledError, KeyboardInterrupt
_NOT_LAST = "what later middleware changes in a call (put Hookstead() last in the list)"
_STALE = UserAnswer(False, "The answer was not for this form of the call. Make the call again.")

_calling_run: ContextVar[Run | None] = ContextVar("hookstead_calling", default=None)
"""The run whose tool is running, and so the parent of any run that begins."""


class _State(AgentState[Any]):
    hookstead_run: NotRequired[Annotated[str, PrivateStateAttr]]


class Hookstead(AgentMiddleware[_State, Any, Any]):
    """Puts a LangChain agent under the plugins. It goes last in the agent's `middleware`.

    A run's `thread_id` names its session. Another process can resume a paused run if it has the
    same hookstead home. If an approved tool pauses too, resume it on the same agent object, or the
    call is denied.

    `turn.after` sees a structured answer as JSON. If the changed text does not fit the type,
    `structured_response` is `None`. Calls that come with such an answer are not run.

    A model's error ends the turn, so a retry runs `turn.before` again, as a replay from a
    checkpoint does. If a tool raises or the app abandons a run, the turn stays open until the next
    prompt.

    It knows the kinds of `shell`, `glob_search`, `grep_search`, the tools from `langchain.mcp`, and
    a function that calls an agent held in a variable. Pass the shell's `workspace_root` as `cwd`.
    """

    state_schema = _State

    def __init__(self, **options: Unpack[Options]) -> None:
        governor, turns = Governor(_FRAMEWORK, **options), _Turns()
        self._async, self._sync = _Hooks(governor, turns), _BlockingHooks(governor, turns)

    @hook_config(can_jump_to=["end"])
    def before_agent(self, state: _State, runtime: object) -> _Update:
        return _run_without_loop(self._sync.before_agent(state))

    async def abefore_agent(self, state: _State, runtime: object) -> _Update:
        return await self._async.before_agent(state)

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Any]
    ) -> _Reply:
        return _run_without_loop(self._sync.model_call(request, handler))

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[Any]]
    ) -> _Reply:
        return await self._async.model_call(request, handler)

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Output]
    ) -> _Output:
        return _run_without_loop(self._sync.tool_call(request, handler))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Output]]
    ) -> _Output:
        return await self._async.tool_call(request, handler)

    @hook_config(can_jump_to=["model"])
    def after_agent(self, state: _State, runtime: object) -> _Update:
        return _run_without_loop(self._sync.after_agent(state))

    async def aafter_agent(self, state: _State, runtime: object) -> _Update:
        return await self._async.after_agent(state)


class _Turns:
    """The open runs, by the id in their state. When full, it drops the least recently used."""

    def __init__(self) -> None:
        self._turns: dict[str, Turn] = {}
        self._lock = threading.Lock()

    def get(self, id: str, governor: Governor) -> Turn:
        with self._lock:
            turn = self._turns.pop(id, None)
            self._turns[id] = turn = turn or Turn(_new_run(id, governor))
            if len(self._turns) > _MAX_OPEN_RUNS:
                del self._turns[next(iter(self._turns))]
            return turn

    def pop(self, id: str) -> Turn | None:
        with self._lock:
            return self._turns.pop(id, None)


class _Hooks:
    """The middleware's hooks, written once for sync and async runs.

    They await only through `_wait` and `_call`, which `_BlockingHooks` overrides.
    """

    def __init__(self, governor: Governor, turns: _Turns) -> None:
        self._governor, self._turns = governor, turns

    async def _wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return await coroutine

    async def _call(self, handler: Callable[[T], Any], request: T) -> Any:
        return await handler(request)

    async def before_agent(self, state: _State) -> _Update:
        id, prompt = uuid4().hex, Prompt(state["messages"])
        review = await self._wait(self._turns.get(id, self._governor).begin(prompt.text))
        update: dict[str, Any] = {"hookstead_run": id}
        if not review.allowed:
            update |= {"messages": prompt.blocked(review.reason), "jump_to": "end"}
            if "structured_response" in state:  # It is the answer to the prompt before.
                update["structured_response"] = None
        elif review.text != prompt.text:
            update["messages"] = prompt.edited(review.text)
        return update

    async def model_call(self, request: ModelRequest[Any], handler: Callable[..., Any]) -> _Reply:
        id = _run_id(request.state)
        turn = self._turns.get(id, self._governor)
        try:
            prepared = await self._wait(turn.before_step(request))
            if isinstance(prepared, AIMessage):
                return prepared
            response = await self._call(handler, prepared)
            return await self._wait(turn.after_step(prepared, response, is_streamed=_is_streamed()))
        except GraphBubbleUp:
            raise
        except (Exception, *_STOPS) as error:
            with contextlib.suppress(HooksteadError):  # The first error says more.
                await self._close(id, error)
            raise

    async def after_agent(self, state: _State) -> _Update:
        """The model is sent back from here, since `after_model` would add a node to every step."""
        id, messages = _run_id(state), state["messages"]
        if messages and is_feedback(messages[-1]):
            turn = self._turns.get(id, self._governor)
            if turn.last_feedback != messages[-1].id:  # Or other middleware has ended the run.
                turn.last_feedback = messages[-1].id
                return {"jump_to": "model"}
        await self._close(id)
        return None

    async def tool_call(self, request: ToolCallRequest, handler: Callable[..., Any]) -> _Output:
        turn = self._turns.get(_run_id(request.state), self._governor)
        run, name = turn.run, request.tool_call["name"]
        info = turn.tool_info(name, request.tool)
        try:
            if not (review := await self._wait(turn.prepare_call(request))).allowed:
                return _failure(request, review.reason)
            if not getattr(handler, "__qualname__", "").startswith("ToolNode."):
                await self._wait(run.warn_ungoverned(_NOT_LAST))
            for agent in info.agents:
                if "hookstead_run" not in agent.channels:
                    await self._wait(
                        run.warn_ungoverned(f"the calls of the agent in the tool {name}")
                    )
        except HooksteadError as error:
            return _failure(request, undecided(error))

        try:
            verdict = await self._judge(turn, info.call(request.tool_call), request)
            if verdict.decision != "run":
                return _failure(request, verdict.reason)
            if verdict.is_rewritten:
                call = request.tool_call.copy()
                call["args"] = info.own_args(verdict.args)
                request = request.override(tool_call=call)
            if tool := (turn.plugin_tools or {}).get(name):
                tool = runnable(tool, lambda: run.run_plugin_tool(verdict), self._governor.wait)
                request = request.override(tool=tool)
            return await self._execute(run, verdict, request, handler)
        except Exception:
            # Outer middleware may turn this into a result, so the turn has to stay open.
            turn.may_have_ended = True
            raise
        except _STOPS as error:
            with contextlib.suppress(HooksteadError):
                await self._close(_run_id(request.state), error)
            raise

    async def _judge(self, turn: Turn, call: Call, request: ToolCallRequest) -> Verdict:
        """Have a call judged, and pause if need be.

        On a resume this runs again, and `interrupt` returns the node's answers in their order,
        whatever it is asked. So a call pauses only once, and a yes is tied to its question here.
        """
        run, execution = turn.run, request.runtime.execution_info
        can_pause = bool(request.runtime.config["configurable"].get(CONFIG_KEY_CHECKPOINTER))
        if can_pause and (asked := await self._wait(run.question(call))):
            question = _question(call, *asked)
            answer = _answer(interrupt(question))
        else:
            earlier = turn.approved.get(call.id)
            if earlier and earlier.execution is not execution:
                interrupt(earlier.question)  # The tool has paused. Its own answer is the next one.
                turn.approved[call.id] = Approved(earlier.question, execution)
            verdict = await self._wait(run.before_tool(call, can_pause=can_pause))
            if verdict.decision != "ask":
                return verdict
            question = _question(call, verdict.reason, verdict.args)
            if not earlier:
                interrupt(question)  # If this returns, it is with the answer to something else.
            answer = UserAnswer(True) if earlier and earlier.question == question else _STALE

        verdict = await self._wait(run.before_tool(call, answer=answer, can_pause=False))
        if verdict.decision == "run":
            turn.approved[call.id] = Approved(question, execution)
        return verdict

    async def _execute(
        self, run: Run, verdict: Verdict, request: ToolCallRequest, handler: Callable[..., Any]
    ) -> _Output:
        token = _calling_run.set(run)
        try:
            output: _Output = await self._call(handler, request)
        except Exception as error:
            if isinstance(error, GraphBubbleUp) or is_invalid_resume(error):
                raise
            failure = f"{type(error).__name__}: {error}"
            if (text := await self._wait(run.after_tool(verdict, failure, failed=True))) is None:
                raise
            return _failure(request, text)
        finally:
            _calling_run.reset(token)

        result = Result(output, verdict.permit.call.id, request.state["messages"])
        change = await self._wait(
            run.review_result(verdict, result.text, result.media, failed=result.failed)
        )
        return output if change is None else cast(_Output, result.replaced(change))

    async def _close(self, id: str, error: BaseException | None = None) -> None:
        if turn := self._turns.pop(id):
            await self._wait(turn.run.close(error))


class _BlockingHooks(_Hooks):
    """The hooks for a sync run. They never suspend, so they stay in LangGraph's thread."""

    async def _wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return self._governor.wait(coroutine)

    async def _call(self, handler: Callable[[T], Any], request: T) -> Any:
        return handler(request)


def _run_without_loop(hook: Coroutine[Any, Any, T]) -> T:
    """Return the result of a coroutine that never suspends."""
    try:
        hook.send(None)
    except StopIteration as stop:
        return cast(T, stop.value)
    raise AssertionError("A blocking hook has suspended.")


def _run_id(state: Any) -> str:
    """A run that was checkpointed before the agent had this middleware has no id in its state."""
    return str(state.get("hookstead_run") or next((each.id for each in state["messages"]), None))


def _new_run(id: str, governor: Governor) -> Run:
    config = get_config()
    thread = config["configurable"].get("thread_id")
    # The agents within one graph share its thread's id, and can run at the same time.
    is_nested = "|" in config["configurable"].get("checkpoint_ns", "")
    if thread is None:
        session = id
    elif is_nested:
        session = f"{thread}.{id[:12]}"
    else:
        session = str(thread)
    return Run(
        governor, session, config.get("metadata", {}).get("lc_agent_name"), _calling_run.get()
    )


def _is_streamed() -> bool:
    """Say whether someone reads the model's tokens as they come."""
    handlers = getattr(get_config().get("callbacks"), "handlers", ())
    return any(hasattr(handler, "tap_output_iter") for handler in handlers)


def _question(call: Call, reason: str, args: dict[str, Any]) -> dict[str, Any]:
    """Return the form in which `HumanInTheLoopMiddleware` asks about one call."""
    about = {"tool_call_id": call.id, "name": call.name, "args": args, "description": reason}
    return {"type": "tool_approval", **about}


def _answer(value: object) -> UserAnswer:
    match value:
        case True | {"type": "approve"}:
            return UserAnswer(True)
        case {"type": "reject", "message": message} if message:
            return UserAnswer(False, str(message))
        case False | {"type": "reject"}:
            return UserAnswer(False)
    return UserAnswer(False, f'The answer was {value!r:.200}, not {{"type": "approve"}}.')


def _failure(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
