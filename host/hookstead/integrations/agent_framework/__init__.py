"""The plugins in Microsoft Agent Framework: `Agent(middleware=[Hookstead()])`."""

from collections.abc import AsyncIterator, Iterable
from typing import Any, Unpack, cast

from hookstead import ToolSpec
from hookstead.adapters import ToolMap

from .._framework import Framework, importing
from .._governor import Governor, Options
from .._run import Run

with importing("agent-framework-core"):
    from agent_framework import (
        AgentContext,
        AgentMiddleware,
        AgentResponse,
        AgentResponseUpdate,
        ChatMiddlewareLayer,
        FunctionInvocationLayer,
        FunctionTool,
        Message,
        ResponseStream,
        ToolApprovalMiddleware,
        add_usage_details,
        normalize_tools,
    )

    from ._calls import Calls, Next, calling_run
    from ._steps import Steps, as_stream, text_of, with_text

__all__ = ["Hookstead"]

_FRAMEWORK = Framework(
    name="agent-framework",
    tools={
        "run_shell": ToolMap("shell"),
        "file_access_read": ToolMap("read", path="file_name"),
        "file_access_read_lines": ToolMap("read", path="file_name"),
        "file_access_write": ToolMap("write", path="file_name"),
        "file_access_delete": ToolMap("write", path="file_name"),
        "file_access_replace": ToolMap("edit", path="file_name"),
        "file_access_replace_lines": ToolMap("edit", path="file_name"),
        "file_access_ls": ToolMap("search", path="directory"),
        "file_access_grep": ToolMap("search", path="directory"),
    },
    how_to_pause="Pass `session=` to `run`. An agent that is used as a tool can never pause.",
)

_Stream = ResponseStream[AgentResponseUpdate, AgentResponse[Any]]


class Hookstead(AgentMiddleware):
    """Puts an Agent Framework agent under the plugins. It goes in the agent's `middleware`.

    A run's `middleware` works too, but a chat client ignores it. A call is judged after the other
    middleware has changed it, and after the tool's own `approval_mode` has asked. If the plugins
    then rewrite it or ask, the run pauses again.

    In a stream, an answer's replacement follows it, with `merge_mode="replace"`. After an answer is
    sent back, the response has only the last attempt's messages. The framework raises an error if a
    plugin's tool has the name of one from a context provider, or from an MCP server that is not yet
    connected.

    It knows the kinds of `run_shell`, any tool with `kind="shell"`, the `file_access_*` tools,
    `agent.as_tool()`, and a local MCP server's tools. Pass the file store's folder as `cwd`.
    """

    def __init__(self, **options: Unpack[Options]) -> None:
        self._governor = Governor(_FRAMEWORK, **options)

    async def process(self, context: AgentContext, call_next: Next) -> None:
        session, parent = context.session, calling_run.get()
        run = Run(
            self._governor, session.session_id if session else None, context.agent.name, parent
        )
        turn = _Turn(run, context, call_next, can_pause=session is not None and parent is None)
        try:
            if (reason := await turn.begin()) is not None:
                refusal: AgentResponse[Any] = AgentResponse(messages=Message("assistant", [reason]))
                context.result = as_stream(refusal) if context.stream else refusal
            elif context.stream:
                context.result = await turn.stream()
                return  # The stream closes the run.
            else:
                context.result = await turn.respond()
        except BaseException as error:
            await run.close(error)
            raise
        await run.close()


