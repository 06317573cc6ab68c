"""Copilot's recorded payloads, as its own hook and as Claude Code's get them, with no daemon."""

import asyncio
import contextlib
import json
import os
from pathlib import Path

import pytest

from hookstead import InvalidError
from hookstead._clients.handler import read
from hookstead._clients.install import fallback_data
from hookstead.testing import Kit, check_client
from hookstead_launcher.fallback import answer_without_decision
from support.borrowed_hooks import Judge, install
from support.payloads import ADAPTERS, FIXTURES, RECORDED

COPILOT = ADAPTERS["copilot"]
LINES = map(json.loads, (FIXTURES / "copilot.jsonl").read_text().splitlines())
PAYLOADS = {line["name"]: line["payload"] for line in LINES}
BORROWED = [name for name in PAYLOADS if name[0].isupper()]
NOTE, MARKER = "/home/u/proj/note.txt", "/home/u/proj/marker"


def sent(name, **changes):
    """Return a payload as the daemon gets it: Copilot's own hook adds the event's name."""
    event = {} if name in BORROWED else {"hook_event_name": name.partition("-")[0]}
    return {**event, **PAYLOADS[name], **changes}


def test_it_does_what_it_declares(tmp_path):
    check_client(COPILOT, tmp_path)


@pytest.mark.parametrize(
    ("own", "borrowed", "tool", "kind", "paths"),
    [
        ("bash", "Bash", "bash", "shell", ()),
        ("view", "Read", "view", "read", (NOTE,)),
        ("create", "Write", "create", "write", (MARKER,)),
        ("edit", "Edit", "edit", "edit", (MARKER,)),
        ("patch", "patch", "apply_patch", "edit", ("/home/u/proj/a.txt",)),
        ("grep", "Grep", "grep", "search", ()),
        ("glob", "Glob", "glob", "search", ()),
        ("task", "Agent", "task", "agent", ()),
        ("probe-echo", "probe-echo", "probe-echo", "mcp", ()),
    ],
)
def test_a_call_reads_the_same_through_either_hook(own, borrowed, tool, kind, paths):
    names = (f"preToolUse-{own}", f"PreToolUse-{borrowed}")
    first, second = (read(COPILOT, sent(name)).call for name in names)

    assert (first.name, first.kind, first.paths) == (tool, kind, paths)
    assert (second.name, second.kind, second.paths, second.args) == (tool, kind, paths, first.args)


@pytest.mark.parametrize(
    ("names", "moment", "text", "depth"),
    [
        ("sessionStart SessionStart", "start", "startup", 1),
        ("userPromptSubmitted UserPromptSubmit", "prompt", "go", 1),
        ("postToolUse-bash PostToolUse-Bash", "result", "SEEN_RAW", 1),
        ("postToolUseFailure-view PostToolUseFailure-Read", "result", "Path does not exist", 1),
        ("subagentStart SubagentStart", "start", "", 2),
        ("preToolUse-bash-in-subagent PreToolUse-Bash-in-subagent", "call", "", 2),
        ("subagentStop SubagentStop", "stop", "done", 2),
        ("preCompact", "compact", "", 1),
        ("PermissionRequest", "event", "", 1),
        ("sessionEnd SessionEnd", "end", "complete", 1),
    ],
)
def test_each_event_has_its_moment(names, moment, text, depth):
    for name in names.split():
        request = read(COPILOT, sent(name))

        said = request.result.text if request.result else request.text
        assert (request.moment, said.split("\n")[0], len(request.session)) == (moment, text, depth)
        assert request.is_fixed == ("Failure" in name)


@pytest.mark.parametrize(
    "payload",
    [
        sent("preToolUse-create", toolArgs='{"path": ".env"}'),
        sent("preToolUse-bash", toolArgs={"script": "ls"}),
        sent("preToolUse-bash", hook_event_name="beforeTool"),
        sent("postToolUse-bash", toolResult={"text": "raw"}),
        PAYLOADS["preToolUse-bash"],
    ],
)
def test_what_cannot_be_judged_is_refused(payload):
    with pytest.raises(InvalidError):
        read(COPILOT, payload)


@pytest.mark.parametrize(
    ("name", "stopped_at"), [("agentStop", 1798350364528), ("Stop", 1798350377239)]
)
async def test_a_stop_waits_for_its_answer_to_reach_the_transcript(tmp_path, name, stopped_at):
    def record(type, **data):
        with transcript.open("a") as file:
            print(json.dumps({"type": type, "data": data}, separators=(",", ":")), file=file)

    transcript = tmp_path / "events.jsonl"
    key = "transcript_path" if name == "Stop" else "transcriptPath"
    record("assistant.message", content="An earlier answer.")
    completing = asyncio.create_task(
        COPILOT.protocol.complete_payload(sent(name, **{key: str(transcript)}))
    )
    assert not (await asyncio.wait([completing], timeout=0.05))[0]

    record("assistant.message", content="The answer.")
    record("assistant.message", content="A sub-agent's.", parentToolCallId="1")
    record("hook.start", input={"timestamp": stopped_at})

    assert read(COPILOT, await completing).text == "The answer."


