"""Effects: work for later, which outlasts the host."""

import asyncio

import pytest

from hookstead import ToolError, tool
from support.hooks import plugin
from support.turns import Gate, contents, data_of, hosting, recording, soon, stored, until

HOUR = 3_600_000


@pytest.fixture
def host_with(store_location):
    def host_with(*effects):
        plugins = {"effects": plugin(register_effects=lambda: effects)}
        return hosting(store=store_location, plugins=plugins)

    return host_with


async def settled(thread):
    async def none_left():
        return not await thread.list_effects()

    await until(none_left)


async def test_an_effect_gets_its_arguments_and_its_thread(host_with):
    def remind(text: str, thread):
        thread.sync.inject_message("system", text)

    async with host_with(tool(remind)) as host:
        thread = await host.create_thread()
        await thread.schedule_effect("remind", {"text": "Call back."})
        await settled(thread)
        assert contents(await stored(thread)) == ["Call back."]


async def test_effects_are_listed_and_run_soonest_first(host_with):
    ran = []
    async with host_with(recording("note", ran)) as host:
        thread = await host.create_thread()
        for value, delay in [("last", 2 * HOUR), ("later", HOUR), ("now", 0), ("soon", 20)]:
            await thread.schedule_effect("note", {"value": value}, delay)
        await until(lambda: len(ran) == 2)
        waiting = [effect.args["value"] for effect in await thread.list_effects()]
    assert (ran, waiting[-2:]) == (["now", "soon"], ["later", "last"])


async def test_one_that_fails_is_reported_and_the_next_runs(host_with):
    def fail():
        raise ToolError("No line.")

    ran, events = [], []
    async with host_with(tool(fail), recording("note", ran)) as host:
        thread = await host.create_thread()
        with host.listen(events.append):
            id = await thread.schedule_effect("fail")
            await thread.schedule_effect("note")
            await settled(thread)
    story = [(e["status"], e["error"]) for e in data_of(events, "effect.updated") if e["id"] == id]
    assert story == [("scheduled", None), ("started", None), ("error", "No line.")]
    assert ran == ["note"]


async def leave_behind(host_with, *names):
    """Schedule effects that are due, but are held up until their host has closed."""
    gate = Gate()

    async def hold():
        await gate.wait()

    async with host_with(tool(hold), *(recording(name, []) for name in names)) as host:
        thread = await host.create_thread(id="t")
        held = await thread.schedule_effect("hold")
        await soon(gate.reached.wait())
        assert not await thread.cancel_effect(held)
        ids = [await thread.schedule_effect(name) for name in names]
        assert await thread.cancel_effect(await thread.schedule_effect(names[0], {"value": "no"}))
        asyncio.get_running_loop().call_later(0.02, gate.opened.set)
    return ids


async def test_an_effect_survives_a_restart_and_runs_once_among_several_hosts(host_with):
    await leave_behind(host_with, "note")
    ran = []
    async with host_with(recording("note", ran)) as host, host_with(recording("note", ran)):
        await settled(await host.thread("t"))
    assert ran == ["note"]


async def test_an_effect_that_no_plugin_has_now_holds_up_no_other(host_with):
    await leave_behind(host_with, "gone", "note")
    ran = []
    async with host_with(recording("note", ran)):
        await until(lambda: ran)
    assert ran == ["note"]
