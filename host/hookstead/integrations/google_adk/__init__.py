"""The plugins in Google's Agent Development Kit: `App(plugins=[Hookstead()])`."""

import asyncio
import copy
import functools
import json
from collections.abc import Sequence
from typing import Any, Unpack

from hookstead import ToolSpec
from hookstead.adapters import Feature, ToolMap

from .._calls import Call
from .._framework import Framework, importing
from .._governor import Governor, Options
from .._run import Run, UserAnswer, Verdict

with importing("google-adk"):
    from google.adk.agents import BaseAgent, Context, InvocationContext, LlmAgent
    from google.adk.models.llm_request import LlmRequest
    from google.adk.models.llm_response import LlmResponse
    from google.adk.plugins import BasePlugin
    from google.adk.tools.agent_tool import AgentTool
    from google.adk.tools.base_tool import BaseTool
    from google.genai import types

    from . import _content as content
    from ._turns import Invocations, RunningCall, Turn, running_call

__all__ = ["Hookstead"]

_FRAMEWORK = Framework(
    name="google-adk",
    tools={
        "execute_bash": ToolMap("shell"),
        "Execute": ToolMap("shell"),
        "ReadFile": ToolMap("read"),
        "WriteFile": ToolMap("write"),
        "EditFile": ToolMap("edit"),
        "transfer_to_agent": ToolMap("agent"),
    },
    how_to_pause="ADK cannot resume an AgentTool: put its agent in `sub_agents`.",
)

_STRUCTURED_ANSWER = "set_model_response"
_QUESTION = "hookstead asks: "
_EXPIRED = UserAnswer(False, "The question has lapsed. Make the call again.")
_MCP, _AGENT = ToolMap("mcp"), ToolMap("agent")


