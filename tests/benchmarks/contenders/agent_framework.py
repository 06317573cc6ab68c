"""Microsoft Agent Framework. Its hooks are middleware, around the model and around the tool."""

import json

import agent_framework as af

from ..workload import ANSWER, HOOKS, PROMPT, Contender, add, hook_calls, next_call


class Scripted(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    async def _inner_get_response(self, *, messages, **_):
        if call := next_call(messages):
            content = af.Content.from_function_call(call[0], "add", arguments=json.dumps(call[1]))
        else:
            content = af.Content.from_text(ANSWER)
        return af.ChatResponse(messages=[af.Message("assistant", [content])])


class AroundModel(af.ChatMiddleware):
    async def process(self, context, call_next):
        hook_calls["before_model"] += 1
        await call_next()
        hook_calls["after_model"] += 1


class AroundTool(af.FunctionMiddleware):
    async def process(self, context, call_next):
        hook_calls["before_tool"] += 1
        await call_next()
        hook_calls["after_tool"] += 1


class AgentFramework(Contender):
    async def open(self):
        own = [kind() for kind in (AroundModel, AroundTool) for _ in range(HOOKS)]
        middleware = [self.govern()] if self.govern else own
        self.agent = af.Agent(Scripted(), name="adder", tools=[add], middleware=middleware)

    async def turn(self):
        self.messages.append(af.Message("user", [PROMPT]))
        return await self.agent.run(self.messages)

    def read(self, result):
        self.messages += result.messages
        contents = [content for message in result.messages for content in message.contents]
        return result.text, [each.result for each in contents if each.type == "function_result"]
