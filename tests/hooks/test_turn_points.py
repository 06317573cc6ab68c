"""How answers combine around a session, a turn, a step and a message."""

import pytest
from attrs import evolve, frozen

from hookstead import Compaction, Decision, Message, Patch, TurnDecision, capability
from support.hooks import answering, play, plugin, shell

PATCHED = ["session_start", "turn_before", "step_before"]
JUDGED = [("step_after", Decision), ("turn_after", TurnDecision)]


@frozen
class Invoice:
    number: str


def offered(played):
    return [[tool.name for tool in request.tools] for request in played.model.requests]


async def test_instructions_add_up_from_the_session_to_the_step():
    plugins = {
        "a": plugin(step_before=lambda step: Patch(instructions=f"step {step}")),
        "b": plugin(turn_before=lambda: Patch(instructions=["turn b"])),
        "c": plugin(turn_before=lambda: Patch(instructions=["turn c"])),
        "d": plugin(session_start=lambda source: Patch(instructions=source)),
    }
    played = await play(plugins=plugins, agent={"instructions": "own"})
    assert [request.instructions for request in played.model.requests] == [
        ("own", "startup", "turn b", "turn c", f"step {step}") for step in (0, 1)
    ]


@pytest.mark.parametrize("hook", PATCHED)
async def test_state_merges_shallowly_and_the_later_key_wins(hook):
    first, second = Patch(state={"kept": 1, "both": {"a": 1}}), Patch(state={"both": {"b": 2}})
    played = await play("done", plugins=answering(hook, a=first, b=second))
    assert played.state == {"kept": 1, "both": {"b": 2}}


@pytest.mark.parametrize("hook", PATCHED)
async def test_a_block_stops_the_model_call_whatever_comes_after(hook):
    played = await play(plugins=answering(hook, a=Patch(block="closed"), b=Patch()))
    assert (played.ending, played.model.requests) == (("blocked", "closed"), [])


@pytest.mark.parametrize("votes", [(False, True), (True, False)])
async def test_off_beats_on_and_a_call_to_a_hidden_tool_is_denied(votes):
    a, b = (Patch(tools={"sh": vote}) for vote in votes)
    played = await play(plugins=answering("turn_before", a=a, b=b))
    assert (offered(played), played.ran) == ([[], []], [])
    assert "switched off" in played.told


@pytest.mark.parametrize(("alone", "expected"), [(True, [["sh"], []]), (False, [[], []])])
async def test_a_plugin_may_switch_on_again_what_it_alone_switched_off(alone, expected):
    module = plugin(
        turn_before=lambda: Patch(tools={"sh": False}),
        step_before=lambda step: Patch(tools={"sh": True}) if step == 0 else None,
    )
    others = answering("turn_before", b=None if alone else Patch(tools={"sh": False}))
    assert offered(await play(plugins={"a": module} | others)) == expected


@pytest.mark.parametrize("on", [False, True])
async def test_a_switch_hides_a_capability_s_tools_and_instructions_but_not_its_hooks(on):
    def refund():
        return "refunded"

    seen = []
    hooks = {"step": lambda: seen.append(1)}
    refunds = capability("refunds", instructions="R", tools=[refund], after=hooks, enabled=not on)
    plugins = answering("turn_before", a=Patch(capabilities={"refunds": on}))
    played = await play("done", plugins=plugins, build=lambda agent: agent.use(refunds))
    assert ("refund" in offered(played)[0]) is on
    assert ("R" in played.model.requests[0].instructions) is on
    assert seen == [1]


async def test_hooks_get_the_turn_s_input_info_and_state_and_the_session(project, home):
    seen = []
    module = plugin(
        turn_before=lambda input, info: Patch(state={"asked": input, **info}),
        step_before=lambda state, session, home: seen.extend([state, session, home]),
    )
    played = await play("done", plugins={"a": module}, run={"info": {"tenant": "acme"}})
    state, session, given_home = seen
    assert (state, given_home) == ({"asked": "go", "tenant": "acme"}, home)
    assert (session.id, session.cwd) == (played.result.thread, str(project))
    assert (session.agent, session.runtime, session.parent) == ("worker", "hookstead", None)


@pytest.mark.parametrize(("hook", "answer"), JUDGED)
async def test_replaced_text_chains(hook, answer):
    plugins = {
        "a": plugin(**{hook: lambda text: answer(text=text + " a")}),
        "b": plugin(**{hook: lambda: answer()}),
        "c": plugin(**{hook: lambda text: answer(text=text + " c")}),
    }
    played = await play("done", plugins=plugins)
    assert played.result.text == played.messages[-1].content == "done a c"


@pytest.mark.parametrize(("hook", "answer"), JUDGED)
async def test_a_block_beats_a_retry_and_the_text_is_not_stored(hook, answer):
    plugins = answering(hook, a=answer(retry="again"), b=answer(block="never"))
    played = await play("secret", plugins=plugins)
    assert (played.ending, len(played.model.requests)) == (("blocked", "never"), 1)
    assert "secret" not in repr(played.messages)


@pytest.mark.parametrize(("hook", "answer"), JUDGED)
async def test_a_retry_sends_the_text_back_with_feedback_and_counts_attempts(hook, answer):
    module = plugin(**{hook: lambda attempt: answer(retry=f"{attempt}!") if attempt < 2 else None})
    played = await play("a", "b", "c", plugins={"picky": module})
    assert played.ending == ("completed", "c")
    assert [m.content for m in played.model.requests[-1].messages] == ["go", "a", "0!", "b", "1!"]


