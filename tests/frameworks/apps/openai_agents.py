import asyncio
import contextlib
import json

from agents import (
    Agent,
    InputGuardrailTripwireTriggered,
    OutputGuardrailTripwireTriggered,
    Runner,
    ToolOutputImage,
    ToolOutputText,
    Usage,
    function_tool,
    set_trace_processors,
)
from agents.testing import ModelStep, ScriptedModel, assistant_message, function_call

from hookstead.integrations.openai_agents import _FRAMEWORK, govern

from . import CACHED, MODEL, READ, WRITTEN, App, Call, Outcome

set_trace_processors([])  # Nothing is exported.

USAGE = Usage(requests=1, input_tokens=READ, output_tokens=WRITTEN, total_tokens=READ + WRITTEN)
USAGE.input_tokens_details.cached_tokens = CACHED


def scripted(script):
    """Return a model. Beside a `Call`, a reply's list may hold any of the SDK's output items."""

    def item(call):
        is_ours = isinstance(call, Call)
        return function_call(call.name, call.args, call_id=call.id) if is_ours else call

    def respond(call):
        text = f"{call.system_instructions}\n{json.dumps(call.input, default=str)}"
        reply = script.answer(text, [tool.name for tool in call.tools])
        output = [assistant_message(reply)] if isinstance(reply, str) else [*map(item, reply)]
        return ModelStep(output=output, usage=USAGE)

    model = ScriptedModel([ModelStep.respond(respond) for _ in range(30)])
    model.model = MODEL
    return model


async def streamed(agent, input, **options):
    result = Runner.run_streamed(agent, input, **options)
    async for _ in result.stream_events():
        pass
    return result


def run_sync(agent, input, **options):
    """`run_sync` keeps its thread's event loop open, so give it one that is closed afterwards."""
    with contextlib.closing(asyncio.new_event_loop()) as loop:
        asyncio.set_event_loop(loop)
        try:
            return Runner.run_sync(agent, input, **options)
        finally:
            asyncio.set_event_loop(None)


def run(agent, input="Go.", *, mode="async", **options):
    if mode == "sync":
        return run_sync(agent, input, **options)
    return asyncio.run((streamed if mode == "stream" else Runner.run)(agent, input, **options))


class Memory:
    """A `Session`."""

    session_settings = None

    def __init__(self, id):
        self.session_id, self.items = id, []

    async def get_items(self, limit=None):
        return self.items[-limit:] if limit else [*self.items]

    async def add_items(self, items):
        self.items += items

    async def pop_item(self):
        return self.items.pop() if self.items else None

    async def clear_session(self):
        self.items.clear()


class Example(App):
    framework = _FRAMEWORK

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        tools = [*map(function_tool, self.tools)]
        self.agent = govern(Agent("main", model=scripted(self.script), tools=tools), **self.options)
        self._sessions = {}

    @staticmethod
    def result_with(text, image):
        url = f"data:{image.media_type};base64,{image.to_base64()}"
        return [ToolOutputText(text=text), ToolOutputImage(image_url=url)]

    def run(self, prompt="Go.", *, session="one", mode="async"):
        return self._run(prompt, self._sessions.setdefault(session, Memory(session)), mode)

    def resume(self, outcome, approved, reason=""):
        result, session, mode = outcome.state
        state = result.to_state()
        for item in result.interruptions:
            if approved:
                state.approve(item)
            else:
                state.reject(item, rejection_message=reason)
        return self._run(state, session, mode)

    def _run(self, input, session, mode):
        try:
            result = run(self.agent, input, session=session, mode=mode)
        except (InputGuardrailTripwireTriggered, OutputGuardrailTripwireTriggered) as error:
            return Outcome(str(error))
        questions = [item.question for item in result.interruptions]
        return Outcome(result.final_output or "", questions, (result, session, mode))
