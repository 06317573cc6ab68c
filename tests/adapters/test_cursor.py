"""Cursor's adapter. Its payloads here follow its documentation: none was recorded."""

import contextlib
import json
import os
from pathlib import Path

import pytest

from hookstead import InvalidError
from hookstead._clients.handler import read, reply
from hookstead._clients.install import fallback_data
from hookstead.adapters import HookResponse
from hookstead.testing import Kit, check_client
from hookstead_launcher.fallback import answer_without_decision, packaged
from support.borrowed_hooks import Judge, install
from support.payloads import ADAPTERS, RECORDED

CURSOR = ADAPTERS["cursor"]
DENIAL = {"permission": "deny", "user_message": "No.", "agent_message": "No."}


def sent(event, **fields):
    common = {"conversation_id": "c1", "generation_id": "g1", "cursor_version": "3.9.16"}
    common |= {"workspace_roots": ["/home/u/proj", "/home/u/lib"], "user_email": "u@example.com"}
    return {"hook_event_name": event, **common, **fields}


def call(name, args, event="preToolUse", **fields):
    return sent(event, tool_name=name, tool_input=args, tool_use_id="t1", **fields)


def test_it_does_what_it_declares(tmp_path):
    check_client(CURSOR, tmp_path)


@pytest.mark.parametrize(
    ("name", "args", "kind", "paths"),
    [
        ("Shell", {"command": "ls", "cwd": ""}, "shell", ()),
        ("Read", {"file_path": "a"}, "read", ("/home/u/proj/a",)),
        ("Write", {"file_path": "/b", "content": "x"}, "write", ("/b",)),
        ("Delete", {"path": "/b"}, "write", ("/b",)),
        ("Grep", {"pattern": "x", "file_path": "/b"}, "search", ("/b",)),
        ("Task", {"prompt": "Help."}, "agent", ()),
        ("MCP:read_file", '{"path": "/b"}', "mcp", ("/b",)),
    ],
)
def test_a_call_has_its_kind_and_paths(name, args, kind, paths):
    request = read(CURSOR, call(name, args, cwd=""))

    assert (request.call.id, request.call.kind, request.call.paths) == ("t1", kind, paths)
    assert request.is_fixed == (name != "Shell")


@pytest.mark.parametrize(
    ("args", "cwd", "workspace", "folder"),
    [
        ({"cwd": "/a"}, "", "/home/u/proj", "/a"),
        ({"working_directory": "/a"}, "/home/u/proj", "/home/u/proj", "/a"),
        ({}, "/home/u/lib/src", "/home/u/lib", "/home/u/lib/src"),
        ({}, "", "/home/u/proj", None),
    ],
)
def test_hooks_see_a_commands_folder_and_a_rewrite_adds_no_argument(args, cwd, workspace, folder):
    payload = call("Shell", {"command": "ls", **args}, cwd=cwd)
    request = read(CURSOR, payload)
    rewrite = HookResponse(args=request.call.with_command("pwd").args)

    assert (request.cwd, request.call.args.get("cwd")) == (workspace, folder)
    told = json.loads(reply(CURSOR, request, rewrite, payload))
    assert told == {"permission": "allow", "updated_input": {"command": "pwd", **args}}


@pytest.mark.parametrize(
    ("event", "fields", "status", "text"),
    [
        ("postToolUse", {"tool_output": '{"exitCode":0,"stdout":"a\\nb"}'}, "success", "a\nb"),
        ("postToolUse", {"tool_output": "42"}, "success", "42"),
        ("postToolUseFailure", {"error_message": "Timed out."}, "error", "Timed out."),
    ],
)
def test_a_result_is_read_as_text(event, fields, status, text):
    result = read(CURSOR, call("Shell", {"command": "ls"}, event, **fields)).result

    assert (result.status, result.text) == (status, text)


@pytest.mark.parametrize(
    ("payload", "moment"),
    [
        (sent("stop", status="aborted"), "interrupt"),
        (sent("stop", status="error"), "failure"),
        (sent("subagentStop", status="completed"), "event"),
        (call("Read", {}, "postToolUseFailure", failure_type="permission_denied"), "event"),
    ],
)
async def test_these_end_no_call_and_no_answer_and_keep_no_address(tmp_path, payload, moment):
    request = read(CURSOR, payload)

    assert (request.moment, "user_email" in request.payload) == (moment, False)
    async with Judge.under(tmp_path) as judge:
        assert await judge.send("claude-code", payload) == {}


@pytest.mark.parametrize(
    "payload",
    [
        call("Write", {"target": ".env"}),
        call("Shell", "ls"),
        call("Shell", {"command": "ls"}, "beforeTool"),
        call("Shell", {"command": "ls"}, "postToolUse"),
    ],
)
def test_what_cannot_be_judged_is_refused(payload):
    with pytest.raises(InvalidError):
        read(CURSOR, payload)


