"""How answers combine around a tool call."""

import itertools

import pytest

from hookstead import Allow, Amend, Ask, Deny, Rewrite, ToolError, tool
from support.hooks import answering, play, plugin, shell
from support.models import calls

CONFIRMED = {"confirm": True}


def judges(**hooks):
    return {name: plugin(tool_execute_before=hook) for name, hook in hooks.items()}


def suffix(text):
    return lambda call: call.with_command(call.command + text)


@pytest.mark.parametrize(
    ("answers", "status", "ran"),
    [
        ((Deny("no"), Ask("sure?"), Allow()), "completed", []),
        ((Ask("sure?"), Allow()), "waiting", []),
        ((Allow(), None), "completed", ["ls"]),
        ((None,), "waiting", []),
    ],
    ids=["deny", "ask", "allow", "no opinion"],
)
async def test_the_strictest_answer_wins_in_any_order(answers, status, ran):
    for order in itertools.permutations(answers):
        plugins = answering("tool_execute_before", **dict(zip("abc", order, strict=False)))
        played = await play(plugins=plugins, agent=CONFIRMED)
        assert (played.result.status, played.ran) == (status, ran)


async def test_the_model_hears_every_reason_for_a_denial():
    played = await play(plugins=answering("tool_execute_before", a=Deny("one"), b=Deny("two")))
    assert played.told == "one\ntwo"
    assert played.data("tool.ended")[0]["status"] == "denied"


async def test_skipping_confirmations_does_not_answer_a_plugin_s_question():
    plugins = answering("tool_execute_before", a=Ask("one?"), b=Ask("two?"))
    played = await play(plugins=plugins, run={"confirm": False})
    (approval,) = played.result.approvals
    assert (approval.prompt, approval.plugins) == ("one?\ntwo?", ("a", "b"))


async def test_rewrites_chain_once_each_and_no_opinion_erases_none():
    played = await play(plugins=judges(a=suffix(" -a"), b=suffix(" -b"), c=lambda: None))
    assert played.ran == ["ls -a -b"]
    assert played.data("tool.started")[0]["args"] == {"command": "ls -a -b"}


async def test_only_the_hooks_that_saw_an_earlier_form_judge_again():
    first, last = [], []
    await play(
        plugins=judges(
            a=lambda call: first.append(call.command),
            b=suffix(" -l"),
            c=lambda call: last.append(call.command),
        )
    )
    assert (first, last) == (["ls", "ls -l"], ["ls -l"])


async def test_a_rewrite_cannot_slip_past_an_earlier_guard():
    def guard(call):
        return Deny("not that") if "secret" in call.command else None

    played = await play(plugins=judges(a=guard, b=suffix(" secret")))
    assert (played.ran, played.told) == ([], "not that")


async def test_a_crash_in_the_second_pass_denies():
    def brittle(call):
        assert call.command == "ls"

    assert (await play(plugins=judges(a=brittle, b=suffix(" -l")))).ran == []


async def test_a_rewrite_that_changes_nothing_makes_no_second_pass():
    seen = []
    await play(plugins=judges(a=lambda: seen.append(1), b=suffix("")))
    assert seen == [1]


@pytest.mark.parametrize(("allowed", "status"), [("ls", "waiting"), ("ls -l", "completed")])
async def test_an_allow_holds_only_for_the_final_form(allowed, status):
    plugins = judges(a=lambda call: Allow() if call.command == allowed else None, b=suffix(" -l"))
    assert (await play(plugins=plugins, agent=CONFIRMED)).result.status == status


async def test_what_a_person_approves_is_what_runs():
    shown = []

    async def approver(approval):
        shown.append(approval.call.command)
        return True

    played = await play(plugins=judges(a=lambda: Ask("sure?"), b=suffix(" -l")), approver=approver)
    assert shown == played.ran == ["ls -l"]


