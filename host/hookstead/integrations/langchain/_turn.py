"""One run of a LangChain agent: the parts that need nothing from the thread of the hook."""

import asyncio
import json
from collections.abc import Sequence
from typing import Any, NamedTuple

from hookstead import Review, Usage
from hookstead.adapters import Feature

from .._framework import importing
from .._run import Run
from ._messages import Prompt, feedback, with_instructions, with_text
from ._tools import ToolInfo, declared, hosted_name

with importing("langchain"):
    from langchain.agents.middleware import ModelRequest, ModelResponse, ToolCallRequest
    from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
    from langchain_core.tools import BaseTool
    from pydantic import TypeAdapter


class Approved(NamedTuple):
    """An approval that LangGraph will replay, if the call's hook runs again."""

    question: dict[str, Any]
    execution: object
    """The execution of the graph's node that has last read the answer."""


class Turn:
    """What the hooks of one run share. LangGraph runs each of them as a task of its own."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.may_have_ended = True
        self.approved: dict[str, Approved] = {}
        self.last_feedback: str | None = None
        self.plugin_tools: dict[str, BaseTool] | None = None
        self._tool_infos: dict[str, tuple[BaseTool | None, ToolInfo]] = {}
        self._resuming = asyncio.Lock()

    def tool_info(self, name: str, tool: BaseTool | None) -> ToolInfo:
        known = self._tool_infos.get(name)
        if known is None or known[0] is not tool:
            known = self._tool_infos[name] = tool, ToolInfo(tool)
        return known[1]

    async def begin(self, prompt: str) -> Review:
        review = await self.run.begin(prompt)
        self.may_have_ended = not review.allowed
        return review

    async def before_step(self, request: ModelRequest[Any]) -> ModelRequest[Any] | AIMessage:
        """Return the request with what the plugins add, or the reply that ends the run."""
        self.approved.clear()  # Those calls have ended, and some models use their ids again.
        review = await self._resume(request.state["messages"])
        if review.allowed:
            review = await self.run.before_step()
        if not review.allowed:
            self.may_have_ended = True
            return AIMessage(review.reason)

        for tool in request.tools:
            if isinstance(tool, dict) and (name := hosted_name(tool)):
                await self.run.warn_ungoverned(f"the hosted tool {name}")
        if added := await self._plugin_tools(request.tools):
            request = request.override(tools=[*request.tools, *added.values()])
        if review.instructions:
            system = with_instructions(request.system_message, review.instructions)
            request = request.override(system_message=system)
        return request

    async def after_step(
        self, request: ModelRequest[Any], response: ModelResponse[Any], *, is_streamed: bool
    ) -> ModelResponse[Any]:
        """Return a model's response as the plugins leave it."""
        reply = next((each for each in response.result if isinstance(each, AIMessage)), None)
        if reply is None:
            return response
        # LangChain itself answers the call by which a model gives a structured answer.
        answered = {each.tool_call_id for each in response.result if isinstance(each, ToolMessage)}
        pending = [call for call in reply.tool_calls if call["id"] not in answered]
        structured, text = response.structured_response, str(reply.text)
        if structured is not None and answered:
            args = next(call["args"] for call in reply.tool_calls if call["id"] in answered)
            text = json.dumps(args, ensure_ascii=False)
            if pending:  # They would run after the turn has ended, free of its patches.
                unrun = [_not_run(call["id"]) for call in pending]
                response, pending = ModelResponse([*response.result, *unrun], structured), []

        tools = {tool.name: tool for tool in request.tools if isinstance(tool, BaseTool)}
        calls = [
            self.tool_info(each["name"], tools.get(each["name"])).call(each) for each in pending
        ]
        is_final = structured is not None or not reply.tool_calls
        review = await self.run.after_step(
            text, calls, is_final=is_final, usage=_usage(reply), model=_model_name(request, reply)
        )
        self.may_have_ended = review.decision == "deny" or (review.allowed and is_final)
        if review.allowed and review.text == text:
            return response

        if is_streamed and (review.decision == "deny" or review.text != text):
            await self.run.warn_unsupported(
                Feature.EDIT_ANSWER, "its tokens were streamed as they came"
            )
        if review.decision == "deny":
            return ModelResponse([AIMessage(review.reason)])
        result = response.result
        if review.text != text and structured is not None:
            result, structured = [AIMessage(review.text)], _parsed(review.text, like=structured)
        elif review.text != text:
            result = [with_text(each, review.text) if each is reply else each for each in result]
        if review.decision == "retry" and not pending:
            return ModelResponse([*result, feedback(review.reason)])
        return ModelResponse(result, structured)

    async def prepare_call(self, request: ToolCallRequest) -> Review:
        """Restore what a model call would have set up, since a run can resume at a tool call."""
        review = await self._resume(request.state["messages"])
        if review.allowed and request.tool is None and self.plugin_tools is None:
            await self._plugin_tools(request.runtime.tools)
        return review

    async def _resume(self, history: Sequence[BaseMessage]) -> Review:
        if self.may_have_ended:
            async with self._resuming:  # Parallel calls resume together.
                if self.may_have_ended:
                    review = await self.run.resume(Prompt(history).text)
                    self.may_have_ended = not review.allowed
                    return review
        return Review()

    async def _plugin_tools(self, own: Sequence[object]) -> dict[str, BaseTool]:
        specs = await self.run.plugin_tools(each.name for each in own if isinstance(each, BaseTool))
        known = self.plugin_tools or {}
        self.plugin_tools = {spec.name: known.get(spec.name) or declared(spec) for spec in specs}
        return self.plugin_tools


def _usage(reply: AIMessage) -> Usage:
    if not (used := reply.usage_metadata):
        return Usage()
    cached = used.get("input_token_details", {}).get("cache_read")
    return Usage(used["input_tokens"], used["output_tokens"], cached or 0)


def _model_name(request: ModelRequest[Any], reply: AIMessage) -> str | None:
    """Each provider's package keeps the model's name in a different attribute."""
    own = (getattr(request.model, key, None) for key in ("model_name", "model", "model_id"))
    names = reply.response_metadata.get("model_name"), *own
    return next((name for name in names if name and isinstance(name, str)), None)


def _not_run(call_id: str | None) -> ToolMessage:
    return ToolMessage("Not run: it came with the answer.", tool_call_id=call_id, status="error")


def _parsed(text: str, like: object) -> object:
    """Return a changed structured answer, or `None` if it no longer fits its type."""
    try:
        return TypeAdapter(type(like)).validate_json(text)
    except ValueError:
        return None
