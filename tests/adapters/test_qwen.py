"""Qwen Code's adapter, with payloads recorded from version 0.24.4. No command here is run."""

import asyncio
import json

import pytest
from attrs import evolve

from hookstead import Amend, ToolCall, TurnDecision, hookimpl
from hookstead._clients.install import fallback_data, hook_command, installation_in
from hookstead.files import write_atomically
from hookstead.testing import check_client
from hookstead_qwen import register_clients
from support.guard import rule
from support.payloads import denial
from support.recordings import sender

[QWEN] = register_clients()


class Rules:
    def __init__(self):
        self.prompts, self.calls, self.results, self.answers = [], [], [], []

    @hookimpl
    def turn_before(self, input):
        self.prompts.append(input)

    @hookimpl
    async def tool_execute_before(self, call):
        self.calls.append(call)
        if call.command == "hang":
            await asyncio.Event().wait()
        return call.with_command("final") if call.command == "draft" else None

    @hookimpl
    def tool_execute_after(self, result):
        self.results.append((result.status, result.text))
        return Amend(text="Clean.", context="Note.")

    @hookimpl
    def turn_after(self, text, attempt):
        self.answers.append((text, attempt))
        return TurnDecision(retry="Again.") if "sloppy" in text else None


@pytest.fixture
def rules():
    return Rules()


@pytest.fixture
async def send(rules, tmp_path):
    async with sender(QWEN, rules, tmp_path) as send:
        yield send


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The user's HOME. The test runs in its folder `project`."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("QWEN_CODE_SYSTEM_SETTINGS_PATH", str(tmp_path / "system.json"))
    for name in ("HOME", "CODE_SAFE_MODE", "CODE_SIMPLE"):
        monkeypatch.delenv(f"QWEN_{name}", raising=False)
    return tmp_path


def test_it_does_what_it_declares(tmp_path):
    check_client(QWEN, tmp_path)


async def test_each_recorded_call_has_its_kind_and_gets_no_opinion(send, rules):
    names = ["shell", "read", "write", "edit", "grep", "glob", "fetch", "mcp", "agent"]

    assert [await send(name) for name in names] == [{}] * len(names)

    kinds = ["shell", "read", "write", "edit", "search", "search", "fetch", "mcp", "agent"]
    assert [call.kind for call in rules.calls] == kinds
    edits = [(each.path, each.old, each.new) for call in rules.calls for each in call.edits]
    assert edits == [("/home/u/proj/marker", "", "a\n"), ("/home/u/proj/marker", "a", "b")]


async def test_a_command_is_read_in_the_folder_that_the_call_names(send, rules):
    await send("shell", tool_name="monitor", tool_input={"command": "ls", "directory": "/srv"})

    assert [command.cwd for command in rules.calls[0].commands] == ["/srv"]


async def test_a_rewrite_is_a_denial_that_gives_the_new_command(send):
    reply = await send("shell", tool_input={"command": "draft"})

    assert "Make this call in its place: final" in denial(reply)


async def test_a_result_is_replaced_with_its_context(send, rules):
    reply = await send("mcp-result")

    assert reply == {"continue": False, "stopReason": "Clean.\n\nNote."}
    assert rules.results == [("success", "SEEN_MCP")]


async def test_a_failure_stays_and_the_person_is_told_at_the_stop(send, rules):
    reply = await send("shell-failure")
    await send("sub-agent-stop")

    assert "continue" not in reply
    assert reply["hookSpecificOutput"]["additionalContext"] == "Note."
    assert rules.results[0][0] == "error"
    assert "the original of a failed call" in (await send("stop"))["systemMessage"]
    assert await send("stop") == {}


async def test_only_a_users_prompt_begins_a_turn(send, rules):
    await send("prompt")
    assert await send("prompt-after-tool") == {}
    await send("stop", last_assistant_message="A sloppy one.")
    await send("prompt-after-tool", prompt="Again.")
    await send("stop", stop_hook_active=True)
    await send("prompt-after-tool", prompt="From an editor, with no submitted_prompt.")

    assert rules.prompts == ["go", "From an editor, with no submitted_prompt."]
    assert rules.answers == [("A sloppy one.", 0), ("done", 1)]


