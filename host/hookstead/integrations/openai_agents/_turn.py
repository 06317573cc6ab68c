"""One run of the OpenAI Agents SDK, apart from its calls: the session, the prompt and the steps."""

import asyncio
import contextlib
import dataclasses
import inspect
import uuid
from contextvars import ContextVar
from typing import Any, Self
from weakref import WeakValueDictionary

from agents import (
    Agent,
    AgentsException,
    FunctionTool,
    GuardrailFunctionOutput,
    InputGuardrail,
    InputGuardrailResult,
    InputGuardrailTripwireTriggered,
    ModelResponse,
    OutputGuardrail,
    OutputGuardrailResult,
    OutputGuardrailTripwireTriggered,
    RunConfig,
    RunContextWrapper,
    RunResult,
    RunResultStreaming,
    RunState,
    Tool,
    ToolApprovalItem,
    get_current_trace,
)
from agents.models import get_default_model
from agents.util._approvals import parse_function_tool_arguments

from hookstead import Review, Usage
from hookstead.adapters import Feature

from .._governor import Governor
from .._run import Run
from ._functions import pauses, plugin_tool, read_arguments
from ._handler import Caller, CallHandler, pause_record
from ._tools import calls_in, is_governable

Input = str | list[Any] | RunState[Any]

TURN: ContextVar["Turn | None"] = ContextVar("hookstead_turn", default=None)

_CONTINUING_ITEMS = ("computer_call", "mcp_approval_request")
"""Items of a reply that are not calls for us, but after which the model is called again."""

_running: "WeakValueDictionary[str, Turn]" = WeakValueDictionary()
"""By session. Runs that share a trace's group may overlap, and a session has one turn at a time."""


