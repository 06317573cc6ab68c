"""The middleware for the model calls of one Agent Framework run."""

import copy
from collections.abc import AsyncIterator, Iterable, Sequence
from typing import Any, cast
from uuid import uuid4

from agent_framework import (
    AgentResponse,
    ChatContext,
    ChatMiddleware,
    ChatResponse,
    ChatResponseUpdate,
    Content,
    FunctionTool,
    Message,
    ResponseStream,
)

from hookstead import Usage
from hookstead.adapters import Feature

from .._calls import Call
from .._framework import Framework
from .._run import Run
from ._calls import Next, agent_behind, map_of

_Stream = ResponseStream[ChatResponseUpdate, ChatResponse[Any]]


class Steps(ChatMiddleware):
    def __init__(self, run: Run, framework: Framework, agent_middleware: type) -> None:
        """An agent that has middleware of the class `agent_middleware` needs no warning."""
        self._run, self._framework, self._agent_middleware = run, framework, agent_middleware
        self._feedback: str | None = None
        self._added = ""
        self._has_ended = False
        self._model: str | None = None

    def take_feedback(self) -> str | None:
        """Return why the last answer is to be sent back, if it is."""
        feedback, self._feedback = self._feedback, None
        return feedback

    async def process(self, context: ChatContext, call_next: Next) -> None:
        options = context.options = cast("dict[str, Any]", context.options or {})
        if (reason := await self._before_step(context.messages, options)) is not None:
            refusal: ChatResponse[Any] = ChatResponse(messages=[Message("assistant", [reason])])
            context.result = as_stream(refusal) if context.stream else refusal
            return

        self._model = options.get("model") or getattr(context.client, "model", None)
        await call_next()
        if isinstance(context.result, ResponseStream):
            context.result = self._reviewed_stream(context.result, options)
        elif context.result is not None:
            context.result = await self._review(context.result, options)

    async def _before_step(
        self, messages: Sequence[Message], options: dict[str, Any]
    ) -> str | None:
        """Add the step's instructions, or return why it is blocked."""
        if self._has_ended:
            # A later middleware runs the agent again, and a turn's rules must hold.
            prompt = text_of([message for message in messages if message.role == "user"][-1:])
            if not (review := await self._run.begin(prompt)).allowed:
                return review.reason
        review = await self._run.before_step()
        self._has_ended = not review.allowed
        if not review.allowed:
            return review.reason
        self._set_instructions(options, "\n\n".join(review.instructions))
        await self._warn_ungoverned_tools(options.get("tools") or ())
        return None

    def _set_instructions(self, options: dict[str, Any], text: str) -> None:
        """Replace the last step's instructions in `options`, which the tool loop reuses."""
        last, self._added = self._added, f"\n\n{text}" if text else ""
        if not (last or text):
            return
        own = options.get("instructions") or ""
        if isinstance(own, str):
            options["instructions"] = own.replace(last, "", 1) + self._added
        else:  # Some providers take a list of blocks.
            blocks = [*own] if isinstance(own, Sequence) else [own]
            kept = [block for block in blocks if block != last]
            options["instructions"] = [*kept, self._added] if text else kept

    async def _warn_ungoverned_tools(self, tools: Iterable[object]) -> None:
        for tool in tools:
            if not isinstance(tool, FunctionTool):
                name = tool.get("type", [*tool]) if isinstance(tool, dict) else type(tool).__name__
                await self._run.warn_ungoverned(f"the hosted tool {name}")
            elif tool.declaration_only:
                await self._run.warn_ungoverned(f"{tool.name}, which the app runs itself")
            elif (agent := agent_behind(tool)) and not any(
                isinstance(each, self._agent_middleware) for each in agent.middleware or ()
            ):
                await self._run.notify(
                    f"No plugin judges the calls of the agent {tool.name}. "
                    "Add Hookstead() to its middleware too."
                )

    def _reviewed_stream(self, stream: _Stream, options: dict[str, Any]) -> _Stream:
        reviewed: list[ChatResponse[Any]] = []

        async def updates() -> AsyncIterator[ChatResponseUpdate]:
            async with stream:
                async for update in stream:
                    yield update
                response = await stream.get_final_response()
            reviewed.append(final := await self._review(response, options))
            if final is not response:
                await self._run.warn_unsupported(
                    Feature.EDIT_ANSWER, "a stream has shown the original"
                )
                contents = final.messages[-1].contents
                yield ChatResponseUpdate(role="assistant", contents=contents, merge_mode="replace")

        return ResponseStream(updates(), finalizer=lambda _: reviewed[0])

    async def _review(
        self, response: ChatResponse[Any], options: dict[str, Any]
    ) -> ChatResponse[Any]:
        """Return the response itself, unless the plugins change it."""
        if response.continuation_token is not None:
            return response  # It is being written in the background. The app will ask again.
        tools = {getattr(tool, "name", None): tool for tool in options.get("tools") or ()}
        contents = [content for message in response.messages for content in message.contents]
        calls = [
            self._call(each, tools.get(each.name)) for each in contents if _is_local_call(each)
        ]
        is_final = not (calls or any(each.user_input_request for each in contents))

        text = text_of(response.messages, "assistant")
        review = await self._run.after_step(
            text,
            calls,
            is_final=is_final,
            usage=_usage(response),
            model=response.model or self._model,
        )
        self._has_ended = review.decision == "deny" or (review.allowed and is_final)
        if review.decision == "deny":
            return _replaced(response, [Message("assistant", [review.reason])])
        if review.decision == "retry" and is_final:
            self._feedback = review.reason
        if review.text == text:
            return response
        return _replaced(response, with_text(response.messages, review.text, "assistant"))

    def _call(self, content: Content, tool: object) -> Call:
        # The framework would give it this id later. A provider's `call_id` need not be unique.
        content.id = content.id or f"af-call-{uuid4().hex}"
        args = content.parse_arguments() or {}
        return Call(content.id, content.name or "", args, map_of(tool, self._framework))


