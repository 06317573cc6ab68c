"""Two-sided agents."""

import pytest

from hookstead import Agent, InvalidError, TurnDecision
from support.models import Script, calls
from support.turns import assert_valid, contents, hosting, offered, play, recording


def spoken(played):
    return [(m.side, m.content) for m in played.messages if m.role == "assistant" and m.content]


async def test_each_side_has_its_own_prompt_model_and_tools():
    writes = Script(calls(("draft", {})), "First.", "Second.")
    reviews = Script(calls(("draft", {})), "Shorter.", "FINE")
    ran = []
    writer = Agent("a", instructions="Write.", model=writes, tools=[recording("draft", ran)])
    reviewer = Agent("b", instructions="Review.", model=reviews, tools=[recording("lint", ran)])
    played = await play(writer.facing(reviewer, until="FINE"))

    assert played.ending == ("completed", "FINE")
    assert spoken(played) == [("a", "First."), ("b", "Shorter."), ("a", "Second."), ("b", "FINE")]
    assert ran == ["draft"]
    for script, prompt, name in [(writes, "Write.", "draft"), (reviews, "Review.", "lint")]:
        for request in script.requests:
            assert (request.instructions, offered(request)) == ((prompt,), [name])
            assert_valid(request.messages)
    assert [(m.role, m.content) for m in reviews.requests[0].messages] == [
        ("user", "Go."),
        ("user", "First."),
    ]


@pytest.mark.parametrize(("until", "status"), [("FINE", "stopped"), (None, "completed")])
async def test_the_rounds_run_out(until, status):
    played = await play(Agent("a").facing(Agent("b"), until=until, max_rounds=2), *"123456")
    assert played.result.status == status
    assert spoken(played) == [("a", "1"), ("b", "2"), ("a", "3"), ("b", "4")]


async def test_the_step_budget_covers_both_sides():
    played = await play(Agent("a", max_steps=3).facing(Agent("b")), *"123456")
    assert (played.result.status, len(played.script.requests)) == ("stopped", 3)


async def test_turn_after_judges_only_the_last_answer_and_the_same_side_tries_again():
    agent = Agent("a").after("turn", lambda attempt: None if attempt else TurnDecision(retry="?"))
    played = await play(agent.facing(Agent("b"), until="FINE"), "Draft.", "FINE", "FINE!")
    assert spoken(played) == [("a", "Draft."), ("b", "FINE"), ("b", "FINE!")]


async def test_a_tool_hands_the_word_to_the_other_side():
    def hand_over(thread):
        thread.execution.force_turn("b")

    agent = Agent("a", tools=[hand_over]).facing(Agent("b"), until="FINE")
    played = await play(agent, calls(("hand_over", {})), "FINE")
    assert spoken(played) == [("b", "FINE")]
    assert contents(played.script.requests[1].messages) == ["Go."]


async def test_a_hook_lets_a_side_speak_twice():
    def again(text, thread):
        if text == "1":
            thread.execution.force_turn("a")

    played = await play(Agent("a").after("step", again).facing(Agent("b"), until="3"), *"123")
    assert spoken(played) == [("a", "1"), ("a", "2"), ("b", "3")]


async def test_each_turn_begins_with_side_a():
    script = Script(*"1234")
    agent = Agent("a", instructions="A").facing(Agent("b", instructions="B"), max_rounds=1)
    async with hosting(agent, model=script) as host:
        await host.run("a", "one", thread="t")
        await host.run("a", "two", thread="t")
    assert [request.instructions[0] for request in script.requests] == list("ABAB")


@pytest.mark.parametrize(("side", "cause"), [("c", "Unknown side 'c'"), ("b", "has one side")])
async def test_a_side_that_does_not_exist_is_refused(side, cause):
    def hand_over(thread):
        thread.execution.force_turn(side)

    played = await play(Agent("a", tools=[hand_over]), calls(("hand_over", {})), "Done.")
    assert cause in played.script.results[0]
    assert spoken(played) == [("a", "Done.")]


def test_sides_do_not_nest():
    with pytest.raises(InvalidError, match="sides of its own"):
        Agent("a").facing(Agent("b").facing(Agent("c")))
