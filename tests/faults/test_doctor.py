"""`doctor` beside a real daemon: plugins' own checks, and the threads of its probes."""

import json

import pytest

from support.daemon import eventually
from support.machine import source
from support.terminal import CTRL_C, Terminal

LATE_WRITER = source("""
    @hookimpl
    def event(event, thread):
        if event.type == "tool.started":
            for number in range(20):
                thread.notify(f"Notice {number}.")
                time.sleep(0.02)
""")
SLOW = source("""
    @hookimpl
    def tool_execute_before(home):
        while not (home / "go").exists():
            time.sleep(0.02)
""")


@pytest.fixture(autouse=True)
def installed(machine, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    assert machine.cli("install", "claude-code").returncode == 0


def threads(machine):
    return [thread["id"] for thread in json.loads(machine.cli("threads", "--json").stdout)]


def test_a_gate_with_no_command_fails_once_though_the_daemon_knows_it_too(machine):
    machine.configure("[plugins.gate]")

    for session in "ab":
        done = machine.cli("doctor")

        assert done.returncode == 1
        assert [line for line in done.stdout.splitlines() if line.startswith("FAIL")] == [
            "FAIL  plugin gate: gate has no check to run. Set command in [plugins.gate]."
        ]
        assert "no check to run" in machine.call(hook_event_name="Stop", session=session).notices


def test_a_late_write_does_not_bring_the_thread_back(machine):
    machine.plugin("late", LATE_WRITER)

    assert machine.cli("doctor").returncode == 0
    machine.cli("stop")

    assert threads(machine) == []
    assert machine.stored("Notice") == 0
    assert '"error"' not in (machine.home / "daemon.log").read_text()


def test_a_probe_that_fails_after_it_has_arrived_leaves_nothing(machine, tmp_path):
    path = tmp_path / "user/.claude/settings.json"
    settings = json.loads(path.read_text())
    settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"] += r"; printf '\377'"
    path.write_text(json.dumps(settings))

    assert "did not answer" in machine.cli("doctor").stdout
    assert threads(machine) == []


def test_ctrl_c_in_the_middle_of_a_probe_leaves_nothing(machine):
    machine.plugin("slow", SLOW)

    with Terminal("doctor") as terminal:
        eventually(lambda: threads(machine))
        terminal.type(CTRL_C)
        assert terminal.wait() == 130

    assert threads(machine) == []


def test_the_daemon_deletes_the_thread_of_a_doctor_that_was_killed(machine):
    machine.plugin("slow", SLOW)

    with Terminal("doctor"):
        eventually(lambda: threads(machine))
    (machine.home / "go").touch()

    eventually(lambda: threads(machine) == [])


def test_threads_left_earlier_go_and_the_users_own_stay(machine):
    for session in ("doctor-0123456789ab", "doctor-visit"):
        machine.call(session=session)
    eventually(lambda: len(threads(machine)) == 2)
    machine.kill()

    assert machine.cli("doctor").returncode == 0
    assert threads(machine) == ["doctor-visit"]