async def test_an_approved_call_is_judged_again_before_it_runs():
    answers = [Ask("sure?"), Deny("not any more")]

    async def approver(approval):
        return True

    played = await play(plugins=judges(a=lambda: answers.pop(0)), approver=approver)
    assert (played.ran, played.told) == ([], "not any more")


async def test_paths_are_absolute_and_follow_a_rewrite(project):
    @tool(kind="read", paths=["files"])
    def peek(files: list[str]):
        return "seen"

    seen = []
    plugins = judges(a=lambda call: seen.append(call.paths), b=lambda: Rewrite({"files": ["../b"]}))
    reply = calls(("peek", {"files": ["a", "/etc/hosts"]}))
    await play(reply, "done", plugins=plugins, agent={"tools": [peek]})
    assert seen == [(str(project / "a"), "/etc/hosts"), (str(project.parent / "b"),)]


async def test_changing_the_arguments_in_place_fails_and_says_how_to_do_it():
    played = await play(plugins=judges(a=lambda call: call.args.update(command="other")))
    assert played.ran == []
    assert "read-only; return an answer" in played.told


async def test_a_subclass_of_an_answer_does_not_break_the_turn():
    class Refusal(Deny):
        pass

    played = await play(plugins=judges(a=lambda: Refusal("no")))
    assert (played.result.status, played.ran) == ("completed", [])


@pytest.mark.parametrize("how", ["queue", "invoke"])
async def test_a_call_that_a_hook_makes_is_judged_too(how):
    async def start(thread):
        if how == "queue":
            thread.queue_tool("sh", {"command": "ls"})
        else:
            await thread.invoke_tool("sh", {"command": "ls"})

    played = await play(
        "done", plugins={"a": plugin(turn_before=start)} | judges(b=lambda: Deny("no"))
    )
    assert played.ran == []
    assert [data["status"] for data in played.data("tool.ended")] == ["denied"]


async def test_replaced_results_chain_and_context_adds_up():
    plugins = {
        "a": plugin(tool_execute_after=lambda result: Amend(text=result.text.upper(), context="1")),
        "b": plugin(tool_execute_after=lambda: None),
        "c": plugin(tool_execute_after=lambda result: Amend(text=result.text + "!", context="2")),
    }
    assert (await play(plugins=plugins)).told == "RAN LS!\n\n1\n\n2"


async def test_a_replaced_result_is_never_stored_or_announced():
    played = await play(plugins=answering("tool_execute_after", a=Amend(text="")))
    assert played.told == ""
    assert "ran ls" not in repr((played.events, played.messages))


async def test_the_after_hook_sees_a_failed_call_but_not_a_denied_one():
    def broken():
        raise ToolError("no disk")

    seen = []
    module = plugin(
        tool_execute_before=lambda call: Deny("no") if call.kind == "shell" else None,
        tool_execute_after=lambda result: seen.append((result.status, result.text)),
    )
    reply = calls(("broken", {}), ("sh", {"command": "ls"}))
    await play(reply, "done", plugins={"a": module}, agent={"tools": [broken]})
    assert seen == [("error", "no disk")]


async def test_the_later_variable_wins_and_only_names_are_recorded():
    plugins = answering("shell_env", a={"A": "first", "B": "first"}, b={"B": "hunter2"})
    played = await play(plugins=plugins)
    assert played.environments == [{"A": "first", "B": "hunter2"}]
    assert "hunter2" not in repr(played.events)


@pytest.mark.parametrize("variables", [{"A": 1}, {"A=B": "c"}, {"": "c"}, {"A": "\0"}])
async def test_a_variable_that_cannot_be_set_keeps_the_shell_from_starting(variables):
    played = await play(plugins=answering("shell_env", a=variables))
    assert played.ran == []
    assert "Plugin 'a' failed in shell.env" in played.told


async def test_parallel_calls_are_judged_each_by_itself():
    plugins = judges(a=lambda call: Deny("no") if call.command == "two" else None)
    played = await play(shell("one", "two", "three"), "done", plugins=plugins)
    assert played.model.results == ["ran one", "no", "ran three"]
