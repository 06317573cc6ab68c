"""`Decision` and `TurnDecision`, field by field; output schemas; the step budget."""

import pytest
from attrs import frozen

from hookstead import Agent, Decision, ModelError, ModelReply, TurnDecision, Usage
from support.hooks import plugin
from support.models import Script, calls
from support.turns import contents, data_of, hosting, play, recording

TWO = calls(("ping", {"value": "one"}), ("ping", {"value": "two"}))


@frozen
class Invoice:
    number: int


@pytest.fixture
def ran():
    return []


@pytest.fixture
def agent(ran):
    return Agent("a", tools=[recording("ping", ran)])


async def test_text_chains_through_the_hooks_and_only_the_last_form_is_stored(agent):
    agent = agent.after("step", lambda text: Decision(text=text + " step"))
    agent = agent.after("turn", lambda text: TurnDecision(text=text + " turn"))
    played = await play(agent, "model")
    assert played.ending == ("completed", "model step turn")
    assert contents(played.messages) == ["Go.", "model step turn"]


async def test_deny_refuses_one_call_and_its_sibling_runs(agent, ran):
    def first(tool_calls):
        return Decision(deny={call.id: "Not that." for call in tool_calls[:1]})

    played = await play(agent.after("step", first), TWO, "Done.")
    assert (ran, played.script.results) == (["two"], ["Not that.", "did two"])


@pytest.mark.parametrize(("answer", "expected"), [(True, ["one", "two"]), (False, ["two"])])
async def test_approve_puts_a_call_to_a_person(agent, ran, answer, expected):
    prompts = []

    async def approver(approval):
        prompts.append(approval.prompt)
        return answer

    def first(tool_calls):
        return Decision(approve={call.id: "Really?" for call in tool_calls[:1]})

    await play(agent.after("step", first), TWO, "Done.", approver=approver)
    assert (prompts, sorted(ran)) == (["Really?"], expected)


async def test_deny_beats_approve(agent, ran):
    def each(tool_calls, reason):
        return {call.id: reason for call in tool_calls}

    agent = agent.after("step", lambda tool_calls: Decision(deny=each(tool_calls, "No.")))
    agent = agent.after("step", lambda tool_calls: Decision(approve=each(tool_calls, "Sure?")))
    played = await play(agent, TWO, "Done.")
    assert (ran, played.script.results) == ([], ["No.", "No."])


async def test_a_retry_denies_the_proposed_calls_with_its_feedback(agent, ran):
    agent = agent.after("step", lambda tool_calls: Decision(retry="Think.") if tool_calls else None)
    played = await play(agent, TWO, "Done.")
    assert (ran, played.script.results) == ([], ["Think.", "Think."])


@pytest.mark.parametrize(("scope", "answer"), [("step", Decision), ("turn", TurnDecision)])
async def test_a_retry_sends_a_text_back_with_its_feedback(agent, scope, answer):
    agent = agent.after(scope, lambda attempt: None if attempt else answer(retry="Cite it."))
    played = await play(agent, "Vague.", "Exact.")
    assert played.ending == ("completed", "Exact.")
    assert [(m.role, m.content) for m in played.script.requests[1].messages[1:]] == [
        ("assistant", "Vague."),
        ("user", "Cite it."),
    ]


async def test_attempt_counts_each_points_retries_in_this_turn(agent):
    steps, turns = [], []

    def on_step(text, attempt):
        steps.append(attempt)
        return Decision(retry="Again.") if text == "step" else None

    def on_turn(text, attempt):
        turns.append(attempt)
        return TurnDecision(retry="Again.") if text == "turn" else None

    script = Script("step", "turn", "step", "fine", "fine")
    async with hosting(agent.after("step", on_step).after("turn", on_turn), model=script) as host:
        await host.run("a", "one", thread="t")
        await host.run("a", "two", thread="t")
    assert (steps, turns) == ([0, 1, 1, 2, 0], [0, 1, 0])


@pytest.mark.parametrize(("scope", "answer"), [("step", Decision), ("turn", TurnDecision)])
async def test_a_block_beats_a_retry_and_withholds_the_reply(agent, scope, answer):
    agent = agent.after(scope, lambda: answer(retry="Again."))
    played = await play(agent.after(scope, lambda: answer(block="Unsafe.")), "Secret.")
    assert played.ending == ("blocked", "Unsafe.")
    assert "Secret." not in contents(played.messages)
    assert len(data_of(played.events, "message.part.removed")) == 1


