import asyncio
import json
from typing import Any

from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.messages.content import create_image_block, create_text_block
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from hookstead.integrations.langchain import _FRAMEWORK, Hookstead

from . import CACHED, MODEL, READ, WRITTEN, App, Outcome

USAGE = {
    "input_tokens": READ,
    "output_tokens": WRITTEN,
    "total_tokens": READ + WRITTEN,
    "input_token_details": {"cache_read": CACHED},
}


class Scripted(BaseChatModel):
    script: Any
    model: str = MODEL

    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **options):
        return self.bind(tools=[getattr(tool, "name", tool) for tool in tools])

    def _generate(self, messages, stop=None, run_manager=None, tools=(), **options):
        parts = (part for each in messages for part in (each.content, _calls(each)))
        reply = self.script.answer("\n".join(map(str, parts)), tools)
        if isinstance(reply, list):
            calls = [{"id": call.id, "name": call.name, "args": call.args} for call in reply]
            reply = AIMessage("", tool_calls=calls)
        message = AIMessage(reply) if isinstance(reply, str) else reply
        message.usage_metadata = USAGE
        return ChatResult(generations=[ChatGeneration(message=message)])


def _calls(message):
    return getattr(message, "tool_calls", "")


class Example(App):
    """`before` and `after` are other middleware, and `agent` has arguments for `create_agent`."""

    framework = _FRAMEWORK

    def __init__(self, script, own_tools, *, before=(), after=(), agent=None, **options):
        super().__init__(script, own_tools, can_pause=options.pop("can_pause", True))
        arguments = {"checkpointer": InMemorySaver() if self.can_pause else None, **(agent or {})}
        middleware = [*before, Hookstead(**options), *after]
        self.agent = create_agent(
            Scripted(script=script), own_tools, middleware=middleware, **arguments
        )

    @staticmethod
    def result_with(text, image):
        return [
            create_text_block(text),
            create_image_block(base64=image.to_base64(), mime_type=image.media_type),
        ]

    def run(self, prompt="Go.", *, session="one", mode="async"):
        return self.send({"messages": [("user", prompt)]}, session, mode)

    def resume(self, outcome, approved, reason=""):
        answer = {"type": "approve"} if approved else {"type": "reject", "message": reason}
        return self.answer(outcome, answer)

    def answer(self, outcome, answer):
        ids, session, mode = outcome.state
        return self.send(Command(resume=dict.fromkeys(ids, answer)), session, mode)

    def send(self, input, session="one", mode="async"):
        config = {"configurable": {"thread_id": session}}
        if mode == "sync":
            self.output = self.agent.invoke(input, config)
        else:
            run = self._stream if mode == "stream" else self.agent.ainvoke
            self.output = asyncio.run(run(input, config))
        paused = self.output.get("__interrupt__", ())
        questions = [json.dumps(each.value) for each in paused]
        state = [each.id for each in paused], session, mode
        return Outcome(self.output["messages"][-1].text, questions, state)

    async def _stream(self, input, config):
        output, paused = {}, []
        modes = ["messages", "updates", "values"]
        async for mode, chunk in self.agent.astream(input, config, stream_mode=modes):
            if mode == "values":
                output = chunk
            elif mode == "updates":
                paused += chunk.get("__interrupt__", ())
        return {**output, "__interrupt__": paused}