class Turn:
    """Enter it around the run. `options` are those of `Runner.run`."""

    def __init__(
        self,
        governor: Governor,
        agent: str,
        input: Input,
        options: dict[str, Any],
        caller: Caller | None,
    ) -> None:
        self.governor, self._input, self._caller = governor, input, caller
        self.stream: RunResultStreaming | None = None
        self._model = _setting(options.get("run_config"), "model")
        self._paused = input.get_interruptions() if isinstance(input, RunState) else []

        ancestors = caller.runs if caller else []
        records = filter(None, map(pause_record, self._paused))
        paused_ids = (
            run["session"] for record in records for run in record["runs"][len(ancestors) :]
        )
        resumed_id = next(paused_ids, None)
        self._id = resumed_id or _session_id(options, is_sub_agent=bool(caller))
        if self._id in _running and not resumed_id:
            self._id = f"{self._id}-{uuid.uuid4().hex[:8]}"
        _running[self._id] = self

        self._entered = asyncio.Event()
        self._run = Run(governor, self._id, agent, caller.handler.run if caller else None)
        self.handler = CallHandler(self._run, governor, self._id, ancestors)
        self._has_begun = self._is_paused = self._has_answer = False
        self._tools: list[Tool] = []
        self._prompt: str | None = None
        self._feedback: str | None = None
        self._output: str | None = None

    async def __aenter__(self) -> Self:
        self._entered.set()
        return self

    async def __aexit__(self, _: object, error: BaseException | None, __: object) -> None:
        try:
            if self._is_paused:
                await self._run.keep_turn()
            await self._run.close(error)
        finally:
            if _running.get(self._id) is self:
                del _running[self._id]

    async def begin(self) -> None:
        """Submit the prompt, or a person's answers. A streamed run does so when it first can."""
        if self._has_begun:
            return
        self._has_begun = True
        await self._entered.wait()  # Otherwise nothing would close the session.
        if isinstance(self._input, RunState):
            await self._resume(self._input)
            return
        prompt = _prompt_in(self._input)
        if not (review := await self._run.begin(prompt)).allowed:
            raise _blocked_input(review.reason)
        if review.text != prompt:
            self._prompt = review.text
            if self.stream:
                self.stream.input = self.stream._original_input = self.edited(self.stream.input)

    async def _resume(self, state: RunState[Any]) -> None:
        if not (review := await self._run.resume(_prompt_in(state._original_input))).allowed:
            raise _blocked_input(review.reason)
        if state.pending_input:
            await self._run.warn_ungoverned("the input that is added to a paused run")
        if state._context:
            for item in self._paused:
                await self.handler.resume(state._context, item)

    def edited(self, input: Any) -> Any:
        """Return a run's input with the prompt as the plugins have left it."""
        if self._prompt is None or isinstance(input, RunState):
            return input
        if isinstance(input, str):
            return self._prompt
        earlier, messages = _split_history(input)
        parts = [part for message in messages for part in _parts(message)]
        others = [part for part in parts if part.get("type") != "input_text"]
        text = {"type": "input_text", "text": self._prompt}
        return [*earlier, {"role": "user", "content": [text, *others] if others else self._prompt}]

    def guard_history(self, options: dict[str, Any]) -> None:
        """Have a streamed run submit its prompt before its `Session` can store that."""
        if options.get("session") is None:
            return
        config = options.get("run_config") or {}
        own = _setting(config, "session_input_callback")

        async def combine(history: list[Any], new: list[Any]) -> Any:
            if TURN.get() is self:  # A sub-agent inherits the config.
                await self.begin()
                new[:] = self.edited(new)
            combined = own(history, new) if own else [*history, *new]
            return await combined if inspect.isawaitable(combined) else combined

        options["run_config"] = (
            dataclasses.replace(config, session_input_callback=combine)
            if isinstance(config, RunConfig)
            else {**config, "session_input_callback": combine}
        )

    async def offer(self, governor: Governor, own: list[Tool]) -> list[Tool]:
        """Return the tools for a step: the agent's own, and the plugins'."""
        await self.begin()
        self.handler.current_governor = governor
        for tool in own:
            if not is_governable(tool):
                await self._run.warn_ungoverned(f"the tool {tool.name}")
            elif getattr(tool, "_is_codex_tool", False):
                await self._run.warn_ungoverned(f"what Codex does in the tool {tool.name}")
        added = await self._run.plugin_tools(tool.name for tool in own)
        self._tools = [*own, *map(plugin_tool, added)]
        return self._tools

    async def before_step(self) -> tuple[str, ...]:
        if not (review := await self._run.before_step()).allowed:
            raise _blocked_input(review.reason)
        return review.instructions

    async def after_step(
        self, context: RunContextWrapper[Any], agent: Agent[Any], response: ModelResponse
    ) -> None:
        items: list[Any] = response.output
        found = [call for item in items for call in calls_in(item, self._tools, context)]
        messages = [item for item in items if item.type == "message"]
        parts = [part for each in messages for part in each.content if part.type == "output_text"]
        text = "".join(part.text for part in parts)
        goes_on = bool(found) or not parts or any(item.type in _CONTINUING_ITEMS for item in items)
        self._has_answer = not goes_on
        used = response.usage
        review = await self._run.after_step(
            text,
            map(self.handler.mapped, found),
            is_final=self._has_answer,
            usage=Usage(
                used.input_tokens, used.output_tokens, used.input_tokens_details.cached_tokens
            ),
            model=_model_name(self._model or agent.model or get_default_model()),
        )
        if (final := await self._apply_review(review, agent, text)) is not None:
            for part in parts:  # The SDK's items, and so its history, hold these very objects.
                part.text = final if part is parts[-1] else ""
        for item in items:
            if item.type == "function_call":
                await self._skip_needless_pause(context, agent, item)

    async def after_output(self, agent: Agent[Any], output: Any) -> None:
        """Submit an answer that is not the model's, such as a tool's under `stop_on_first_tool`."""
        if not self._has_answer:
            self._has_answer = True
            review = await self._run.after_step(str(output), is_final=True)
            self._output = await self._apply_review(review, agent, str(output))

    def send_back(self, result: RunResult, options: dict[str, Any]) -> list[Any] | None:
        """If the answer is refused, return the input for one more run, and set its `options`."""
        if (feedback := self._feedback) is None:
            return None
        self._feedback, self._has_answer = None, False
        options["context"] = result.context_wrapper  # So that the usage adds up.
        options["conversation_id"] = result._conversation_id
        is_chained = bool(result._previous_response_id or result._auto_previous_response_id)
        if is_chained and not result._conversation_id:
            options["previous_response_id"] = result.last_response_id
        is_stored = is_chained or result._conversation_id or options.get("session") is not None
        history = [] if is_stored else result.to_input_list(mode="normalized")
        return [*history, {"role": "user", "content": feedback}]

    def finish(self, result: RunResult | RunResultStreaming) -> None:
        for item in result.interruptions:
            self.handler.annotate(item)
        self._is_paused = bool(result.interruptions)
        if self._caller:
            self._caller.is_paused = self._is_paused
        if self._output is not None:
            result.final_output = self._output

    async def _apply_review(self, review: Review, agent: Agent[Any], text: str) -> str | None:
        """Return what a reply is to say instead, if anything."""
        is_changed = review.decision == "deny" or (review.allowed and review.text != text)
        if self.stream and is_changed and text:
            late = "a streamed run has sent its text, so only the result and the history change"
            await self._run.warn_unsupported(Feature.EDIT_ANSWER, late)
        if review.decision == "deny":
            raise _blocked_output(review.reason, agent)
        if review.decision == "retry" and self._has_answer:
            if self.stream:
                await self._run.warn_unsupported(Feature.RETRY, "a streamed run stops")
            self._feedback = review.reason
        return review.text if is_changed else None

    async def _skip_needless_pause(
        self, context: RunContextWrapper[Any], agent: Agent[Any], item: Any
    ) -> None:
        """The SDK pauses a call whose arguments are empty or broken, without asking the tool."""
        if parse_function_tool_arguments(item.arguments) is not None:
            return
        named = [tool for tool in self._tools if tool.name == item.name]
        approval, id = ToolApprovalItem(agent, item), item.call_id
        status = context.get_approval_status(item.name, id, current_invocation=approval)
        if status is not None or len(named) != 1 or not isinstance(tool := named[0], FunctionTool):
            return
        is_broken = read_arguments(item.arguments) is None  # The wrapper refuses it.
        if is_broken or not await pauses(tool, context, id, item.arguments):
            context.approve_tool(approval)