class Hookstead(BasePlugin):
    """Puts every agent of an ADK `App` under the plugins. It goes first in the app's `plugins`.

    A thread's id is the session's id, followed by a hash of the app's name and the user's id. A
    transfer stays in the same turn. Any other sub-agent, and each agent of a workflow, has a child
    session. A cancelled run's turn can stay open until the next prompt.

    The answer to a plugin's question also serves for the tool's own `require_confirmation`. Hooks
    read a structured result as JSON. If they replace it, ADK skips later `after_tool_callback`s.

    A blocked prompt is stored as `[This message was blocked.]`. An answer that is sent back shows
    in the events with a call to `hookstead_feedback`. With an `output_schema`, a blocked step or
    answer is an event whose `error_code` is `BLOCKED`, and the agent gets the plugins' tools only
    if it has some of its own.

    It knows the kinds of `execute_bash`, `Execute`, `ReadFile`, `WriteFile`, `EditFile`,
    `transfer_to_agent`, an `AgentTool`, and an `McpToolset`'s tools.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        super().__init__("hookstead")
        self._invocations = Invocations(Governor(_FRAMEWORK, **options))

    async def on_user_message_callback(
        self, *, invocation_context: InvocationContext, user_message: types.Content
    ) -> types.Content | None:
        invocation = self._invocations.get(invocation_context)
        prompt = content.text_of(user_message)
        invocation.is_resumed = any(p.function_response for p in content.parts_of(user_message))
        if invocation.is_resumed and not prompt:
            return None
        review = await invocation.main.begin(prompt)
        if not review.allowed:
            # ADK stores the message whatever comes next, and the model would read it next turn.
            invocation.refusal = review.reason
            return content.message("user", "[This message was blocked.]")
        return None if review.text == prompt else content.with_text(user_message, review.text)

    async def before_run_callback(
        self, *, invocation_context: InvocationContext
    ) -> types.Content | None:
        invocation = self._invocations.get(invocation_context)
        if (first := invocation_context.plugin_manager.plugins[0]) is not self:
            await invocation.main.run.notify(
                f"ADK skips hookstead wherever its plugin {first.name!r} answers first. "
                "Put Hookstead() first in `plugins`."
            )
        if invocation_context.live_request_queue is not None:
            await invocation.main.run.warn_ungoverned("what is said in a live run")
        return None if invocation.refusal is None else content.message("model", invocation.refusal)

    async def before_agent_callback(self, *, agent: BaseAgent, callback_context: Context) -> None:
        if not isinstance(agent, LlmAgent):
            return
        context = callback_context.get_invocation_context()
        invocation = self._invocations.get(context)
        run = invocation.turn(context).run
        if agent.code_executor:
            await run.warn_ungoverned(f"the code executor of {agent.name}")
        if invocation.is_resumed:
            await _register_plugin_tools(run, agent, callback_context)

    async def before_model_callback(
        self, *, callback_context: Context, llm_request: LlmRequest
    ) -> LlmResponse | None:
        context = callback_context.get_invocation_context()
        turn = self._turn(context)
        if refusal := await _ensure_open(turn, context):
            return refusal
        review = await turn.run.before_step()
        if not review.allowed:
            turn.is_open = False
            return _refusal(context, review.reason)

        await _warn_ungoverned_tools(turn.run, llm_request)
        llm_request.contents = content.with_plain_feedback(llm_request.contents)
        llm_request.append_instructions([*review.instructions])
        await _offer_plugin_tools(turn.run, llm_request)
        turn.tools, turn.model = llm_request.tools_dict, llm_request.model
        return None

    async def after_model_callback(
        self, *, callback_context: Context, llm_response: LlmResponse
    ) -> LlmResponse | None:
        if llm_response.partial or not (llm_response.content or llm_response.usage_metadata):
            return None
        context = callback_context.get_invocation_context()
        turn, reply = self._turn(context), llm_response.content
        if refusal := await _ensure_open(turn, context):
            return refusal

        after_step = functools.partial(
            turn.run.after_step,
            usage=content.usage_of(llm_response.usage_metadata),
            model=llm_response.model_version or turn.model,
        )
        if not reply:  # A reply that was filtered or cut off is no answer, but has cost tokens.
            review = await after_step("", is_final=False)
            turn.is_open = review.decision != "deny"
            return None if turn.is_open else _refusal(context, review.reason)

        text, made = content.text_of(reply), content.calls_in(reply)
        calls = [
            _call(each.id, each.name, each.args, turn.tools.get(each.name or ""))
            for each in made
            if each.name != _STRUCTURED_ANSWER
        ]
        if len(calls) < len(made):
            reply = content.without_calls_to(_STRUCTURED_ANSWER, reply)
            if calls:  # The model answered too soon, and will again after the calls' results.
                llm_response.content = reply
            else:
                text = json.dumps(made[0].args, ensure_ascii=False)

        review = await after_step(text, calls)
        turn.is_open = review.decision == "retry" or (review.allowed and bool(calls))
        if (review.decision == "deny" or review.text != text) and _is_streamed(context):
            await turn.run.warn_unsupported(
                Feature.EDIT_ANSWER, "partial events have shown the original"
            )
        if review.decision == "deny":
            return _refusal(context, review.reason)
        # Change the response in place, since ADK skips later callbacks if one is returned.
        if review.decision == "retry" and not calls:
            turn.feedback = review.reason
            parts = content.parts_of(content.with_text(reply, review.text))
            parts.append(content.feedback_call())
            llm_response.content = types.Content(role="model", parts=parts)
        elif review.text != text:
            llm_response.content = content.with_text(reply, review.text)
        return None

    async def on_model_error_callback(
        self, *, callback_context: Context, llm_request: LlmRequest, error: BaseException
    ) -> None:
        if isinstance(error, asyncio.CancelledError):
            await self._turn(callback_context.get_invocation_context()).close()

    async def before_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context
    ) -> dict[str, Any] | None:
        turn = self._turn(tool_context.get_invocation_context())
        running_call.set(None)
        if tool.name == content.FEEDBACK:
            return {"feedback": turn.feedback}
        if tool.name == _STRUCTURED_ANSWER:
            return None  # It was judged as the answer.

        call, answer = _call(tool_context.function_call_id, tool.name, tool_args, tool), None
        if confirmation := tool_context.tool_confirmation:
            payload = confirmation.payload
            answer = UserAnswer(confirmation.confirmed, payload if isinstance(payload, str) else "")
            if await turn.run.question(call):
                turn.is_open = True
            elif not answer.approved and _was_our_question(tool_context):
                return {"error": "A person has refused this call."}  # A later turn has closed it.
        verdict = await turn.run.before_tool(call, answer=answer, can_pause=turn.can_pause)
        if verdict.decision == "ask" and answer:  # ADK has one answer for each call.
            verdict = await turn.run.before_tool(call, answer=_EXPIRED, can_pause=False)
        if verdict.decision == "deny":
            return {"error": verdict.reason}
        if verdict.decision == "ask":
            tool_context.request_confirmation(hint=_hint(_QUESTION + verdict.reason, verdict))
            tool_context.actions.skip_summarization = True  # Or the model is called meanwhile.
            return {"error": "The call waits for a person's approval."}

        tool_args.clear()
        tool_args.update(verdict.args)
        running_call.set(RunningCall(turn, verdict, copy.deepcopy(tool_args)))
        return None

    async def after_tool_callback(
        self, *, tool: BaseTool, tool_args: dict[str, Any], tool_context: Context, result: object
    ) -> dict[str, Any] | None:
        if (running := _running_call_of(tool_context)) is None:
            return None
        call_id = running.verdict.permit.call.id
        asked = tool_context.actions.requested_tool_confirmations.get(call_id)
        if asked and running.verdict.is_rewritten:  # ADK shows the arguments of the model.
            asked.hint = _hint(asked.hint, running.verdict)
        text = content.mcp_result_text(result) if _is_mcp(tool) else content.result_text(result)
        images = content.result_images(result)
        return await _review_result(
            running, tool_args, text, images, failed=content.is_failure(result)
        )

    async def on_tool_error_callback(
        self,
        *,
        tool: BaseTool,
        tool_args: dict[str, Any],
        tool_context: Context,
        error: BaseException,
    ) -> dict[str, Any] | None:
        if (running := _running_call_of(tool_context)) is None:
            return None
        if isinstance(error, asyncio.CancelledError):
            await running.turn.close()
            return None
        text = f"{type(error).__name__}: {error}"
        if replacement := await _review_result(running, tool_args, text, failed=True):
            running_call.set(None)  # ADK now calls `after_tool_callback` with it.
        return replacement

    async def after_run_callback(self, *, invocation_context: InvocationContext) -> None:
        await self._invocations.close(invocation_context)

    async def on_run_error_callback(
        self, *, invocation_context: InvocationContext, error: Exception
    ) -> None:
        await self._invocations.close(invocation_context, error)

    def _turn(self, context: InvocationContext) -> Turn:
        return self._invocations.get(context).turn(context)


class _PluginTool(BaseTool):
    def __init__(self, spec: ToolSpec) -> None:
        super().__init__(name=spec.name, description=spec.description)
        self._parameters = spec.parameters

    def _get_declaration(self) -> types.FunctionDeclaration:
        return types.FunctionDeclaration(
            name=self.name, description=self.description, parameters_json_schema=self._parameters
        )

    async def process_llm_request(self, *, tool_context: Context, llm_request: LlmRequest) -> None:
        """Offer nothing: `before_model_callback` does, if the tool is switched on."""

    async def run_async(self, *, args: dict[str, Any], tool_context: Context) -> dict[str, str]:
        if (running := _running_call_of(tool_context)) is None:
            return {"error": "This tool runs only in an app that has the Hookstead plugin."}
        result = await running.turn.run.run_plugin_tool(running.verdict)
        return {"result" if result.status == "success" else "error": result.text}


async def _offer_plugin_tools(run: Run, request: LlmRequest) -> None:
    specs = await run.plugin_tools(request.tools_dict)
    if specs and request.config.response_schema and not request.tools_dict:
        # Some models refuse tools beside a schema, and ADK has prepared this request for none.
        await run.notify("An agent with an output_schema and no tools gets none from the plugins.")
    else:
        request.append_tools([*map(_PluginTool, specs)])


async def _register_plugin_tools(run: Run, agent: LlmAgent, context: Context) -> None:
    """ADK resumes a call before it builds a request, and only to one of the agent's `tools`."""
    tools = await agent.canonical_tools(context)
    own = [tool.name for tool in tools if not isinstance(tool, _PluginTool)]
    missing = [s for s in await run.plugin_tools(own) if all(s.name != t.name for t in tools)]
    agent.tools[:0] = map(_PluginTool, missing)  # Of two with one name, ADK takes the later.


