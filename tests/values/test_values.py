"""Answers, calls, results and events, as a plugin makes and reads them."""

import copy

import pytest
from attrs.exceptions import FrozenInstanceError

from hookstead import (
    Amend,
    Ask,
    Compaction,
    Decision,
    Deny,
    Event,
    InvalidError,
    Patch,
    Rewrite,
    ToolCall,
    ToolResult,
    TurnDecision,
    TurnResult,
    Usage,
    events,
)
from hookstead._values.convert import remote


@pytest.mark.parametrize(
    ("make", "fault"),
    [
        (lambda: Deny(None), "Expected text"),
        (lambda: Ask(["sure?"]), "Expected text"),
        (lambda: Rewrite("ls"), "Expected a JSON object"),
        (lambda: Rewrite({"a": {1, 2}}), "set is not JSON"),
        (lambda: Rewrite({1: "a"}), "Keys must be strings"),
        (lambda: Amend(text=b"bytes"), "Expected text"),
        (lambda: Patch(instructions=[1]), "Expected text"),
        (lambda: Patch(tools=["shell"]), "such as {'name': False}"),
        (lambda: Patch(capabilities={"refunds": "off"}), "such as {'name': False}"),
        (lambda: Patch(state={"a": float("nan")}), "nan is not JSON"),
        (lambda: Patch(block=True), "Expected text"),
        (lambda: Decision(deny=["call_1"]), "such as {call.id: 'reason'}"),
        (lambda: TurnDecision(retry=True), "Expected text"),
    ],
)
def test_an_answer_refuses_a_wrong_field_in_the_hook_that_makes_it(make, fault):
    with pytest.raises(InvalidError, match=fault):
        make()


def test_an_empty_reason_still_objects():
    reasons = [Deny("").reason, Patch(block="").block, Decision(deny={"a": ""}).deny["a"]]
    assert reasons == ["No reason was given."] * 3


def test_one_string_is_one_line_and_not_its_letters():
    assert Patch(instructions="ab").instructions == Compaction(context="ab").context == ("ab",)


def test_an_answer_cannot_change_after_it_is_given():
    args = {"files": ["a"]}
    answer = Rewrite(args)
    args["files"].append("b")
    assert answer.args == {"files": ["a"]}
    with pytest.raises(FrozenInstanceError):
        answer.args = {}


@pytest.mark.parametrize(
    "change",
    [
        lambda args: args.update(a=1),
        lambda args: args.pop("files"),
        lambda args: args["files"].append("b"),
        lambda args: args["files"][0].clear(),
    ],
)
def test_arguments_are_read_only_all_the_way_down_but_a_copy_is_not(change):
    args = ToolCall("1", "edit", {"files": [{"path": "a"}]}).args
    with pytest.raises(TypeError, match="read-only"):
        change(args)
    changed = copy.deepcopy(args)
    change(changed)
    assert changed != args


@pytest.mark.parametrize(
    ("kind", "given", "command"), [("shell", "ls", "ls"), ("shell", 1, ""), ("mcp", "ls", "")]
)
def test_command_is_always_a_string_and_empty_unless_shell(kind, given, command):
    assert ToolCall("1", "tool", {"command": given}, kind=kind).command == command


def test_with_command_keeps_the_other_arguments():
    call = ToolCall("1", "Bash", {"command": "ls", "timeout": 5}, kind="shell")
    assert call.with_command("pwd") == Rewrite({"command": "pwd", "timeout": 5})


def test_with_command_is_only_for_shell_calls():
    with pytest.raises(InvalidError, match="not a shell call"):
        ToolCall("1", "read").with_command("ls")


@pytest.mark.parametrize(
    ("result", "text"),
    [
        (ToolResult("success"), ""),
        (ToolResult("success", 0), "0"),
        (ToolResult("success", {"a": "é"}), '{"a": "é"}'),
        (ToolResult("error", error="no disk"), "no disk"),
    ],
)
def test_any_result_reads_as_text_and_keeps_its_status_when_replaced(result, text):
    replaced = result.with_text("other")
    assert (result.text, replaced.text, replaced.status) == (text, "other", result.status)


def test_an_event_gives_its_data_only_for_its_own_type():
    event = Event("file.edited", {"path": "/a"})
    assert (event.read(events.FILE_EDITED), event.read(events.TOOL_ENDED)) == ({"path": "/a"}, None)


def test_what_crosses_to_an_executor_has_no_key_that_version_0_1_refuses():
    result = TurnResult(thread="t", status="completed", text="", usage=Usage(9, 1, 5))
    assert remote.unstructure(result)["usage"] == {"inputTokens": 9, "outputTokens": 1}
    assert remote.unstructure(Compaction()) == {"context": [], "prompt": None}
    assert remote.unstructure(Compaction(skip="No."))["skip"] == "No."
