"""What the dashboard reads of the record, on either store. Commands are data here."""

import time

import pytest

from hookstead import Ask, Deny, Host, Message, NotFoundError, ToolCall, ToolResult
from hookstead._daemon.overview import overview
from hookstead._stores.call_log import CallLog
from hookstead._stores.store import Batch, JournalEnd, open_database
from hookstead._values import entries
from hookstead._values.call_log import CallQuery, parse_query
from support.hooks import plugin

ANSWERS = {
    "drop": Deny("It is gone for good.", rule="no-drop"),
    "push": Ask("Sure?", rule="pushes"),
    "pip": Deny("Use uv.", rule="uv", shadow=True),
    "sudo": Deny("No."),
}


def by_word(at):
    return plugin(tool_execute_before=lambda call: ANSWERS.get(call.command.split()[at]))


@pytest.fixture
async def host(store_location):
    async def approve(approval):
        return None if "later" in approval.call.command else "refuse" not in approval.call.command

    plugins = {"first": by_word(0), "last": by_word(-1)}
    async with Host(plugins=plugins, store=store_location, approver=approve) as host:
        yield host


async def log_of(host):
    await host._runtime.threads.flush()
    await CallLog(host._runtime.store).catch_up()
    return CallLog(host._runtime.store)


def shell(command):
    return ToolCall(command, "run", {"command": command}, kind="shell")


async def run(session, *commands):
    for call in map(shell, commands):
        if (await session.before_tool(call)).allowed:
            await session.after_tool(call, ToolResult("success", "done"))


async def statuses(host, **filters):
    page = await (await log_of(host)).page(CallQuery(**filters), 100)
    return {call.command: call.status for call in page.calls}


async def store_long_thread(host, turns=60, calls=3):
    """Each turn's last result comes in the next turn."""
    made, late = [entries.Created("default", "/work", "app")], []
    for turn in range(1, turns + 1):
        made += [entries.TurnStart(entries.TurnRequest(id=f"t{turn}")), *late]
        for call in (shell(f"echo {turn} {nth}") for nth in range(calls)):
            result = Message("tool", "x" * 9000, id=call.id, call_id=call.id, status="success")
            made += [
                entries.CallStarted(call),
                entries.CallEnded(call.id, "run", "success", result),
            ]
        late = [made.pop()]
        made.append(entries.TurnEnd(turn=f"t{turn}", status="completed"))
    timed = [(time.time(), each) for each in made + late]
    await host._runtime.store.append(Batch("long", JournalEnd(), timed))
    return [(turn, f"echo {turn} {nth}") for turn in range(1, turns + 1) for nth in range(calls)]


async def test_pages_from_any_call_hold_every_call_once_in_its_own_turn(host):
    expected, log = await store_long_thread(host), await log_of(host)
    (middle,) = (await log.page(CallQuery(text="echo 33 1"), 1)).calls

    for start in ({}, {"around": middle.key}):
        pages = [await log.timeline("long", 37, **start)]
        assert any(item.call and item.call.key == middle.key for item in pages[0].items) == bool(
            start
        )
        while pages[0].before:
            pages.insert(0, await log.timeline("long", 37, before=pages[0].before))
        while pages[-1].after:
            pages.append(await log.timeline("long", 37, after=pages[-1].after))

        items = [item for page in pages for item in page.items]
        assert [item.key for item in items] == sorted({item.key for item in items})
        assert items[0].event["type"] == "session.created"
        assert [(item.turn, item.call.command) for item in items if item.call] == expected
        assert {item.call.status for item in items if item.call} == {"success"}
        assert not [item for item in items if item.event and "callId" in item.event]


async def test_a_long_result_is_cut_in_a_list_and_whole_in_its_call(host):
    await store_long_thread(host, turns=1)
    log = await log_of(host)
    (call,) = (await log.page(CallQuery(), 1, events=True)).calls

    assert (len(call.events[-1]["result"]), call.events[-1]["cut"]) == (4000, True)
    assert len((await log.get(call.key)).events[-1]["result"]) == 9000
    await host._runtime.store.delete("long")
    for gone in (log.get(call.key), log.timeline("long", 10)):
        with pytest.raises(NotFoundError):
            await gone


async def test_a_call_is_followed_past_the_end_of_its_turn_to_a_late_result(host):
    seen = []
    async with host.session("app", id="s") as session:
        await session.before_turn("One.")
        await run(session, "ls")
        cursor = (await (await log_of(host)).page(CallQuery(), 1)).cursor
        for step in (
            session.before_tool(shell("make")),
            session.before_turn("Two."),
            session.after_tool(shell("make"), ToolResult("error", error="No rule.")),
        ):
            await step
            log = await log_of(host)
            page = await log.page(CallQuery(changed_after=cursor), 10)
            update = await log.timeline("s", 100, changed_after=cursor)
            (call,), (item,) = page.calls, [item for item in update.items if item.call]
            assert update.cursor == page.cursor > cursor
            cursor = page.cursor
            seen.append((call.key, item.key, item.turn, call.status, item.call.status))

    keys = seen[0][:2]
    assert seen == [(*keys, 1, each, each) for each in ("started", "unreported", "error")]
    assert await statuses(host, changed_after=cursor) == {}