async def test_a_failed_turn_after_blocks_and_never_retries(agent):
    played = await play(agent.after("turn", lambda: 1 / 0), "One.", "Two.")
    assert (played.result.status, len(played.script.requests)) == ("blocked", 1)


async def test_held_back_text_shows_people_only_the_answer_that_passed():
    agent = Agent("a", stream=False).after(
        "turn", lambda attempt: None if attempt else TurnDecision(retry="Again.")
    )
    played = await play(agent, "Draft.", "Final.")
    assert data_of(played.events, "message.part.updated") == []
    assert contents(m for m in played.messages if not m.silent) == ["Go.", "Final."]


@pytest.mark.parametrize("text", ['{"number": 7}', '```json\n{"number": 7}\n```'])
async def test_the_output_is_an_instance_of_its_type(text):
    played = await play(Agent("a", output=Invoice), text)
    assert played.result.output == Invoice(7)
    assert played.script.requests[0].output_schema["required"] == ["number"]


async def test_an_answer_that_does_not_fit_goes_back_with_the_cause():
    played = await play(Agent("a", output=Invoice), "Seven.", '{"number": "x"}', '{"number": 7}')
    assert played.result.output == Invoice(7)
    assert "Not valid JSON" in played.script.requests[1].messages[-1].content
    assert "number" in played.script.requests[2].messages[-1].content


async def test_a_model_that_never_fits_the_schema_fails_the_turn():
    played = await play(Agent("a", output=Invoice), *["No."] * 9)
    assert (played.result.status, played.result.output) == ("failed", None)
    assert "After 3 tries" in played.result.text


async def test_a_hook_reads_and_replaces_the_typed_output():
    agent = Agent("a", output=Invoice)
    agent = agent.after("turn", lambda output: TurnDecision(output=Invoice(output.number + 1)))
    result = (await play(agent, '{"number": 7}')).result
    assert (result.output, result.text) == (Invoice(8), '{"number": 8}')


@pytest.mark.parametrize(
    ("output", "answer", "cause"),
    [
        (Invoice, TurnDecision(output={"number": "x"}), "broke the output schema"),
        (Invoice, TurnDecision(text="Seven."), "broke the output schema"),
        (None, TurnDecision(output={"number": 1}), "has no output schema"),
    ],
)
async def test_a_hook_cannot_break_the_schema(output, answer, cause):
    played = await play(Agent("a", output=output).after("turn", lambda: answer), '{"number": 7}')
    assert played.result.status == "blocked"
    assert cause in played.result.text


async def test_the_budget_ends_a_hook_that_always_objects_and_names_it(agent):
    plugins = {"nag": plugin(turn_after=lambda: TurnDecision(retry="No."))}
    played = await play(agent, *["Try."] * 9, plugins=plugins, config={"max_steps": 3})
    assert (played.result.status, len(played.script.requests)) == ("stopped", 3)
    assert all(word in played.result.text for word in ("'nag'", "turn.after", "max_steps"))


async def test_an_agent_can_lift_the_budget_and_retries_have_no_cap():
    async def nag(attempt):
        return TurnDecision(retry="No.") if attempt < 120 else None

    agent = Agent("a", max_steps=0).after("turn", nag)
    played = await play(agent, *["Try."] * 121, config={"max_steps": 3})
    assert played.result.status == "completed"


async def test_the_last_step_of_the_budget_still_runs_its_calls(ran):
    played = await play(Agent("a", tools=[recording("ping", ran)], max_steps=1), TWO, "Never.")
    assert (played.result.status, ran) == ("stopped", ["one", "two"])


async def test_usage_adds_up_over_the_turn(agent):
    first = ModelReply("", TWO.tool_calls, usage=Usage(5, 1))
    played = await play(agent, first, ModelReply("Done.", usage=Usage(9, 2)))
    assert played.result.usage == Usage(14, 3)


@pytest.mark.parametrize("error", [ModelError("No credit."), RuntimeError("No credit.")])
async def test_a_model_that_fails_leaves_the_thread_usable(agent, error):
    async with hosting(agent, model=Script(error, "Hi.")) as host:
        failed = await host.run("a", "one", thread="t")
        assert failed.status == "failed"
        assert "No credit." in failed.text
        assert (await host.run("a", "two", thread="t")).text == "Hi."
