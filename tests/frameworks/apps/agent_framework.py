import asyncio
import json

import agent_framework as af

from apps import CACHED, MODEL, READ, WRITTEN, App, Outcome
from hookstead.integrations import agent_framework

USAGE = {
    "input_token_count": READ,
    "output_token_count": WRITTEN,
    "cache_read_input_token_count": CACHED,
}


class Scripted(af.FunctionInvocationLayer, af.ChatMiddlewareLayer, af.BaseChatClient):
    def __init__(self, script):
        super().__init__()
        self.script, self.model = script, MODEL

    def _inner_get_response(self, *, messages, stream, options, **kwargs):
        async def whole():
            message = af.Message("assistant", self._reply(messages, options))
            return af.ChatResponse(messages=[message], usage_details=USAGE)

        async def updates():
            for content in self._reply(messages, options):
                yield af.ChatResponseUpdate(role="assistant", contents=[content])
            yield af.ChatResponseUpdate(role="assistant", contents=[af.Content.from_usage(USAGE)])

        return self._build_response_stream(updates()) if stream else whole()

    def _reply(self, messages, options):
        contents = [content for message in messages for content in message.contents]
        # A provider refuses a history in which calls and results do not pair up.
        calls, results = (
            sorted(content.call_id for content in contents if content.type == kind)
            for kind in ("function_call", "function_result")
        )
        assert calls == results
        history = [content.to_dict() for content in contents]
        names = [getattr(tool, "name", tool) for tool in options.get("tools") or ()]
        reply = self.script.answer(f"{options.get('instructions')}\n{history}", names)
        if isinstance(reply, str):
            return [af.Content.from_text(reply)]
        return [
            af.Content.from_function_call(call.id, call.name, arguments=json.dumps(call.args))
            for call in reply
        ]


class Example(App):
    framework = agent_framework._FRAMEWORK
    modes = ("async", "stream")

    def __init__(self, script, tools, /, *, before=(), after=(), agent=None, **options):
        super().__init__(script, tools, **options)
        middleware = [*before, agent_framework.Hookstead(**self.options), *after]
        settings = {"name": "main", "tools": tools, "middleware": middleware} | (agent or {})
        self.agent, self.sessions = af.Agent(Scripted(script), **settings), {}

    @staticmethod
    def result_with(text, image):
        return [af.Content.from_text(text), af.Content.from_data(image.data, image.media_type)]

    def run(self, prompt="Go.", *, session="one", mode="async"):
        return asyncio.run(self.send(prompt, session, mode))

    def resume(self, outcome, approved, reason=""):
        response, *place = outcome.state
        answers = [r.to_function_approval_response(approved) for r in response.user_input_requests]
        return asyncio.run(self.send(af.Message("user", answers), *place))

    async def send(self, messages, id="one", mode="async"):
        session = self.sessions.setdefault(id, af.AgentSession(session_id=id))
        session = session if self.can_pause else None
        if mode == "stream":
            stream = self.agent.run(messages, session=session, stream=True)
            self.streamed = [update.text async for update in stream]
            response = await stream.get_final_response()
        else:
            response = await self.agent.run(messages, session=session)
        questions = [
            f"{request.additional_properties.get('reason')} {request.function_call.arguments}"
            for request in response.user_input_requests
        ]
        return Outcome(response.text, questions, (response, id, mode))
