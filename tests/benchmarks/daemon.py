"""The daemon under load and at rest. Each measure has a fresh process."""

import asyncio
import contextlib
import json
import time

from websockets.asyncio.client import connect

from support.daemon import Daemon, eventually, write_script

from .calls import home_with_plugins, recorded
from .figures import Figure, Row, all_of, at_most, within
from .processes import IDLE_SECONDS, context_switches, peak_mb, resident_mb, switches_since

# No turn gets its first reply until all of them are waiting for one, so they truly overlap.
CROWD = """\
import asyncio

from hookstead import Agent, Model, ModelReply, ToolCall, hookimpl

async def add(a: int, b: int) -> int:
    "Add two numbers."
    return a + b

class Waiting(Model):
    everyone = asyncio.Barrier({turns})

    async def complete(self, request):
        if request.step == 0:
            await asyncio.wait_for(self.everyone.wait(), 90)
            return ModelReply("", [ToolCall("", "add", dict(a=1, b=2))])
        await asyncio.sleep(1)
        return ModelReply("It is " + request.messages[-1].content)

@hookimpl
def register_agents():
    return [Agent("crowd", model=Waiting(), tools=[add])]
"""


def rows(run):
    yield from at_rest(run)
    yield from crowd(run)
    yield from audience(run)
    yield from soak(run)


def ask(daemon, path, **body):
    response = daemon.http.post(path, json=body) if body else daemon.http.get(path)
    return response.raise_for_status().json()


def wait_for_turns(daemon):
    eventually(lambda: time.sleep(0.1) or not ask(daemon, "/status")["running"], 120)


def newest_text(daemon, thread):
    return ask(daemon, f"/threads/{thread}/messages?limit=1")["messages"][0]["content"]


def at_rest(run):
    model = write_script(run.folder() / "script.jsonl", "Hello.")
    with Daemon(home_with_plugins(run), cwd=run.scratch) as daemon:
        thread = ask(daemon, "/threads", agent="default")["id"]
        ask(daemon, f"/threads/{thread}/messages", content="Hello?", model=model)
        eventually(lambda: newest_text(daemon, thread) == "Hello.")
        daemon.http.close()
        time.sleep(1)

        pid = daemon.process.pid
        before = context_switches(pid)
        time.sleep(IDLE_SECONDS)
        yield at_most(
            f"idle for {IDLE_SECONDS} s: context switches", switches_since(before, pid), 2
        )
        yield at_most("idle after a turn: memory", Figure([resident_mb(pid)], "MB"), 80)


def crowd(run):
    home, turns = home_with_plugins(run), run.size(1000)
    (home / "plugins" / "crowd.py").write_text(CROWD.format(turns=turns))
    with Daemon(home, cwd=run.scratch) as daemon:
        threads = [ask(daemon, "/threads", agent="crowd")["id"] for _ in range(turns)]
        for thread in threads:
            ask(daemon, f"/threads/{thread}/messages", content="What is 1 + 2?")
        released = time.perf_counter()
        wait_for_turns(daemon)
        elapsed = time.perf_counter() - released
        answered = sum(newest_text(daemon, thread) == "It is 3" for thread in threads)

        measure = f"{turns:,} concurrent turns"
        yield all_of(f"{measure}: answered", answered, turns)
        yield at_most(f"{measure}: peak memory", Figure([peak_mb(daemon.process.pid)], "MB"), 300)
        yield Row(f"{measure}: time to finish, with a 1 s wait in each", Figure([elapsed], "s"))


def audience(run):
    count, turns = run.size(200), 10
    model = write_script(run.folder() / "script.jsonl", {"text": "word " * 20, "delay": 0.05})
    with Daemon(home_with_plugins(run), cwd=run.scratch) as daemon:
        thread = ask(daemon, "/threads", agent="default")["id"]
        heard, delays = asyncio.run(listen(daemon, thread, model, count, turns))
        stored = [event["cursor"] for event in ask(daemon, f"/history?thread={thread}")["events"]]

    first = min(cursors[0] for cursors in heard)
    last = max(cursors[-1] for cursors in heard)
    expected = [cursor for cursor in stored if first <= cursor <= last]
    measure = f"{count} listeners on one thread"
    yield all_of(f"{measure}: got every stored event, in order", heard.count(expected), count)
    yield Row(f"{measure}: from a turn's end to its arrival", Figure(delays, "ms"))


async def listen(daemon, thread, model, count, turns):
    """Return the cursors that each listener was sent, and how late each `turn.ended` came."""
    url = f"{daemon.url.replace('http', 'ws', 1)}/threads/{thread}/events"
    heard, delays = [[] for _ in range(count)], []

    async def hear_turn(socket, cursors):
        while True:
            event = json.loads(await socket.recv())
            if event.get("cursor"):
                cursors.append(event["cursor"])
            if event["type"] == "turn.ended":
                delays.append((time.time() - event["timestamp"]) * 1000)
                return

    async with asyncio.timeout(120), contextlib.AsyncExitStack() as stack:
        sockets = []
        for _ in range(count):
            connecting = connect(url, additional_headers=daemon.headers, proxy=None)
            sockets.append(await stack.enter_async_context(connecting))
            await sockets[-1].recv()  # The greeting.
        for _ in range(turns):
            ask(daemon, f"/threads/{thread}/messages", content="Speak.", model=model)
            await asyncio.gather(*map(hear_turn, sockets, heard))
    return heard, delays


def soak(run):
    calls = run.size(100_000)
    _, memory = recorded(run, calls)
    early, late = Figure([memory[1]], "MB"), Figure([max(memory[2:])], "MB")
    yield within(
        f"most memory over {calls:,} calls", late, 1.1, early, f"that after {calls // 5:,}"
    )
