"""A real process that runs one turn, and stands still at a chosen point until told to go on.

Its model answers from the history alone, so any process can take the turn up.
"""

import asyncio
import contextlib
import sys
from pathlib import Path

from hookstead import Agent, Model, ModelReply, ToolCall, tool
from support.turns import hosting


class Clerk(Model):
    """Answers "buy" by paying and then shipping. Any other prompt is echoed."""

    def __init__(self, reach):
        self._reach = reach

    async def complete(self, request):
        last = request.messages[-1]
        results = sum(message.role == "tool" for message in request.messages)
        await self._reach(f"model {results}")
        if last.role == "user" and last.content not in ("buy", "A note."):
            return ModelReply(f"You said {last.content}.")
        if results < 2:
            return ModelReply("", [ToolCall("", ["pay", "ship"][results])])
        return ModelReply("Bought.")


def ledger():
    """What the tools have really done, in whatever process."""
    path = Path("ledger")
    return path.read_text().split() if path.exists() else []


def shop(pause=None):
    async def reach(point):
        if point == pause:
            print("paused", flush=True)
            while not Path("go").exists():
                await asyncio.sleep(0.01)

    async def act(call):
        with Path("ledger").open("a") as file:
            print(call.name, file=file)
        await reach(call.name)
        return "ok"

    tools = [tool(act, name="pay"), tool(act, name="ship", idempotent=True)]
    return (
        Agent("shop", model=Clerk(reach), tools=tools)
        .before("tool.execute", lambda call: reach(f"before {call.name}"))
        .after("tool.execute", lambda call: reach(f"after {call.name}"))
        .after("turn", lambda: reach("turn.after"))
    )


@contextlib.asynccontextmanager
async def paused_at(point, store):
    """Yield a process whose turn, on the thread `t`, has come to that point."""
    code = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[1])!r}); "
    code += "from support.worker import main; main()"
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-c", code, store, point, stdout=asyncio.subprocess.PIPE
    )
    try:
        assert await process.stdout.readline() == b"paused\n"
        yield process
    finally:
        if process.returncode is None:
            process.kill()
        await process.communicate()


def go_on():
    Path("go").touch()


def main():
    async def run(store, pause):
        async with hosting(shop(pause), store=store) as host:
            await host.create_thread("shop", id="t")
            print((await host.run("shop", "buy", thread="t")).status)

    asyncio.run(run(*sys.argv[1:]))
