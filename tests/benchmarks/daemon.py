"""The daemon under load and at rest. Each measure has a fresh process."""

import asyncio
import contextlib
import json
import time
from pathlib import Path

from websockets.asyncio.client import connect

from support.daemon import Daemon, command, eventually, write_script
from support.machine import Machine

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

LARGE = """\
import os

from attrs import frozen
from hookstead import hookimpl

RULES = bytearray(os.urandom(2_000_000))

@frozen
class Settings:
    limit: int = 0

@hookimpl
def tool_execute_before(call, settings):
    return None

@hookimpl
def plugin_unload():
    pass
"""

STUCK = """\
import time

from hookstead import hookimpl

@hookimpl
def event(event):
    time.sleep(3600)
"""


def rows(run):
    yield from at_rest(run)
    yield from crowd(run)
    yield from audience(run)
    yield from soak(run)
    yield from edits(run)
    yield from stuck_observer(run)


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
        watchdog = int(Path(f"/proc/{pid}/task/{pid}/children").read_text())
        before, watchdog_before = context_switches(pid), context_switches(watchdog)
        time.sleep(IDLE_SECONDS)
        yield at_most(
            f"idle for {IDLE_SECONDS} s: context switches", switches_since(before, pid), 2
        )
        yield at_most("idle after a turn: memory", Figure([resident_mb(pid)], "MB"), 80)
        yield Row(
            "its watchdog meanwhile: context switches", switches_since(watchdog_before, watchdog)
        )
        yield Row("its watchdog: memory", Figure([resident_mb(watchdog)], "MB"))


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


def edits(run):
    """Each edit reloads ten trusted projects, and each call is from a new session."""
    machine, count = Machine(run.folder(), run.scratch), run.size(100)
    machine.plugin("large", LARGE)
    projects, memory = [run.folder() for _ in range(10)], []
    for project in projects:
        (project / "hookstead.toml").touch()
        command("trust", project, env={"HOOKSTEAD_HOME": str(machine.home)}).check_returncode()
    with Daemon(machine.home, cwd=run.scratch) as daemon:
        for edit in range(count):
            machine.configure(f"[plugins.guard]\n[plugins.redact]\n[plugins.large]\nlimit = {edit}")
            for project in projects:
                assert machine.call(session=f"{project.name}-{edit}", cwd=project).data == {}
            memory.append(resident_mb(daemon.process.pid))
    yield flat(f"{count} config edits with ten projects", memory)


def stuck_observer(run):
    machine, count, memory = Machine(run.folder(), run.scratch), run.size(5000), []
    machine.plugin("stuck", STUCK)
    with Daemon(machine.home, cwd=run.scratch) as daemon:
        for _ in range(count):
            machine.result("word " * 40_000)
            memory.append(resident_mb(daemon.process.pid))
    yield flat(f"{count:,} results of 200 kB with a stuck observer", memory)


def flat(measure, memory):
    """Compare the most memory in the first fifth of a run with the most in the rest."""
    fifth = max(len(memory) // 5, 1)
    early, late = (Figure([max(part)], "MB") for part in (memory[:fifth], memory[fifth:]))
    return within(f"most memory over {measure}", late, 1.1, early, "that in the first fifth")
