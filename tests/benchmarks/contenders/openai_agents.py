"""openai-agents. A run takes one `RunHooks`, so that one calls the ten hooks of each point."""

import json
import uuid

import agents
from openai.types import responses

from ..workload import ANSWER, HOOKS, PROMPT, Contender, add, hook_calls, next_call, serve


class Scripted(agents.Model):
    async def get_response(self, system_instructions, input, *_, **__):
        if call := next_call(input):
            item = responses.ResponseFunctionToolCall(
                type="function_call", name="add", call_id=call[0], arguments=json.dumps(call[1])
            )
        else:
            text = responses.ResponseOutputText(type="output_text", text=ANSWER, annotations=[])
            item = responses.ResponseOutputMessage(
                type="message",
                id=f"msg_{uuid.uuid4().hex}",
                role="assistant",
                status="completed",
                content=[text],
            )
        return agents.ModelResponse([item], agents.Usage(), response_id=None)

    def stream_response(self, *_, **__):
        raise NotImplementedError("The benchmark does not stream.")


async def count(point, arguments):
    hook_calls[point] += 1


def ten_hooks(point):
    async def method(self, *arguments):
        for _ in range(HOOKS):
            await count(point, arguments)

    return method


class Hooks(agents.RunHooks):
    on_llm_start = ten_hooks("before_model")
    on_llm_end = ten_hooks("after_model")
    on_tool_start = ten_hooks("before_tool")
    on_tool_end = ten_hooks("after_tool")


class OpenAIAgents(Contender):
    async def open(self):
        agents.set_tracing_disabled(True)
        self.agent = agents.Agent("adder", model=Scripted(), tools=[agents.function_tool(add)])
        self.run_hooks, self.session = Hooks(), None
        if self.govern:
            self.agent, self.run_hooks = self.govern(self.agent), None

    async def new_thread(self):
        """Connecting is left out of the time, as opening our host is."""
        await super().new_thread()
        if self.database:
            last, self.session = self.session, agents.SQLiteSession(self.thread, self.database)
            await self.session.get_items()
            # Only now: closing the last connection would make SQLite start a new log.
            if last:
                last.close()

    async def close(self):
        if self.session:
            self.session.close()

    async def turn(self):
        items = [*self.messages, {"role": "user", "content": PROMPT}]
        return await agents.Runner.run(
            self.agent, items, hooks=self.run_hooks, session=self.session
        )

    def read(self, result):
        if not self.session:
            self.messages = result.to_input_list()
        outputs = [i.output for i in result.new_items if isinstance(i, agents.ToolCallOutputItem)]
        return result.final_output, outputs


if __name__ == "__main__":
    serve(OpenAIAgents)
