"""A turn that waits for a person, answered from another host."""

import asyncio
import functools

import pytest

from hookstead import Agent, Allow, Ask, Deny, NotFoundError, Patch, Rewrite
from support.hooks import plugin
from support.models import Script, calls
from support.turns import Gate, data_of, hosting, recording, soon

PAY = calls(("pay", {"value": "100"}))


def ask_about_pay(call):
    return Ask("Pay?") if call.name == "pay" else None


@pytest.fixture
def ran():
    return []


@pytest.fixture
def agent(ran):
    tools = [recording("pay", ran), recording("look", ran)]
    return Agent("a", tools=tools).before("tool.execute", ask_about_pay)


@pytest.fixture
def host_of(store_location):
    return functools.partial(hosting, store=store_location)


@pytest.fixture
def waiting(host_of):
    async def waiting(agent, *replies, **options):
        async with host_of(agent, model=Script(*replies or [PAY]), **options) as host:
            result = await host.run("a", "Go.", thread="t", info={"tenant": "acme"})
        assert result.status == "waiting"
        return result.approvals

    return waiting


@pytest.fixture
def approved(host_of):
    async def approved(agent, approval, script=None, **options):
        async with host_of(agent, model=script or Script("Done."), **options) as host:
            await host.approve(approval.id)
            return await soon(host.resume("t"))

    return approved


async def test_the_rewritten_form_is_shown_and_is_what_runs(agent, ran, waiting, approved):
    plugins = {"cap": plugin(tool_execute_before=lambda: Rewrite({"value": "10"}))}
    (approval,) = await waiting(agent, plugins=plugins)
    assert (approval.call.args, approval.prompt, ran) == ({"value": "10"}, "Pay?", [])

    plugins = {"cap": plugin(tool_execute_before=lambda: Rewrite({"value": "999"}))}
    assert (await approved(agent, approval, plugins=plugins)).text == "Done."
    assert ran == ["10"]


async def test_a_host_without_the_agent_answers_and_the_agents_host_goes_on(
    agent, ran, waiting, host_of
):
    (approval,) = await waiting(agent)
    async with host_of() as host:
        assert await host.approvals() == [approval]
        await host.deny(approval.id, "Too much.")
        assert await host.approvals() == []
        with pytest.raises(NotFoundError, match="No approval"):
            await host.approve(approval.id)

    script = Script("Sorry.")
    async with host_of(agent, model=script) as host:
        assert (await host.resume("t")).text == "Sorry."
    assert ran == []
    assert script.results[0].endswith(": Too much.")


async def test_siblings_have_their_own_ids_and_none_runs_twice(agent, ran, waiting, approved):
    reply = calls(("pay", {"value": "1"}), ("look", {}), ("pay", {"value": "2"}))
    first, second = sorted(await waiting(agent, reply), key=lambda each: each.call.id)
    assert (first.id != second.id, ran) == (True, ["look"])

    result = await approved(agent, second)
    assert (result.status, result.approvals) == ("waiting", (first,))
    script = Script("Done.")
    await approved(agent, first, script)
    assert (ran, script.results) == (["look", "2", "1"], ["did 1", "did look", "did 2"])


async def test_the_turns_patch_and_info_outlast_the_wait(agent, waiting, approved):
    inputs = []

    def open_turn(input):
        inputs.append(input)
        return Patch(instructions="Turn.", tools={"look": False})

    agent = agent.before("turn", open_turn)
    agent = agent.before("step", lambda info: Patch(instructions=info["tenant"]))
    script = Script("Done.")
    await approved(agent, *await waiting(agent), script)
    (request,) = script.requests
    assert (inputs, request.instructions, len(request.tools)) == (["Go."], ("Turn.", "acme"), 1)


async def test_a_policy_installed_meanwhile_judges_the_approved_call(agent, ran, waiting, approved):
    script, plugins = Script("Done."), {"new": plugin(tool_execute_before=lambda: Deny("Frozen."))}
    result = await approved(agent, *await waiting(agent), script, plugins=plugins)
    assert (result.status, script.results, ran) == ("completed", ["Frozen."], [])


async def test_a_new_policys_question_is_asked_once(agent, ran, waiting, approved):
    plugins = {"new": plugin(tool_execute_before=lambda: Ask("On a Friday?"))}
    (again,) = (await approved(agent, *await waiting(agent), plugins=plugins)).approvals
    assert (again.prompt, ran) == ("On a Friday?", [])
    assert (await approved(agent, again, plugins=plugins)).status == "completed"
    assert ran == ["100"]


