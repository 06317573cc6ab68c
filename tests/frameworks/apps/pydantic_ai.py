import asyncio
import contextlib
import dataclasses
import json

from pydantic_ai import Agent, DeferredToolRequests, DeferredToolResults, ToolDenied
from pydantic_ai.messages import BinaryImage, ModelResponse, TextPart, ToolCallPart, ToolReturn
from pydantic_ai.models.function import DeltaToolCall, FunctionModel
from pydantic_ai.usage import RequestUsage

from hookstead.integrations.pydantic_ai import _FRAMEWORK, Hookstead

from . import CACHED, MODEL, READ, WRITTEN, App, Outcome

USAGE = RequestUsage(input_tokens=READ, output_tokens=WRITTEN, cache_read_tokens=CACHED)


class Scripted(FunctionModel):
    @contextlib.asynccontextmanager
    async def request_stream(self, *args, **options):
        async with super().request_stream(*args, **options) as response:
            get = response.get  # A stream function has no way to give its own counts.
            response.get = lambda: dataclasses.replace(get(), usage=USAGE)
            yield response


def scripted(script):
    def reply(messages, info):
        said = [str(getattr(part, "content", "")) for each in messages for part in each.parts]
        tools = [tool.name for tool in info.function_tools]
        return script.answer("\n".join([info.instructions or "", *said]), tools)

    async def respond(messages, info):
        if isinstance(calls := reply(messages, info), str):
            return ModelResponse([TextPart(calls)], usage=USAGE)
        return ModelResponse(
            [ToolCallPart(call.name, call.args, call.id) for call in calls], usage=USAGE
        )

    async def stream(messages, info):
        if isinstance(calls := reply(messages, info), str):
            yield calls
            return
        for index, call in enumerate(calls):
            yield {index: DeltaToolCall(call.name, json.dumps(call.args), tool_call_id=call.id)}

    return Scripted(respond, stream_function=stream, model_name=MODEL)


class Example(App):
    framework = _FRAMEWORK

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self.agent = Agent(
            scripted(self.script),
            tools=self.tools,
            output_type=[str, DeferredToolRequests] if self.can_pause else str,
            capabilities=[Hookstead(**self.options)],
        )
        self.histories = {}

    @staticmethod
    def result_with(text, image):
        picture = BinaryImage(image.data, media_type=image.media_type)
        return ToolReturn([text, picture], content=[picture])

    def run(self, prompt="Go.", *, session="one", mode="async", **more):
        more |= {"conversation_id": session, "message_history": self.histories.get(session)}

        async def streamed():
            async with self.agent.run_stream(prompt, **more) as result:
                output = await result.get_output()
            return output, result

        if mode == "stream":
            output, result = asyncio.run(streamed())
        elif mode == "sync":
            with asyncio.Runner() as runner:  # run_sync would leave a loop of its own open.
                runner.get_loop()
                output = (result := self.agent.run_sync(prompt, **more)).output
        else:
            output = (result := asyncio.run(self.agent.run(prompt, **more))).output

        self.histories[session] = result.all_messages()
        if isinstance(output, str):
            return Outcome(output)
        questions = [str(output.metadata[call.tool_call_id]) for call in output.approvals]
        return Outcome(questions=questions, state=(session, mode, output))

    def resume(self, outcome, approved, reason=""):
        session, mode, requests = outcome.state
        answers = {call.tool_call_id: approved or ToolDenied(reason) for call in requests.approvals}
        results = DeferredToolResults(approvals=answers)
        return self.run(None, session=session, mode=mode, deferred_tool_results=results)
