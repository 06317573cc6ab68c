"""A writer and a reviewer take turns until the reviewer approves.

python writer_and_reviewer.py                # Scripted replies; needs no network.
python writer_and_reviewer.py openai:NAME    # A real model plays both sides.
"""

import asyncio
import sys

from hookstead import Agent, HooksteadError, Host, Model, ModelReply, ModelRequest


class Lines(Model):
    """Stands in for a real model."""

    def __init__(self, *lines: str) -> None:
        self._lines = iter(lines)

    async def complete(self, request: ModelRequest) -> ModelReply:
        return ModelReply(next(self._lines))


writer = Agent(
    "writer",
    instructions="Write what is asked for. Revise it after each review.",
    model=Lines("Our kettle is a device that heats water rather fast.", "Tea in ninety seconds."),
)
reviewer = Agent(
    "reviewer",
    instructions="Review the draft in one sentence. Say APPROVED only when it is ready.",
    model=Lines("Too long, and it promises nothing.", "APPROVED"),
)
desk = writer.facing(reviewer, until="APPROVED", max_rounds=5)


async def main(model: str | None = None) -> None:
    async with Host([desk], store=":memory:") as host:
        result = await host.run("writer", "A slogan for a kettle.", model=model)
        thread = await host.thread(result.thread)
        for message in (await thread.get_messages(order="asc")).messages:
            if message.role == "assistant":
                print(f"{'writer' if message.side == 'a' else 'reviewer'}: {message.content}")
        print(result.status if result.status == "completed" else f"{result.status}: {result.text}")


try:
    asyncio.run(main(*sys.argv[1:2]))
except HooksteadError as error:  # Such as a missing key.
    sys.exit(str(error))
