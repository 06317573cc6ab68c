"""The builder, capabilities and the manifest."""

import json

import pytest
from attrs import frozen

from hookstead import (
    Agent,
    Ask,
    Deny,
    Host,
    InvalidError,
    NotFoundError,
    Patch,
    capability,
    hookimpl,
    tool,
)
from support.hooks import Played, answering, play, plugin, shell, write
from support.models import Script, calls
from support.terminal import output


async def test_ten_capabilities_at_one_point_make_one_action():
    def signing(n):
        return capability(
            f"c{n}", before={"turn": lambda: Patch(instructions=str(n)) if n % 2 else None}
        )

    played = await play(build=lambda agent: agent.use(*map(signing, range(10))))

    (ended,) = played.data("hook.ended")
    assert [answer["plugin"] for answer in ended["answers"]] == ["c1", "c3", "c5", "c7", "c9"]
    assert (ended["point"], ended["silent"]) == ("turn.before", 5)
    hooks = played.data("turn.ended")[0]["hooks"]
    assert {point: (t["actions"], t["calls"]) for point, t in hooks.items()} == {
        "turn.before": (1, 10)
    }


async def test_a_point_with_no_hooks_makes_no_action():
    played = await play()
    assert (played.data("hook.ended"), played.data("turn.ended")[0]["hooks"]) == ([], {})


async def test_an_outcome_records_who_answered_what_about_which_call():
    rules = capability("rules", before={"tool.execute": lambda: Deny("no")})
    plugins = answering("register_capabilities", acme=[rules])
    played = await play(plugins=plugins, build=lambda agent: agent.use("rules"))
    (ended,) = played.data("hook.ended")
    (answer,) = ended["answers"]
    assert ended["call"]["args"] == {"command": "ls"}
    assert (answer["plugin"], answer["detail"]) == ("acme/rules", {"reason": "no"})
    assert 0 < answer["ms"] <= ended["ms"]


async def test_the_builder_reaches_points_with_and_without_a_side():
    seen = []

    def build(agent):
        for scope in ("turn", "step", "tool.execute"):
            agent = agent.before(scope, lambda scope=scope: seen.append(f"<{scope}"))
            agent = agent.after(scope, lambda scope=scope: seen.append(f"{scope}>"))
        return agent.on("shell.env", lambda: seen.append("env"))

    await play(build=build)
    assert " ".join(seen) == "<turn <step step> <tool.execute env tool.execute> <step step> turn>"


async def test_a_builder_hook_obeys_tryfirst():
    first = hookimpl(tryfirst=True)(lambda: Patch(instructions="first"))
    played = await play(
        build=lambda a: a.before("turn", lambda: Patch(instructions="plain")).before("turn", first)
    )
    assert played.model.requests[0].instructions == ("first", "plain")


async def test_building_on_an_agent_leaves_it_as_it_was():
    def build(agent):
        agent.before("turn", lambda: Patch(block="no"))
        return agent

    assert (await play(build=build)).result.status == "completed"


@pytest.mark.parametrize(
    ("build", "fault"),
    [
        (lambda: Agent("a").before("trun", lambda: None), "Did you mean 'turn'"),
        (lambda: Agent("a").after("turn", lambda txt: None), "Did you mean 'text'"),
        (lambda: Agent("a").before("turn", Patch()), "must be a function"),
        (lambda: Agent("a").use(print), "takes a capability or its id"),
        (lambda: Agent("two words").build(), "cannot name an agent"),
        (lambda: Agent("a", max_steps=-1).build(), "Use 0 for no limit"),
        (lambda: Agent("a", output=bytes).build(), "has no JSON form"),
        (lambda: capability(""), "needs an id"),
        (lambda: capability("c", on={"shell_env": lambda: None}), "Did you mean 'shell.env'"),
        (lambda: Host([Agent("a"), Agent("a")]), "the same id"),
    ],
)
def test_a_mistake_is_refused_where_it_is_written(build, fault):
    with pytest.raises(InvalidError, match=fault):
        build()


