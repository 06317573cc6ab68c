"""A first-party plugin that cannot do its job tells a client's person, and `status` lists it."""

import json
import os

import pytest

from hookstead_launcher import exchange
from support import payloads
from support.daemon import eventually
from support.native import write_json
from support.rig import Rig

DENIAL = {"PreToolUse": [{"hooks": [{"type": "command", "command": "echo No. >&2; exit 2"}]}]}


@pytest.fixture
def rig(tmp_path):
    with Rig(tmp_path, env={"HOME": str(tmp_path)}) as rig:
        yield rig


def send(rig, payload, client="claude-code"):
    payload = json.dumps({**payload, "session_id": "one", "cwd": str(rig.work)}).encode()
    environ = {b"HOME": bytes(rig.work.parent), b"PATH": os.environb[b"PATH"]}
    return json.loads(exchange(client, str(rig.home), payload, environ))


def trust(rig, config):
    (rig.work / "hookstead.toml").write_text(config)
    assert rig.cli("trust").returncode == 0


def problems(rig):
    return "\n".join(rig.get("/status")["problems"])


def test_a_check_that_still_fails_is_a_problem_until_it_passes(rig):
    trust(rig, '[plugins.gate]\ncommand = "test -e fixed"\nretries = 0\n')

    first, second = (send(rig, payloads.stop("claude-code")) for _ in range(2))

    assert "still fails" in first["systemMessage"]
    assert second == {}
    assert "still fails" in problems(rig)

    (rig.work / "fixed").touch()
    send(rig, payloads.stop("claude-code"))
    assert problems(rig) == ""


def test_a_folder_with_no_repository_is_told_but_is_no_problem(rig):
    trust(rig, '[plugins.context]\nfiles = ["absent", "."]\n')

    told = send(rig, payloads.prompt("claude-code"))["systemMessage"]

    for words, is_listed in {"not a git": False, "'absent'": False, "not a regular": True}.items():
        assert words in told
        assert (words in problems(rig)) == is_listed


def test_an_audit_file_that_cannot_be_written_is_told_in_a_later_reply(rig):
    trust(rig, f'[plugins.audit]\npath = "{rig.work}"\n')

    send(rig, payloads.shell("claude-code", "true"))

    eventually(lambda: "Calls are not being audited" in problems(rig))
    assert "not being audited" in send(rig, payloads.stop("claude-code"))["systemMessage"]


@pytest.mark.parametrize("changed", [{"hooks": DENIAL, "env": {"A": "1"}}, {}])
def test_hooks_that_lose_trust_within_a_session_are_a_problem_until_trusted(rig, changed):
    settings = write_json(rig.work / ".claude/settings.json", {"hooks": DENIAL})
    trust(rig, "[plugins.native]\n")
    call = payloads.shell("codex", "true")
    assert payloads.denial(send(rig, call, "codex"))

    write_json(settings, changed)
    first, second = (send(rig, call, "codex") for _ in range(2))

    assert "Read .claude/settings.json, then run `hookstead trust`" in first["systemMessage"]
    assert second == {}
    assert "native runs none of them" in problems(rig)

    assert rig.cli("trust").returncode == 0
    assert problems(rig) == ""


def test_a_call_that_the_client_asks_about_is_audited_as_started_only_once_it_has_run(rig):
    ask = 'echo \'{"hookSpecificOutput": {"permissionDecision": "ask"}}\''
    hooks = {"PreToolUse": [{"hooks": [{"type": "command", "command": ask}]}]}
    write_json(rig.work / ".codex/hooks.json", {"hooks": hooks})
    trust(rig, "[plugins.native]\n[plugins.audit]\n")
    call, log = payloads.shell("claude-code", "true"), rig.home / "audit/audit.jsonl"

    send(rig, {**call, "tool_use_id": "refused"})
    send(rig, {**call, "tool_use_id": "approved"})
    send(rig, {**payloads.output("claude-code", "Ran."), "tool_use_id": "approved"})

    eventually(lambda: log.exists() and "tool.ended" in log.read_text())
    lines = map(json.loads, log.read_text().splitlines())
    assert [(e["call"]["id"], e["type"]) for e in lines if e["type"].startswith("tool.")] == [
        ("refused", "tool.asked"),
        ("approved", "tool.asked"),
        ("approved", "tool.started"),
        ("approved", "tool.ended"),
    ]
