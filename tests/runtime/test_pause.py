"""`hookstead pause`. Commands are data here: nothing runs them."""

import time

import pytest

from hookstead import Host, InvalidError, NotFoundError, Patch, ToolCall, ToolResult, events
from support.cli import cli, logged
from support.fake_secrets import GITHUB
from support.hooks import DENIES, play, plugin, write

RESET = ToolCall("1", "run", {"command": "git reset --hard"}, kind="shell")


@pytest.fixture
async def session(home):
    """It is open before the pause begins, in a host that loads its plugins once."""
    write(home / "config.toml", "[plugins.guard]\n[plugins.redact]\n")
    async with Host() as host, host.session("app") as session:
        yield session


async def is_allowed(session):
    return (await session.before_tool(RESET)).allowed


async def leaks(session):
    return GITHUB in (await session.after_tool(RESET, ToolResult("success", GITHUB))).text


async def test_a_pause_records_the_answers_and_ends_by_itself(session, monkeypatch):
    await cli("pause", "10m")
    assert await is_allowed(session)

    later = time.time() + 601
    monkeypatch.setattr(time, "time", lambda: later)
    assert not await is_allowed(session)


async def test_resume_ends_it_at_once(session):
    await cli("pause", "1h30m", "guard")
    assert await is_allowed(session)
    await cli("resume")
    assert not await is_allowed(session)
    assert "Nothing is paused" in await cli("resume")


async def test_redact_stays_on_unless_it_is_named(session):
    assert "redact (name it to pause it)" in await cli("pause", "10m")
    assert not await leaks(session)
    await cli("pause", "5m", "redact")
    assert await leaks(session)
    assert await is_allowed(session)


async def test_a_named_pause_leaves_the_others_on(session):
    await cli("pause", "10m", "redact")
    assert not await is_allowed(session)


async def test_the_person_is_told_and_the_log_shows_what_was_let_through(home):
    write(home / "plugins" / "rules.py", DENIES.format(reason="No."))
    await cli("pause", "10m")
    played = await play(store=None)

    assert played.ran == ["ls"]
    assert ["hookstead resume" in notice["text"] for notice in played.data(events.NOTICE)] == [True]
    assert [call["reason"] for call in await logged("--decision", "shadow")] == ["No."]


async def test_it_lifts_no_failure_and_no_required_plugin(tmp_path):
    await cli("pause", "10m")
    assert (await play(plugins={"broken": plugin(tool_execute_before=lambda: 1 / 0)})).ran == []

    write(tmp_path / "system" / "config.toml", "[plugins.rules]\nrequired = true\n")
    write(tmp_path / "system" / "plugins" / "rules.py", DENIES.format(reason="No."))
    assert (await play()).told == "No."
    with pytest.raises(InvalidError, match="requires 'rules'"):
        await cli("pause", "10m", "rules")


async def test_a_session_that_starts_in_a_pause_has_its_rules_afterwards():
    start = plugin(session_start=lambda: Patch(instructions="Be kind.", tools={"shell": False}))
    await cli("pause", "10m")
    async with Host(plugins={"start": start}) as host, host.session("app") as session:
        assert await is_allowed(session)
        await cli("resume")
        assert not await is_allowed(session)
        assert (await session.before_turn("Hello")).instructions == ("Be kind.",)


@pytest.mark.parametrize("duration", ["10", "0m", "25h", "soon", "", "1e9s", "9" * 400 + "m"])
async def test_a_bad_duration_is_refused(duration, home):
    with pytest.raises(InvalidError, match="such as 10m"):
        await cli("pause", duration)
    assert not (home / "pause.json").exists()


async def test_a_mistyped_plugin_is_refused(session):
    with pytest.raises(NotFoundError, match="Did you mean 'guard'"):
        await cli("pause", "10m", "gaurd")
    assert not await is_allowed(session)


@pytest.mark.parametrize("until", ['"never', "Infinity", "1e18", "NaN"])
async def test_a_damaged_file_pauses_nothing(session, home, until):
    write(home / "pause.json", '{"plugins": {"*": {"by": "me", "until": ' + until + "}}}")
    assert not await is_allowed(session)