async def _ensure_open(turn: Turn, context: InvocationContext) -> LlmResponse | None:
    """Begin the turn of a sub-agent, or of a run that goes on. Return a refusal if blocked."""
    if turn.is_open:
        return None
    review = await turn.begin(prompt := content.text_of(context.user_content))
    if review.allowed and review.text != prompt:
        await turn.run.warn_unsupported(Feature.EDIT_PROMPT, "this agent has already been given it")
    return None if review.allowed else _refusal(context, review.reason)


async def _warn_ungoverned_tools(run: Run, request: LlmRequest) -> None:
    for entry in request.config.tools or ():
        if isinstance(entry, types.Tool):
            for name in entry.model_fields_set - {"function_declarations"}:
                await run.warn_ungoverned(f"the hosted tool {name}")
    for name, tool in request.tools_dict.items():
        if tool.is_long_running:
            await run.warn_ungoverned(f"a result that the app sends later for {name}")
        if isinstance(tool, AgentTool) and not tool.include_plugins:
            await run.warn_ungoverned(f"the calls of {name}, which has include_plugins=False")
        elif isinstance(tool, AgentTool) and getattr(tool.agent, "mode", None) == "task":
            await run.warn_ungoverned(f"the call that hands a task to {name}")


async def _review_result(
    running: RunningCall,
    args: dict[str, Any],
    text: str,
    images: Sequence[object] = (),
    *,
    failed: bool,
) -> dict[str, Any] | None:
    run, verdict = running.turn.run, running.verdict
    if args != running.args:
        name = verdict.permit.call.name
        await run.warn_ungoverned(f"the change that a later callback makes to a call of {name}")
    replacement = await run.after_tool(verdict, text, images, failed=failed)
    return None if replacement is None else {"error" if failed else "result": replacement}


