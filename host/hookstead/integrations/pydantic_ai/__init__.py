"""The plugins, in a pydantic-ai agent: `Agent(..., capabilities=[Hookstead()])`."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self, TypeGuard, Unpack

from hookstead import Usage
from hookstead.adapters import Feature, ToolMap

from .._calls import Call
from .._framework import Framework, importing
from .._governor import Governor, Options
from .._run import Run

with importing("pydantic-ai-slim"):
    from pydantic_ai import (
        AgentRunError,
        AgentRunResult,
        DeferredToolRequests,
        RunContext,
        SkipModelRequest,
        ToolDenied,
    )
    from pydantic_ai.agent import CallToolsNode, ModelRequestNode
    from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering, WrapRunHandler
    from pydantic_ai.messages import (
        InstructionPart,
        ModelResponse,
        TextContent,
        TextPart,
        ToolCallPart,
        UserPromptPart,
    )
    from pydantic_ai.models import ModelRequestContext
    from pydantic_ai.output import OutputContext
    from pydantic_ai.toolsets import AbstractToolset

    from ._tools import GovernedToolset, calling_run

__all__ = ["Hookstead"]

_FRAMEWORK = Framework(
    name="pydantic-ai",
    tools={
        "run_command": ToolMap("shell", requires_command=False),
        "start_command": ToolMap("shell", requires_command=False),
        "read_file": ToolMap("read"),
        "write_file": ToolMap("write"),
        "edit_file": ToolMap("edit"),
        "list_files": ToolMap("search"),
        "grep": ToolMap("search"),
    },
    how_to_pause="Add DeferredToolRequests to the agent's own output_type.",
)
_WITHHELD = "(This message was blocked.)"


class Hookstead(AbstractCapability[Any]):
    """Puts a pydantic-ai agent under the plugins. It goes in the agent's `capabilities`.

    A run's `conversation_id` names its session. A call is judged with its validated arguments,
    after every other capability's hooks and after the tool's own `requires_approval`. A rewrite is
    validated again.

    A blocked prompt or step ends the run with the reason as its output, or raises `AgentRunError`
    if the output is structured.

    It knows the kinds of an `MCPToolset`'s tools, and of pydantic-ai-harness's `shell`,
    `run_command`, `start_command`, `read_file`, `write_file`, `edit_file`, `list_files` and `grep`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._governor = Governor(_FRAMEWORK, **options)
        self._run = Run(self._governor, None, None)
        self._has_begun = False
        self._feedback: str | None = None
        self._block_reason: str | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")  # To judge what really runs.

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        own, agent = copy.copy(self), ctx.agent.name if ctx.agent else None
        own._run = Run(self._governor, ctx.conversation_id, agent, calling_run.get())
        return own

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return GovernedToolset(toolset, self._run)

    async def wrap_run(
        self, ctx: RunContext[Any], *, handler: WrapRunHandler
    ) -> AgentRunResult[Any]:
        try:
            result = await handler()
            if self._feedback is not None:
                await self._run.warn_unsupported(
                    Feature.RETRY, "run_stream() ends with its first answer"
                )
        except BaseException as error:
            await self._run.close(error)
            raise
        if isinstance(result.output, DeferredToolRequests):
            await self._run.keep_turn()
        await self._run.close()
        return result

    async def before_node_run(self, ctx: RunContext[Any], *, node: Any) -> Any:
        if isinstance(node, CallToolsNode):
            if self._feedback is not None:  # A second ModelRetry would end the run.
                ctx.enqueue(self._feedback)
                self._feedback = None
            for id, result in (node.tool_call_results or {}).items():
                if isinstance(result, ToolDenied):  # No tool hook is called for it.
                    await self._run.refuse(id, result.message)
        elif isinstance(node, ModelRequestNode) and not self._has_begun:
            self._has_begun = True
            for part in node.request.parts:
                if isinstance(part, UserPromptPart) and part.content == ctx.prompt:
                    await self._begin(part)
        return node

    async def _begin(self, prompt: UserPromptPart) -> None:
        items = [prompt.content] if isinstance(prompt.content, str) else prompt.content
        texts = [
            each if isinstance(each, str) else each.content for each in items if _is_text(each)
        ]
        review = await self._run.begin(text := "\n".join(texts))
        if not review.allowed:  # It must not stay in the history for the next run either.
            self._block_reason, prompt.content = review.reason, _WITHHELD
        elif review.text != text:
            others = [each for each in items if not _is_text(each)]
            prompt.content = [review.text, *others] if others else review.text

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        parameters = request_context.model_request_parameters
        if self._block_reason is None:
            review = await self._run.before_step()
            self._block_reason = None if review.allowed else review.reason
        if self._block_reason is not None:
            raise SkipModelRequest(ModelResponse(self._blocked_reply(request_context)))

        for tool in parameters.native_tools:
            await self._run.warn_ungoverned(f"the hosted tool {tool.kind}")
        if not review.instructions:
            return request_context
        added = InstructionPart("\n\n".join(review.instructions), dynamic=True)
        parts = [*(parameters.instruction_parts or ()), added]
        return replace(
            request_context, model_request_parameters=replace(parameters, instruction_parts=parts)
        )

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: ModelRequestContext, response: ModelResponse
    ) -> ModelResponse:
        if self._block_reason is not None:
            return response
        outputs = {tool.name for tool in request_context.model_request_parameters.output_tools}
        output = next((each for each in response.tool_calls if each.tool_name in outputs), None)
        calls = [_call(each) for each in response.tool_calls if each.tool_name not in outputs]
        text = output.args_as_json_str() if output else response.text or ""

        used = response.usage
        review = await self._run.after_step(
            text,
            calls,
            is_final=bool(output or not calls),
            usage=Usage(used.input_tokens, used.output_tokens, used.cache_read_tokens),
            model=response.model_name or request_context.model.model_name,
        )
        if review.decision == "deny":
            self._block_reason = review.reason
            return replace(response, parts=self._blocked_reply(request_context))
        if review.decision == "retry" and (output or not calls):
            self._feedback = review.reason
        if review.text == text:
            return response
        if request_context.streaming:
            await self._run.warn_unsupported(Feature.EDIT_ANSWER, "the original has been streamed")
        return replace(response, parts=_with_text(review.text, response.parts, output))

    async def before_output_process(
        self, ctx: RunContext[Any], *, output_context: OutputContext, output: Any
    ) -> Any:
        if output_context.has_function:
            await self._run.warn_ungoverned(f"the output function {output_context.function_name}")
        return output

    def _blocked_reply(self, request: ModelRequestContext) -> list[TextPart]:
        """Return the reply that ends a blocked run, if its output can be a text."""
        if request.model_request_parameters.output_mode != "text":
            raise AgentRunError(f"hookstead blocked this run: {self._block_reason}")
        return [TextPart(self._block_reason or "")]


def _is_text(item: object) -> TypeGuard[str | TextContent]:
    return isinstance(item, str | TextContent)


def _call(part: ToolCallPart) -> Call:
    return Call(part.tool_call_id, part.tool_name, part.args_as_dict())


def _with_text(text: str, parts: Sequence[Any], output: ToolCallPart | None) -> list[Any]:
    """Return a reply's parts with another text, or with other arguments for its `output`."""
    if output:
        return [replace(output, args=text) if each is output else each for each in parts]
    others = [each for each in parts if not isinstance(each, TextPart)]
    calls = [each for each in others if isinstance(each, ToolCallPart)]
    return [*(each for each in others if each not in calls), TextPart(text), *calls]
