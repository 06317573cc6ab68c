"""What the plugins do to one turn of a Strands agent: to its model calls, and to its tool calls."""

import json
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from attrs import define

from hookstead import Review, Usage
from hookstead.adapters import Feature

from .._calls import Call
from .._framework import importing
from .._governor import Governor
from .._run import Run, UserAnswer, Verdict
from ._data import (
    call_of,
    fits,
    hosted_tools,
    is_output,
    model_name,
    replaced,
    result_images,
    result_text,
    spec_of,
    text_of,
    text_result,
    usage_of,
    with_args,
    with_text,
)

with importing("strands-agents"):
    from strands.interrupt import InterruptException
    from strands.middleware import (
        ExecuteToolContext,
        InvokeModelContext,
        MiddlewareNext,
        ModelStopReason,
        ToolResultEvent,
        TypedEvent,
    )
    from strands.tools import PythonAgentTool
    from strands.types.agent import LocalAgent
    from strands.types.content import Message
    from strands.types.tools import AgentTool, ToolResult, ToolSpec, ToolUse

Events = AsyncGenerator[TypedEvent, None]

NAME = "hookstead"
DELEGATION = "hookstead_delegation"
"""A key of the invocation state, which Strands passes from a tool's call to its sub-agents."""

_ANSWER_ALONE = "Give the final output by itself, once you have the other calls' results."
_OLD_ANSWER = "The person's answer is not known to be about this call. Make the call again."
_LATE_CALL = "A background call started after its turn, so that turn's switches did not bind it."


@define
class Delegation:
    """A call to a tool that runs other agents."""

    governor: Governor
    run: Run
    call_id: str
    can_pause: bool
    has_child: bool = False
    """A sub-agent of this call has come under the plugins."""