def _session_id(options: dict[str, Any], *, is_sub_agent: bool) -> str:
    # A session that OpenAI stores raises until its first use has given it an id.
    with contextlib.suppress(KeyError, AttributeError, ValueError):
        return str(options["session"].session_id)
    group = _setting(options.get("run_config"), "group_id")
    group = group or getattr(get_current_trace(), "group_id", None)
    return options.get("conversation_id") or (not is_sub_agent and group) or uuid.uuid4().hex


def _setting(config: RunConfig | dict[str, Any] | None, name: str) -> Any:
    return config.get(name) if isinstance(config, dict) else getattr(config, name, None)


def _model_name(model: object) -> str:
    """The SDK's own model classes keep their name in `model`."""
    return model if isinstance(model, str) else str(getattr(model, "model", type(model).__name__))


def _split_history(items: list[Any]) -> tuple[list[Any], list[Any]]:
    """Return the history, and the user's messages at its end: they are the prompt."""
    start = len(items)
    while start and isinstance(item := items[start - 1], dict) and item.get("role") == "user":
        start -= 1
    return items[:start], items[start:]


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    content = message["content"]
    return [{"type": "input_text", "text": content}] if isinstance(content, str) else [*content]


def _prompt_in(input: str | list[Any]) -> str:
    if isinstance(input, str):
        return input
    parts = (part for message in _split_history(input)[1] for part in _parts(message))
    return "\n".join(part["text"] for part in parts if part.get("type") == "input_text")


def _blocked_input(reason: str) -> AgentsException:
    output = GuardrailFunctionOutput(reason, tripwire_triggered=True)
    guardrail: InputGuardrail[Any] = InputGuardrail(lambda *_: output, "hookstead")
    error = InputGuardrailTripwireTriggered(InputGuardrailResult(guardrail, output))
    error.args = (reason,)
    return error


def _blocked_output(reason: str, agent: Agent[Any]) -> AgentsException:
    output = GuardrailFunctionOutput(reason, tripwire_triggered=True)
    guardrail: OutputGuardrail[Any] = OutputGuardrail(lambda *_: output, "hookstead")
    error = OutputGuardrailTripwireTriggered(OutputGuardrailResult(guardrail, None, agent, output))
    error.args = (reason,)
    return error
