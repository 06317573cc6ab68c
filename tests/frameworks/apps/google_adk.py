import asyncio
import warnings
from typing import Any

from google.adk.agents import LlmAgent, RunConfig
from google.adk.agents.run_config import StreamingMode
from google.adk.apps import App as AdkApp
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.adk.tools import AgentTool
from google.genai import types

from apps import CACHED, MODEL, READ, WRITTEN, App, Call, Outcome, Script
from hookstead.integrations import google_adk

USAGE = types.GenerateContentResponseUsageMetadata(
    prompt_token_count=READ,
    cached_content_token_count=CACHED,
    candidates_token_count=WRITTEN - 2,
    thoughts_token_count=2,
    total_token_count=READ + WRITTEN,
)


class Scripted(BaseLlm):
    model: str = MODEL
    script: Any

    async def generate_content_async(self, llm_request, stream=False):
        history = [content.model_dump(exclude_none=True) for content in llm_request.contents]
        text = f"{llm_request.config.system_instruction}\n{history}"
        reply = self.script.answer(text, llm_request.tools_dict)
        if isinstance(reply, str):
            parts = [types.Part(text=reply)]
        else:  # Like Gemini, it gives its calls no ids.
            parts = [types.Part.from_function_call(name=c.name, args=c.args) for c in reply]
        if stream:
            for part in parts:
                chunk = types.Content(role="model", parts=[part.model_copy(deep=True)])
                yield LlmResponse(content=chunk, partial=True, usage_metadata=USAGE)
        yield LlmResponse(content=types.Content(role="model", parts=parts), usage_metadata=USAGE)


class Example(App):
    framework = google_adk._FRAMEWORK

    def __init__(self, script, tools, /, *, root=None, before=(), after=(), **options):
        super().__init__(script, tools, **options)
        # ADK's `AgentTool` passes that argument itself.
        warnings.filterwarnings("ignore", "The `plugins` argument is deprecated")
        root = root or LlmAgent(name="main", model=Scripted(script=script), tools=tools)
        if not self.can_pause:
            (outer := Script()).play(Call("main", {"request": "Go."}))
            root = LlmAgent(name="outer", model=Scripted(script=outer), tools=[AgentTool(root)])
        self.plugin = google_adk.Hookstead(**self.options)
        self.runner = Runner(
            app=AdkApp(name="app", root_agent=root, plugins=[*before, self.plugin, *after]),
            session_service=InMemorySessionService(),
            auto_create_session=True,
        )

    @staticmethod
    def result_with(text, image):
        return {
            "text": text,
            "parts": [types.Part.from_bytes(data=image.data, mime_type=image.media_type)],
        }

    def run(self, prompt="Go.", *, session="one", mode="async", user="ann"):
        return self._send([types.Part(text=prompt)], session, mode, user)

    def resume(self, outcome, approved, reason=""):
        questions, place, _ = outcome.state
        answer = {"confirmed": approved, "payload": reason}
        responses = [
            types.FunctionResponse(id=q.id, name=q.name, response=answer) for q in questions
        ]
        return self._send([types.Part(function_response=each) for each in responses], *place)

    async def events(self, parts, session="one", mode="async", user="ann"):
        arguments = _arguments(parts, session, mode, user)
        return [event async for event in self.runner.run_async(**arguments)]

    def _send(self, parts, session, mode, user):
        place = session, mode, user
        if mode == "sync":
            events = [*self.runner.run(**_arguments(parts, *place))]
        else:
            events = asyncio.run(self.events(parts, *place))
        calls = [call for event in events for call in event.get_function_calls()]
        questions = [call for call in calls if call.name == "adk_request_confirmation"]
        last = events[-1]
        text = "".join(part.text or "" for part in last.content.parts) if last.content else ""
        hints = [question.args["toolConfirmation"]["hint"] for question in questions]
        return Outcome(text or last.error_message or "", hints, (questions, place, events))


def _arguments(parts, session, mode, user):
    streaming = StreamingMode.SSE if mode == "stream" else StreamingMode.NONE
    return {
        "user_id": user,
        "session_id": session,
        "new_message": types.Content(role="user", parts=parts),
        "run_config": RunConfig(streaming_mode=streaming),
    }
