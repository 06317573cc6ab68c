"""A pydantic-ai agent's tools, under the plugins' hooks and with the plugins' own."""

import json
import sys
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError
from pydantic_ai import (
    ApprovalRequired,
    CallDeferred,
    DeferredToolRequests,
    ModelRetry,
    RunContext,
    ToolDefinition,
    ToolFailed,
)
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.messages import BinaryContent, TextContent, ToolReturn, ToolReturnPart
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import SchemaValidator, core_schema, to_jsonable_python

from hookstead.adapters import ToolMap

from .._calls import Call, plain_copy
from .._run import Run, UserAnswer, Verdict

_ANY_ARGUMENTS = SchemaValidator(core_schema.dict_schema())  # The host checks them.

calling_run: ContextVar[Run | None] = ContextVar("hookstead_run", default=None)
"""The run whose tool is running, for an agent that the tool starts."""


@dataclass
class GovernedToolset(WrapperToolset[Any]):
    """A toolset is called after every capability's hooks, so it sees a call's final arguments."""

    run: Run

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        tools = dict(await self.wrapped.get_tools(ctx))
        for name, tool in tools.items():
            if tool.tool_def.kind == "external":
                await self.run.warn_ungoverned(f"the external tool {name}")
        for spec in await self.run.plugin_tools(tools):
            schema = plain_copy(spec.parameters)
            definition = ToolDefinition(
                name=spec.name, description=spec.description, parameters_json_schema=schema
            )
            tools[spec.name] = ToolsetTool(
                toolset=self, tool_def=definition, max_retries=1, args_validator=_ANY_ARGUMENTS
            )
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        detected = ToolMap("mcp") if tool.toolset is not self and _is_mcp(tool.toolset) else None
        declared = tool.tool_def.parameters_json_schema.get("properties", {})
        call = Call(ctx.tool_call_id or "", name, _as_json(tool_args, declared), detected, declared)
        answer = UserAnswer(True) if ctx.tool_call_approved else None
        verdict = await self.run.before_tool(call, answer=answer, can_pause=_can_pause(ctx))
        if verdict.decision == "deny":
            raise ToolFailed(verdict.reason)  # A second ModelRetry would end the run.
        if verdict.decision == "ask":
            raise ApprovalRequired({"reason": verdict.reason, "args": verdict.args})

        token = calling_run.set(self.run)
        try:
            result = await self._perform(call, verdict, tool_args, ctx, tool)
        except (ApprovalRequired, CallDeferred):
            raise
        except Exception as error:
            text = str(error) or type(error).__name__
            if (replaced := await self.run.after_tool(verdict, text, failed=True)) is None:
                raise
            raise (ModelRetry if isinstance(error, ModelRetry) else ToolFailed)(replaced) from None
        finally:
            calling_run.reset(token)
        replaced = await self.run.after_tool(verdict, _text(result), _images(result))
        return result if replaced is None else replaced

    async def _perform(
        self,
        call: Call,
        verdict: Verdict,
        args: dict[str, Any],
        ctx: RunContext[Any],
        tool: ToolsetTool[Any],
    ) -> Any:
        if self.run.is_plugin_tool(call.name):
            if (result := await self.run.run_plugin_tool(verdict)).status != "success":
                raise ToolFailed(result.text)
            return result.text
        if verdict.is_rewritten:
            try:
                new = tool.args_validator.validate_json(
                    json.dumps(verdict.args), context=ctx.validation_context
                )
            except ValidationError as error:
                raise ToolFailed(f"A hook's rewrite does not fit the tool: {error}") from None
            # What the hook has left alone stays the very object: JSON does not keep a SecretStr.
            same = {key for key, old in call.args.items() if verdict.args.get(key, ...) == old}
            args = new | {key: args[key] for key in same & args.keys()}
        return await self.wrapped.call_tool(call.name, args, ctx, tool)


def _as_json(args: dict[str, Any], declared: dict[str, Any]) -> dict[str, Any]:
    """A tool whose one parameter is a model shows that model's fields as its arguments."""
    data: dict[str, Any] = to_jsonable_python(args, serialize_unknown=True)
    match [*data.items()]:
        case [(name, dict() as fields)] if declared and name not in declared:
            return fields
    return data


def _text(result: Any) -> str:
    """Return all the text that the model would read of a result."""
    if isinstance(result, str):
        return result
    if isinstance(result, bytes):  # As base64, which a model can read, it would pass every hook.
        return result.decode(errors="replace")
    if not isinstance(result, ToolReturn):
        return ToolReturnPart(tool_name="", content=result).model_response_str()
    more = [result.content] if isinstance(result.content, str) else result.content or ()
    texts = [each.content if isinstance(each, TextContent) else each for each in more]
    return "\n".join([_text(result.return_value), *(t for t in texts if isinstance(t, str))])


def _images(result: Any) -> list[bytes]:
    if isinstance(result, ToolReturn):
        return _images(result.return_value) + _images(result.content)
    files = ToolReturnPart(tool_name="", content=result).files
    return [each.data for each in files if isinstance(each, BinaryContent) and each.is_image]


def _is_mcp(toolset: AbstractToolset[Any]) -> bool:
    if (mcp := sys.modules.get("pydantic_ai.mcp")) is None:  # It needs an extra.
        return False
    leaves: list[AbstractToolset[Any]] = []
    toolset.apply(leaves.append)
    return bool(leaves) and all(isinstance(each, mcp.MCPToolset) for each in leaves)


def _can_pause(ctx: RunContext[Any]) -> bool:
    """An `output_type` that is given to one run is not shown to a capability."""
    unhandled = AbstractCapability.handle_deferred_tool_calls
    if any(
        type(each).handle_deferred_tool_calls is not unhandled for each in ctx.capabilities.values()
    ):
        return True
    return ctx.agent is not None and _has_deferred_requests(ctx.agent.output_type)


def _has_deferred_requests(output: Any) -> bool:
    inner = output if isinstance(output, list | tuple) else getattr(output, "__args__", ())
    return output is DeferredToolRequests or any(map(_has_deferred_requests, inner))
