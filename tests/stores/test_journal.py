"""What any store keeps, from one host to the next."""

import asyncio

import pytest

from hookstead import Agent, InvalidError, ModelReply, NotFoundError, Patch
from support.models import Script, calls
from support.turns import Gate, contents, hosting, recording, soon, stored, until

AGENT = Agent("a", tools=[recording("ping", [])])
AWKWARD = "nul \0, quote ' \", percent %s ?, \U0001f600, \u2028 and \\u0000"


async def test_the_next_host_gives_the_model_the_very_same_history(store_location):
    proposal = calls(("ping", {"value": AWKWARD})).tool_calls
    first = Script(ModelReply("Hm.", proposal, provider_data={"x": {"signature": "s"}}), "One.")
    async with hosting(AGENT, store=store_location, model=first) as host:
        await host.run("a", AWKWARD, thread="t")
        thread = await host.thread("t")
        note = await thread.inject_message("system", "Note.", True, {"n": [1.5, None, 2**70]})
        await thread.update_state({AWKWARD: {"empty": [], "no": False}})

    second = Script("Two.")
    async with hosting(AGENT, store=store_location, model=second) as host:
        assert (await host.thread("t")).state == {AWKWARD: {"empty": [], "no": False}}
        await host.run("a", "Again.", thread="t")
    assert second.requests[0].messages[:3] == first.requests[1].messages
    assert second.requests[0].messages[-2] == note


async def test_a_compacted_history_stays_compacted(store_location):
    async with hosting(AGENT, store=store_location, model=Script("One.", "Gist.")) as host:
        await host.run("a", "Long. " * 100, thread="t")
        await (await host.thread("t")).compact()
    script = Script("Two.")
    async with hosting(AGENT, store=store_location, model=script) as host:
        await host.run("a", "Again.", thread="t")
    assert script.requests[0].messages[0].content.endswith("Gist.")


async def test_a_journal_of_several_pages_is_read_whole(store_location):
    async with hosting(AGENT, store=store_location) as host:
        thread = await host.create_thread("a", id="t")
        for n in range(2500):
            thread.emit("tick", n)
        await thread.update_state({"last": True})
    async with hosting(AGENT, store=store_location) as host:
        assert (await host.thread("t")).state == {"last": True}


@pytest.mark.parametrize(
    ("options", "expected", "total", "has_more"),
    [
        ({}, "5310", 4, False),
        ({"limit": 2}, "53", 4, True),
        ({"limit": 2, "offset": 2}, "10", 4, False),
        ({"limit": 3, "order": "asc"}, "013", 4, True),
        ({"include_silent": True, "offset": 1, "limit": 3}, "432", 6, True),
        ({"limit": 0}, "", 4, True),
        ({"offset": 9}, "", 4, False),
    ],
)
async def test_messages_come_in_pages(store_location, options, expected, total, has_more):
    async with hosting(AGENT, store=store_location) as host:
        thread = await host.create_thread("a")
        for text in "012345":
            await thread.inject_message("user", text, silent=text in "24")
        page = await thread.get_messages(**options)
    assert (contents(page.messages), page.total, page.has_more) == ([*expected], total, has_more)


async def test_depth_reaches_into_sub_agents_and_no_further(store_location):
    middle = Agent("middle", tools=[Agent("leaf").as_tool()])
    script = Script(
        calls(("middle", {"prompt": "1"})), calls(("leaf", {"prompt": "2"})), "c", "b", "a"
    )
    async with hosting(
        Agent("a", tools=[middle.as_tool()]), store=store_location, model=script
    ) as host:
        await host.run("a", "0", thread="t")
        await (await host.create_thread("a", id="t2")).inject_message("user", "A neighbour.")
        thread = await host.thread("t")
        for depth, total in enumerate([4, 8, 10]):
            page = await thread.get_messages(order="asc", max_depth=depth)
            prompts = [(m.depth, m.content) for m in page.messages if m.role == "user"]
            assert (prompts, page.total) == ([(n, str(n)) for n in range(depth + 1)], total)
        page = await thread.get_messages(limit=2, offset=4, max_depth=2)
    assert ([(m.depth, m.content) for m in page.messages]) == [(2, "c"), (2, "2")]


async def test_deleting_a_thread_takes_its_children_and_leaves_its_neighbours(store_location):
    async with hosting(AGENT, store=store_location, model=Script("Hi.")) as host:
        thread, neighbour = [await host.create_thread("a", id=id) for id in ("t", "t2")]
        child = (await thread.run_agent("a", "Go.")).thread
        await host.delete_thread("t")
        for gone in (host.thread("t"), host.thread(child), host.delete_thread("t")):
            with pytest.raises(NotFoundError, match="There is no thread"):
                await gone
        with pytest.raises(NotFoundError, match="has been deleted"):
            await thread.inject_message("user", "Hello?")
        assert (await neighbour.get_messages()).total == 0