class _Turn:
    """One `Agent.run`, with as many attempts as it takes for the plugins to accept the answer."""

    def __init__(
        self, run: Run, context: AgentContext, call_next: Next, *, can_pause: bool
    ) -> None:
        self._run, self._context, self._call_next = run, context, call_next
        self._steps = Steps(run, _FRAMEWORK, Hookstead)
        self._calls = Calls(run, _FRAMEWORK, can_pause)
        self._response: AgentResponse[Any] = AgentResponse()

    async def begin(self) -> str | None:
        """Submit the new messages, and attach to the run. Return the reason if they are blocked."""
        context, run = self._context, self._run
        earlier, new = (
            ([], context.messages) if context.session else _split_history(context.messages)
        )
        contents = [content for message in new for content in message.contents]
        is_resumed = any(
            c.type in ("function_approval_response", "function_result") for c in contents
        )
        for content in contents:
            if content.type == "function_approval_response" and not content.approved:
                call = content.function_call or content
                await run.refuse(call.id or "")  # No middleware is called for it.

        if (prompt := text_of(new)) or not is_resumed:
            review = await run.begin(prompt)
            if not review.allowed:
                return review.reason
            if review.text != prompt:
                context.messages = [*earlier, *with_text(new, review.text, "user")]
        await self._attach()
        return None

    async def respond(self) -> AgentResponse[Any] | None:
        while True:
            await self._call_next()
            if not isinstance(self._context.result, AgentResponse):
                return None  # A later middleware has ended the run.
            if not await self._is_sent_back(self._context.result):
                return self._response

    async def stream(self) -> _Stream:
        await self._call_next()  # Not lazily, or the hooks that later middleware adds are lost.
        updates = self._updates(cast("_Stream | None", self._context.result))
        return ResponseStream(updates, finalizer=lambda _: self._response)

    async def _updates(self, stream: _Stream | None) -> AsyncIterator[AgentResponseUpdate]:
        try:
            while stream is not None:
                async with stream:
                    async for update in stream:
                        yield update
                    response = await stream.get_final_response()
                if not await self._is_sent_back(response):
                    break
                await self._call_next()
                stream = cast("_Stream | None", self._context.result)
        except BaseException as error:
            await self._run.close(error)
            raise
        await self._run.close()

    async def _is_sent_back(self, response: AgentResponse[Any]) -> bool:
        """Take an attempt's response. If the plugins want another, prepare its messages."""
        if spent := self._response.usage_details:
            response.usage_details = add_usage_details(spent, response.usage_details)
        self._response, context = response, self._context
        if response.user_input_requests:  # The turn's rules must hold when the app goes on.
            await self._run.keep_turn()
        if (feedback := self._steps.take_feedback()) is None:
            return False
        history = [] if context.session else [*context.messages, *response.messages]
        context.messages = [*history, Message("user", [feedback])]
        return True

    async def _attach(self) -> None:
        """Add this run's middleware and tools, in place of any from an outer middleware's loop."""
        context, client = self._context, getattr(self._context.agent, "client", None)
        if not (
            isinstance(client, ChatMiddlewareLayer) and isinstance(client, FunctionInvocationLayer)
        ):
            await self._run.warn_ungoverned(
                f"the model and the tools of {type(context.agent).__name__}"
            )
        own = getattr(context.agent, "middleware", None) or ()
        if any(isinstance(each, ToolApprovalMiddleware) for each in own):
            await self._run.notify(
                "The rules of a ToolApprovalMiddleware also answer the plugins' questions. "
                "To have a person answer each one, give the host an approver."
            )

        # Last, so that a call is judged after other middleware has changed it.
        given = context.client_kwargs.get("middleware", ())
        others = [each for each in given if not isinstance(each, Steps | Calls)]
        context.client_kwargs["middleware"] = [*others, self._steps, self._calls]

        options = dict(context.options or {})
        for_run = options.pop("tools", None) if context.tools is None else context.tools
        tools = [tool for tool in normalize_tools(for_run) if not isinstance(tool, _PluginTool)]
        if specs := await self._run.plugin_tools(_tool_names(context.agent, tools)):
            context.tools, context.options = [*tools, *map(_PluginTool, specs)], options


class _PluginTool(FunctionTool):
    def __init__(self, spec: ToolSpec) -> None:
        super().__init__(
            name=spec.name,
            description=spec.description,
            input_model=dict(spec.parameters),
            func=self._refuse,  # `Calls` runs it. With no function, it would be left to the app.
        )

    def _refuse(self, **args: object) -> str:
        raise RuntimeError("This tool runs only under the Hookstead middleware.")


def _split_history(messages: list[Message]) -> tuple[list[Message], list[Message]]:
    """An app without a session passes the whole history. What is new comes after the last reply."""
    start = len(messages)
    while start and messages[start - 1].role != "assistant":
        start -= 1
    return messages[:start], messages[start:]


def _tool_names(agent: object, for_run: Iterable[object]) -> list[str]:
    own = getattr(agent, "default_options", {}).get("tools") or ()
    tools = [*own, *getattr(agent, "mcp_tools", ()), *for_run]
    functions = [each for tool in tools for each in getattr(tool, "functions", [tool])]
    return [each.name for each in functions if isinstance(each, FunctionTool)]