def text_of(messages: Iterable[Message], role: str = "user") -> str:
    return "\n".join(filter(None, (message.text for message in messages if message.role == role)))


def with_text(messages: Iterable[Message], text: str, role: str) -> list[Message]:
    """Return copies in which `role` says only `text`. Calls, reasoning and media stay."""
    copies = [*map(copy.copy, messages)]
    own = [message for message in copies if message.role == role]
    if not own:
        return [*copies, Message(role, [text])]
    for message in own:
        message.contents = [content for content in message.contents if content.type != "text"]
    place = sum(content.type == "text_reasoning" for content in own[-1].contents)
    own[-1].contents.insert(place, Content.from_text(text))
    return [message for message in copies if message.contents]


def as_stream(response: ChatResponse[Any] | AgentResponse[Any]) -> ResponseStream[Any, Any]:
    async def updates() -> AsyncIterator[object]:
        for update in response.to_updates():
            yield update

    return ResponseStream(updates(), finalizer=lambda _: response)


def _usage(response: ChatResponse[Any]) -> Usage:
    used = response.usage_details or {}
    return Usage(
        used.get("input_token_count") or 0,
        used.get("output_token_count") or 0,
        used.get("cache_read_input_token_count") or 0,
    )


def _is_local_call(content: Content) -> bool:
    return content.type == "function_call" and not (content.informational_only or content.hosted)


def _replaced(response: ChatResponse[Any], messages: list[Message]) -> ChatResponse[Any]:
    """Build a new response, since the original may have cached a value parsed from its text."""
    return ChatResponse(
        messages=messages,
        response_id=response.response_id,
        conversation_id=response.conversation_id,
        model=response.model,
        created_at=response.created_at,
        finish_reason=response.finish_reason,
        usage_details=response.usage_details,
        additional_properties=response.additional_properties,
    )
