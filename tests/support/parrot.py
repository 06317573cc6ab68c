"""A one-file plugin for daemons under test: a model that does as it is told, and things to call.

Whatever waits here, waits for a file, so that a test decides when it goes on.
"""

import asyncio
import json
import os
from pathlib import Path

from hookstead import Agent, Ask, Deny, Model, ModelReply, ToolCall, Usage, hookimpl, tool


def note(path):
    with Path(path).open("a") as file:
        file.write(f"{os.getpid()}\n")


async def pass_through(gate):
    note(f"{gate}.seen")
    while not Path(gate).exists():
        await asyncio.sleep(0.01)


class Parrot(Model):
    """A prompt that is a JSON object is a call to make. Any other is repeated, as a result is."""

    async def complete(self, request):
        last = [message for message in request.messages if message.role != "system"][-1]
        if last.role == "user" and last.content.startswith('{"tool"'):
            order = json.loads(last.content)
            return ModelReply("", [ToolCall("", order["tool"], order["args"])])
        if last.content.startswith("wait "):
            await pass_through(last.content.removeprefix("wait "))
        for start in range(0, min(len(last.content), 100), 5):
            request.on_text(last.content[start : start + 5])
        return ModelReply(last.content, usage=Usage(3, 2))


@tool
async def hold(gate: str) -> str:
    """Wait at a gate."""
    await pass_through(gate)
    return "through"


@tool
def risky() -> str:
    """Need a person."""
    return "done"


@tool
def mark(path: str) -> None:
    """Leave a line in a file."""
    note(path)


@tool
def shout(thread, type: str, data: dict[str, int] | None = None) -> str:
    """Emit an event."""
    thread.emit(type) if data is None else thread.emit(type, data)
    return "sent"


@tool
def flood(thread, size: int) -> None:
    """Emit a large event."""
    thread.emit("flood", "x" * size)


@tool
async def whisper(thread, text: str) -> None:
    """Store a silent message."""
    await thread.inject_message("system", text, silent=True)


@tool
def tell_log(log, text: str) -> None:
    """Write to the log."""
    log.info("told", text=text)


@hookimpl
def register_models():
    return {"parrot": lambda name: Parrot()}


@hookimpl
def register_agents():
    child = Agent("child")
    tools = [hold, risky, shout, child.as_tool()]
    return [Agent("bird", description="Repeats things.", tools=tools), child]


@hookimpl
def register_effects():
    return [mark, hold]


@hookimpl
def register_endpoints():
    return [shout, flood, whisper, hold, tell_log]


@hookimpl
async def tool_execute_before(call):
    if call.command.startswith("wait "):
        await pass_through(call.command.removeprefix("wait "))
        return Deny("waited")
    if call.command == "forbidden":
        return Deny("parrot says no")
    return Ask("Really?") if call.name == "risky" else None