@pytest.mark.parametrize("event", CURSOR.protocol.events)
def test_with_no_daemon_each_reply_is_an_object(event):
    payload = json.dumps(sent(event)).encode()

    told = json.loads(answer_without_decision(fallback_data(CURSOR), payload, "It is down."))

    keys = {"preToolUse": DENIAL.keys(), "beforeSubmitPrompt": {"continue", "user_message"}}
    assert told.keys() == keys.get(event, set())


async def test_a_stop_is_reviewed_once_with_the_answer_of_its_own_turn(tmp_path):
    async with Judge.under(tmp_path) as judge:
        install(CURSOR, judge.environ)
        for first in (sent("afterAgentResponse", text="One."), sent("beforeSubmitPrompt")):
            await judge.send("cursor", first)
            for hook in ("claude-code", "cursor"):
                await judge.send(hook, sent("stop", status="completed", loop_count=0))

    assert judge.answers == ["One.", ""]


async def test_claude_codes_hook_judges_its_calls_unless_its_own_does(tmp_path):
    payload = call("Shell", {"command": "deny"})
    async with Judge.under(tmp_path) as judge:
        assert await judge.send("claude-code", payload) == DENIAL

        file = install(CURSOR, judge.environ)
        assert await judge.send("claude-code", payload) == {}
        assert await judge.send("cursor", payload) == DENIAL

        file.symlink_to(file.rename(tmp_path / "elsewhere.json"))
        assert await judge.send("claude-code", payload) == DENIAL


async def test_a_projects_hook_is_relied_on_only_once_it_has_run(tmp_path):
    project = tmp_path / "untrusted"
    payload = call("Shell", {"command": "deny"}, workspace_roots=[str(project)])
    install(CURSOR, {"HOME": str(project)})
    async with Judge.under(tmp_path) as judge:
        assert await judge.send("claude-code", payload) == DENIAL

        assert await judge.send("cursor", payload) == DENIAL
        assert await judge.send("claude-code", payload) == {}


def test_it_claims_no_payload_of_claude_codes():
    for payload in RECORDED["claude-code"].values():
        assert not CURSOR.protocol.is_sender("claude-code", payload, {"CURSOR_VERSION": "3.9.16"})


async def test_claude_codes_hook_denies_its_call_with_no_adapter_or_no_daemon(tmp_path):
    payload = call("Shell", {"command": "ls"})
    async with Judge.under(tmp_path, disabled="client-cursor") as judge:
        alone = await judge.send("claude-code", payload)
    down = answer_without_decision(packaged("claude-code"), json.dumps(payload).encode(), "Down.")

    # Cursor documents this form of a denial for Claude Code's hooks.
    for told in (alone, json.loads(down)):
        assert told["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert "client-cursor" in alone["hookSpecificOutput"]["permissionDecisionReason"]


@pytest.mark.parametrize(
    "before",
    [
        "{}\n",
        '{"version": 1, "hooks": {}}',
        '{\n\t"version": 1,\n\t"hooks": {\n\t\t"stop": [{"command": "./mine.sh"}]\n\t}\n}\n',
    ],
)
def test_an_install_fails_closed_and_an_uninstall_restores_the_file(tmp_path, before):
    environ, file = {"HOME": str(tmp_path)}, tmp_path / ".cursor/hooks.json"
    file.parent.mkdir()
    file.write_text(before)

    installed = install(CURSOR, environ).read_text()

    assert json.loads(installed)["version"] == 1
    for event in ("preToolUse", "beforeSubmitPrompt"):
        assert [each["failClosed"] for each in json.loads(installed)["hooks"][event]] == [True]
    assert not list(CURSOR.settings.problems("user", file))
    assert install(CURSOR, environ).read_text() == installed
    assert install(CURSOR, environ, undo=True).read_text() == before


def test_a_file_that_cursor_may_skip_is_a_problem(tmp_path):
    (file := tmp_path / "hooks.json").write_text('{"hooks": {"stop": [{"comand": "./mine.sh"}]}}')

    version, entry = CURSOR.settings.problems("user", file)

    assert "has no version" in version
    assert "a stop hook with no command" in entry


def test_guard_keeps_its_tools_from_secrets_and_from_its_hook_settings(tmp_path):
    own = Path(os.environ["HOME"], ".cursor")
    with contextlib.closing(Kit(tmp_path, "cursor").load("guard")) as kit:
        stopped = [kit.write(own / "hooks.json", "{}"), kit.edit(".cursor/hooks.json", "a", "b")]
        stopped += [kit.call("Delete", {"file_path": ".cursor/hooks.json"}), kit.read(".env")]
        stopped += [kit.call("Shell", {"command": "rm hooks.json", "working_directory": str(own)})]

        assert [seen for seen in stopped if seen.decision is None] == []
        assert kit.write(".cursor/rules/style.mdc", "Be brief.").decision is None
