"""Google ADK. The hooks are the agent's callbacks: a plugin is called at every other point too."""

from google.adk.agents import LlmAgent
from google.adk.apps import App
from google.adk.models import BaseLlm, LlmResponse
from google.adk.runners import Runner
from google.adk.sessions import InMemorySessionService
from google.genai import types

from ..workload import ANSWER, HOOKS, PROMPT, Contender, add, hook_calls, next_call

POINTS = ("before_model", "after_model", "before_tool", "after_tool")


class Scripted(BaseLlm):
    model: str = "scripted"

    async def generate_content_async(self, llm_request, stream=False):
        if call := next_call(llm_request.contents):
            part = types.Part(
                function_call=types.FunctionCall(id=call[0], name="add", args=call[1])
            )
        else:
            part = types.Part(text=ANSWER)
        # With no usage given, ADK would log a warning at each step.
        usage = types.GenerateContentResponseUsageMetadata(
            prompt_token_count=1, candidates_token_count=1
        )
        yield LlmResponse(content=types.Content(role="model", parts=[part]), usage_metadata=usage)


def hook_at(point):
    async def hook(**_):
        hook_calls[point] += 1

    return hook


class GoogleADK(Contender):
    """Its session service keeps the history, so it has no `long_thread`."""

    async def open(self):
        callbacks = {f"{p}_callback": [hook_at(p) for _ in range(HOOKS)] for p in POINTS}
        plugins, callbacks = ([self.govern()], {}) if self.govern else ([], callbacks)
        agent = LlmAgent(name="adder", model=Scripted(), tools=[add], **callbacks)
        self.app = App(name="bench", root_agent=agent, plugins=plugins)
        self.runner = Runner(app=self.app, session_service=InMemorySessionService())

    async def close(self):
        await self.runner.close()

    async def new_thread(self):
        await super().new_thread()
        await self.runner.session_service.create_session(
            app_name=self.app.name, user_id="user", session_id=self.thread
        )

    async def turn(self):
        prompt = types.Content(role="user", parts=[types.Part(text=PROMPT)])
        events = self.runner.run_async(user_id="user", session_id=self.thread, new_message=prompt)
        return [event async for event in events]

    def read(self, result):
        responses = [each for event in result for each in event.get_function_responses()]
        return result[-1].content.parts[0].text, [each.response["result"] for each in responses]
