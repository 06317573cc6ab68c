"""The event catalogue, and observers that cannot slow a turn."""

import asyncio
import inspect
import json
import re
import typing
from pathlib import Path
from types import UnionType

import pytest

from hookstead import Agent, Ask, Decision, ModelError, ModelReply, Patch, Usage, events, tool
from support.hooks import plugin
from support.models import Script, calls
from support.turns import Gate, data_of, hosting, play, recording, soon, until

# A type's shape exists only for type checkers, so it is read from the source.
CATALOGUE = {
    type: getattr(events, shape)
    for shape, type in re.findall(r'EventType\[(\w+)\]\("(.+)"\)', inspect.getsource(events))
}
FROM_THE_EDGES = {
    *("session.moved", "pause.updated", "queue.updated"),
    "command.executed",
    "server.connected",
    "client.event",
    "tool.asked",
}


def fits(value, hint):
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if typing.is_typeddict(hint):
        hints = typing.get_type_hints(hint)
        return value.keys() == hints.keys() and all(fits(value[k], hints[k]) for k in hints)
    if origin is typing.Literal:
        return value in args
    if origin is UnionType:
        return any(fits(value, arg) for arg in args)
    if origin in (list, dict):
        items = value.values() if isinstance(value, dict) else value
        return isinstance(value, origin) and all(fits(item, args[-1]) for item in items)
    return hint is typing.Any or isinstance(value, int | float if hint is float else hint)


async def test_every_event_is_sent_and_fits_its_type():
    @tool(kind="write", paths=["path"])
    async def save(path: str, thread):
        thread.emit("saved", [path])
        thread.notify("Saved.")
        await thread.cancel_effect(await thread.schedule_effect("remind", delay_ms=60_000))

    heard, observed = [], []
    agent = (
        Agent("a", tools=[save])
        .before("turn", lambda input: Patch(state={"n": 1}, block="No." if input == "?" else None))
        .before("step", lambda: None)
        .after("step", lambda text: Decision(text=text.upper()))
        .before("tool.execute", lambda: Ask("Sure?"))
    )
    spy = plugin(
        event=lambda event: observed.append(event),
        register_effects=lambda: [recording("remind", [])],
    )
    save = calls(("save", {"path": "a.txt"}))

    async def summary(request):
        request.on_retry("Busy.", 0.5)
        return ModelReply("Gist.", usage=Usage(3, 2))

    script = Script(save, save, "done", summary, ModelError("Down."))
    async with hosting(agent, model=script, plugins={"spy": spy}) as host:
        with host.listen(heard.append):
            (approval,) = (await host.run("a", "Go.", thread="t")).approvals
            await host.approve(approval.id, remember="session")
            await host.resume("t")
            await (await host.thread("t")).compact()
            for prompt in ("?", "Again."):
                await host.run("a", prompt, thread="t")
            await host.delete_thread("t")

    assert {event.type for event in heard} == CATALOGUE.keys() - FROM_THE_EDGES
    for event in heard:
        assert fits(event.data, CATALOGUE[event.type]), event
        assert json.loads(json.dumps(event.data)) == event.data
        assert (event.thread, event.timestamp > 0) == ("t", True)
    assert observed == heard
    assert data_of(heard, "session.diff") == [{"paths": [str(Path("a.txt").absolute())]}]


def test_every_event_has_a_docstring_for_the_reference():
    documented = re.findall(r'EventType\[\w+\]\("(.+)"\)\n"""', inspect.getsource(events))
    assert documented == list(CATALOGUE)


async def test_a_turns_events_come_in_order():
    played = await play(Agent("a", tools=[recording("ping", [])]), calls(("ping", {})), "Done.")
    assert [event.type for event in played.events] == [
        *("session.created", "session.status", "turn.started", "message.updated"),
        *("message.updated", "tool.started", "message.updated", "tool.ended"),
        *("message.part.updated", "message.updated"),
        *("session.status", "session.idle", "turn.ended"),
    ]
    assert played.events[-1].read(events.TURN_ENDED)["text"] == "Done."
    assert played.events[-1].read(events.TOOL_ENDED) is None


async def test_a_listener_or_an_observer_that_fails_harms_nobody():
    def spoil(event):
        event.data["status"] = "spoilt"

    heard = []
    plugins = {"broken": plugin(event=spoil)}
    async with hosting(Agent("a"), model=Script("Done."), plugins=plugins) as host:
        with host.listen(spoil), host.listen(heard.append):
            assert (await host.run("a", "Go.")).status == "completed"
    assert heard[-1].data["status"] == "completed"


async def test_a_stuck_observer_holds_up_neither_the_turn_nor_other_observers():
    gate, slow, quick = Gate(), [], []

    async def stuck(event):
        await gate.wait()
        slow.append(event.type)

    plugins = {
        "slow": plugin(event=stuck),
        "quick": plugin(event=lambda event: quick.append(event.type)),
    }
    async with hosting(Agent("a"), model=Script("Done."), plugins=plugins) as host:
        await soon(host.run("a", "Go."))
        await until(lambda: "turn.ended" in quick)
        assert slow == []
        gate.opened.set()
    assert slow == quick


async def test_a_backlog_is_bounded_and_drops_are_counted(caplog):
    gate, seen = Gate(), []

    async def stuck(event):
        await gate.wait()
        seen.append(event.data.get("data"))

    async with hosting(plugins={"slow": plugin(event=stuck)}) as host:
        thread = await host.create_thread()
        await soon(gate.reached.wait())
        for n in range(10_037):
            thread.emit("tick", n)
        await thread.flush()
        gate.opened.set()
    assert seen == [None, *range(10_000)]
    assert "'slow' was too slow" in caplog.text
    assert caplog.records[-1].fields["dropped"] == 37


@pytest.mark.parametrize("reaction", ["emit", "update_state", "queue_tool", "schedule_effect"])
async def test_an_observer_that_sets_itself_off_is_bounded(reaction):
    seen = []
    triggers = {"session.created", "event", "session.updated", "session.idle"}

    async def react(event, thread):
        if event.type not in triggers and event.data.get("status") != "scheduled":
            return
        seen.append(event)
        if reaction == "update_state":
            await thread.update_state({"n": len(seen)})
        elif reaction == "schedule_effect":
            await thread.schedule_effect("ping", delay_ms=60_000)
        else:
            getattr(thread, reaction)("ping")

    ping = recording("ping", [])
    plugins = {"echo": plugin(event=react, register_effects=lambda: [ping])}
    async with hosting(Agent("a", tools=[ping]), plugins=plugins) as host:
        await host.create_thread("a")
        await until(lambda: len(seen) > 1)
        await asyncio.sleep(0.1)
    assert len(seen) <= 4


async def test_a_session_starts_once_for_each_host_and_ends_with_it():
    sources = []
    agent = Agent("a")
    for point in ("session.start", "session.end"):
        agent = agent.on(point, lambda source: sources.append(source))
    for _ in range(2):
        async with hosting(agent, store=None, model=Script("1", "2")) as host:
            for text in "12":
                await host.run("a", text, thread="t")
    assert sources == ["startup", "exit", "resume", "exit"]
