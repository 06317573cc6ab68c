"""LangChain's agent on LangGraph. Middleware that wraps is faster than the kind that adds nodes."""

import contextlib

from langchain.agents import create_agent
from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from ..workload import ANSWER, HOOKS, MESSAGES, PROMPT, Contender, add, hook_calls, next_call, serve


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **_):
        return self

    def _generate(self, messages, *_, **__):
        if call := next_call(messages):
            reply = AIMessage("", tool_calls=[{"id": call[0], "name": "add", "args": call[1]}])
        else:
            reply = AIMessage(ANSWER)
        return ChatResult(generations=[ChatGeneration(message=reply)])

    async def _agenerate(self, messages, *_, **__):
        """The inherited one would cost a hop to a thread."""
        return self._generate(messages)


class Middleware(AgentMiddleware):
    @property
    def name(self):
        return f"middleware{id(self)}"  # Two with one name are refused.

    async def awrap_model_call(self, request, handler):
        hook_calls["before_model"] += 1
        response = await handler(request)
        hook_calls["after_model"] += 1
        return response

    async def awrap_tool_call(self, request, handler):
        hook_calls["before_tool"] += 1
        result = await handler(request)
        hook_calls["after_tool"] += 1
        return result


class LangChain(Contender):
    async def open(self):
        self._stack, saver = contextlib.AsyncExitStack(), None
        if self.database:
            # Only the peer's own environment has this package.
            from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

            connecting = AsyncSqliteSaver.from_conn_string(str(self.database))
            saver = await self._stack.enter_async_context(connecting)
        middleware = [self.govern()] if self.govern else [Middleware() for _ in range(HOOKS)]
        self.agent = create_agent(Scripted(), [add], middleware=middleware, checkpointer=saver)

    async def close(self):
        await self._stack.aclose()

    async def turn(self):
        config = {"configurable": {"thread_id": self.thread}} if self.database else None
        state = {"messages": [*self.messages, HumanMessage(PROMPT)]}
        return await self.agent.ainvoke(state, config)

    def read(self, result):
        if not self.database:
            self.messages = result["messages"]
        latest = result["messages"][-MESSAGES:]
        return latest[-1].content, [m.content for m in latest if isinstance(m, ToolMessage)]


if __name__ == "__main__":
    serve(LangChain)
