"""`Host.session`: the plugins, for an agent loop that an app runs itself."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from attrs import evolve

from hookstead import (
    Amend,
    Ask,
    Decision,
    Deny,
    HooksteadError,
    InvalidError,
    NotFoundError,
    Patch,
    Rewrite,
    ToolCall,
    ToolResult,
    TurnDecision,
    capability,
    tool,
)
from support.hooks import answering, plugin
from support.turns import data_of, hosting


def shell(command="ls", id="1"):
    return ToolCall(id, "run", {"command": command}, kind="shell")


ASKS = answering("tool_execute_before", careful=Ask("Sure?"))


async def test_a_call_is_judged_prepared_reviewed_and_recorded():
    seen, events = [], []
    rules = plugin(
        tool_execute_before=lambda call: call.with_command("ls -l"),
        shell_env=lambda: {"A": "1"},
        tool_execute_starting=lambda call, session: seen.append((call.command, session.runtime)),
        tool_execute_after=lambda result: Amend(text=result.text.upper(), context="Note."),
    )
    async with hosting(plugins={"rules": rules}) as host:
        with host.listen(events.append):
            async with host.session("my-app", id="order-17") as session:
                permit = await session.before_tool(shell())
                result = await session.after_tool(permit.call, ToolResult("success", "raw"))

    assert (permit.allowed, permit.call.command, permit.env) == (True, "ls -l", {"A": "1"})
    assert (seen, result.text) == ([("ls -l", "my-app")], "RAW\n\nNote.")
    assert {event.thread for event in events} == {session.id} == {"order-17"}
    assert [each["result"] for each in data_of(events, "tool.ended")] == ["RAW\n\nNote."]


async def test_a_result_that_no_plugin_changes_keeps_its_data():
    async with hosting() as host, host.session("app") as session:
        result = await session.after_tool(shell(), ToolResult("success", {"rows": [1]}))

    assert result == ToolResult("success", {"rows": [1]})


async def test_guard_and_redact_hold_unchanged(project):
    tables = {"guard": {}, "redact": {"values": ["open sesame"]}}
    async with hosting(config={"plugins": tables}) as host, host.session("app") as session:
        push = await session.before_tool(shell("git push --force"))
        read = await session.before_tool(ToolCall("2", "cat", {"path": ".env"}, kind="read"))
        failed = await session.after_tool(shell(), ToolResult("error", error="No open sesame."))
        prompt = await session.before_turn("Say open sesame.")

    assert (push.decision, read.allowed, read.call.paths) == ("deny", False, (f"{project}/.env",))
    assert (failed.status, failed.text) == ("error", "No [REDACTED:custom].")
    assert prompt.text == "Say [REDACTED:custom]."


async def test_a_stated_path_follows_its_argument_through_a_rewrite(project):
    seen = []
    plugins = {
        "first": plugin(tool_execute_before=lambda call: seen.append(call.paths)),
        "second": plugin(tool_execute_before=lambda: Rewrite({"target": "b"})),
    }
    call = ToolCall("1", "save", {"target": "a"}, kind="write", paths=("a", "/log"))
    async with hosting(plugins=plugins) as host, host.session("app") as session:
        await session.before_tool(call)

    assert seen == [(f"{project}/a", "/log"), (f"{project}/b", "/log")]


async def test_a_shell_call_without_a_command_is_denied():
    async with hosting() as host, host.session("app") as session:
        permit = await session.before_tool(ToolCall("1", "run", {"cmd": "ls"}, kind="shell"))

    assert (permit.decision, "`command`" in permit.reason) == ("deny", True)


@pytest.mark.parametrize("approves", [True, False])
async def test_a_question_goes_to_the_approver(approves):
    async def approver(approval):
        return approves

    async with hosting(plugins=ASKS, approver=approver) as host, host.session("app") as session:
        assert (await session.before_tool(shell())).allowed == approves


async def test_a_question_can_be_answered_elsewhere_and_holds_for_one_run():
    async with hosting(plugins=ASKS) as host, host.session("app") as session:
        for _ in range(2):
            permit = await session.before_tool(shell())
            assert (permit.decision, permit.allowed, permit.reason) == ("ask", False, "Sure?")
        (approval,) = await host.approvals()
        await host.approve(approval.id)

        assert (await session.before_tool(shell())).allowed
        assert (await session.before_tool(shell())).decision == "ask"


async def test_an_approval_does_not_cover_another_call_with_the_same_id():
    async with hosting(plugins=ASKS) as host, host.session("app") as session:
        asked = await session.before_tool(shell("ls"))
        await host.approve((await host.approvals())[0].id)

        with pytest.raises(NotFoundError, match="before_tool again"):
            await session.approve(evolve(asked, call=shell("make deploy")))
        assert (await session.before_tool(shell("make deploy"))).decision == "ask"
        assert [each.call.command for each in await host.approvals()] == ["make deploy"]


async def test_the_answer_can_come_in_another_process_and_the_turns_switches_still_hold():
    plugins = ASKS | answering("turn_before", modes=Patch(tools={"write": False}))
    async with hosting(plugins=plugins, store="j.db") as host, host.session("app", id="s") as first:
        await first.before_turn("Go.")
        permit = await first.before_tool(shell())

    async with hosting(plugins=plugins, store="j.db") as host, host.session("app", id="s") as later:
        assert (await later.approve(permit)).allowed
        write = await later.before_tool(ToolCall("2", "save", {"path": "a"}, kind="write"))
        assert (write.decision, await host.approvals()) == ("deny", [])


async def test_a_hooks_writes_count_each_time_though_the_app_reuses_an_id():
    async def count(thread, state):
        await thread.update_state({"calls": state.get("calls", 0) + 1})

    plugins = {"count": plugin(tool_execute_before=count)}
    async with hosting(plugins=plugins) as host, host.session("app") as session:
        for _ in range(3):
            await session.before_tool(shell())

        assert (await host.thread(session.id)).state == {"calls": 3}


async def test_a_whole_turn_meets_every_hook():
    def review(tool_calls):
        return Decision(deny={call.id: "Not now." for call in tool_calls if call.id == "2"})

    rules = plugin(
        session_start=lambda: Patch(instructions="Session."),
        turn_before=lambda input, info: Patch(instructions=f"{input} {info['tenant']}"),
        step_before=lambda step: Patch(instructions=f"Step {step}.", tools={"edit": step > 0}),
        step_after=review,
        turn_after=lambda attempt: (
            TurnDecision(text="Fine.") if attempt else TurnDecision(retry="Again.")
        ),
    )
    calls = [shell(), shell(id="2"), ToolCall("3", "change", {"path": "a"}, kind="edit")]
    async with hosting(plugins={"rules": rules}) as host, host.session("app") as session:
        turn = await session.before_turn("Go,", info={"tenant": "acme"})
        assert turn.instructions == ("Session.", "Go, acme")
        assert (await session.before_step()).instructions == ("Step 0.",)
        assert (await session.after_step("", calls)).allowed
        reasons = [(await session.before_tool(call)).reason for call in calls]
        assert reasons == ["", "Not now.", "The tool 'change' is switched off."]

        assert (await session.before_step()).instructions == ("Step 1.",)
        first, second = await session.after_turn("Done."), await session.after_turn("Done.")

    assert (first.decision, first.reason) == ("retry", "Again.")
    assert (second.allowed, second.text) == (True, "Fine.")


@pytest.mark.parametrize(
    ("hook", "answer", "method"),
    [
        ("turn_before", Patch(block="No."), lambda session: session.before_turn("Go.")),
        ("step_before", Patch(block="No."), lambda session: session.before_step()),
        ("step_after", Decision(block="No."), lambda session: session.after_step("Text.")),
        ("turn_after", TurnDecision(block="No."), lambda session: session.after_turn("Text.")),
        ("session_start", Patch(block="No."), lambda session: session.before_turn("Go.")),
        ("session_start", Patch(block="No."), lambda session: session.before_tool(shell())),
    ],
)
async def test_a_block_is_a_denial(hook, answer, method):
    async with hosting(plugins=answering(hook, rules=answer)) as host, host.session("app") as app:
        review = await method(app)

    assert (review.decision, review.allowed, review.reason) == ("deny", False, "No.")


async def test_a_session_starts_resumes_and_ends():
    sources = []
    spy = plugin(
        session_start=lambda source: sources.append(source),
        session_end=lambda source: sources.append(source),
    )
    for _ in range(2):
        async with hosting(plugins={"spy": spy}, store="j.db") as host, host.session("a", id="s"):
            pass

    assert sources == ["startup", "exit", "resume", "exit"]


async def test_the_plugins_tools_are_listed_and_called_under_the_same_hooks():
    @tool
    def price(item: str) -> int:
        return len(item)

    shop = plugin(
        register_capabilities=lambda: [capability("shop", tools=[price])],
        turn_before=lambda: Patch(capabilities={"shop": False}),
        tool_execute_before=lambda call: Deny("No.") if call.args.get("item") == "gold" else None,
    )
    async with hosting(plugins={"shop": shop}) as host, host.session("app") as session:
        assert "price" in [spec.name for spec in await session.tools()]
        assert (await session.call_tool("price", {"item": "tea"})).result == 3
        assert (await session.call_tool("price", {"item": "gold"})).text == "No."
        assert "Did you mean 'price'" in (await session.call_tool("prize")).text

        await session.before_turn("Go.")
        assert "price" not in [spec.name for spec in await session.tools()]
        assert "switched off" in (await session.call_tool("price", {"item": "tea"})).text


async def test_a_tool_that_wants_a_confirmation_waits_for_it(project):
    async with hosting() as host, host.session("app") as session:
        waiting = await session.call_tool("shell", {"command": "touch ran"}, id="1")
        assert (waiting.status, (project / "ran").exists()) == ("denied", False)

        await host.approve((await host.approvals())[0].id)
        await session.call_tool("shell", {"command": "touch ran"}, id="1")

    assert (project / "ran").exists()


async def test_two_runtimes_with_one_id_get_two_threads():
    async with hosting() as host, host.session("a", id="x") as a, host.session("b", id="x") as b:
        assert a.id != b.id


def test_the_blocking_form_serves_many_threads_and_other_event_loops():
    denies = answering("tool_execute_before", rules=Deny("No."))

    async def on_another_loop():
        async with host.session("app") as session:
            return (await session.before_tool(shell())).reason

    with hosting(plugins=denies) as host, host.session("app") as blocking:
        with ThreadPoolExecutor(8) as pool:
            permits = pool.map(blocking.before_tool, [shell(id=str(n)) for n in range(50)])
        assert {permit.reason for permit in permits} == {asyncio.run(on_another_loop())} == {"No."}
        with pytest.raises(HooksteadError, match="another event loop"):
            asyncio.run(host.approvals())
    with pytest.raises(HooksteadError, match="closed"):
        blocking.before_tool(shell())


async def test_a_wrong_use_is_an_error_that_names_the_fix():
    async with hosting() as host:
        for name in ("hookstead", "my app", ""):
            with pytest.raises(InvalidError, match="cannot name a runtime"):
                host.session(name)
        with pytest.raises(HooksteadError, match="not open"):
            await host.session("app").before_tool(shell())
        async with host.session("app") as session:
            with pytest.raises(HooksteadError, match="Await"):
                session.sync.before_tool(shell())
            with pytest.raises(InvalidError, match="ToolResult"):
                await session.after_tool(shell(), "raw")
            assert (await asyncio.to_thread(session.sync.before_tool, shell())).allowed


@pytest.mark.parametrize(("id", "stored"), [(5, "5"), (None, "")])
async def test_a_call_id_that_is_not_text_leaves_a_journal_that_opens(tmp_path, id, stored):
    for _ in range(2):
        async with (
            hosting(plugins=ASKS, store=str(tmp_path / "journal.db")) as host,
            host.session("app", id="same") as session,
        ):
            permit = await session.before_tool(shell(id=id))
            assert (permit.decision, permit.call.id) == ("ask", stored)


@pytest.mark.parametrize("form", [str, Path, lambda text: [Path(text)], lambda text: {text}])
async def test_paths_reach_the_hooks_in_whatever_form_they_are_given(form):
    call = ToolCall("1", "cat", kind="read", paths=form("/keys/id"))
    async with hosting() as host, host.session("app") as session:
        assert (await session.before_tool(call)).call.paths == ("/keys/id",)


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda session: session.before_tool({"name": "run"}), "Expected a ToolCall"),
        (lambda session: session.after_step("", [{"name": "run"}]), "Expected a ToolCall"),
        (lambda session: session.approve(None), "Expected the Permit"),
        (lambda session: session.before_tool(ToolCall("1", None)), "name is text"),
        (lambda session: session.before_tool(ToolCall("1", "a", kind="bash")), "Unknown kind"),
        (lambda session: session.before_tool(ToolCall("1", "a", paths=[3])), "takes strings"),
    ],
)
async def test_a_mistaken_argument_is_named(mistake, cause):
    async with hosting() as host, host.session("app") as session:
        with pytest.raises(InvalidError, match=cause):
            await mistake(session)


def _shop():
    @tool(confirm=True)
    def refund(cents: int) -> str:
        """Pay back."""
        return f"Paid {cents}."

    def restart() -> str:
        """Start again."""
        return "Restarted."

    return plugin(
        register_capabilities=lambda: [
            capability("shop", instructions="Be kind.", tools=[refund]),
            capability("ops", instructions="Be quick.", tools=[restart], portable=False),
        ],
        turn_before=lambda: Patch(instructions="Be brief."),
    )


async def test_only_portable_capabilities_are_added_to_another_agent():
    async with hosting(plugins={"shop": _shop()}) as host, host.session("app") as session:
        await session.before_turn("Go.")
        added = await session.additions()

    assert [each.name for each in added.tools] == ["refund"]
    assert added.instructions == ("Be kind.", "Be brief.")


async def test_a_plugins_tool_is_confirmed_and_then_run_apart():
    call = ToolCall("1", "refund", {"cents": 5})
    async with hosting(plugins={"shop": _shop()}) as host, host.session("app") as session:
        asked = await session.before_plugin_tool(call)
        with pytest.raises(InvalidError, match="not allowed"):
            await session.run_tool(asked)
        await session.answer("1", True)
        permit = await session.before_plugin_tool(call)
        result = await session.after_tool(permit.call, await session.run_tool(permit))
        unknown = await session.before_plugin_tool(ToolCall("2", "refnud"))

    assert (asked.decision, result.text, unknown.decision) == ("ask", "Paid 5.", "deny")
    assert "Did you mean 'refund'" in unknown.reason


async def test_an_answer_by_call_id_counts_only_for_the_form_that_was_asked_about():
    async with hosting(plugins=ASKS) as host, host.session("app") as session:
        with pytest.raises(NotFoundError, match="No question is open"):
            await session.answer("1", True)
        await session.before_tool(shell("ls"))
        question = await session.question("1")
        await session.answer("1", True)
        other = await session.before_tool(shell("ls -l"))
        await session.answer("1", True)
        approved = await session.before_tool(shell("ls -l"))

        assert (question.call.command, question.prompt) == ("ls", "Sure?")
        assert (other.decision, approved.allowed) == ("ask", True)
        assert await session.question("1") is None


async def test_a_sub_agents_session_has_its_parent():
    parents = []
    noting = plugin(tool_execute_before=lambda session: parents.append(session.parent))
    async with (
        hosting(plugins={"noting": noting}) as host,
        host.session("app", id="top") as top,
        host.session("app", parent=top.id) as child,
    ):
        await child.before_tool(shell())

    assert parents == ["top"]


async def test_an_error_that_leaves_a_session_fails_its_turn():
    events = []

    async def run(host):
        async with host.session("app") as session:
            await session.before_turn("Go.")
            raise RuntimeError("The model is down.")

    async with hosting() as host:
        with host.listen(events.append), pytest.raises(RuntimeError):
            await run(host)

    [ended] = data_of(events, "turn.ended")
    assert ended["status"] == "failed"
    assert "The model is down." in ended["text"]


def test_a_host_on_its_own_thread_runs_a_coroutine_for_blocking_code(caplog):
    with hosting(plugins=ASKS) as host:
        for _ in range(2):
            with host.session("app") as session:
                session.notify("Mind the gap.")
                session.before_tool(shell())
        assert len(host.wait(host.approvals())) == 2

    assert caplog.text.count("Mind the gap.") == 1
    with pytest.raises(HooksteadError, match="not open"):
        host.wait(asyncio.sleep(0))
