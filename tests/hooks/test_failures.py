"""A crash, a timeout and a wrong return type, at every point; failing open; shadow mode."""

import asyncio
import sys

import pytest

from hookstead import Allow, Amend, Ask, Decision, Deny, Patch, Rewrite, TurnDecision
from support.hooks import answering, play, plugin, shell

BLOCKING = {
    "session_start": "session.start",
    "turn_before": "turn.before",
    "step_before": "step.before",
    "step_after": "step.after",
    "before_create_message": "message.create.before",
    "filter_messages": "messages.filter",
    "prefilter_llm_history": "history.prefilter",
}
DENYING = {"tool_execute_before": "tool.execute.before", "shell_env": "shell.env"}
OBSERVING = ["event", "after_create_message", "session_end"]


def crash():
    raise RuntimeError("boom")


async def hang():
    await asyncio.Event().wait()


def mistype():
    return "yes"


@pytest.fixture(params=[crash, hang, mistype])
def failing(request):
    """Return the options for a turn in which the plugin `bad` fails at a hook."""

    def options(hook, **table):
        timeout = 0.002 if request.param is hang else 30
        plugins = {"bad": plugin(**{hook: request.param})}
        return {"plugins": plugins, "tables": {"bad": {"timeout": timeout, **table}}}

    return options


@pytest.mark.parametrize(("hook", "point"), BLOCKING.items())
async def test_a_failure_blocks_the_turn(failing, hook, point):
    played = await play(**failing(hook))
    assert (played.result.status, played.ran) == ("blocked", [])
    assert f"Plugin 'bad' failed in {point}" in played.result.text
    assert len(played.model.requests) == (hook == "step_after")


@pytest.mark.parametrize(("hook", "point"), DENYING.items())
async def test_a_failure_denies_the_call(failing, hook, point):
    played = await play(**failing(hook))
    assert (played.result.status, played.ran) == ("completed", [])
    assert f"Plugin 'bad' failed in {point}" in played.told
    (answer,) = played.answers(point)
    assert (answer["plugin"], answer["answer"], answer["enforced"]) == ("bad", "failure", True)


async def test_a_failure_withholds_the_result_from_the_model_and_from_later_hooks(failing):
    options = failing("tool_execute_after")
    options["plugins"]["echo"] = plugin(
        tool_execute_after=lambda result: Amend(context=result.text)
    )
    played = await play(**options)
    assert played.told == "The result was withheld: Plugin 'bad' failed in tool.execute.after."
    assert "ran ls" not in repr((played.events, played.messages))


async def test_a_failure_withholds_the_answer_and_never_causes_a_retry(failing):
    options = failing("turn_after")
    options["plugins"] |= answering("turn_after", picky=TurnDecision(retry="again"))
    played = await play("secret", "more", **options)
    assert (played.result.status, len(played.model.requests)) == ("blocked", 1)
    assert "secret" not in repr(played.messages)


async def test_a_failure_blocks_the_summary(failing):
    async def compact(thread):
        await thread.compact()

    options = failing("session_compacting")
    options["plugins"]["asks"] = plugin(turn_before=compact)
    played = await play(**options)
    assert (played.result.status, played.model.requests) == ("blocked", [])


@pytest.mark.parametrize("hook", OBSERVING)
async def test_a_failed_observer_is_logged_and_skipped(failing, hook, caplog):
    assert (await play("done", **failing(hook))).ending == ("completed", "done")
    assert "Plugin 'bad' failed in" in caplog.text


@pytest.mark.parametrize("table", [{"on_error": "open"}, {"mode": "shadow"}], ids=str)
async def test_a_failure_that_is_not_enforced_is_recorded_at_every_point_and_stops_nothing(table):
    hooks = [*BLOCKING, *DENYING, "tool_execute_after", "turn_after"]
    played = await play(
        plugins={"bad": plugin(**dict.fromkeys(hooks, crash))}, tables={"bad": table}
    )
    assert (played.ending, played.told) == (("completed", "done"), "ran ls")
    ended = played.data("hook.ended")
    assert len({data["point"] for data in ended}) == len(hooks)
    assert {(a["answer"], a["enforced"]) for d in ended for a in d["answers"]} == {
        ("failure", False)
    }


