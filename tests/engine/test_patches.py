"""`Patch`, field by field, for a session, a turn and a step."""

import pytest

from hookstead import Agent, Patch, capability
from support.hooks import plugin
from support.models import Script, calls
from support.turns import contents, hosting, offered, play, recording

PING = calls(("ping", {}))


@pytest.fixture
def ran():
    return []


@pytest.fixture
def agent(ran):
    return Agent("a", instructions="Base.", tools=[recording("ping", ran)])


async def test_instructions_add_up_and_a_steps_hold_for_one_call(agent):
    agent = (
        agent.before("step", lambda step: Patch(instructions="Step.") if step == 0 else None)
        .before("turn", lambda: Patch(instructions=["Turn."]))
        .on("session.start", lambda: Patch(instructions="Session."))
    )
    played = await play(agent, PING, "Done.")
    assert [request.instructions for request in played.script.requests] == [
        ("Base.", "Session.", "Turn.", "Step."),
        ("Base.", "Session.", "Turn."),
    ]


async def test_a_turns_patch_ends_with_it_and_its_hook_runs_once(agent):
    inputs = []

    def first_only(input):
        inputs.append(input)
        return Patch(instructions="Once.", tools={"ping": False}) if input == "one" else None

    script = Script(PING, "1", "2")
    async with hosting(agent.before("turn", first_only), model=script) as host:
        await host.run("a", "one", thread="t")
        await host.run("a", "two", thread="t")
    assert inputs == ["one", "two"]
    assert (script.requests[-1].instructions, offered(script.requests[-1])) == (
        ("Base.",),
        ["ping"],
    )


async def test_a_tool_that_is_off_is_hidden_and_refused(agent, ran):
    played = await play(agent.before("step", lambda: Patch(tools={"ping": False})), PING, "Done.")
    assert offered(played.script.requests[0]) == ran == []
    assert played.script.results == ["The tool 'ping' is switched off."]


@pytest.mark.parametrize(("by", "tools"), [("strict", ["ping"]), ("lax", [])])
async def test_only_the_plugin_that_switched_off_can_switch_on(agent, by, tools):
    hooks = {"strict": {"turn_before": lambda: Patch(tools={"ping": False})}, "lax": {}}
    hooks[by]["step_before"] = lambda: Patch(tools={"ping": True})
    plugins = {name: plugin(**each) for name, each in hooks.items() if each}
    played = await play(agent, "Done.", plugins=plugins)
    assert offered(played.script.requests[0]) == tools


async def test_a_capability_that_is_off_is_hidden_but_its_hooks_run(ran):
    extra = capability(
        "extra",
        instructions="Extra.",
        tools=[recording("ping", ran)],
        after={"turn": lambda: ran.append("hook")},
    )
    agent = Agent("a").use(extra).before("turn", lambda: Patch(capabilities={"extra": False}))
    played = await play(agent, PING, "Done.")
    assert played.script.requests[0].instructions == played.script.requests[0].tools == ()
    assert ran == ["hook"]


async def test_a_disabled_capability_can_be_switched_on(ran):
    extra = capability("extra", tools=[recording("ping", ran)], enabled=False)
    agent = Agent("a").use(extra)
    agent = agent.before("step", lambda step: Patch(capabilities={"extra": True}) if step else None)
    played = await play(agent, PING, PING, "Done.")
    assert played.calls == [("ping", "denied"), ("ping", "success")]


async def test_state_merges_shallowly_and_the_later_key_wins(agent):
    plugins = {
        "first": plugin(turn_before=lambda: Patch(state={"kept": 1, "deep": {"a": 1}})),
        "second": plugin(turn_before=lambda: Patch(state={"deep": {"b": 2}})),
    }
    played = await play(agent, "Done.", plugins=plugins)
    assert played.state == {"kept": 1, "deep": {"b": 2}}


async def test_state_lasts_across_turns_and_info_belongs_to_one(agent):
    seen = []

    def count(state, info):
        seen.append((state.get("steps"), info))
        return Patch(state={"steps": state.get("steps", 0) + 1})

    async with hosting(agent.before("step", count), model=Script(PING, "1", "2")) as host:
        await host.run("a", "one", thread="t", info={"tenant": "acme"})
        await host.run("a", "two", thread="t")
    assert seen == [(None, {"tenant": "acme"}), (1, {"tenant": "acme"}), (2, {})]


@pytest.mark.parametrize("hook", ["session_start", "turn_before", "step_before"])
async def test_a_block_keeps_the_model_from_being_called(agent, hook):
    plugins = {"gate": plugin(**{hook: lambda: Patch(block="Closed.", state={"why": "late"})})}
    played = await play(agent, "Never.", plugins=plugins)
    assert played.ending == ("blocked", "Closed.")
    assert (played.script.requests, played.state) == ([], {"why": "late"})


async def test_a_blocked_prompt_never_reaches_the_model_later(agent):
    agent = agent.before("turn", lambda input: Patch(block="No.") if input == "secret" else None)
    script = Script("Hi.")
    async with hosting(agent, model=script) as host:
        await host.run("a", "secret", thread="t")
        await host.run("a", "hello", thread="t")
    assert contents(script.requests[0].messages) == ["hello"]


async def test_an_unrelated_hook_does_not_change_what_a_block_leaves(agent):
    async def context_after_a_block(agent):
        script = Script("Hi.")
        agent = agent.before("step", lambda info: Patch(block="No.") if info else None)
        async with hosting(agent, model=script) as host:
            await host.run("a", "first", thread="t", info={"refuse": True})
            await host.run("a", "second", thread="t")
        return contents(script.requests[0].messages)

    bystander = agent.before("turn", lambda: None)
    assert await context_after_a_block(agent) == await context_after_a_block(bystander)


async def test_ten_capabilities_at_one_point_make_one_action():
    parts = [capability(f"c{n}", before={"turn": lambda: None}) for n in range(10)]
    played = await play(Agent("a").use(*parts), "Done.")
    hooks = played.events[-1].data["hooks"]
    assert {point: (n["actions"], n["calls"]) for point, n in hooks.items()} == {
        "turn.before": (1, 10)
    }