async def test_a_call_whose_session_has_died_does_not_run_for_ever(host, monkeypatch):
    async with host.session("app") as session:
        await session.before_tool(shell("make"))
        assert await statuses(host) == {"make": "started"}
        later = time.time() + 601
        monkeypatch.setattr(time, "time", lambda: later)
        assert await statuses(host) == {"make": "unreported"}


async def test_a_question_has_its_own_folder_and_waits_until_its_turn_ends(host, tmp_path):
    (tmp_path / "shop" / ".git").mkdir(parents=True)
    for id, folder, command in (
        ("old", "first", "ls"),
        ("new", "other", "push later"),
        ("old", "shop/src", "push later too"),
        ("old", "last", "pwd"),
    ):
        async with host.session("app", id=id, cwd=tmp_path / folder) as session:
            await run(session, command)

    log = await log_of(host)
    first, second = await log.waiting(await host._runtime.store.approvals(), {})
    assert (first.thread, first.project) == ("new", str(tmp_path / "other"))
    assert (second.cwd, second.project) == (str(tmp_path / "shop/src"), str(tmp_path / "shop"))
    assert second.rules == ({"plugin": "first", "rule": "pushes", "answer": "ask"},)
    assert await statuses(host, root=second.project) == {"push later too": "waiting"}

    async with host.session("app", id="new") as session:
        await session.before_turn("One.")
        await session.before_turn("Two.")
    assert await statuses(host, thread="new") == {"push later": "asked"}


async def test_another_call_with_the_id_of_one_that_waits_does_not_get_its_key(host):
    async with host.session("app") as session:
        for command in ("push later", "push later", "push later --force", "ls"):
            await session.before_tool(ToolCall("call_0", "run", {"command": command}, kind="shell"))
        page = await (await log_of(host)).page(CallQuery(), 10)

    assert [(call.command, call.decision, call.status) for call in page.calls] == [
        ("ls", "allow", "started"),
        ("push later --force", "ask", "asked"),
        ("push later", "ask", "asked"),
    ]


async def test_each_figure_of_the_overview_is_the_number_of_calls_that_its_query_finds(
    host, tmp_path, monkeypatch
):
    commands = ["ls", "drop x", "push x", "push refuse", "pip x", "pip drop", "push sudo", "sudo x"]
    for days, folder in ((0, "a"), (0, "a/b"), (3, "a"), (9, "a")):
        then = time.time() - days * 86_400
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda then=then: then)
            async with host.session("app", cwd=tmp_path / folder) as session:
                await run(session, *commands)

    log = await log_of(host)
    day, week = await overview(log, "day"), await overview(log, "week")
    totals = day.calls, day.denied, day.asked, day.shadow, day.overridden, week.calls
    assert [figure.count for figure in totals] == [16, 8, 4, 4, 2, 24]
    assert [(each.plugin, each.rule, each.count) for each in week.stops_by_rule] == [
        ("first", "pushes", 9),
        *((plugin, rule, 3) for plugin in ("first", "last") for rule in ("", "no-drop")),
    ]
    assert [each.count for each in week.stops_by_project] == [12, 6]
    assert [(each.rule, each.count) for each in week.overridden_rules] == [("pushes", 3)]
    assert [(each.rule, each.count) for each in week.shadow_rules] == [("uv", 6)]

    ranked = week.stops_by_rule + week.stops_by_project + week.overridden_rules + week.shadow_rules
    periods = [figure for each in week.periods for figure in (each.calls, each.stopped)]
    for figure in (*totals, *ranked, *periods):
        assert len((await log.page(parse_query(**figure.query), 100)).calls) == figure.count


async def test_threads_are_found_by_words_in_any_case(host):
    for id, title in (("a", "Überarbeite das"), ("b", "Task number 3"), ("c", "Task number 4")):
        async with host.session("app", id=id, cwd="/") as session:
            await session.before_turn(title)
    await host._runtime.threads.flush()

    async def found(text, **page):
        return [each.id for each in await host._runtime.store.threads(text, **page)]

    assert await found("Überarbeite") == await found("DAS überarbeite") == ["a"]
    assert await found("Task 3") == await found("task", limit=1, offset=1) == ["b"]


@pytest.mark.parametrize("state", ["call_index", "call_index_2"])
async def test_an_index_of_an_earlier_layout_is_built_afresh(host, store_location, home, state):
    database = open_database(store_location, home)
    database.connect()
    for table in (state, "calls"):
        database.execute(f"CREATE TABLE {table} (cursor BIGINT)")
    database.close()

    async with host.session("app") as session:
        await run(session, "ls")
    assert await statuses(host) == {"ls": "success"}