async def test_failing_open_is_for_one_plugin_and_is_no_allow():
    plugins = {name: plugin(tool_execute_before=crash) for name in ("lax", "strict")}
    tables = {"lax": {"on_error": "open"}}
    assert "'strict'" in (await play(plugins=plugins, tables=tables)).told

    del plugins["strict"]
    played = await play(plugins=plugins, tables=tables, agent={"confirm": True})
    assert played.result.status == "waiting"


@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize("error", [SystemExit, asyncio.CancelledError, TimeoutError])
async def test_any_exception_is_only_that_hook_s_failure(error, is_async):
    def hook():
        raise error

    async def async_hook():
        await asyncio.sleep(0)
        raise error

    played = await play(
        plugins={"bad": plugin(tool_execute_before=async_hook if is_async else hook)}
    )
    assert played.told == f"Plugin 'bad' failed in tool.execute.before: {error.__name__}"


@pytest.mark.parametrize("answer", [False, True, Deny, Patch(), {"deny": "no"}], ids=repr)
async def test_a_wrong_return_type_says_what_to_return(answer):
    played = await play(plugins=answering("tool_execute_before", bad=answer))
    assert played.told.endswith("Return Deny, Ask, Rewrite, Allow or None.")


async def test_a_filter_must_return_messages():
    played = await play(plugins=answering("filter_messages", bad=["text"]))
    assert "Return a list of Message" in played.result.text


async def test_a_redactor_s_crash_does_not_quote_what_it_was_to_remove(caplog):
    module = plugin(tool_execute_after=lambda result: int(result.text))
    played = await play(plugins={"bad": module})
    assert "ran ls" not in repr((played.events, played.messages, caplog.text))


@pytest.mark.parametrize("role", ["user", "assistant", "tool"])
async def test_a_message_whose_hook_failed_is_not_stored(role):
    def hook(message):
        if message.role == role:
            sys.exit(message.content)

    secret = {"user": "my prompt", "assistant": "my plan", "tool": "ran ls"}[role]
    plugins, run = {"bad": plugin(before_create_message=hook)}, {"prompt": "my prompt"}
    played = await play(shell("ls", text="my plan"), "done", plugins=plugins, run=run)
    assert secret not in repr((played.messages, played.result))


async def test_what_a_crashed_hook_queued_is_dropped():
    def hook(thread):
        thread.queue_tool("sh", {"command": "ls"})
        crash()

    plugins, tables = {"bad": plugin(turn_before=hook)}, {"bad": {"on_error": "open"}}
    played = await play("done", plugins=plugins, tables=tables)
    assert (played.result.status, played.ran) == ("completed", [])


@pytest.mark.parametrize(
    ("hook", "answer"),
    [
        ("turn_before", Patch(block="no", state={"a": 1}, tools={"sh": False})),
        ("step_after", Decision(retry="again")),
        ("turn_after", TurnDecision(text="other")),
        ("tool_execute_before", Deny("no")),
        ("tool_execute_before", Ask("sure?")),
        ("tool_execute_before", Rewrite({"command": "other"})),
        ("tool_execute_after", Amend(text="other")),
        ("shell_env", {"A": "1"}),
    ],
)
async def test_an_answer_in_shadow_mode_is_recorded_and_changes_nothing(hook, answer):
    played = await play(plugins=answering(hook, trial=answer), tables={"trial": {"mode": "shadow"}})
    assert (played.ending, played.told) == (("completed", "done"), "ran ls")
    assert (played.state, played.environments) == ({}, [{}])
    answers = played.answers(hook.replace("_", "."))
    assert {(a["plugin"], a["enforced"]) for a in answers} == {("trial", False)}


async def test_an_allow_in_shadow_mode_skips_no_confirmation():
    plugins, tables = answering("tool_execute_before", trial=Allow()), {"trial": {"mode": "shadow"}}
    played = await play(plugins=plugins, tables=tables, agent={"confirm": True})
    assert played.result.status == "waiting"


async def test_a_hooks_log_keeps_its_fields_however_often_it_is_bound(caplog):
    def step_before(log):
        for number in range(2000):
            log = log.bind(item=number)
        log.warning("done", extra_field=True)

    await play(plugins={"counter": plugin(step_before=step_before)})
    fields = next(record.fields for record in caplog.records if record.getMessage() == "done")
    assert fields.items() >= {"plugin": "counter", "item": 1999, "extra_field": True}.items()