async def test_the_step_budget_ends_a_hook_that_always_objects_and_names_it():
    plugins = answering("turn_after", picky=TurnDecision(retry="again"))
    played = await play(*"abcd", plugins=plugins, config={"max_steps": 3})
    assert (played.result.status, len(played.model.requests)) == ("stopped", 3)
    assert "turn.after hook of 'picky'" in played.result.text


def about_the_first_call(field, text):
    def hook(tool_calls):
        return Decision(**{field: {tool_calls[0].id: text}}) if tool_calls else None

    return plugin(step_after=hook)


async def test_a_retry_denies_every_proposed_call_with_its_feedback():
    plugins = {
        "a": about_the_first_call("approve", "sure?"),
        "b": plugin(step_after=lambda step: None if step else Decision(retry="think")),
    }
    played = await play(shell("one", "two"), "done", plugins=plugins)
    assert (played.ran, played.model.results) == ([], ["think", "think"])


async def test_a_denial_beats_an_approval_and_spares_the_other_calls():
    plugins = {"a": about_the_first_call("deny", "no"), "b": about_the_first_call("approve", "?")}
    played = await play(shell("one", "two"), "done", plugins=plugins)
    assert played.model.results == ["no", "ran two"]


async def test_approve_waits_for_a_person():
    played = await play(plugins={"a": about_the_first_call("approve", "sure?")})
    (approval,) = played.result.approvals
    assert (approval.prompt, approval.plugins, played.ran) == ("sure?", ("a",), [])


async def test_denying_an_id_that_was_not_proposed_is_a_failure():
    played = await play(plugins=answering("step_after", a=Decision(deny={"sh": "no"})))
    assert (played.result.status, played.ran) == ("blocked", [])
    assert "Use call.id" in played.result.text


def reviewers(*hooks):
    plugins = {f"p{n}": plugin(turn_after=hook) for n, hook in enumerate(hooks)}
    return play('{"number": "1"}', plugins=plugins, agent={"output": Invoice})


async def test_replaced_outputs_chain_as_the_agent_s_type():
    def extend(output):
        return TurnDecision(output=Invoice(output.number + "0"))

    played = await reviewers(extend, extend)
    assert (played.result.output, played.result.text) == (Invoice("100"), '{"number": "100"}')


async def test_a_hook_that_edits_the_text_sees_the_output_that_the_one_before_left():
    played = await reviewers(
        lambda: TurnDecision(output=Invoice("secret")),
        lambda text: TurnDecision(text=text.replace("secret", "hidden")),
    )
    assert played.result.output == Invoice("hidden")


async def test_a_hook_that_judges_the_output_sees_the_text_that_the_one_before_left():
    played = await reviewers(
        lambda: TurnDecision(text='{"number": "secret"}'),
        lambda output: TurnDecision(block="no") if output.number == "secret" else None,
    )
    assert played.ending == ("blocked", "no")


async def test_an_output_that_breaks_the_schema_is_withheld():
    played = await reviewers(lambda: TurnDecision(output={"number": 1}))
    assert (played.result.status, played.result.output) == ("blocked", None)


async def test_an_output_needs_an_output_schema():
    played = await play("done", plugins=answering("turn_after", a=TurnDecision(output={})))
    assert "no output schema" in played.result.text


async def test_changes_to_a_message_chain_but_its_role_stays():
    def change(message):
        return evolve(message, content=message.content + "!", role="system")

    stored = []
    plugins = {name: plugin(before_create_message=change) for name in "ab"}
    plugins["c"] = plugin(after_create_message=lambda message: stored.append(message))
    played = await play("done", plugins=plugins)
    assert [(m.role, m.content) for m in stored] == [("user", "go!!"), ("assistant", "done!!")]
    assert stored == played.messages


async def test_filters_chain_and_change_only_what_the_model_sees():
    def adding(text):
        return lambda messages: [*messages, Message("user", text + messages[-1].content)]

    plugins = {
        "a": plugin(prefilter_llm_history=adding("c")),
        "b": plugin(filter_messages=adding("a")),
        "c": plugin(filter_messages=adding("b")),
    }
    played = await play("done", plugins=plugins)
    assert [m.content for m in played.model.requests[0].messages] == ["go", "ago", "bago", "cbago"]
    assert [m.content for m in played.messages] == ["go", "done"]


@pytest.mark.parametrize("hook", ["filter_messages", "prefilter_llm_history"])
async def test_a_filter_cannot_leave_a_call_without_its_result(hook):
    module = plugin(**{hook: lambda messages: [m for m in messages if m.role != "tool"]})
    messages = (await play(plugins={"a": module})).model.requests[-1].messages
    proposed = [call.id for message in messages for call in message.tool_calls]
    assert proposed == [message.call_id for message in messages if message.role == "tool"]
    assert "ran ls" not in repr(messages)


async def test_kept_context_adds_up_and_the_later_prompt_wins():
    async def compact(thread):
        await thread.compact()

    a, b = Compaction(context="keep a", prompt="A"), Compaction(context=["keep b"], prompt="B")
    plugins = answering("session_compacting", a=a, b=b, c=Compaction())
    played = await play("summary", "done", plugins=plugins | {"d": plugin(turn_before=compact)})
    summarising, answering_ = played.model.requests
    assert summarising.instructions == ("B",)
    assert answering_.messages[0].content.endswith("summary\n\nkeep a\n\nkeep b")