def _running_call_of(context: Context) -> RunningCall | None:
    running = running_call.get()
    if running and running.verdict.permit.call.id == context.function_call_id:
        return running
    return None


def _call(id: str | None, name: str | None, args: Any, tool: BaseTool | None) -> Call:
    detected = _AGENT if isinstance(tool, AgentTool) else _MCP if _is_mcp(tool) else None
    # Reading the schema is slow, so skip it for a call with a single argument.
    declared = _declared(tool) if tool and len(args or ()) > 1 else None
    return Call(id or "", name or "", dict(args or {}), detected, declared)


def _declared(tool: BaseTool) -> list[str]:
    declaration = tool._get_declaration() or types.FunctionDeclaration()
    if declaration.parameters:
        return [*(declaration.parameters.properties or ())]
    return [*(declaration.parameters_json_schema or {}).get("properties", ())]


def _is_mcp(tool: BaseTool | None) -> bool:
    return hasattr(tool, "raw_mcp_tool")  # The class cannot be imported without the MCP SDK.


def _is_streamed(context: InvocationContext) -> bool:
    return bool(context.run_config and context.run_config.streaming_mode.name == "SSE")


def _hint(reason: str, verdict: Verdict) -> str:
    return f"{reason}\n{verdict.permit.call.name}({json.dumps(verdict.args, ensure_ascii=False)})"


def _was_our_question(context: Context) -> bool:
    id = context.function_call_id or ""
    asked = (event.actions.requested_tool_confirmations.get(id) for event in context.session.events)
    return any(each.hint.startswith(_QUESTION) for each in asked if each)


def _refusal(context: InvocationContext, reason: str) -> LlmResponse:
    if isinstance(context.agent, LlmAgent) and context.agent.output_schema:  # Text would not parse.
        return LlmResponse(error_code="BLOCKED", error_message=reason)
    return LlmResponse(content=content.message("model", reason))
