"""hookstead's side of the peers' turn. Run it alone to time or profile that turn."""

import argparse
import asyncio
import contextlib
import cProfile
import pstats
import tempfile
from pathlib import Path

from hookstead import Agent, Host, Model, ModelReply, ToolCall, hookimpl

from .figures import Figure
from .workload import ANSWER, HOOKS, MESSAGES, PROMPT, Contender, add, hook_calls, next_call, serve


class Scripted(Model):
    async def complete(self, request):
        self.messages = request.messages
        if call := next_call(request.messages):
            return ModelReply("", [ToolCall(call[0], "add", call[1])])
        return ModelReply(ANSWER)


class AsyncPlugin:
    @hookimpl
    async def step_before(self, step):
        hook_calls["before_model"] += 1

    @hookimpl
    async def step_after(self, text, tool_calls):
        hook_calls["after_model"] += 1

    @hookimpl
    async def tool_execute_before(self, call):
        hook_calls["before_tool"] += 1

    @hookimpl
    async def tool_execute_after(self, call, result):
        hook_calls["after_tool"] += 1


class SyncPlugin:
    @hookimpl
    def step_before(self, step):
        hook_calls["before_model"] += 1

    @hookimpl
    def step_after(self, text, tool_calls):
        hook_calls["after_model"] += 1

    @hookimpl
    def tool_execute_before(self, call):
        hook_calls["before_tool"] += 1

    @hookimpl
    def tool_execute_after(self, call, result):
        hook_calls["after_tool"] += 1


class Hookstead(Contender):
    def __init__(self, database=None, *, sync=False, hooks=HOOKS):
        super().__init__(database)
        self.hooks, self.model = hooks, Scripted()
        self._plugin = SyncPlugin if sync else AsyncPlugin
        self._stack = contextlib.AsyncExitStack()

    async def open(self):
        home = self._stack.enter_context(tempfile.TemporaryDirectory())
        host = Host(
            [Agent("adder", model=self.model, tools=[add])],
            plugins={f"plugin{n}": self._plugin() for n in range(self.hooks)},
            home=home,
            store=str(self.database or ":memory:"),
            discover=False,
        )
        self.host = await self._stack.enter_async_context(host)

    async def close(self):
        await self._stack.aclose()

    async def new_thread(self):
        self.thread, self.length = None, 0  # The first turn makes it.

    async def long_thread(self, turns):
        """The host keeps the history, so the turns are really played on each thread."""
        await self.sample(turns=turns)

    async def turn(self):
        return await self.host.run("adder", PROMPT, thread=self.thread)

    def read(self, result):
        self.thread, latest = result.thread, self.model.messages[1 - MESSAGES :]
        return result.text, [message.content for message in latest if message.role == "tool"]


@contextlib.asynccontextmanager
async def opened(database=None, **options):
    contender = Hookstead(database, **options)
    await contender.open()
    try:
        yield contender
    finally:
        await contender.close()


async def repeat(options, database):
    profile, samples = cProfile.Profile(), []
    async with opened(database, sync=options.sync, hooks=options.hooks) as ours:
        await ours.sample(threads=20)
        for n in range(options.turns):
            if not options.long:
                await ours.new_thread()
            elif n % 10 == 0:
                await ours.long_thread(100)
            with profile if options.profile else contextlib.nullcontext():
                samples.append(await ours.checked_turn())
    if options.profile:
        pstats.Stats(profile).strip_dirs().sort_stats(options.profile).print_stats(50)
    print(Figure(samples, "ms"))


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ours", description=__doc__)
    parser.add_argument("--turns", type=int, default=500)
    parser.add_argument("--hooks", type=int, default=HOOKS, help="at each of the four points")
    parser.add_argument("--sync", action="store_true", help="sync hooks, not async ones")
    parser.add_argument("--sqlite", action="store_true", help="a SQLite file, not memory")
    parser.add_argument("--long", action="store_true", help="after 1,000 messages")
    parser.add_argument(
        "--profile",
        nargs="?",
        const="tottime",
        choices=["tottime", "cumtime", "ncalls"],
        help="print cProfile's view of the turns alone, in this order",
    )
    parser.add_argument("--serve", action="store_true", help="be a worker of the peers group")
    options = parser.parse_args()
    if options.serve:
        serve(Hookstead, sync=options.sync)
        return
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(repeat(options, Path(folder, "journal.db") if options.sqlite else None))


if __name__ == "__main__":
    main()
