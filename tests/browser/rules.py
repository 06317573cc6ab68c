"""The plugin that the daemon under test loads. A command's first word picks its answer."""

import asyncio
from pathlib import Path

from hookstead import (
    Agent,
    Amend,
    Ask,
    Deny,
    Image,
    Model,
    ModelError,
    ModelReply,
    Patch,
    hookimpl,
    tool,
)


@hookimpl
def tool_execute_before(call, thread):
    match call.command.partition(" "):
        case "deny", _, reason:
            return Deny(f"Refused: {reason}")
        case "ask", _, reason:
            return Ask(f"Sure? {reason}")
        case "crash", _, reason:
            raise RuntimeError(reason)
        case "tell", _, text:
            thread.notify(text)
        case "complain", _, texts:
            for text in texts.split("|"):
                thread.notify(text, problem=True)
        case "pip", _, rest:
            return call.with_command(f"uv pip {rest}")
    return None


@hookimpl
def tool_execute_after(result):
    return Amend(context=result.text) if result.text.startswith("amend") else None


@hookimpl
async def turn_before(input, thread):
    await thread.inject_message("user", "For the model only.", silent=True)
    if input.startswith("block"):
        return Patch(block="That is not for the model.")
    return Patch(instructions=[input]) if input.startswith("patch") else None


class Unfinished(Model):
    async def complete(self, request):
        request.on_text("Once upon ")
        request.on_text("a time")
        await asyncio.Event().wait()


class Limited(Model):
    async def complete(self, request):
        request.on_retry("The rate limit is reached.", 600)
        await asyncio.Event().wait()


class Flaky(Model):
    """It fails until its question is repeated."""

    async def complete(self, request):
        if sum(message.content == "Hello" for message in request.messages) < 2:
            raise ModelError(f"{'The server is overloaded. ' * 20}Choose another model.")
        return ModelReply("Hello at last.")


@tool
async def look(path: str) -> Image:
    """Look at a picture."""
    return Image.from_file(Path(path))


@hookimpl
def register_agents():
    return [
        Agent(id="storyteller", model=Unfinished()).build(),
        Agent(id="limited", model=Limited()).build(),
        Agent(id="flaky", model=Flaky()).build(),
        Agent(id="viewer", tools=[look]).build(),
    ]


@tool
async def emit(name: str, text: str, thread) -> None:
    """Send a custom event."""
    thread.emit(name, text)


@hookimpl
def register_endpoints():
    return [emit]
