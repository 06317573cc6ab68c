"""What each model call has used: for a budget, and for a bill."""

from pathlib import Path

from hookstead import (
    Agent,
    Ask,
    Compaction,
    ContextOverflowError,
    Decision,
    ModelReply,
    ToolCall,
    Usage,
)
from support.hooks import plugin, write
from support.models import Script, calls
from support.turns import data_of, hosting, play, recording

WORK = recording("work", [])
USAGE = Usage(900, 100, cached_tokens=600)
CALL = ModelReply(tool_calls=[ToolCall("", "work")], usage=USAGE)


def total(events):
    used = [each["usage"] for each in data_of(events, "model.called")]
    return sum(each["inputTokens"] + each["outputTokens"] for each in used)


async def test_a_budget_stops_a_turn_at_the_call_that_passes_it():
    seen, script = [], Script(*[CALL] * 40)

    def budget(usage, model):
        seen.append((model, usage))
        is_over = sum(usage.total_tokens for _, usage in seen) > 2000
        return Decision(block="Over budget.") if is_over else None

    models = plugin(register_models=lambda: {"acme": lambda name: script}, step_after=budget)
    async with hosting(Agent("a", tools=[WORK]), plugins={"p": models}, model="acme:big") as host:
        result = await host.run("a", "Go.")

    assert seen == [("acme:big", USAGE)] * 3
    assert (result.status, result.usage) == ("blocked", Usage(2700, 300, 1800))


async def test_the_calls_add_up_across_an_approval_a_restart_and_a_summary():
    agent, events = Agent("a", tools=[WORK]).before("tool.execute", lambda: Ask("Sure?")), []
    script = Script(CALL, ModelReply("Done.", usage=USAGE), ModelReply("Gist.", usage=USAGE))
    async with hosting(agent, model=script, store="journal.db") as host:
        with host.listen(events.append):
            (approval,) = (await host.run("a", "Go.", thread="t")).approvals
    async with hosting(agent, model=script, store="journal.db") as host:
        with host.listen(events.append):
            await host.approve(approval.id)
            assert (await host.resume("t")).usage == USAGE + USAGE
            await (await host.thread("t")).compact()

    assert total(events) == 3000
    assert [each["isSummary"] for each in data_of(events, "model.called")] == [False, False, True]
    assert {each["model"] for each in data_of(events, "model.called")} == {"Script"}


async def test_an_apps_own_loop_reports_its_calls_too():
    seen, events = [], []
    spy = plugin(step_after=lambda usage, model: seen.append((model, usage)))
    async with hosting(plugins={"spy": spy}) as host:
        with host.listen(events.append):
            async with host.session("app") as session:
                await session.after_step("Hi.", usage=Usage(900, None), model="acme-big")
                await session.after_step("Hi.")
                await session.after_turn("Hi.")
    assert seen == [("acme-big", Usage(900)), ("", Usage())]
    assert total(events) == data_of(events, "turn.ended")[0]["usage"]["inputTokens"] == 900


async def test_a_hooks_own_default_for_model_stays_its_own():
    seen = []
    await play(Agent("a").after("step", lambda model="mine": seen.append(model)), "Done.")
    assert seen == ["mine"]


async def test_step_count_is_the_calls_that_have_finished_at_every_point():
    seen = []

    def note(point):
        return lambda thread: thread.execution and seen.append((point, thread.execution.step_count))

    agent = (
        Agent("a", tools=[WORK])
        .before("step", note("step.before"))
        .after("step", note("step.after"))
        .before("message.create", note("message"))
        .before("tool.execute", note("tool"))
        .after("turn", note("turn.after"))
    )
    await play(agent, calls(("work", {})), "Done.")
    assert seen == [
        *[("step.before", 0), ("step.after", 1), ("message", 1), ("tool", 1), ("message", 1)],
        *[("step.before", 1), ("step.after", 2), ("turn.after", 2), ("message", 2)],
    ]


async def test_a_skipped_summary_lets_the_turn_go_on_until_the_model_refuses():
    asked = []
    agent = Agent("a", tools=[WORK]).on(
        "session.compacting", lambda: asked.append(1) or Compaction(skip="Keep it all.")
    )
    full = {"config": {"context_window": 1000}}
    played = await play(agent, CALL, CALL, CALL, "Done.", prompt="Go. " * 100, **full)
    assert (played.ending, len(asked)) == (("completed", "Done."), 1)
    assert len(played.script.requests[-1].messages) == 7

    status, text = (await play(agent, CALL, ContextOverflowError("Too long."))).ending
    assert (status, text) == ("failed", "Too long. A plugin has skipped the summary: Keep it all.")


async def test_the_manuals_daily_budget_holds_within_a_turn_and_after_a_restart(home):
    page = (Path(__file__).parents[2] / "docs" / "apps.md").read_text()
    example = page.rpartition("```python\n")[2].partition("```")[0]
    write(home / "plugins" / "budget.py", example.replace("2_000_000", "2000"))

    agent, steps = Agent("a", tools=[WORK]), []
    for tenant in ("acme", "acme", "globex"):
        played = await play(agent, *[CALL] * 40, info={"tenant": tenant})
        assert played.ending == ("blocked", "Today's budget is used up.")
        steps.append(len(played.script.requests))
    assert steps == [2, 0, 2]


async def test_a_model_that_routes_its_calls_is_recorded_under_each_name_that_it_takes():
    class Router(Script):
        async def complete(self, request):
            self.name = "large" if self.requests else "small"
            return await super().complete(request)

    seen, model = [], Router(CALL, ModelReply("Done.", usage=USAGE))
    watcher = plugin(step_after=lambda model: seen.append(model))
    async with hosting(Agent("a", tools=[WORK]), plugins={"p": watcher}, model=model) as host:
        await host.run("a", "Go.")
    assert seen == ["small", "large"]
