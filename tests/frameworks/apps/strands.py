import asyncio
import json
import os
from pathlib import Path

from strands import Agent, tool
from strands.models import Model
from strands.session import SnapshotSessionManager
from strands.storage import LocalFileStorage

from hookstead.integrations.strands import _FRAMEWORK, Hookstead

from . import CACHED, MODEL, READ, WRITTEN, App, Outcome

# As Bedrock counts: the input leaves out what was cached.
USAGE = {
    "inputTokens": READ - CACHED,
    "cacheReadInputTokens": CACHED,
    "outputTokens": WRITTEN,
    "totalTokens": READ + WRITTEN,
}


class Scripted(Model):
    def __init__(self, script, **config):
        self.script, self.config = (
            script,
            {"context_window_limit": 200_000, "model_id": MODEL, **config},
        )

    def update_config(self, **config):
        self.config.update(config)

    def get_config(self):
        return self.config

    async def structured_output(self, output_model, prompt, system_prompt=None, **_):
        yield {"output": output_model.model_validate_json(self.script.answer(repr(prompt), []))}

    async def stream(self, messages, tool_specs=None, system_prompt=None, **_):
        names = [spec["name"] for spec in tool_specs or ()]
        reply = self.script.answer(f"{system_prompt}\n{messages}", names)
        yield {"messageStart": {"role": "assistant"}}
        yield {"metadata": {"usage": USAGE, "metrics": {"latencyMs": 1}}}
        if isinstance(reply, str):
            yield {"contentBlockDelta": {"delta": {"text": reply}}}
            yield {"contentBlockStop": {}}
            yield {"messageStop": {"stopReason": "end_turn"}}
            return
        for call in reply:
            use = {"name": call.name, "toolUseId": call.id}
            yield {"contentBlockStart": {"start": {"toolUse": use}}}
            yield {"contentBlockDelta": {"delta": {"toolUse": {"input": json.dumps(call.args)}}}}
            yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": "tool_use"}}


def saved(session):
    folder = Path(os.environ["HOOKSTEAD_HOME"]).with_name("sessions")
    return SnapshotSessionManager(session, storage=LocalFileStorage(str(folder)))


def answers(result, response):
    return [
        {"interruptResponse": {"interruptId": each.id, "response": response}}
        for each in result.interrupts
    ]


class Example(App):
    framework = _FRAMEWORK

    def __init__(self, *args, **options):
        super().__init__(*args, **options)
        self._hookstead, self._agents = Hookstead(**self.options), {}

    @staticmethod
    def result_with(text, image):
        picture = {"image": {"format": "png", "source": {"bytes": image.data}}}
        return {"status": "success", "content": [{"text": text}, picture]}

    def run(self, prompt="Go.", *, session="one", mode="async"):
        if session not in self._agents:
            self._agents[session] = Agent(
                Scripted(self.script),
                tools=[*map(tool, self.tools)],
                plugins=[self._hookstead],
                session_manager=saved(session),
                callback_handler=None,
            )
        agent = self._agents[session]
        if not self.can_pause:  # This app makes the first reply's calls itself.
            for call in self.script.answer(prompt, []):
                getattr(agent.tool, call.name)(**call.args)
        return self._invoke(agent, prompt, mode)

    def resume(self, outcome, approved, reason=""):
        agent, result, mode = outcome.state
        return self._invoke(agent, answers(result, approved or reason or False), mode)

    def _invoke(self, agent, prompt, mode):
        async def streamed():
            return [event async for event in agent.stream_async(prompt)][-1]["result"]

        if mode == "sync":
            result = agent(prompt)
        else:
            result = asyncio.run(streamed() if mode == "stream" else agent.invoke_async(prompt))
        questions = [each.reason for each in result.interrupts or ()]
        return Outcome("" if questions else str(result).strip(), questions, (agent, result, mode))
