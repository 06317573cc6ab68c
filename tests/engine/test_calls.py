"""Tool calls within a turn: together, in order, mistaken and cancelled."""

import asyncio
import contextlib
import threading

import pytest

from hookstead import Agent, Amend, HooksteadError, ModelReply, ToolCall, ToolError, tool
from support.models import Script, calls
from support.turns import Gate, assert_valid, contents, hosting, play, recording, soon, stored


async def test_calls_run_together_and_their_results_keep_the_proposed_order():
    second_done = asyncio.Event()

    async def first():
        await soon(second_done.wait())
        return "1"

    async def second():
        second_done.set()
        return "2"

    agent = Agent("a", tools=[first, second])
    played = await play(agent, calls(("first", {}), ("second", {})), "Done.")
    assert played.calls == [("second", "success"), ("first", "success")]
    assert played.script.results == ["1", "2"]


async def test_sync_tools_run_together_too():
    barrier = threading.Barrier(3, timeout=15)
    agent = Agent("a", tools=[tool(lambda: barrier.wait(), name="meet")])
    played = await play(agent, calls(*[("meet", {})] * 3), "Done.")
    assert sorted(played.script.results) == ["0", "1", "2"]


async def test_a_tool_that_is_not_parallel_runs_alone_in_its_place():
    log = []

    async def work(n: int):
        log.append(n)
        await asyncio.sleep(0)
        log.append(-n)

    agent = Agent("a", tools=[work, tool(work, name="alone", parallel=False)])
    names = ["work", "work", "alone", "work"]
    await play(agent, calls(*[(name, {"n": n}) for n, name in enumerate(names, 1)]), "Done.")
    assert log == [1, 2, -1, -2, 3, -3, 4, -4]


async def test_mistakes_go_back_to_the_model_as_errors():
    def half(n: int):
        if n % 2:
            raise ToolError("That is odd.")
        return 1 // n

    cut = ToolCall("", "half", fault="The arguments were cut off.")
    proposed = calls(("halv", {}), ("half", {"n": "x"}), ("half", {"n": 1}), ("half", {"n": 0}))
    reply = ModelReply("", (*proposed.tool_calls, cut))
    played = await play(Agent("a", tools=[half]), reply, "Done.")

    causes = ["Did you mean 'half'?", "Bad arguments", "odd", "ZeroDivisionError", "cut off"]
    assert all(cause in text for cause, text in zip(causes, played.script.results, strict=True))
    assert {status for _, status in played.calls} == {"error"}


@pytest.mark.parametrize("value", [object(), "x" * 4_000_001], ids=["not JSON", "too long"])
async def test_a_result_that_cannot_be_kept_is_an_error_that_says_the_tool_ran(value):
    agent = Agent("a", tools=[tool(lambda: value, name="odd")])
    played = await play(agent, calls(("odd", {})), "Done.")
    assert played.script.results[0].startswith("The tool ran, but")


async def test_a_reused_call_id_is_replaced():
    reply = ModelReply("", [ToolCall("same", "ping"), ToolCall("same", "ping")])
    played = await play(Agent("a", tools=[recording("ping", [])]), reply, reply, "Done.")
    assert len({message.call_id for message in played.messages if message.role == "tool"}) == 4


async def test_a_failed_result_is_stored_only_as_the_after_hooks_leave_it():
    def leak():
        raise ToolError("hunter2")

    agent = Agent("a", tools=[leak]).after("tool.execute", lambda: Amend(text="***", context="!"))
    played = await play(agent, calls(("leak", {})), "Done.")
    assert (played.script.results, played.calls) == (["***\n\n!"], [("leak", "error")])
    assert "hunter2" not in repr([played.events, played.messages])