@pytest.mark.parametrize(
    ("used", "error", "fault"),
    [
        (["missing"], NotFoundError, "which no active plugin has"),
        ([capability("c"), capability("c")], InvalidError, "two capabilities named 'c'"),
        (
            [capability("c", tools=[tool(lambda: 1, name="sh")])],
            InvalidError,
            "two tools named 'sh'",
        ),
    ],
)
async def test_an_agent_that_cannot_be_put_together_says_why(used, error, fault):
    with pytest.raises(error, match=fault):
        await play(build=lambda agent: agent.use(*used))


async def test_a_capability_given_twice_runs_its_hooks_once():
    once = capability("once", before={"turn": lambda: Patch(instructions="once")})
    played = await play("done", build=lambda agent: agent.use(once).use(once))
    assert played.model.requests[0].instructions == ("once",)


@frozen
class Total:
    cents: int


async def test_an_answer_that_misses_the_output_schema_is_sent_back_with_the_fault():
    played = await play('{"cents": "5"}', '```json\n{"cents": 5}\n```', agent={"output": Total})
    assert played.result.output == Total(5)
    assert "cents: expected a whole number" in played.model.requests[1].messages[-1].content


async def test_three_answers_that_miss_the_output_schema_fail_the_turn():
    played = await play(*"abcd", agent={"output": Total})
    assert (played.result.status, len(played.model.requests)) == ("failed", 3)


@pytest.mark.parametrize(("instructions", "status"), [("old", "completed"), ("new", "failed")])
async def test_a_waiting_turn_is_pinned_to_its_manifest_but_not_to_the_plugins(
    instructions, status
):
    asks = answering("tool_execute_before", asks=Ask("sure?"))
    waiting = (await play(plugins=asks, agent={"instructions": "old"}, store=None)).result

    played = Played(Script("done", "again"))
    agent, plugins = played.agent(instructions=instructions), answering("step_before", new=None)
    async with Host([agent], plugins=asks | plugins, model=played.model, discover=False) as host:
        await host.approve(waiting.approvals[0].id)
        assert (await host.resume(waiting.thread)).status == status
        assert (await host.run("worker", "more", thread=waiting.thread)).status == "completed"
    assert played.ran == ["ls"] * (status == "completed")


async def test_host_wide_hooks_govern_a_sub_agent():
    inner = Played(Script(shell("ls"), "gave up"))
    worker = inner.agent(model=inner.model)
    boss = Agent("boss", tools=[worker.as_tool()])
    script = Script(calls(("worker", {"prompt": "list"})), "done")

    def guard(call, session):
        return Deny("not from a child") if session.parent else None

    plugins = {"mine": plugin(tool_execute_before=guard)}
    async with Host([boss], plugins=plugins, model=script, discover=False) as host:
        await host.run("boss", "go")
    assert (inner.told, script.results) == ("not from a child", ["gave up"])


def test_the_manifest_is_json_with_a_hash_of_its_content(home):
    source = """
        from hookstead import Agent, capability, hookimpl

        def nothing(): ...

        @hookimpl
        def register_agents():
            hooks = capability(
                "refunds",
                before={"turn": nothing},
                after={"tool.execute": nothing},
                on={"shell.env": nothing},
            )
            return [Agent("support", instructions="OLD").use(hooks)]
    """
    manifests = []
    for text in (source, source.replace("OLD", "NEW")):
        write(home / "plugins" / "support.py", text)
        manifests.append(json.loads(output("manifest", "support")))

    old, new = manifests
    assert old["schemaVersion"] == 1
    assert old["hash"] != new["hash"]
    assert old["capabilities"][0]["hooks"] == [
        {"at": "before", "scope": "turn"},
        {"at": "after", "scope": "tool.execute"},
        {"at": "on", "scope": "shell.env"},
    ]