async def test_the_person_is_told_of_a_stop_with_no_transcript(tmp_path):
    async with Judge.under(tmp_path) as judge:
        reply = await judge.send("copilot", sent("agentStop", transcriptPath="/gone/events.jsonl"))

    assert reply["type"] == "progress"
    assert "no plugin has reviewed it" in reply["message"]


def test_it_claims_its_own_payloads_and_none_of_a_claude_code_that_it_has_started():
    def claims(payload):
        return COPILOT.protocol.is_sender("claude-code", payload, {"COPILOT_CLI": "1"})

    assert all(claims(PAYLOADS[name]) for name in BORROWED)
    for payload in RECORDED["claude-code"].values():
        assert not claims(payload)
        assert not claims({**payload, "timestamp": "2026-12-27T05:46:15.218Z"})


async def test_claude_codes_hook_judges_until_the_session_has_loaded_copilots_own(tmp_path):
    call = sent("PreToolUse-Bash", cwd=str(tmp_path), tool_input={"command": "deny"})
    denial = {"permissionDecision": "deny", "permissionDecisionReason": "No."}
    async with Judge.under(tmp_path) as judge:
        file = install(COPILOT, judge.environ)
        assert await judge.send("claude-code", call) == denial

        await judge.send("copilot", sent("sessionStart", sessionId=call["session_id"]))
        assert await judge.send("claude-code", call) == {}

        file.write_text(json.dumps({**json.loads(file.read_text()), "disableAllHooks": True}))
        assert await judge.send("claude-code", call) == denial


async def test_claude_codes_adapter_refuses_its_calls_when_alone(tmp_path):
    async with Judge.under(tmp_path, disabled="client-copilot") as judge:
        call = await judge.send("claude-code", sent("PreToolUse-Write"))
        result = await judge.send("claude-code", sent("PostToolUse-Bash"))

    assert call["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "client-copilot" in call["hookSpecificOutput"]["permissionDecisionReason"]
    assert (result["decision"], result["reason"][:23]) == ("block", "The result was withheld")


def test_a_notice_leaves_the_fallback_valid_whatever_its_cause():
    payload = json.dumps(sent("sessionStart")).encode()

    reply = answer_without_decision(fallback_data(COPILOT), payload, 'a "quoted"\ncause')

    assert json.loads(reply)["message"].endswith('a "quoted"\ncause')
    assert "\n" not in reply


@pytest.mark.parametrize(
    "name",
    [
        ".copilot/settings.json",
        ".copilot/hooks/hookstead.json",
        "proj/.github/copilot/settings.json",
        "proj/.github/copilot/settings.local.json",
        "proj/.claude/settings.json",
    ],
)
def test_a_setting_that_switches_hooks_off_is_a_problem(tmp_path, monkeypatch, name):
    (tmp_path / "proj").mkdir()
    monkeypatch.chdir(tmp_path / "proj")
    path = install(COPILOT, {"HOME": str(tmp_path)})
    assert not list(COPILOT.settings.problems("user", path))

    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    (tmp_path / name).write_text('{"disableAllHooks": true}')

    [problem] = COPILOT.settings.problems("user", path)
    assert problem.startswith(f"{tmp_path / name} sets disableAllHooks")


def test_its_file_has_the_form_of_a_policy_and_never_replaces_one_of_the_users(tmp_path):
    environ, theirs = {"HOME": str(tmp_path)}, '{"hooks": {"agentStop": [{"bash": "./mine.sh"}]}}'
    file = install(COPILOT, environ)
    written = json.loads(file.read_text())
    assert written["version"] == 1
    assert written["hooks"]["preToolUse"][0].keys() == {"type", "command", "timeout"}

    file.write_text(theirs)

    with pytest.raises(InvalidError, match="not hookstead's"):
        install(COPILOT, environ)
    assert install(COPILOT, environ, undo=True).read_text() == theirs


def test_guard_keeps_its_tools_from_secrets_and_from_its_hook_settings(tmp_path):
    home = Path(os.environ["HOME"], ".copilot")
    settings = [home / name for name in ("hooks/hookstead.json", "settings.json", "config.json")]
    settings += [".github/hooks/hookstead.json", ".github/copilot/settings.local.json"]
    patch = "*** Begin Patch\n*** Delete File: .github/copilot/settings.json\n*** End Patch"
    with contextlib.closing(Kit(tmp_path, "copilot").load("guard")) as kit:
        stopped = [kit.write(path, "{}") for path in settings]
        stopped += [kit.edit(settings[0], "a", "b"), kit.call("apply_patch", {"input": patch})]
        stopped += [kit.read(".env"), kit.call("rg", {"pattern": ".", "paths": [".env"]})]
        stopped += [kit.shell("rm -r ~/.copilot")]
        assert [seen for seen in stopped if seen.decision is None] == []
        assert kit.write(".github/workflows/ci.yml", "on: push").decision is None
