"""The middleware for the tool calls of one Agent Framework run."""

import json
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any
from uuid import uuid4

from agent_framework import (
    Content,
    FunctionInvocationContext,
    FunctionMiddleware,
    FunctionTool,
    MiddlewareFailure,
    MiddlewareTermination,
    UserInputRequiredException,
)
from pydantic_core import to_jsonable_python

from hookstead.adapters import ToolMap

from .._calls import Call
from .._framework import Framework
from .._run import Run, UserAnswer, Verdict

Next = Callable[[], Awaitable[None]]

calling_run = ContextVar[Run | None]("calling_run", default=None)
"""The run whose tool is now running, and may start another agent."""

_JUDGED = "hookstead_arguments"
"""A call that we pause shows its final arguments, and keeps here those that were judged."""


class Calls(FunctionMiddleware):
    def __init__(self, run: Run, framework: Framework, can_pause: bool) -> None:
        self._run, self._framework, self._can_pause = run, framework, can_pause

    async def process(self, context: FunctionInvocationContext, call_next: Next) -> None:
        tool, given = context.function, to_jsonable_python(context.arguments, fallback=str)
        approval: Content | None = context.metadata.get("approval_response")
        approved = approval.function_call if approval else None
        judged = approved.additional_properties.get(_JUDGED) if approved else None
        id = context.metadata.get("function_call_occurrence_id") or context.metadata["call_id"]
        args = given if judged is None else judged
        declared = tool.parameters().get("properties", {})
        call = Call(id, tool.name, args, map_of(tool, self._framework), declared)

        # The framework approves some calls by itself. Only an answer to our own request counts.
        answer = None if judged is None else UserAnswer(True)
        verdict = await self._run.before_tool(call, answer=answer, can_pause=self._can_pause)
        if verdict.decision == "deny":
            context.result = verdict.reason
            return
        if verdict.decision == "ask":
            raise _pause(context, call, verdict, verdict.reason)
        if verdict.args != given:
            if approval and judged is None:  # The framework would ask too, and forget the original.
                await self._run.after_tool(verdict, "The call waits for a person.", failed=True)
                raise _pause(context, call, verdict, "A plugin has changed the call.")
            context.arguments = verdict.args

        if self._run.is_plugin_tool(tool.name):
            result = await self._run.run_plugin_tool(verdict)
            text = await self._run.after_tool(
                verdict, result.text, failed=result.status != "success"
            )
            context.result = result.text if text is None else text
        else:
            await self._run_tool(context, call_next, verdict)

    async def _run_tool(
        self, context: FunctionInvocationContext, call_next: Next, verdict: Verdict
    ) -> None:
        token = calling_run.set(self._run)
        try:
            await call_next()
        except (MiddlewareFailure, UserInputRequiredException):
            raise  # These go to the app, not to the model.
        except MiddlewareTermination:
            await self._review(context, verdict, _result_text(context.result))
            raise
        except Exception as error:
            text = f"{type(error).__name__}: {error}"
            if not await self._review(context, verdict, text, failed=True):
                raise
        else:
            await self._review(context, verdict, _result_text(context.result))
        finally:
            calling_run.reset(token)

    async def _review(
        self,
        context: FunctionInvocationContext,
        verdict: Verdict,
        text: str,
        *,
        failed: bool = False,
    ) -> bool:
        """Submit a result, and say whether the plugins have replaced it."""
        images = [] if failed else _result_images(context.result)
        replacement = await self._run.after_tool(verdict, text, images, failed=failed)
        if replacement is not None:
            context.result = replacement
            # An MCP tool leaves a raw copy here, which would be stored with the session.
            context.metadata.pop("_function_result_carrier", None)
        return replacement is not None


def map_of(tool: object, framework: Framework) -> ToolMap | None:
    """Return the map that a tool's own attributes imply, if any."""
    if not isinstance(tool, FunctionTool):
        return None
    if (tool.additional_properties or {}).get("_mcp_is_tool"):
        return ToolMap("mcp")
    if agent_behind(tool):
        return ToolMap("agent")
    if tool.kind == "shell":
        return ToolMap("shell", requires_command=False)
    _, family, action = tool.name.rpartition("file_access_")  # An app may put a prefix before it.
    return framework.tools.get(family + action)


def agent_behind(tool: FunctionTool) -> Any:
    """Return the agent whose `as_tool` has made this tool, if any."""
    return getattr(tool, "_wrapped_agent", None)


def _pause(
    context: FunctionInvocationContext, call: Call, verdict: Verdict, reason: str
) -> MiddlewareTermination:
    final = Content.from_function_call(
        call_id=context.metadata["call_id"],
        name=call.name,
        arguments=verdict.args,
        id=call.id,
        additional_properties={_JUDGED: call.args},
    )
    id, properties = call.id, dict[str, Any](reason=reason)
    if "approval_response" in context.metadata:  # The framework drops a second request otherwise.
        id = f"{id}:{uuid4().hex}"
        properties["_replacement_approval_request"] = True
    context.result = Content.from_function_approval_request(
        id=id, function_call=final, additional_properties=properties
    )
    return MiddlewareTermination()


def _result_text(result: object) -> str:
    if isinstance(result, list) and all(isinstance(item, Content) for item in result):
        return "\n".join(map(_content_text, result))
    if result is None or isinstance(result, str):
        return result or ""
    return json.dumps(to_jsonable_python(result, fallback=str), ensure_ascii=False)


def _result_images(result: object) -> list[str | None]:
    items = result if isinstance(result, list) else [result]
    contents = (item for item in items if isinstance(item, Content))
    return [each.uri for each in contents if (each.media_type or "").startswith("image/")]


def _content_text(content: Content) -> str:
    if content.type == "text":
        return content.text or ""
    if content.type == "data":
        return f"[{content.media_type}]"
    return json.dumps(content.to_dict(), ensure_ascii=False, default=str)
