"""A plugin whose tools leave a line in a ledger, which shows what ran, how often and where.

A prompt lists calls, such as "record a; hold b"; with "muse a" the model streams, and waits to be
released. It works from the history alone, so any process can take a turn up.
"""

import asyncio
import os
from pathlib import Path

from attrs import frozen

from hookstead import Agent, Ask, Deny, Model, ModelReply, ToolCall, hookimpl, tool


@frozen
class Settings:
    folder: str
    agent: str = "clerk"
    model_seconds: float = 0.0
    tool_seconds: float = 0.0


async def released(settings, entry):
    while not Path(settings.folder, f"release-{entry}").exists():
        await asyncio.sleep(0.02)


class Clerk(Model):
    def __init__(self, settings):
        self._settings = settings

    async def complete(self, request):
        await asyncio.sleep(self._settings.model_seconds)
        asked = max(n for n, message in enumerate(request.messages) if message.role == "user")
        prompt = request.messages[asked].content
        done = sum(message.role == "tool" for message in request.messages[asked:])
        if steps := prompt.split("; ")[done:]:
            name, entry = steps[0].split()
            if name != "muse":
                return ModelReply("", [ToolCall("", name, {"entry": entry})])
            request.on_text(entry)
            await released(self._settings, entry)
        return ModelReply(f"Did {prompt}")


def tools(settings):
    def write(entry):
        with Path(settings.folder, "ledger").open("a") as ledger:
            ledger.write(f"{entry} {os.getpid()}\n")

    @tool
    async def record(entry: str) -> str:
        """Add to the ledger."""
        write(entry)
        await asyncio.sleep(settings.tool_seconds)
        return entry

    @tool
    async def hold(entry: str) -> str:
        """Add to the ledger, and wait to be released."""
        write(entry)
        await released(settings, entry)
        return entry

    return [record, hold]


def judge(call):
    if call.args["entry"].startswith("risky"):
        return Ask("Is this in order?")
    return Deny("Not in this ledger.") if call.args["entry"].startswith("banned") else None


@hookimpl
def register_agents(settings):
    agent = Agent(settings.agent, model="ledger:clerk", tools=tools(settings))
    return [agent.before("tool.execute", judge)]


@hookimpl
def register_models(settings):
    return {"ledger": lambda name: Clerk(settings)}


@hookimpl
def register_effects(settings):
    return tools(settings)
