"""Strands. Its history is not trimmed here, so that its model is sent what the others' are."""

import json

from strands import Agent, hooks, tool
from strands.models import Model

from ..workload import ANSWER, HOOKS, MESSAGES, PROMPT, Contender, add, hook_calls, next_call, serve

POINTS = {
    "before_model": hooks.BeforeModelCallEvent,
    "after_model": hooks.AfterModelCallEvent,
    "before_tool": hooks.BeforeToolCallEvent,
    "after_tool": hooks.AfterToolCallEvent,
}


class Scripted(Model):
    def get_config(self):
        return {}

    def update_config(self, **_):
        pass

    def structured_output(self, *_, **__):
        raise NotImplementedError("The benchmark has no output schema.")

    async def stream(self, messages, *_, **__):
        """A Strands model can only stream. These are the fewest events that make a reply."""
        yield {"messageStart": {"role": "assistant"}}
        if call := next_call(messages):
            start = {"toolUse": {"toolUseId": call[0], "name": "add"}}
            yield {"contentBlockStart": {"start": start}}
            delta, reason = {"toolUse": {"input": json.dumps(call[1])}}, "tool_use"
        else:
            delta, reason = {"text": ANSWER}, "end_turn"
        yield {"contentBlockDelta": {"delta": delta}}
        yield {"contentBlockStop": {}}
        yield {"messageStop": {"stopReason": reason}}


def hook_at(point):
    async def hook(event):
        hook_calls[point] += 1

    return hook


class Strands(Contender):
    async def open(self):
        self.agent = Agent(
            Scripted(),
            tools=[tool(add)],
            callback_handler=None,
            context_manager=False,
            plugins=[self.govern()] if self.govern else None,
        )
        if self.govern:
            return
        for point, event in POINTS.items():
            for _ in range(HOOKS):
                self.agent.hooks.add_callback(event, hook_at(point))

    async def new_thread(self):
        """Strands has no public way to give an agent another session, which our journal follows."""
        await super().new_thread()
        if self.govern:
            self.agent._session_id = self.thread
            assert self.agent.session_id == self.thread

    async def turn(self):
        self.agent.messages = self.messages
        return await self.agent.invoke_async(PROMPT)

    def read(self, result):
        self.messages = self.agent.messages
        blocks = [block for message in self.messages[-MESSAGES:] for block in message["content"]]
        results = [block["toolResult"] for block in blocks if "toolResult" in block]
        return str(result).strip(), [each["content"][0]["text"] for each in results]


if __name__ == "__main__":
    serve(Strands)
