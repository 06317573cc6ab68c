"""`queue_tool`, `invoke_tool` and `execution`."""

import asyncio
import threading

import pytest

from hookstead import (
    Agent,
    Amend,
    Ask,
    Deny,
    HooksteadError,
    NotFoundError,
    Patch,
    Rewrite,
    ToolError,
    ToolResult,
    tool,
)
from support.models import Script, calls
from support.turns import Gate, data_of, hosting, play, recording, soon, stored, until

START = calls(("start", {}))


@pytest.fixture
def ran():
    return []


@pytest.fixture
def agent_with(ran):
    """Returns an agent whose tool `start` is the given function."""

    def fail():
        raise ToolError("It failed.")

    def halt(thread):
        thread.execution.stop()

    def agent_with(start, uses=("ping", "fail", "halt", "start")):
        tools = [tool(start, name="start", uses=uses), recording("ping", ran), fail, halt]
        return Agent("a", tools=tools)

    return agent_with


def queuing(*names):
    def start(thread):
        for n, name in enumerate(names):
            assert thread.queue_tool(name, {"value": str(n)} if name == "ping" else {}) is None

    return start


async def test_queued_calls_run_in_order_and_a_failure_stops_none(agent_with):
    played = await play(agent_with(queuing("ping", "fail", "ping")), START, "Done.")
    assert played.script.results == ["", "did 0", "It failed.", "did 2"]


async def test_a_stop_ends_the_queue_and_the_journal_says_so(agent_with, ran):
    played = await play(agent_with(queuing("ping", "halt", "ping")), START, "Never.")
    assert (played.ending, ran) == (("stopped", "Stopped by the tool 'halt'."), ["0"])
    last = data_of(played.events, "tool.ended")[-1]
    assert last["status"] == "denied"
    assert "Stopped by the tool 'halt'" in last["result"]


async def test_a_stop_lets_the_calls_in_flight_finish(ran):
    stopped = asyncio.Event()

    async def slow():
        await soon(stopped.wait())
        await asyncio.sleep(0)

    async def halt(thread):
        thread.execution.stop()
        stopped.set()

    played = await play(Agent("a", tools=[slow, halt]), calls(("slow", {}), ("halt", {})), "Never.")
    assert played.result.status == "stopped"
    assert played.calls == [("halt", "success"), ("slow", "success")]


async def test_a_call_queued_on_the_final_answer_runs_before_the_turn_ends(agent_with, ran):
    played = await play(agent_with(queuing()).after("turn", queuing("ping")), "Done.")
    assert (played.ending, ran) == (("completed", "Done."), ["0"])


async def test_a_hook_that_fails_queues_nothing(agent_with, ran):
    def broken(thread):
        thread.queue_tool("ping")
        raise RuntimeError

    played = await play(agent_with(queuing()).before("turn", broken), "Never.")
    assert (played.result.status, played.calls, ran) == ("blocked", [], [])


@pytest.mark.parametrize(("model", "text"), [(None, ""), (Script("Noted."), "Noted.")])
async def test_queuing_on_an_idle_thread_starts_a_turn(agent_with, ran, model, text):
    async with hosting(agent_with(queuing()), model=model) as host:
        thread = await host.create_thread("a")
        thread.queue_tool("ping", {"value": "1"})
        thread.queue_tool("ping", {"value": "2"})
        await until(lambda: ran)
        result = await host.resume(thread.id)
    assert (result.status, result.text, ran) == ("completed", text, ["1", "2"])


async def test_a_queued_call_can_wait_for_a_person(agent_with, ran):
    agent = agent_with(queuing("ping", "fail"))
    agent = agent.before("tool.execute", lambda call: Ask("?") if call.name == "ping" else None)
    script = Script(START, "Done.")
    async with hosting(agent, model=script) as host:
        (approval,) = (await host.run("a", "Go.", thread="t")).approvals
        await host.approve(approval.id)
        await host.resume("t")
    assert script.results == ["", "did 0", "It failed."]


async def test_invoke_runs_now_and_gives_each_status(agent_with):
    results = []

    async def start(thread):
        for name, args in [("ping", {}), ("fail", {}), ("ping", {"value": "no"})]:
            results.append(await thread.invoke_tool(name, args))

    agent = agent_with(start).before(
        "tool.execute", lambda call: Deny("No.") if call.args else None
    )
    played = await play(agent, START, "Done.")
    assert results == [
        ToolResult("success", "did ping"),
        ToolResult("error", error="It failed."),
        ToolResult("denied", error="No."),
    ]
    assert (len(played.calls), played.script.results) == (4, [""])


async def test_invoke_works_at_rest_and_starts_no_turn(agent_with):
    script = Script()
    async with hosting(agent_with(queuing()), model=script) as host:
        thread = await host.create_thread("a")
        assert await thread.invoke_tool("ping") == ToolResult("success", "did ping")
        assert (thread.execution, await stored(thread)) == (None, ())
    assert script.requests == []


