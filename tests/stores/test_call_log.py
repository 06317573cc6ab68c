"""`hookstead log`, on either store. Commands are data here: nothing runs them."""

import asyncio
import contextlib
import datetime
import io
import json
import time
import unicodedata

import pytest

from hookstead import Amend, Ask, Deny, Host, InvalidError, ToolCall, ToolResult
from hookstead._cli import parser
from hookstead._cli.console import Console
from hookstead._runtime.approvals import user_name
from support.cli import cli, logged
from support.daemon import eventually
from support.hooks import play, plugin, shell

ANSWERS = {
    "drop": Deny("It is gone for good.", rule="no-drop"),
    "push": Ask("Sure?", rule="pushes"),
    "pip": Deny("Use uv.", rule="uv", shadow=True),
}
PLUGINS = {
    "rules": plugin(tool_execute_before=lambda call: ANSWERS.get(call.command.partition(" ")[0])),
    "hides": plugin(
        tool_execute_after=lambda call: Amend(text="…") if call.command == "env" else None
    ),
}


@pytest.fixture(autouse=True)
def journal(store_location, monkeypatch):
    monkeypatch.setenv("HOOKSTEAD_STORE", store_location)


async def record(*commands, runtime="app", id="s", cwd=None):
    """Make calls that all have one id, as an app may. A question is approved."""

    async def approve(approval):
        return True

    host = Host(plugins=PLUGINS, approver=approve, discover=False)
    async with host, host.session(runtime, id=id, cwd=cwd) as session:
        for command in commands:
            call = ToolCall("1", "run", {"command": command}, kind="shell")
            if (await session.before_tool(call)).allowed:
                await session.after_tool(call, ToolResult("success", "done"))


async def found(*arguments):
    return [call["command"] for call in await logged(*arguments)]


async def test_each_call_is_one_row_with_its_decision_the_newest_first(project):
    await record("ls", "drop db", "push", "pip install", "drop db")
    calls = await logged()

    assert [(c["command"], c["decision"], c["status"], c["reason"]) for c in calls] == [
        ("drop db", "deny", "denied", "It is gone for good."),
        ("pip install", "allow", "success", "Use uv."),
        ("push", "ask", "success", "Sure?"),
        ("drop db", "deny", "denied", "It is gone for good."),
        ("ls", "allow", "success", ""),
    ]
    assert len({call["id"] for call in calls}) == 5
    assert {(c["thread"], c["runtime"], c["cwd"]) for c in calls} == {("s", "app", str(project))}
    assert calls[2]["by"] == user_name()


async def test_it_filters(tmp_path):
    await record("ls", "drop db", "push", "env", cwd=tmp_path / "shop" / "src")
    await record("pip install", "drop it", runtime="bot", id="t1", cwd=tmp_path / "shop2")
    await play(shell("make"), "done", store=None)

    for arguments, expected in {
        "--decision deny": ["drop it", "drop db"],
        "--decision deny,ask --runtime app": ["push", "drop db"],
        "--decision shadow": ["pip install"],
        "--decision allow --runtime hookstead": ["make"],
        "--plugin hides": ["env"],
        "--rule pushes": ["push"],
        f"--project {tmp_path}/shop --decision deny": ["drop db"],
        "--project shop2": ["drop it", "pip install"],
        "--thread t --limit 1": ["drop it"],
        "GOOD --runtime bot": ["drop it"],
        "no-drop db": ["drop db"],
        "--runtime none": [],
    }.items():
        assert await found(*arguments.split()) == expected, arguments


async def test_text_is_found_in_any_case_and_script_and_stays_text():
    texts = ["Überarbeite", "ПРИВЕТ мир", "STRASSE", "ΟΔΟΣ", "日本語", "100% a_b", "Task number 3"]
    await record(*texts, "100 axb", "\0 \ud800 it's")

    for query, expected in {
        unicodedata.normalize("NFD", "überARBEITE"): texts[0],
        "привет": texts[1],
        "straße": texts[2],
        "οδος": texts[3],
        "本": texts[4],
        "0%": texts[5],
        "a_b": texts[5],
        "task 3": texts[6],
        "it's": "\0 \ud800 it's",
    }.items():
        assert await found(query) == [expected], query


