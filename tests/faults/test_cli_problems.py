"""`plugins`, `status` and `doctor` beside a real daemon."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.daemon import Daemon, command
from support.payloads import shell
from support.terminal import output

RULE = """
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call, thread):
    if call.command == "complain":
        thread.notify("The scanner is down.", problem=True)
"""


@pytest.fixture
def daemon(home, tmp_path, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    (home / "plugins").mkdir(parents=True)
    (home / "plugins/rule.py").write_text(RULE)
    with Daemon(home, cwd=home) as daemon:
        yield daemon


def statuses(text):
    return {row["name"]: row["status"] for row in json.loads(text)}


def failures():
    done = command("doctor")
    found = [line for line in done.stdout.splitlines() if line.startswith("FAIL")]
    assert done.returncode == bool(found), done.stdout + done.stderr
    return found


def test_all_agree_that_the_last_good_plugin_is_in_force(daemon, home):
    (home / "plugins/rule.py").write_text(RULE + "import lost")

    listing = command("plugins", "--json")

    assert statuses(listing.stdout) == {p["name"]: p["status"] for p in daemon.get("/plugins")}
    assert statuses(listing.stdout)["rule"] == "active"
    assert json.loads(listing.stdout)[0].keys() == {"name", "version", "status", "hooks", "error"}
    [failure] = failures()
    for said in (listing.stderr, output("status"), failure):
        assert "'rule' no longer loads" in said


def test_the_daemons_view_is_of_this_folder(daemon, project):
    (project / "hookstead.toml").write_text("[plugins.guard]")
    assert f"{project} is not trusted" in output("status")
    [failure] = failures()
    assert f"{project} is not trusted" in failure

    output("trust")

    assert statuses(output("plugins", "--json"))["guard"] == "active"
    assert failures() == []


def test_a_broken_config_is_one_problem(daemon, home):
    (home / "config.toml").write_text("[plugins")

    assert statuses(output("plugins", "--json"))["rule"] == "active"
    [failure] = failures()
    assert "not valid TOML" in failure


def test_doctor_lists_a_reported_problem_that_its_own_probe_would_clear(daemon, project):
    output("install", "claude-code")
    payload = shell("claude-code", "complain") | {"cwd": str(project)}
    output("hook", "claude-code", input=json.dumps(payload))

    assert failures() == ["FAIL  daemon: The scanner is down."]


def test_doctor_fails_for_an_installed_hook_whose_adapter_is_disabled(daemon):
    output("install", "claude-code")
    output("plugins", "disable", "client-codex")
    assert failures() == []

    output("plugins", "disable", "client-claude-code")

    [failure] = failures()
    assert "hookstead plugins enable client-claude-code" in failure


def test_a_frozen_daemon_holds_up_no_command(daemon):
    daemon.process.send_signal(signal.SIGSTOP)

    listing, status = command("plugins", "--json"), command("status")

    assert statuses(listing.stdout)["rule"] == "active"
    assert (listing.returncode, status.returncode) == (0, 1)
    for said in (listing.stderr, status.stderr, *failures()):
        assert "did not answer" in said


def test_a_daemon_of_another_environment_is_called_that(daemon, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "other"], check=True)
    path = os.pathsep.join(each for each in sys.path if Path(each).is_absolute())

    done = subprocess.run(
        [tmp_path / "other/bin/python", "-m", "hookstead", "plugins"],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )

    assert f"another Python environment, {sys.prefix}," in done.stderr
