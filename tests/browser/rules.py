"""The plugin that the daemon under test loads. A command's first word picks its answer."""

import asyncio

from hookstead import Agent, Amend, Ask, Deny, Model, Patch, hookimpl, tool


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
    return Patch(instructions=[input]) if input.startswith("patch") else None


class Unfinished(Model):
    async def complete(self, request):
        request.on_text("Once upon ")
        request.on_text("a time")
        await asyncio.Event().wait()


@hookimpl
def register_agents():
    return [Agent(id="storyteller", model=Unfinished()).build()]


@tool
async def emit(name: str, text: str, thread) -> None:
    """Send a custom event."""
    thread.emit(name, text)


@hookimpl
def register_endpoints():
    return [emit]