async def test_it_goes_by_time(monkeypatch):
    now = time.time()
    for days in (0, 3):  # The journal need not be in the order of its times.
        with monkeypatch.context() as patch:
            patch.setattr(time, "time", lambda days=days: now - days * 86_400)
            await record(f"ago {days}", id=f"s{days}")

    date = datetime.date.fromtimestamp(now - 3 * 86_400).isoformat()
    assert await found("--since", date) == await found("--since", "1w") == ["ago 0", "ago 3"]
    assert await found("--since", "2h") == await found("--since", "yesterday") == ["ago 0"]
    assert await found("--until", "2d") == ["ago 3"]


async def test_a_call_shows_its_own_folder_and_not_the_sessions_first(tmp_path):
    await record("one", cwd=tmp_path / "a")
    await logged()
    await record(cwd=tmp_path / "b")
    await logged()
    await record("two", cwd=tmp_path / "b")
    assert [call["cwd"][-1] for call in await logged()] == ["b", "a"]


async def test_a_row_follows_its_call_from_one_search_to_the_next():
    call, seen = ToolCall("1", "run", {"command": "push"}, kind="shell"), []
    async with Host(plugins=PLUGINS) as host:
        for step in range(3):
            async with host.session("app", id="s") as session:
                if step == 0:
                    permit = await session.before_tool(call)
                elif step == 1:
                    await session.approve(permit)
                else:
                    await session.after_tool(call, ToolResult("error", error="No remote."))
            seen += [(each["id"], each["status"]) for each in await logged("--rule", "pushes")]
    assert seen == [(seen[0][0], status) for status in ("waiting", "started", "error")]


async def test_a_long_journal_is_searched_whole_and_summed_up_by_rule():
    await record("drop first", *(f"echo {n}" for n in range(1100)), "pip", "push", "drop last")

    assert await found("drop") == ["drop last", "drop first"]
    assert await found("echo") == [f"echo {n}" for n in reversed(range(1100))]
    assert "newest 50" in await cli("log")
    counts = {"deny": 0, "ask": 0, "shadow": 0, "overridden": 0, "plugin": "rules"}
    assert json.loads(await cli("log", "--summary", "--json")) == {
        "calls": 1104,
        "rules": [
            counts | {"rule": "no-drop", "deny": 2},
            counts | {"rule": "pushes", "ask": 1},
            counts | {"rule": "uv", "shadow": 1},
        ],
    }


async def test_a_deleted_thread_leaves_nothing_in_the_index():
    await record("drop kept", id="kept")
    await record("drop gone", "push", id="gone")
    await logged()
    await cli("threads", "delete", "go")

    assert await found() == ["drop kept"]
    assert "pushes" not in await cli("log", "--summary")


async def test_follow_prints_each_new_call_once():
    await record("drop 1", "ls")
    output, args = io.StringIO(), parser().parse_args(["log", "drop", "--follow", "--json"])
    following = asyncio.create_task(args.command(args, Console(output, io.StringIO())))
    for number in (1, 2, 3):
        await asyncio.to_thread(eventually, lambda n=number: f"drop {n}" in output.getvalue())
        await record("ls", f"drop {number + 1}" if number < 3 else "ls")
    following.cancel()
    with contextlib.suppress(asyncio.CancelledError):
        await following

    lines = output.getvalue().splitlines()
    assert [json.loads(line)["command"] for line in lines] == ["drop 1", "drop 2", "drop 3"]


async def test_a_command_cannot_draw_on_the_terminal():
    await record("drop \x1b[2J\nffffffff  forged")
    first, second = (await cli("log")).splitlines()
    assert first.endswith(r"drop \x1b[2J ffffffff forged")
    assert second.strip() == "rules no-drop: It is gone for good."


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["--since", "last tuesday"], "such as 2h"),
        (["--until", "2026-13-45"], "such as 2h"),
        (["--decision", "blocked"], "'deny'"),
        (["x" * 3000], "2,000 characters"),
    ],
)
async def test_a_bad_filter_is_refused(arguments, advice):
    with pytest.raises(InvalidError, match=advice):
        await cli("log", *arguments)
