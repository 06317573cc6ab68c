"""Claude Code's hook over HTTP. It fails open on any status but 200, so a token must stay good."""

import json

import httpx

from support.payloads import denial, shell

PEEK = """
from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(session):
    return Deny(session.environ["PATH"])
"""


def handler(path, event="PreToolUse"):
    return json.loads(path.read_text())["hooks"][event][0]["hooks"][0]


def post(handler, content=None):
    headers = {**handler["headers"], "X-Hookstead-Path": "/the/callers/bin"}
    content = json.dumps(shell("claude-code", "ls")) if content is None else content
    headers["Content-Type"] = "application/json"
    return httpx.post(handler["url"], content=content, headers=headers, trust_env=False)


def test_each_file_has_its_own_token_until_it_is_uninstalled(user):
    local = user.project / ".claude/settings.local.json"
    own = user.project.parent / ".claude/settings.json"
    user.run("install", "claude-code", "--http", "--scope", "project")
    assert "lets every call run" in user.run("install", "claude-code", "--http")
    assert "Already installed" in user.run("install", "claude-code", "--http")
    first, second = handler(local), handler(own)

    assert own.stat().st_mode & 0o777 == 0o600
    assert handler(own, "SessionStart")["type"] == "command"
    assert (post(first).json(), post(second).json()) == ({}, {})
    assert "could not decide" in denial(post(first, '{"cut": ').json())

    user.run("uninstall", "claude-code")
    assert (post(first).status_code, post(second).status_code) == (200, 401)


def test_the_callers_path_is_forwarded(user):
    (user.home / "plugins/peek.py").write_text(PEEK)
    user.run("install", "claude-code", "--http")

    reply = post(handler(user.project.parent / ".claude/settings.json")).json()

    assert denial(reply) == "/the/callers/bin"


def test_a_stop_warns_and_the_next_daemon_keeps_the_port(user):
    user.run("install", "claude-code", "--http")
    assert "lets every call run" in user.run("stop")
    assert "Already installed" in user.run("install", "claude-code", "--http")
