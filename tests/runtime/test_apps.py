"""What a web app needs of an embedded host."""

import asyncio
import contextlib
import sqlite3

import pytest

from hookstead import Agent, Ask, Deny, Host, InvalidError, NotFoundError, ToolCall, tool
from support.cli import cli
from support.hooks import DENIES, plugin, trust, write
from support.models import Script, calls
from support.turns import Gate, data_of, hosting, play, recording, soon, until

PAY = calls(("pay", {}))
SHOP = Agent("shop", tools=[recording("pay", [])])
CAREFUL = SHOP.before("tool.execute", lambda: Ask("Sure?"))


async def collect(stream):
    return [event async for event in stream]


def streamed(events):
    return "".join(each["delta"] for each in data_of(events, "message.part.updated"))


async def test_a_stream_has_its_own_turn_and_sub_agents_and_ends_with_the_turn():
    gate, child = Gate(), calls(("shop", {"prompt": "Pay."}))
    script = Script(gate.reply("Earlier."), "Elsewhere.", child, "Inner.", "Ours.", "Later.")
    async with hosting(Agent("front", tools=[SHOP.as_tool()]), model=script) as host:
        earlier = asyncio.create_task(host.run("front", "1", thread="t"))
        await soon(gate.reached.wait())
        ours = asyncio.create_task(collect(host.stream("front", "2", thread="t")))
        await host.run("front", "3", thread="other")
        later = asyncio.create_task(host.run("front", "4", thread="t"))
        gate.opened.set()
        _, events, _ = await soon(asyncio.gather(earlier, ours, later))
        assert host._runtime.bus.listeners == []

    assert streamed(events) == "Inner.Ours."
    assert events[0].type == "turn.started"
    assert (events[-1].type, events[-1].thread) == ("turn.ended", "t")
    assert [each["text"] for each in data_of(events, "turn.ended")] == ["Inner.", "Ours."]


async def test_a_stream_gives_text_while_the_model_still_writes():
    gate = Gate()

    async def slowly(request):
        request.on_text("First")
        return await gate.reply(" and last.")(request)

    async with hosting(SHOP, model=Script(slowly)) as host, asyncio.timeout(15):
        async for event in host.stream("shop", "Go."):
            if event.data.get("delta") == "First":
                gate.opened.set()
    assert event.data["status"] == "completed"


async def test_a_stream_ends_when_its_turn_waits_or_is_behind_one_that_does():
    async with hosting(CAREFUL, model=Script(PAY)) as host:
        asking = await soon(collect(host.stream("shop", "Pay.", thread="t")))
        behind = await soon(collect(host.stream("shop", "More.", thread="t")))
    assert data_of(asking, "permission.asked")
    assert [event.type for event in behind] == ["turn.ended"]
    assert asking[-1].data["status"] == behind[-1].data["status"] == "waiting"
    assert asking[-1].data.keys() == behind[-1].data.keys()


@pytest.mark.parametrize("how", ["close", "cancel", "drop"])
async def test_a_reader_that_leaves_stops_the_turn(how):
    gate = Gate()
    async with hosting(SHOP, model=Script(gate.reply("Never."))) as host:
        stream = host.stream("shop", "Go.", thread="t")
        await anext(stream)
        await soon(gate.reached.wait())
        if how == "close":
            await stream.aclose()
        elif how == "cancel":
            reading = asyncio.create_task(collect(stream))
            await asyncio.sleep(0)
            reading.cancel()
        del stream
        assert (await soon(host.resume("t"))).status == "stopped"
        await until(lambda: not host._runtime.bus.listeners)


async def test_a_stream_raises_what_run_would():
    async with hosting(SHOP, model=Script()) as host:
        with pytest.raises(NotFoundError, match="Did you mean 'shop'"):
            await collect(host.stream("shap", "Go."))


async def test_threads_are_listed_and_filtered():
    async with hosting(CAREFUL, Agent("help"), model=Script("Hi.", PAY, "Hi.")) as host:
        for agent, id in (("shop", "a"), ("shop", "b"), ("help", "c")):
            await host.run(agent, f"Ticket #{id.upper()}", thread=id)

        async def ids(*args, **filters):
            return "".join(each.id for each in await host.threads(*args, **filters))

        assert await ids() == "cba"
        assert await ids(agent="shop") == "ba"
        assert await ids(status="waiting") == await ids(limit=1, offset=1) == "b"
        assert await ids("ticket #a") == "a"
        for bad in ({"limit": -1}, {"status": "open"}):
            with pytest.raises(InvalidError, match=next(iter(bad))):
                await ids(**bad)
        for bad in ({"search": None}, {"agent": SHOP}):
            with pytest.raises(InvalidError, match="Expected text"):
                await ids(**bad)