@pytest.mark.parametrize("how", ["host.cancel", "task.cancel"])
async def test_a_cancel_gives_every_call_a_result(how):
    gate, ran = Gate(), []
    agent = Agent("a", tools=[gate.tool(parallel=False), recording("ping", ran)])
    script = Script(calls(("ping", {}), ("slow", {}), ("ping", {})), "Again.")
    async with hosting(agent, model=script) as host:
        turn = asyncio.create_task(host.run("a", "one", thread="t"))
        await soon(gate.reached.wait())
        if how == "host.cancel":
            assert await host.cancel("t")
            assert (await soon(turn)).status == "stopped"
        else:
            turn.cancel()
            with pytest.raises(asyncio.CancelledError):
                await soon(turn)
        assert not await host.cancel("t")
        assert (await host.run("a", "two", thread="t")).text == "Again."

    messages = script.requests[-1].messages
    assert_valid(messages)
    assert [m.status for m in messages if m.role == "tool"] == ["success", "uncertain", "denied"]
    assert ran == ["ping"]


@pytest.mark.parametrize("during", ["model", "turn", "step", "tool.execute"])
async def test_a_cancel_interrupts_a_model_or_a_hook(during):
    gate, ran = Gate(), []
    agent, reply = Agent("a", tools=[recording("ping", ran)]), calls(("ping", {}))
    if during == "model":
        reply = gate.reply(reply)
    else:
        agent = agent.before(during, gate.wait)
    async with hosting(agent, model=Script(reply)) as host:
        turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
        await soon(gate.reached.wait())
        await host.cancel("t")
        assert (await soon(turn)).status == "stopped"
        assert_valid(await stored(await host.thread("t")))
    assert ran == []


async def test_a_tool_that_swallows_a_cancel_does_not_spoil_the_next_one():
    first, second = Gate(), Gate()

    async def stubborn():
        with contextlib.suppress(asyncio.CancelledError):
            await first.wait()

    script = Script(calls(("stubborn", {})), second.reply("Never."))
    async with hosting(Agent("a", tools=[stubborn]), model=script) as host:
        turns = [asyncio.create_task(host.run("a", text, thread="t")) for text in "12"]
        for gate in (first, second):
            await soon(gate.reached.wait())
            await host.cancel("t")
        await soon(asyncio.wait(turns))
    assert [not turn.cancelled() and turn.result().status for turn in turns] == ["stopped"] * 2


async def test_a_cancelled_sync_tool_can_no_longer_write():
    entered, release, refusals = threading.Event(), threading.Event(), []
    done = threading.Event()

    def late(thread):
        entered.set()
        release.wait(15)
        try:
            thread.sync.inject_message("user", "Too late.")
        except HooksteadError as error:
            refusals.append(str(error))
        done.set()

    async with hosting(Agent("a", tools=[late]), model=Script(calls(("late", {})))) as host:
        turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
        await asyncio.to_thread(entered.wait, 15)
        await host.cancel("t")
        await soon(turn)
        release.set()
        await asyncio.to_thread(done.wait, 15)
        assert "Too late." not in contents(await stored(await host.thread("t")))
    assert "writes are refused" in refusals[0]


async def test_messages_that_arrive_mid_turn_each_get_a_turn_in_order():
    gate, prompts = Gate(), [str(n) for n in range(50)]

    async def echo(request):
        return request.messages[-1].content

    async with hosting(Agent("a"), model=Script(gate.reply("0"), *[echo] * 49)) as host:
        turns = asyncio.gather(*(host.run("a", text, thread="t") for text in prompts))
        await soon(gate.reached.wait())
        gate.opened.set()
        assert [result.text for result in await soon(turns)] == prompts
        assert contents(await stored(await host.thread("t")))[::2] == prompts


async def test_cancelling_a_queued_message_leaves_the_running_turn_alone():
    gate = Gate()
    script = Script(gate.reply("One."), "Never.")
    async with hosting(Agent("a"), model=script) as host:
        first, second = (asyncio.create_task(host.run("a", text, thread="t")) for text in "12")
        await soon(gate.reached.wait())
        second.cancel()
        await asyncio.sleep(0)
        gate.opened.set()
        await soon(asyncio.wait([first, second]))
    assert (first.result().text, second.cancelled(), len(script.requests)) == ("One.", True, 1)
