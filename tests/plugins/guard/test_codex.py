"""Codex reports a call's own folder as the session's. The commands here are never run."""

import pytest

from support.daemon import Daemon


@pytest.fixture(scope="module")
def send(tmp_path_factory):
    """Give a payload to a real daemon, and return its reply as text."""
    home = tmp_path_factory.mktemp("guard") / "home"
    home.mkdir()
    (home / "config.toml").write_text("[plugins.guard]")

    def send(session, cwd, shell=None):
        payload = {"session_id": session, "cwd": cwd, "hook_event_name": "SessionStart"}
        if shell:
            payload |= {"hook_event_name": "PreToolUse", "tool_name": "Bash"}
            payload |= {"tool_input": {"command": shell}}
        return daemon.http.post("/hooks/codex", json=payload).raise_for_status().text

    with Daemon(home, env={"HOME": "/home/u"}) as daemon:
        yield send


def test_the_project_is_where_the_session_began(send):
    send("a", "/home/u/proj")
    assert "'delete-outside'" in send("a", "/home/u/other", "rm -rf src")
    assert "deny" not in send("a", "/home/u/proj/build", "rm -rf * ../dist")
    assert "deny" not in send("a", "/", "rm -rf home/u/proj/build")


def test_a_session_that_began_in_the_home_goes_by_each_calls_folder(send):
    send("b", "/home/u")
    assert "deny" not in send("b", "/home/u/proj", "rm -rf build")
    assert "'delete-outside'" in send("b", "/home/u", "rm -rf Documents")