async def test_a_call_is_refused_before_the_client_gives_up_on_its_hook(rules, tmp_path):
    async with sender(evolve(QWEN, timeout=0.06), rules, tmp_path) as send:
        reply = await send("shell", tool_input={"command": "hang"})

    assert "the plugins took over 0.05 s" in denial(reply)
    assert (QWEN._deadline, QWEN._profile.longest_wait) == (50, 45)


def test_the_fallback_replies_do_not_depend_on_each_other():
    replies = fallback_data(QWEN)["replies"]

    assert replies["Stop"] == replies["SessionStart"]
    assert replies["PostToolUseFailure"] == []


def guard_rule(tool, **args):
    return rule(QWEN.tool(tool).normalize(ToolCall("1", tool, args), "/home/u/proj"))


@pytest.mark.parametrize(
    "path",
    [
        "/home/u/proj/.qwen/settings.json",
        "/home/u/proj/.qwen/.env",
        "/home/u/.qwen/settings.json",
        "/home/u/.qwen/trustedFolders.json",
        "/home/u/.qwen/extensions/mine/hooks/hooks.json",
        "/etc/qwen-code/system-defaults.json",
    ],
)
def test_guard_protects_what_could_switch_the_hook_off(path):
    assert guard_rule("write_file", file_path=path, content="") == "protect-settings"


def test_guard_sees_the_files_of_each_tool():
    secret = guard_rule("read_file", file_path="/home/u/.qwen/oauth_creds.json")
    assert secret
    assert guard_rule("grep_search", pattern="KEY", glob=".env") == secret
    assert guard_rule("artifact", file_path=".env") == secret


def test_an_install_keeps_comments(root):
    path, original = root / ".qwen/settings.json", '{\n  // Mine.\n  "ui": {}\n}\n'
    write_atomically(path, original)
    removal = installation_in(QWEN, "user")

    [change] = QWEN.settings.plan(evolve(removal, command=hook_command(QWEN)))
    path.write_text(change.after)

    assert QWEN.settings.find(path, "PreToolUse")
    assert [change.after for change in QWEN.settings.plan(removal)] == [original]


USER, PROJECT = ".qwen/settings.json", "project/.qwen/settings.json"


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({}, None),
        ({USER: True}, USER),
        ({USER: True, PROJECT: False}, None),
        ({PROJECT: False, "system.json": True}, "system.json"),
    ],
)
def test_doctor_is_told_of_the_file_that_disables_hooks(root, files, cause):
    for name, value in files.items():
        write_atomically(root / name, json.dumps({"disableAllHooks": value}))

    problems = QWEN.settings.problems("user", root / USER)

    named = [problem.partition(" sets disableAllHooks")[0] for problem in problems]
    assert named == ([str(root / cause)] if cause else [])


def test_doctor_is_told_of_a_mode_without_hooks(root, monkeypatch):
    monkeypatch.setenv("QWEN_CODE_SAFE_MODE", "1")

    [problem] = QWEN.settings.problems("user", root / USER)

    assert problem.startswith("QWEN_CODE_SAFE_MODE is set")


@pytest.mark.parametrize(
    ("name", "line", "is_off"),
    [
        ("project/.env", "QWEN_CODE_SAFE_MODE=1", True),
        (".qwen/.env", 'export QWEN_CODE_SIMPLE = "True" # Mine.', True),
        (".env", "QWEN_CODE_SAFE_MODE=on", True),
        ("project/.env", "# QWEN_CODE_SAFE_MODE=1", False),
        ("project/.env", "QWEN_CODE_SAFE_MODE=0", False),
    ],
)
def test_doctor_is_told_of_an_env_file_that_sets_such_a_mode(root, name, line, is_off):
    write_atomically(root / name, f"PORT=80\r\n{line}\r\n")

    problems = QWEN.settings.problems("user", root / USER)

    assert [each.partition(" sets ")[0] for each in problems] == [str(root / name)] * is_off