async def test_a_changed_agent_fails_the_turn_but_not_the_thread(agent, ran, waiting, host_of):
    (approval,) = await waiting(agent)
    script = Script("Hello.")
    async with host_of(agent.after("turn", lambda: None), model=script) as host:
        await host.approve(approval.id)
        result = await host.resume("t")
        assert (result.status, ran) == ("failed", [])
        assert "has changed since this turn began" in result.text
        assert (await host.run("a", "Again.", thread="t")).text == "Hello."
    assert script.results[0].startswith("Not run")


async def test_a_message_queues_behind_a_waiting_turn(agent, waiting, approved, host_of):
    (approval,) = await waiting(agent)
    async with host_of(agent, model=Script()) as host:
        result = await host.run("a", "And then?", thread="t")
    assert (result.status, result.approvals) == ("waiting", (approval,))
    assert (await approved(agent, approval, Script("Paid.", "That is all."))).text == "That is all."


async def test_a_cancel_withdraws_the_question(agent, ran, waiting, host_of):
    await waiting(agent)
    async with host_of(agent) as host:
        assert await host.cancel("t")
        assert (await soon(host.resume("t"))).status == "stopped"
        assert await host.approvals() == ran == []


async def test_a_person_who_is_here_now_is_asked_on_resume(agent, ran, waiting, host_of):
    async def yes(approval):
        return True

    await waiting(agent)
    async with host_of(agent, model=Script("Done."), approver=yes) as host:
        assert (await host.resume("t")).status == "completed"
    assert ran == ["100"]


async def test_an_answer_from_elsewhere_ends_an_open_prompt(agent, ran, host_of):
    gate, events = Gate(), []
    async with (
        host_of(agent, model=Script(PAY, "Done."), approver=lambda _: gate.wait()) as host,
        host_of() as other,
    ):
        with host.listen(events.append):
            turn = asyncio.create_task(host.run("a", "Go."))
            await soon(gate.reached.wait())
            await other.approve((await other.approvals())[0].id)
            assert (await soon(turn)).status == "completed"
    assert (ran, len(data_of(events, "permission.replied"))) == (["100"], 1)


async def test_resume_supplies_the_model_that_run_was_given(agent, host_of):
    async with host_of(agent) as host:
        (approval,) = (await host.run("a", "Go.", thread="t", model=Script(PAY))).approvals
    async with host_of() as host:
        await host.approve(approval.id)
    async with host_of(agent) as host:
        await host.thread("t")
        result = await host.resume("t", model=Script("Done."))
    assert (result.status, result.text) == ("completed", "Done.")


async def test_an_old_id_does_not_approve_a_new_threads_call(agent, waiting, host_of):
    (old,) = await waiting(agent)
    async with host_of() as host:
        await host.delete_thread("t")
    (new,) = await waiting(agent, calls(("pay", {"value": "1000000"})))
    assert new.id != old.id


@pytest.mark.parametrize(
    ("answer", "confirm", "status"),
    [
        (None, True, "waiting"),
        (None, False, "completed"),
        (Allow(), True, "completed"),
        (Ask("Sure?"), False, "waiting"),
    ],
)
async def test_only_a_tools_own_confirmation_can_be_skipped(host_of, answer, confirm, status):
    agent = Agent("a", tools=[recording("pay", [], confirm=True)])
    agent = agent.before("tool.execute", lambda: answer)
    async with host_of(agent, model=Script(PAY, "Done.")) as host:
        assert (await host.run("a", "Go.", confirm=confirm)).status == status


@pytest.fixture
def boss(ran):
    clerk = Agent("clerk", tools=[recording("pay", ran)]).before("tool.execute", ask_about_pay)
    return Agent("a", tools=[clerk.as_tool(), recording("look", ran)])


DELEGATE = calls(("clerk", {"prompt": "Pay."}), ("look", {}))


async def test_a_sub_agents_question_holds_up_its_parent(boss, ran, waiting, approved):
    (approval,) = await waiting(boss, DELEGATE, PAY)
    assert approval.thread.startswith("t~")
    script = Script("Paid.", "Done.")
    assert (await approved(boss, approval, script)).text == "Done."
    assert (ran, script.results) == (["look", "100"], ["Paid.", "did look"])


async def test_cancelling_a_parent_withdraws_its_childs_question(boss, waiting, host_of):
    (approval,) = await waiting(boss, DELEGATE, PAY)
    async with host_of(boss, model=Script()) as host:
        await host.cancel("t")
        for thread in ("t", approval.thread):
            assert (await soon(host.resume(thread))).status == "stopped"
        assert await host.approvals() == []


async def test_an_approver_that_crashes_lets_nothing_run(agent, ran, host_of):
    async def broken(approval):
        raise OSError("The terminal has gone.")

    async with host_of(agent, model=Script(PAY), approver=broken) as host:
        result = await host.run("a", "Go.")
        assert await host.approvals() == ran == []
    assert result.status == "failed"
    assert "The terminal has gone." in result.text