async def test_an_invoked_call_that_would_wait_is_denied_with_advice(agent_with, ran):
    agent = agent_with(queuing()).before("tool.execute", lambda: Ask("Sure?"))
    async with hosting(agent) as host:
        result = await (await host.create_thread("a")).invoke_tool("ping")
        assert await host.approvals() == ran == []
    assert result.status == "denied"
    assert "queue_tool" in result.error


async def invoking(thread):
    return (await thread.invoke_tool("ping", {"value": "0"})).text


@pytest.mark.parametrize("start", [queuing("ping"), invoking], ids=["queue", "invoke"])
class TestEitherWay:
    async def test_the_call_passes_the_tool_hooks(self, agent_with, start, ran):
        agent = (
            agent_with(start)
            .before("tool.execute", lambda call: Rewrite({"value": "new"}) if call.args else None)
            .after("tool.execute", lambda call: Amend(context="Seen.") if call.args else None)
        )
        played = await play(agent, START, "Done.")
        assert (ran, played.script.results[-1]) == (["new"], "did new\n\nSeen.")

    async def test_the_tool_must_be_in_uses(self, agent_with, start, ran):
        played = await play(agent_with(start, uses=["fail"]), START, "Done.")
        assert "@tool(uses=['fail', 'ping'])" in played.script.results[0]
        assert ran == []

    async def test_a_tool_that_the_turn_switched_off_stays_off(self, agent_with, start, ran):
        agent = agent_with(start).before("turn", lambda: Patch(tools={"ping": False}))
        played = await play(agent, START, "Done.")
        assert (ran, played.script.results[-1]) == ([], "The tool 'ping' is switched off.")


async def recurse(thread):
    return (await thread.invoke_tool("start")).text


@pytest.mark.parametrize("start", [queuing("start"), recurse], ids=["queue", "invoke"])
async def test_a_tool_that_calls_itself_is_bounded(agent_with, start):
    played = await play(agent_with(start), START, "Done.")
    assert len(played.calls) == 11
    assert "Break the loop" in played.script.results[-1]


@pytest.mark.parametrize(
    ("side", "scope", "hook"),
    [
        ("after", "tool.execute", queuing("ping")),
        ("before", "message.create", queuing("ping")),
        ("after", "message.create", queuing("ping")),
    ],
)
async def test_a_hook_whose_call_fires_it_again_is_bounded(agent_with, ran, side, scope, hook):
    async def quick(thread):
        hook(thread)

    agent = getattr(agent_with(queuing()), side)(scope, quick)
    async with hosting(agent, model=Script(START, *["Done."] * 5000)) as host:
        await soon(host.run("a", "Go.", thread="t"))
        count = None
        async with asyncio.timeout(15):
            while count != len(ran):
                count = len(ran)
                await host.resume("t")
                await (await host.thread("t")).flush()
                await asyncio.sleep(0.02)
    assert 0 < len(ran) <= 1000


async def test_an_unknown_tool_is_refused_and_nothing_is_stored(agent_with):
    events = []
    async with hosting(agent_with(queuing())) as host:
        thread = await host.create_thread("a")
        with host.listen(events.append):
            with pytest.raises(NotFoundError, match="Did you mean 'ping'"):
                thread.queue_tool("pnig")
            with pytest.raises(NotFoundError, match="Did you mean 'ping'"):
                await thread.invoke_tool("pnig")
            await thread.flush()
    assert events == []


async def test_execution_is_there_only_during_a_turn_and_can_be_stopped_from_outside():
    gate = Gate()
    script = Script(calls(("slow", {})), "Never.")
    async with hosting(Agent("a", tools=[gate.tool()]), model=script) as host:
        thread = await host.create_thread("a")
        assert thread.execution is None
        turn = asyncio.create_task(host.run("a", "Go.", thread=thread.id))
        await soon(gate.reached.wait())
        assert thread.execution.step_count == 1
        assert [m.role for m in thread.execution.message_history] == ["user", "assistant"]
        thread.execution.stop()
        gate.opened.set()
        assert (await soon(turn)).status == "stopped"
        assert (thread.execution, (await stored(thread))[-1].content) == (None, "passed")


async def test_the_blocking_twins_refuse_to_block_the_loop():
    async with hosting() as host:
        thread = await host.create_thread()
        with pytest.raises(HooksteadError, match="Await the call"):
            thread.sync.get_messages()


async def test_a_call_that_a_cancelled_sync_tool_invoked_does_not_start(agent_with, ran):
    gate, done = Gate(), threading.Event()

    def start(thread):
        try:
            thread.sync.invoke_tool("ping")
        finally:
            done.set()

    agent = agent_with(start)
    agent = agent.before("tool.execute", lambda call: gate.wait() if call.name == "ping" else None)
    async with hosting(agent, model=Script(START)) as host:
        turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
        await soon(gate.reached.wait())
        await host.cancel("t")
        assert (await soon(turn)).status == "stopped"
        gate.opened.set()
        await until(done.is_set)
    assert ran == []
