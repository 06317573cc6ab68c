"""The audit plugin: what it records, and how its file holds up."""

import json
import stat
import subprocess
import sys
from datetime import datetime

import pytest

from hookstead import Agent, Ask, Deny, Host, hookimpl
from support.fake_secrets import GITHUB
from support.models import Script, calls


class Policy:
    @hookimpl
    def tool_execute_before(self, call):
        if "deploy" in call.command:
            return Deny("Use the pipeline.")
        return Ask("Is it time?") if "release" in call.command else None

    @hookimpl
    def shell_env(self):
        return {"DOOR": "open-sesame"}


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def only(records, **wanted):
    (record,) = (each for each in records if wanted.items() <= each.items())
    return record


@pytest.fixture
def log(tmp_path):
    return tmp_path / "home" / "audit" / "audit.jsonl"


@pytest.fixture
def run(tmp_path):
    async def run(*commands, config=None, **settings):
        async def approve(approval):
            return True

        script = Script(*(calls(("shell", {"command": each})) for each in commands), "Done.")
        async with Host(
            config={"plugins": {"audit": settings, **(config or {})}},
            plugins={"policy": Policy()},
            home=tmp_path / "home",
            discover=False,
            approver=approve,
        ) as host:
            return await host.run("default", "Go.", model=script, cwd=tmp_path, confirm=False)

    return run


async def test_a_denial_says_who_decided_what_and_why(run, log):
    result = await run("echo deploy")

    denial = only(read(log), answer="deny")
    assert denial["call"]["args"] == {"command": "echo deploy"}
    assert datetime.fromisoformat(denial["time"]).tzinfo is not None
    assert (
        denial.items()
        >= {
            "runtime": "hookstead",
            "session": result.thread,
            "parent": None,
            "agent": "default",
            "plugin": "policy",
            "reason": "Use the pipeline.",
            "enforced": True,
        }.items()
    )
    assert only(read(log), type="tool.ended")["status"] == "denied"


async def test_a_call_that_no_plugin_minds_is_recorded_without_its_output(run, log):
    await run("echo $DOOR")

    started, ended = only(read(log), type="tool.started"), only(read(log), type="tool.ended")
    assert started["call"]["args"] == {"command": "echo $DOOR"}
    assert (ended["call"]["id"], ended["status"]) == (started["call"]["id"], "success")
    assert only(read(log), type="turn.ended")["status"] == "completed"
    assert "open-sesame" not in log.read_text()


async def test_results_can_be_recorded_and_are_redacted_like_the_rest(run, log):
    await run(f"echo {GITHUB}", results=True, config={"redact": {}})

    assert "[REDACTED:github-token]" in only(read(log), type="tool.ended")["result"]
    assert GITHUB not in log.read_text()


async def test_an_approval_is_recorded_with_its_answer(run, log):
    await run("echo release")

    asked = only(read(log), type="permission.asked")
    assert (asked["plugins"], asked["reason"]) == (["policy"], "Is it time?")
    assert only(read(log), answer="approve")["approval"] == asked["approval"]


async def test_a_shadow_answer_is_marked(run, log):
    await run("echo deploy", config={"policy": {"mode": "shadow"}})

    assert only(read(log), answer="deny")["enforced"] is False
    assert only(read(log), type="tool.ended")["status"] == "success"


async def test_a_notice_is_recorded_with_its_plugin(run, log):
    await run(config={"gate": {"command": "true"}})

    notice = only(read(log), type="notice")
    assert (notice["plugin"], notice["call"]) == ("gate", None)
    assert "gate skipped `true`" in notice["reason"]


async def test_a_sub_agents_lines_name_its_parent(tmp_path, log):
    child = Agent("child", model=Script("Helped."))
    script = Script(calls(("child", {"prompt": "Help."})), "Done.")
    lead = Agent("lead", model=script, tools=[child.as_tool()])

    config = {"plugins": {"audit": {}}}
    async with Host(agents=[lead], config=config, home=tmp_path / "home", discover=False) as host:
        result = await host.run("lead", "Go.")

    assert only(read(log), type="turn.ended", agent="child")["parent"] == result.thread


async def test_a_command_cannot_forge_a_line(run, log):
    command = 'true deploy\n{"answer": "allow"}\u2028\x1b[2J'

    await run(command)

    assert only(read(log), answer="deny")["call"]["args"]["command"] == command
    assert log.read_text().replace("\n", "").isprintable()


async def test_only_the_newest_files_are_kept_and_all_are_private(run, log):
    await run("true", "true", max_bytes=1, keep=2)

    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in log.parent.iterdir()}
    assert modes == {f"audit.jsonl{end}": 0o600 for end in ("", ".1", ".2", ".lock")}
    assert stat.S_IMODE(log.parent.stat().st_mode) == 0o700
    assert [record["type"] for record in read(log)] == ["turn.ended"]


async def test_half_a_line_from_a_killed_writer_spoils_no_other(run, log):
    log.parent.mkdir(parents=True)
    log.write_text('{"time": "20')

    await run()

    assert json.loads(log.read_text().splitlines()[1])["type"] == "turn.ended"


async def test_a_file_that_cannot_be_written_gives_one_notice_and_no_more(run, tmp_path, caplog):
    result = await run("true", "true", path=str(tmp_path))

    assert result.status == "completed"
    (notice,) = caplog.messages
    assert f"cannot write {tmp_path}" in notice


async def test_a_tilde_that_names_no_user_is_part_of_the_name(run, tmp_path):
    await run("true", path="~no-such-user/audit.jsonl")

    assert read(tmp_path / "home" / "~no-such-user" / "audit.jsonl")


WRITER = """
import asyncio, pathlib, sys
import hookstead_audit
from hookstead import Event, Session

async def main(name, home):
    settings = hookstead_audit.Settings(max_bytes=100_000, keep=1000)
    session = Session(id=name, agent="default", cwd="/")
    print(flush=True)
    sys.stdin.read()
    for number in range(80):
        data = {"callId": number, "name": "shell", "status": "denied", "result": "x" * 9000}
        event = Event("tool.ended", data)
        await hookstead_audit.event(event, session, settings, pathlib.Path(home), None)

asyncio.run(main(*sys.argv[1:]))
"""


def test_processes_that_write_at_once_lose_nothing_across_rotations(tmp_path, log):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    writers = [
        subprocess.Popen([sys.executable, "-c", WRITER, name, tmp_path / "home"], **pipes)
        for name in "abc"
    ]
    for writer in writers:
        writer.stdout.readline()
        writer.stdout.close()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]

    rotated = sorted(log.parent.glob("*.[0-9]*"), key=lambda path: -int(path.suffix[1:]))
    records = [record for path in [*rotated, log] for record in read(path)]
    assert len(rotated) > 10
    assert max(path.stat().st_size for path in rotated) <= 100_000
    for name in "abc":
        assert [r["call"]["id"] for r in records if r["session"] == name] == list(range(80))