async def test_approvals_are_filtered_by_thread_or_info_after_a_restart():
    front = Agent("front", tools=[CAREFUL.as_tool()])
    script = Script("Hi.", PAY, calls(("shop", {"prompt": "Pay."})), PAY, PAY)
    async with hosting(CAREFUL, front, model=script, store="journal.db") as host:
        await host.run("shop", "Hi.", thread="a", info={"tenant": "globex"})
        await host.run("shop", "Pay.", thread="a", info={"tenant": "acme", "tags": ["vip"]})
        await host.run("shop", "Queued.", thread="a", info={"tenant": "globex"})
        await host.run("front", "Pay.", thread="ab", info={"tenant": "globex"})
        await host.run("shop", "Pay.", thread="c")

    async with hosting(CAREFUL, front, model=script, store="journal.db") as host:

        async def threads(**filters):
            return [each.thread.partition("~")[0] for each in await host.approvals(**filters)]

        assert await threads() == ["a", "ab", "c"]
        assert await threads(thread="a") == await threads(info={"tags": ["vip"]}) == ["a"]
        assert await threads(thread="ab") == await threads(info={"tenant": "globex"}) == ["ab"]
        assert await threads(thread="a", info={"tenant": "globex"}) == []
        assert await threads(info={"tenant": None}) == await threads(thread="") == []


async def test_an_answer_is_recorded_under_the_name_that_is_given():
    script, events = Script(PAY, PAY, "Done."), []
    asks = plugin(tool_execute_before=lambda: Ask("Sure?"))
    async with hosting(SHOP, model=script, plugins={"asks": asks}) as host:
        with host.listen(events.append):
            (first,) = (await host.run("shop", "Pay.", thread="t")).approvals
            for bad in ("", "a\nb", "a" * 201, 7):
                with pytest.raises(InvalidError):
                    await host.approve(first.id, by=bad)
            await host.approve(first.id, by="agent-17")
            (second,) = (await host.resume("t")).approvals
            await host.deny(second.id, "Once only.", by="agent-18")
            await host.resume("t")
            async with host.session("app") as session:
                await session.approve(await session.before_tool(ToolCall("1", "x")), by="agent-19")

    by = [each["by"] for each in data_of(events, "permission.replied")]
    assert by == ["agent-17", "agent-18", "agent-19"]
    assert script.results[-1] == "Denied by agent-18: Once only."


async def test_tools_hooks_and_sub_agents_get_the_hosts_resource():
    @tool
    async def count(resource: sqlite3.Connection) -> int:
        return resource.execute("SELECT 7").fetchone()[0]

    seen = []
    inner = Agent("inner", tools=[count]).before("turn", lambda resource: seen.append(resource))
    outer = Agent("outer", tools=[inner.as_tool()])
    replies = calls(("inner", {"prompt": "Count."})), calls(("count", {})), "Seven.", "Done."
    with contextlib.closing(sqlite3.connect(":memory:")) as database:
        played = await play(outer, *replies, resource=database)

    assert seen == [database]
    assert played.script.requests[1].tools[0].parameters["properties"] == {}
    assert played.script.requests[2].messages[-1].content == "7"
    with pytest.raises(InvalidError, match=r"Host\(resource=\.\.\.\)"):
        await play(inner, "Done.")


async def test_threads_go_on_when_the_apps_own_folder_is_deleted(project):
    async with hosting(SHOP, model=Script("One.", "Two.")) as host:
        await host.run("shop", "Hi.", thread="t")
        project.rmdir()
        assert (await host.run("shop", "Again.", thread="t")).text == "Two."
        with pytest.raises(InvalidError, match="working folder has been deleted"):
            await host.run("shop", "New.")


async def denial(**options):
    script = Script(PAY, "Done.")
    async with Host([SHOP], model=script, **options) as host:
        await host.run("shop", "Pay.")
    return script.results[0]


@pytest.mark.parametrize("place", ["home", "project", "config"])
async def test_an_isolated_host_takes_nothing_of_the_users(place, home, project):
    if place == "config":
        write(home / "config.toml", "[plugins.personal]\n")
    else:
        folder = home if place == "home" else project / ".hookstead"
        write(folder / "plugins" / "personal.py", DENIES.format(reason="Personal."))
        trust()
    assert "personal" in (await denial()).lower()
    assert await denial(isolated=True) == "did pay"


async def test_it_keeps_the_systems_plugins_and_its_own_through_the_users_pause(tmp_path):
    write(tmp_path / "system" / "plugins" / "company.py", DENIES.format(reason="Company."))
    own = {"own": plugin(tool_execute_before=lambda: Deny("Own."))}
    await cli("pause", "10m")
    assert await denial(plugins=own) == "did pay"
    assert await denial(plugins=own, isolated=True) == "Company.\nOwn."


@pytest.mark.parametrize("users_store", ["", "team.db"])
async def test_its_threads_last_and_are_apart_from_the_users(users_store, monkeypatch):
    monkeypatch.setenv("HOOKSTEAD_STORE", users_store)
    await denial()
    await denial(isolated=True)
    for isolated in (False, True):
        async with Host(isolated=isolated) as host:
            assert len(await host.threads()) == 1