class Turn:
    """Lasts from a prompt to its answer, through every pause and every retry."""

    def __init__(self, governor: Governor, run: Run, *, can_pause: bool) -> None:
        self.run, self._governor, self._can_pause = run, governor, can_pause
        self.feedback = ""
        """What the model is to be sent back with."""
        self.error: Exception | None = None
        self._is_resumed = False
        self._has_answered = False
        self._block_reason = ""
        self._model: str | None = None
        self._usage = Usage()
        """The tokens not yet reported. A Strands plugin may reject a reply before hooks see it."""
        self._specs: dict[str, ToolSpec] = {}
        self._questions: dict[str, str] = {}
        self._permitted: dict[str, Verdict] = {}

    async def resume(self, prompt: str, agent: LocalAgent) -> Review:
        """Go on without a new prompt: after a pause, a failure or a background task."""
        self._is_resumed, self._block_reason, self._has_answered = True, "", False
        review = await self.run.resume(prompt)
        await self._load_tools(agent)
        return review

    async def call_model(
        self, context: InvokeModelContext, proceed: MiddlewareNext[InvokeModelContext, TypedEvent]
    ) -> Events:
        if not self._block_reason:
            context = await self._prepared(context)
        if self._block_reason:
            reply: Message = {"role": "assistant", "content": [{"text": self._block_reason}]}
            yield ModelStopReason(
                "guardrail_intervened",  # After `end_turn`, Strands might insist on an output.
                reply,
                {"inputTokens": 0, "outputTokens": 0, "totalTokens": 0},
                {"latencyMs": 0},
            )
            return

        self._model = model_name(context.model)
        async for event in proceed(context):
            if isinstance(event, ModelStopReason):
                self._usage += usage_of(event["stop"][2])
            # A reply without calls is left to `review_answer`, as another hook may yet reject it.
            if isinstance(event, ModelStopReason) and _uses(event.message):
                await self._review_calls(event.message, context.agent)
                if self._block_reason:
                    event = ModelStopReason("guardrail_intervened", *event["stop"][1:])
            yield event

    async def _prepared(self, context: InvokeModelContext) -> InvokeModelContext:
        review = await self.run.before_step()
        if not review.allowed:
            self._block_reason = review.reason or "The model call was blocked."
            return context
        for setting in hosted_tools(context.model):
            await self.run.warn_ungoverned(f"the hosted tools in the model's `{setting}`")
        await self._load_tools(context.agent)

        feedback, self.feedback = self.feedback, ""
        system = context.system_prompt
        if added := "\n\n".join(filter(None, [*review.instructions, feedback])):
            own = [{"text": system}] if isinstance(system, str) else system or []
            blocks: list[Any] = [block for block in own if block.get("text") != ""]
            system = [*blocks, {"text": added}]
        tools = [*context.tool_specs, *self._specs.values()]
        return context.replace(system_prompt=system, tool_specs=tools)

    async def review_answer(self, reply: Message, *, is_final: bool) -> None:
        """Submit a reply that has no calls, and change it in place."""
        if not (self._block_reason or _uses(reply)):
            text = text_of(reply["content"])
            if (new := await self._review(reply, text, [], is_final=is_final)) is not None:
                reply["content"] = with_text(reply["content"], new)

    async def _review_calls(self, reply: Message, agent: LocalAgent) -> None:
        uses = [(use, _find(agent, use["name"])) for use in _uses(reply)]
        calls = [call_of(*each) for each in uses if not is_output(each[1])]
        use, tool = uses[0]
        if len(uses) == 1 and is_output(tool) and fits(tool, use):
            await self._review_output(reply, use, tool)
            return

        text = text_of(reply["content"])
        if (new := await self._review(reply, text, calls, is_final=False)) is not None:
            reply["content"] = with_text(reply["content"], new)
        if calls:
            self.feedback = ""  # The calls' denials carry it.

    async def _review_output(self, reply: Message, use: ToolUse, tool: AgentTool) -> None:
        """A structured answer is a call to a tool. Hooks read it as JSON."""
        text = json.dumps(use["input"], ensure_ascii=False)
        if (new := await self._review(reply, text, [], is_final=True)) is not None:
            use["input"] = None
            with suppress(ValueError):
                use["input"] = json.loads(new)
            if not fits(tool, use):  # It can only be a plain answer now.
                self._stop(reply, new)

    async def _review(
        self, reply: Message, text: str, calls: list[Call], *, is_final: bool
    ) -> str | None:
        """Return the text that is to replace a reply's, if any."""
        usage, self._usage = self._usage, Usage()
        review = await self.run.after_step(
            text, calls, is_final=is_final, usage=usage, model=self._model
        )
        self._has_answered = is_final and review.decision != "retry"
        if review.decision == "deny" or review.text != text:
            instead = "a stream or a callback handler has had it, so only the result is changed"
            await self.run.warn_unsupported(Feature.EDIT_ANSWER, instead)
        if review.decision == "deny":
            self._stop(reply, review.reason)
            return None
        self.feedback = review.reason if review.decision == "retry" else ""
        return None if review.text == text else review.text

    def _stop(self, reply: Message, reason: str) -> None:
        self._block_reason = reason or "The answer was withheld."
        reply["content"] = [{"text": self._block_reason}]

    async def _load_tools(self, agent: LocalAgent) -> None:
        """The plugins' tools stay out of the agent's registry, since each turn has its own."""
        taken = [*agent.tool_registry.registry, *agent.tool_registry.dynamic_tools]
        self._specs = {tool.name: spec_of(tool) for tool in await self.run.plugin_tools(taken)}

    def plugin_tool(self, name: str) -> AgentTool | None:
        async def run(use: ToolUse, /, **_: Any) -> ToolResult:
            result = await self.run.run_plugin_tool(self._permitted[use["toolUseId"]])
            return text_result(use["toolUseId"], result.text, failed=result.status != "success")

        return PythonAgentTool(name, self._specs[name], run) if name in self._specs else None

    async def call_tool(
        self, context: ExecuteToolContext, proceed: MiddlewareNext[ExecuteToolContext, TypedEvent]
    ) -> Events:
        call = call_of(context.tool_use, context.tool)
        if is_output(context.tool):
            refusal = self._output_refusal(context.tool, context.tool_use)
            async for event in _refused(call, refusal) if refusal else proceed(context):
                yield event
            return

        # Only a call that the model has made belongs to a cycle, and only a cycle can pause.
        can_pause = self._can_pause and "event_loop_cycle_id" in context.invocation_state
        if (verdict := await self._judge(context, call, can_pause)).decision != "run":
            events = _refused(call, verdict.reason or "The call was denied.")
        else:
            events = self._execute(context, proceed, call, verdict, can_pause)
        async for event in events:
            yield event

    def _output_refusal(self, tool: AgentTool, use: ToolUse) -> str:
        """An output ends the run, so refuse it unless `turn.after` has accepted it."""
        feedback, self.feedback = self.feedback, ""
        if feedback or self._has_answered or not fits(tool, use):
            return feedback
        return _ANSWER_ALONE

    async def _judge(self, context: ExecuteToolContext, call: Call, can_pause: bool) -> Verdict:
        if self._has_answered:
            await self.run.notify(_LATE_CALL)
        answer = None
        if self._is_resumed and await self.run.question(call):
            with suppress(InterruptException):  # The app may have answered other questions only.
                answer = _answer(context.interrupt(NAME).response)
        verdict = await self.run.before_tool(call, answer=answer, can_pause=can_pause)
        if verdict.decision != "ask":
            return verdict

        question = f"{verdict.reason}\n{call.name} {json.dumps(verdict.args, ensure_ascii=False)}"
        try:
            answer = _answer(context.interrupt(NAME, reason=question).response)
        except InterruptException:
            self._questions[call.id] = question
            raise
        # Strands starts a call again after its own tool has paused, and keeps its first answer.
        if self._questions.get(call.id) != question:
            answer = UserAnswer(False, _OLD_ANSWER)
        return await self.run.before_tool(call, answer=answer)

    async def _execute(
        self,
        context: ExecuteToolContext,
        proceed: MiddlewareNext[ExecuteToolContext, TypedEvent],
        call: Call,
        verdict: Verdict,
        can_pause: bool,
    ) -> Events:
        if verdict.is_rewritten:
            context = context.replace(tool_use=with_args(context.tool_use, call, verdict.args))
        delegation = None
        if call.tool and call.tool.kind == "agent":
            delegation = Delegation(self._governor, self.run, call.id, can_pause)
            state = {**context.invocation_state, DELEGATION: delegation}
            context = context.replace(invocation_state=state)

        self._permitted[call.id] = verdict
        has_streamed = False
        try:
            async for event in proceed(context):
                if not isinstance(event, ToolResultEvent):
                    has_streamed = True
                    yield event
                    continue
                result = event.tool_result
                failed = result.get("status") != "success"
                if delegation and not delegation.has_child and (has_streamed or not failed):
                    await self.run.warn_ungoverned(f"the agents that the tool {call.name} runs")
                text, images = result_text(result), result_images(result)
                if change := await self.run.review_result(verdict, text, images, failed=failed):
                    event = ToolResultEvent(replaced(result, change), event.exception)
                yield event
        finally:
            self._permitted.pop(call.id, None)


async def _refused(call: Call, reason: str) -> Events:
    yield ToolResultEvent(text_result(call.id, reason, failed=True))


def _answer(response: object) -> UserAnswer:
    """Only an explicit yes approves. Any other text is the reason for a refusal."""
    if isinstance(response, str):
        is_yes = response.strip().lower() in ("y", "yes")
        return UserAnswer(is_yes, "" if is_yes else response)
    return UserAnswer(response is True)


def _uses(message: Message) -> list[ToolUse]:
    return [block["toolUse"] for block in message["content"] if "toolUse" in block]


def _find(agent: LocalAgent, name: str) -> AgentTool | None:
    return agent.tool_registry.dynamic_tools.get(name) or agent.tool_registry.registry.get(name)
