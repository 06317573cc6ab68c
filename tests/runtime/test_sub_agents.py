"""An agent as another's tool. Their approvals are in tests/stores."""

import asyncio

import pytest

from hookstead import Agent, Ask, Deny, ModelError
from support.hooks import plugin
from support.models import Script, calls
from support.turns import Gate, contents, data_of, hosting, play, recording, soon, stored

DELEGATE = calls(("clerk", {"prompt": "Count."}))


def boss(*tools, **options):
    return Agent("boss", tools=[Agent("clerk", tools=tools, **options).as_tool()])


async def test_a_child_has_its_own_thread_and_its_answer_is_the_result():
    played = await play(boss(instructions="Be exact."), DELEGATE, "Three.", "Done.")
    child = played.script.requests[1]
    assert (child.instructions, contents(child.messages)) == (("Be exact.",), ["Count."])
    assert played.script.results == ["Three."]
    assert data_of(played.events, "session.created")[-1]["parent"] == played.result.thread


async def test_the_same_plugins_judge_a_childs_calls_and_know_its_parent():
    seen, ran = [], []

    def judge(call, session, info):
        seen.append((call.kind, session.agent, session.parent, info))
        return Deny("No.") if session.parent else None

    played = await play(
        boss(recording("ping", ran)),
        *(DELEGATE, calls(("ping", {})), "Refused.", "Done."),
        info={"tenant": "acme"},
        plugins={"policy": plugin(tool_execute_before=judge)},
    )
    assert ran == []
    assert seen == [
        ("agent", "boss", None, {"tenant": "acme"}),
        ("other", "clerk", played.result.thread, {"tenant": "acme"}),
    ]


async def test_a_child_keeps_its_own_model_and_otherwise_takes_the_callers():
    agent = Agent("boss", tools=[Agent("own", model=Script("Mine.")).as_tool(), *boss().tools])
    script = Script(calls(("own", {"prompt": "?"})), DELEGATE, "Yours.", "Done.")
    async with hosting(agent) as host:
        await host.run("boss", "Go.", model=script)
    assert script.results == ["Mine.", "Yours."]


async def test_parallel_children_do_not_share_a_thread():
    async def echo(request):
        return " ".join(contents(request.messages))

    both = calls(("clerk", {"prompt": "one"}), ("clerk", {"prompt": "two"}))
    played = await play(boss(), both, echo, echo, "Done.")
    assert played.script.results == ["one", "two"]


async def test_a_child_that_fails_is_an_error_for_the_parent():
    played = await play(boss(), DELEGATE, ModelError("No credit."), "Done.")
    assert played.calls == [("clerk", "error")]
    assert "No credit." in played.script.results[0]


async def test_an_agent_that_runs_itself_is_bounded():
    async def again(thread):
        return (await thread.run_agent("a", "Go.")).text

    async def reply(request):
        last = request.messages[-1]
        return last.content if last.role == "tool" else calls(("again", {}))

    played = await play(Agent("a", tools=[again]), *[reply] * 50)
    assert "nested 5 deep" in played.result.text


@pytest.mark.parametrize("store", [":memory:", None])
@pytest.mark.parametrize("during", ["model", "tool"])
async def test_cancelling_a_parent_stops_its_child(store, during):
    gate = Gate()
    script = Script(DELEGATE, gate.reply("Late.") if during == "model" else calls(("slow", {})))
    async with hosting(boss(gate.tool()), model=script, store=store) as host:
        turn = asyncio.create_task(host.run("boss", "Go.", thread="t"))
        await gate.reached.wait()
        await host.cancel("t")
        assert (await soon(turn)).status == "stopped"
        gate.opened.set()
        assert (await soon(host.resume(script.requests[1].thread))).status == "stopped"


async def test_cancelling_a_child_lets_its_parent_go_on():
    gate = Gate()
    script = Script(DELEGATE, gate.reply("Never."), "Done.")
    async with hosting(boss(), model=script) as host:
        turn = asyncio.create_task(host.run("boss", "Go."))
        await soon(gate.reached.wait())
        await host.cancel(script.requests[1].thread)
        assert (await soon(turn)).text == "Done."
    assert "ended as stopped" in script.results[0]


async def test_a_parent_that_ends_leaves_no_question_of_its_childs_open():
    ran, plugins = (
        [],
        {"ask": plugin(tool_execute_before=lambda session: Ask("?") if session.parent else None)},
    )
    agent, script = boss(recording("pay", ran)), Script(DELEGATE, calls(("pay", {})))
    async with hosting(agent, model=script, store=None, plugins=plugins) as host:
        (approval,) = (await host.run("boss", "Go.", thread="t")).approvals

    changed = agent.after("turn", lambda: None)
    async with hosting(changed, model=script, store=None, plugins=plugins) as host:
        assert (await host.resume("t")).status == "failed"
    async with hosting(changed, model=script, store=None, plugins=plugins) as host:
        assert (await host.resume(approval.thread)).status == "stopped"
        assert await host.approvals() == ran == []


async def test_a_restart_finds_the_same_child_and_repeats_none_of_its_tools():
    gate, ran = Gate(), []
    agent = boss(recording("ping", ran))
    script = Script(DELEGATE, calls(("ping", {})), gate.reply("Lost."), "Three.", "Done.")
    async with hosting(agent, model=script, store=None) as host:
        turn = asyncio.create_task(host.run("boss", "Go.", thread="t"))
        await soon(gate.reached.wait())
    await asyncio.gather(turn, return_exceptions=True)

    async with hosting(agent, model=script, store=None) as host:
        assert (await soon(host.resume("t"))).text == "Done."
        child = await host.thread(script.requests[1].thread)
        assert contents(await stored(child)) == ["Count.", "", "did ping", "Three."]
    assert (ran, script.results) == (["ping"], ["Three."])
