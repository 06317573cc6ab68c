"""The limits on size and nesting, and text that cannot be written as it stands."""

import pytest

from hookstead import Amend, InvalidError, Message, Patch, Rewrite, ToolCall, ToolResult
from support.hooks import answering, play, plugin, shell
from support.models import calls

MOST = 4_000_000


def nested(levels):
    value = {}
    for _ in range(levels - 1):
        value = {"a": value}
    return value


def circular():
    value = {}
    value["a"] = value
    return value


def test_the_limits_themselves_are_allowed():
    assert len(Message("user", "a" * MOST).content) == MOST
    assert ToolCall("1", "tool", nested(64)).args == nested(64)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: nested(65), "64 levels"),
        (circular, "64 levels"),
        (lambda: {"a": "a" * MOST, "b": "b"}, "4,000,000 characters"),
        (lambda: {"a": [["a" * 1000] * 10_000] * 10_000}, "4,000,000 characters"),
        (lambda: {"a": 10**5000}, "4,096 bits"),
    ],
    ids=["deep", "circular", "long", "one list many times", "huge number"],
)
def test_data_past_a_limit_is_refused_and_the_limit_is_named(make, limit):
    for holder in (Rewrite, lambda data: Patch(state=data), lambda data: ToolCall("1", "t", data)):
        with pytest.raises(InvalidError, match=limit):
            holder(make())


@pytest.mark.parametrize(
    ("run", "limit"),
    [({"prompt": "a" * (MOST + 1)}, "4,000,000"), ({"info": nested(65)}, "64 levels")],
)
async def test_a_turn_past_a_limit_is_refused(run, limit):
    with pytest.raises(InvalidError, match=limit):
        await play(run=run)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: "a" * (MOST + 1), "4,000,000"),
        (lambda: ToolResult("success", "a" * (MOST + 1)), "4,000,000"),
        (lambda: nested(65), "64 levels"),
        (circular, "cannot be kept"),
    ],
    ids=["long", "long ToolResult", "deep", "circular"],
)
async def test_a_result_past_a_limit_is_an_error_that_the_model_reads(make, limit):
    def produce():
        return make()

    played = await play(calls(("produce", {})), "done", agent={"tools": [produce]})
    assert played.result.status == "completed"
    assert limit in played.told[:200]


async def test_an_answer_past_a_limit_is_that_hook_s_failure():
    played = await play(plugins={"big": plugin(turn_before=lambda: Patch(state=nested(65)))})
    assert (played.result.status, played.state) == ("blocked", {})
    assert "64 levels" in played.result.text


async def test_answers_that_pass_the_limit_only_together_do_not_break_the_turn():
    half = Amend(context="a" * (MOST // 2 + 1))
    played = await play(plugins=answering("tool_execute_after", a=half, b=half))
    assert played.ending == ("completed", "done")


async def test_half_a_surrogate_pair_breaks_neither_the_turn_nor_the_journal():
    plugins = answering("turn_before", a=Patch(state={"\ud800": "\ud800"}))
    played = await play(shell("\ud800"), "\ud800", plugins=plugins, run={"prompt": "a\ud800\0"})
    assert played.ending == ("completed", "?")
    assert played.messages[0].content == "a?\0"