async def test_a_running_thread_cannot_be_deleted_from_any_host(store_location):
    gate = Gate()
    async with (
        hosting(AGENT, store=store_location, model=Script(gate.reply("Hi."))) as host,
        hosting(store=store_location) as other,
    ):
        await host.create_thread("a", id="t")
        turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
        await soon(gate.reached.wait())
        for each in (host, other):
            with pytest.raises(InvalidError, match="in use"):
                await each.delete_thread("t")
        gate.opened.set()
        assert (await soon(turn)).text == "Hi."


async def test_a_thread_made_anew_elsewhere_is_not_mixed_with_the_old_one(store_location):
    script = Script("Old answer.", "Last.")
    async with hosting(AGENT, store=store_location, model=script) as host:
        await host.run("a", "old", thread="t")
        async with hosting(AGENT, store=store_location, model=Script("1", "2")) as other:
            await other.delete_thread("t")
            await other.run("a", "one", thread="t")
            await other.run("a", "two", thread="t")
        await host.run("a", "three", thread="t")
    assert contents(script.requests[-1].messages) == ["one", "1", "two", "2", "three"]


async def test_hosts_that_race_for_one_thread_lose_nothing(store_location):
    async def count(state):
        return Patch(state={"turns": state.get("turns", 0) + 1})

    agent = Agent("a", model=Script(*["Hi."] * 8)).before("turn", count)
    async with hosting(agent, store=store_location) as a, hosting(agent, store=store_location) as b:
        runs = [host.run("a", str(n), thread="t") for n, host in enumerate([a, b] * 4)]
        assert {result.text for result in await soon(asyncio.gather(*runs))} == {"Hi."}
        thread = await a.thread("t")
        texts = contents(await stored(thread))
        assert (sorted(texts[::2]), thread.state) == ([*"01234567"], {"turns": 8})


async def test_a_new_thread_that_another_host_holds_is_made_once_it_lets_go(store_location):
    async with (
        hosting(AGENT, store=store_location) as other,
        hosting(AGENT, store=store_location, model=Script("One.")) as host,
    ):
        async with other._runtime.threads.named("t"):
            turn = asyncio.create_task(host.run("a", "Hi.", thread="t"))
            await asyncio.sleep(0.05)
            assert not turn.done()

        assert (await soon(turn)).text == "One."


async def test_of_two_agents_that_race_for_a_new_thread_one_is_refused(store_location, tmp_path):
    folder = tmp_path / "a project that is not loaded yet"
    (folder / ".hookstead" / "plugins").mkdir(parents=True)
    async with hosting(AGENT, Agent("b"), store=store_location, model=Script("One.")) as host:
        runs = (host.run(agent, "Hi.", thread="t", cwd=folder) for agent in "ab")
        first, second = await asyncio.gather(*runs, return_exceptions=True)

    assert first.text == "One."
    assert "is for the agent 'a'" in str(second)


async def test_closing_a_host_leaves_its_turn_for_the_next(store_location):
    gate, ran = Gate(), []
    agent = Agent("a", tools=[gate.tool(), recording("ping", ran)])
    async with hosting(agent, store=store_location) as host:
        thread = await host.create_thread("a", id="t")
        thread.queue_tool("slow")
        thread.queue_tool("ping")
        await soon(gate.reached.wait())
    async with hosting(agent, store=store_location) as host:
        await until(lambda: ran)
        await host.resume("t")
        messages = await stored(await host.thread("t"))
    assert [m.status for m in messages if m.role == "tool"] == ["uncertain", "success"]


@pytest.mark.parametrize("id", ["nobody", "", "a\0b", "\udcff", "' OR 1=1 --"], ids=ascii)
async def test_an_unknown_thread_is_not_found(store_location, id):
    async with hosting(store=store_location) as host:
        for method in (host.thread, host.resume, host.cancel, host.delete_thread):
            with pytest.raises(NotFoundError, match="There is no thread"):
                await method(id)


async def test_mail_that_arrives_as_a_turn_ends_is_not_left_lying(store_location):
    gate, ran = Gate(), []
    agent = Agent("a", tools=[recording("ping", ran)], model=Script(gate.reply("One."), "Two."))
    async with hosting(agent, store=store_location) as host:
        await host.create_thread("a", id="t")
        turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
        await soon(gate.reached.wait())
        async with hosting(agent, store=store_location) as visitor:
            (await visitor.thread("t")).queue_tool("ping")
        gate.opened.set()
        await soon(turn)
        await until(lambda: ran)
    assert ran == ["ping"]


async def test_a_new_host_takes_up_the_mail_of_one_that_closed(store_location):
    gate, ran = Gate(), []
    agent = Agent("a", tools=[gate.tool(), recording("ping", ran, idempotent=True)])
    async with hosting(agent, store=store_location) as host:
        thread = await host.create_thread("a", id="t")
        call = asyncio.create_task(thread.invoke_tool("slow"))
        await soon(gate.reached.wait())
        async with hosting(agent, store=store_location) as visitor:
            (await visitor.thread("t")).queue_tool("ping")
        gate.opened.set()
        await soon(call)
    async with hosting(agent, store=store_location):
        await until(lambda: ran)
    assert set(ran) == {"ping"}
