"""A worker of the frameworks group: one framework's contender, with its own hooks or with ours."""

import argparse
import asyncio
import contextlib
import tempfile
from functools import partial
from importlib import import_module

from attrs import frozen

from hookstead import Host

from .ours import AsyncPlugin
from .workload import HOOKS, serve


@frozen
class Framework:
    title: str
    package: str
    contender: str
    integration: str = "Hookstead"


FRAMEWORKS = {
    "pydantic_ai": Framework("pydantic-ai", "pydantic-ai-slim", "PydanticAI"),
    "langchain": Framework("LangChain", "langchain", "LangChain"),
    "strands": Framework("Strands", "strands-agents", "Strands"),
    "google_adk": Framework("Google ADK", "google-adk", "GoogleADK"),
    "agent_framework": Framework("Agent Framework", "agent-framework-core", "AgentFramework"),
    "openai_agents": Framework("openai-agents", "openai-agents", "OpenAIAgents", "govern"),
}
"""By the name of the module, which is the same for the contender and for the integration."""

SIDES = ("own", "thread", "loop")
"""The framework's own hooks, a host on its own thread, and a host on the app's loop."""


@contextlib.asynccontextmanager
async def open_host(side):
    """Yield the host that an integration would open, but with a new home and the ten plugins."""
    with tempfile.TemporaryDirectory(dir=".") as home, contextlib.ExitStack() as stack:
        host = Host(plugins={f"plugin{n}": AsyncPlugin() for n in range(HOOKS)}, home=home)
        if side == "loop":
            async with host:
                yield host
        else:
            yield await asyncio.to_thread(stack.enter_context, host)


def governed(contender, integration, side):
    class Governed(contender):
        async def open(self):
            self._hosting = contextlib.AsyncExitStack()
            host = await self._hosting.enter_async_context(open_host(side))
            self.govern = partial(integration, host=host)
            await super().open()

        async def close(self):
            async with self._hosting:
                await super().close()

    return Governed


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.governed", description=__doc__)
    parser.add_argument("module", choices=FRAMEWORKS)
    parser.add_argument("side", choices=SIDES)
    options = parser.parse_args()
    module, framework = options.module, FRAMEWORKS[options.module]

    contender = getattr(import_module(f"benchmarks.contenders.{module}"), framework.contender)
    if options.side != "own":
        integration = import_module(f"hookstead.integrations.{module}")
        contender = governed(contender, getattr(integration, framework.integration), options.side)
    serve(contender)


if __name__ == "__main__":
    main()
