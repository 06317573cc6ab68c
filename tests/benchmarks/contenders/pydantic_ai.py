"""pydantic-ai. All the hooks share one `Hooks` capability, which is faster than ten of them."""

from pydantic_ai import Agent
from pydantic_ai.capabilities import Hooks
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import FunctionModel
from pydantic_ai.usage import RequestUsage

from ..workload import ANSWER, HOOKS, PROMPT, Contender, add, hook_calls, next_call, serve


async def scripted(messages, info):
    if call := next_call(messages):
        part = ToolCallPart("add", args=call[1], tool_call_id=call[0])
    else:
        part = TextPart(ANSWER)
    # With no usage given, `FunctionModel` would spend time on estimating it.
    return ModelResponse([part], usage=RequestUsage(input_tokens=1, output_tokens=1))


def register(hooks):
    @hooks.on.before_model_request
    async def before_model(context, request):
        hook_calls["before_model"] += 1
        return request

    @hooks.on.after_model_request
    async def after_model(context, *, request_context, response):
        hook_calls["after_model"] += 1
        return response

    @hooks.on.before_tool_execute
    async def before_tool(context, *, call, tool_def, args):
        hook_calls["before_tool"] += 1
        return args

    @hooks.on.after_tool_execute
    async def after_tool(context, *, call, tool_def, args, result):
        hook_calls["after_tool"] += 1
        return result


class PydanticAI(Contender):
    async def open(self):
        hooks = Hooks()
        for _ in range(HOOKS):
            register(hooks)
        hooks = self.govern() if self.govern else hooks
        self.agent = Agent(FunctionModel(scripted), name="adder", tools=[add], capabilities=[hooks])

    async def turn(self):
        return await self.agent.run(PROMPT, message_history=self.messages)

    def read(self, result):
        self.messages = result.all_messages()
        parts = [part for message in result.new_messages() for part in message.parts]
        return result.output, [part.content for part in parts if isinstance(part, ToolReturnPart)]


if __name__ == "__main__":
    serve(PydanticAI)
