"""Function tools in the OpenAI Agents SDK, which include MCP tools and agents used as tools."""

import copy
import inspect
import json
from typing import Any, TypeVar, cast

from agents import (
    FunctionTool,
    ItemHelpers,
    ModelBehaviorError,
    RunContextWrapper,
    Tool,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOriginType,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents import tool as sdk
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval, parse_function_tool_arguments

from hookstead import ToolSpec
from hookstead.adapters import ToolMap

from .._calls import Call, plain_copy
from .._run import Verdict
from ._handler import Args, Output, Replaced, call_handler, error_text

T = TypeVar("T")

_BY_ORIGIN = {ToolOriginType.MCP: ToolMap("mcp"), ToolOriginType.AGENT_AS_TOOL: ToolMap("agent")}
_NOT_AN_OBJECT = "The arguments are not a JSON object. Make the call again."


class _NotData(str):
    """A denial or a replacement, which need not fit the tool's output schema."""

    __slots__ = ()


def rebuilt(tool: T, **changes: Any) -> T:
    """Return a changed copy. `copy.copy` would check the tool's schema again, in every step."""
    changed = object.__new__(type(tool))
    vars(changed).update(vars(tool), **changes)
    return changed


def read_arguments(text: str) -> Args | None:
    return parse_function_tool_arguments(text) if text else {}


def function_call(tool: Tool | None, id: str, name: str, arguments: str) -> Call:
    origin = sdk.get_function_tool_origin(tool) if isinstance(tool, FunctionTool) else None
    detected = _BY_ORIGIN.get(origin.type) if origin else None
    schema = tool.params_json_schema if isinstance(tool, FunctionTool) else {}
    return Call(id, name, read_arguments(arguments) or {}, detected, schema.get("properties", {}))


def plugin_tool(spec: ToolSpec) -> FunctionTool:
    """Return a plugin's tool. Its wrapper has the host do the work."""
    schema = plain_copy(spec.parameters)
    return FunctionTool(spec.name, spec.description, schema, _by_host, strict_json_schema=False)


async def _by_host(context: ToolContext[Any], arguments: str) -> None:
    raise ModelBehaviorError("A plugin's tool runs only through its governed wrapper.")


async def pauses(
    tool: FunctionTool, context: RunContextWrapper[Any], id: str, arguments: str
) -> bool:
    async def tool_asks(args: list[Args]) -> bool:
        if tool.needs_approval is False:
            return False
        rule = await evaluate_function_tool_approval(tool, context, json.dumps(args[0]), id)
        return rule.outcome != "invoke"

    return await call_handler().pauses([function_call(tool, id, tool.name, arguments)], tool_asks)


def governed_function(tool: FunctionTool) -> FunctionTool:
    async def needs_approval(context: RunContextWrapper[Any], args: Args, id: str) -> bool:
        return await pauses(tool, context, id, json.dumps(args))

    async def invoke(context: ToolContext[Any], arguments: str) -> Any:
        if read_arguments(arguments) is None:
            return _NotData(_NOT_AN_OBJECT) if has_schema else _NOT_AN_OBJECT
        await _check_enabled(tool, context)
        call = function_call(tool, context.tool_call_id, tool.name, arguments)
        result = await call_handler().execute(
            [call], lambda verdicts: _run(tool, context, verdicts[0])
        )
        if not isinstance(result, Replaced):
            return result
        return _NotData(result.text) if has_schema else result.text

    async def show_final_form(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context, id = data.context, data.context.tool_call_id
        if read_arguments(context.tool_arguments) is not None:
            call = function_call(tool, id, tool.name, context.tool_arguments)
            verdict = call_handler().waiting(id) or await call_handler().verdict(call, id)
            if verdict.is_rewritten:
                context.tool_arguments = json.dumps(verdict.args)
        return ToolGuardrailFunctionOutput.allow()

    has_schema = tool.output_json_schema is not None
    # The tool's timeout must not count the plugins' time, so `_run` applies it instead.
    wrapper = rebuilt(
        tool, on_invoke_tool=invoke, needs_approval=needs_approval, timeout_seconds=None
    )
    if own := tool.tool_input_guardrails:
        wrapper.tool_input_guardrails = [ToolInputGuardrail(show_final_form, "hookstead"), *own]
    if has_schema:
        wrapper.tool_output_guardrails = [*(tool.tool_output_guardrails or ()), _SKIP_SCHEMA]
    return wrapper


async def _check_enabled(tool: FunctionTool, context: ToolContext[Any]) -> None:
    """The SDK checks again after the model's reply, but only for the tools in `agent.tools`."""
    if callable(tool.is_enabled) and context.agent:
        answer = tool.is_enabled(context, context.agent)
        if not (await answer if inspect.isawaitable(answer) else answer):
            raise ModelBehaviorError(f"The tool {tool.name} has been disabled.")


async def _run(tool: FunctionTool, context: ToolContext[Any], verdict: Verdict) -> Output:
    if tool.on_invoke_tool is _by_host:
        done = await call_handler().run.run_plugin_tool(verdict)
        return Output(done.text, done.text, done.status != "success")

    errors: list[Exception] = []

    async def on_failure(_: RunContextWrapper[Any], error: Exception) -> Any:
        errors.append(error)  # The SDK's own message may say no more than that the tool failed.
        return await sdk.maybe_invoke_function_tool_failure_error_function(
            function_tool=tool, context=context, error=error
        )

    context.tool_arguments = arguments = json.dumps(verdict.args, ensure_ascii=False)
    watched = sdk.set_function_tool_failure_error_function(copy.copy(tool), on_failure)
    result = await sdk._invoke_function_tool_with_metadata(
        function_tool=watched, context=context, arguments=arguments
    )
    value, is_sdk_error = result.output, result.is_sdk_generated_error
    if not (errors or is_sdk_error):
        return _output(tool, context, value)
    causes = [text for text in map(error_text, errors) if text not in str(value)]
    needs_mark = is_sdk_error and tool.output_json_schema is not None
    return Output(_NotData(value) if needs_mark else value, " ".join([str(value), *causes]), True)


def _output(tool: FunctionTool, context: ToolContext[Any], value: Any) -> Output:
    if isinstance(value, str):
        return Output(value, value)
    output = ItemHelpers.tool_call_output_item(
        cast(Any, context.tool_call),
        value,
        output_json_schema=tool.output_json_schema,
        output_type_adapter=tool._output_type_adapter,
    )["output"]
    if isinstance(output, str):
        return Output(value, output)
    text = "\n".join(part["text"] for part in output if part["type"] == "input_text")
    images = [part.get("image_url") for part in output if part["type"] == "input_image"]
    return Output(value, text, images=images)


def _skip_schema(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
    if isinstance(data.output, _NotData):
        return ToolGuardrailFunctionOutput.reject_content(str(data.output))
    return ToolGuardrailFunctionOutput.allow()


_SKIP_SCHEMA: ToolOutputGuardrail[Any] = ToolOutputGuardrail(_skip_schema, "hookstead")
