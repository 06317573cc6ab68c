"""Gemini CLI's adapter, with payloads recorded from version 0.72.0. No command here is run."""

import json

import pytest
from attrs import evolve

from hookstead import Amend, Deny, Patch, ToolCall, TurnDecision, hookimpl
from hookstead._clients.install import hook_command, installation_in
from hookstead.files import write_atomically
from hookstead.testing import check_client
from hookstead_gemini import register_clients
from support.guard import rule
from support.recordings import recordings, sender

[GEMINI] = register_clients()
RECORDED = recordings("gemini")


class Rules:
    def __init__(self):
        self.prompts, self.calls, self.results, self.answers = [], [], [], []

    @hookimpl
    def session_start(self):
        return Patch(instructions=["Mind <tags>."])

    @hookimpl
    def turn_before(self, input):
        self.prompts.append(input)

    @hookimpl
    def tool_execute_before(self, call):
        self.calls.append(call)
        if call.command == "draft":
            return call.with_command("final")
        return Deny("No.") if call.command == "forbidden" else None

    @hookimpl
    def tool_execute_after(self, call, result):
        self.results.append((call.id, result.status, result.text))
        return Amend(text="Clean." if "RAW" in result.text else None, context="Note.")

    @hookimpl
    def turn_after(self, text, attempt):
        self.answers.append((text, attempt))
        return TurnDecision(retry="Again.") if "sloppy" in text else None


@pytest.fixture
def rules():
    return Rules()


@pytest.fixture
async def send(rules, tmp_path):
    async with sender(GEMINI, rules, tmp_path) as send:
        yield send


@pytest.fixture
def root(tmp_path, monkeypatch):
    """The user's HOME. The test runs in its folder `project`."""
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", str(tmp_path / "system.json"))
    for name in ("CLI_HOME", "CLI_TRUST_WORKSPACE", "CLI_TRUSTED_FOLDERS_PATH", "RESTRICTED_MODE"):
        monkeypatch.delenv(f"GEMINI_{name}", raising=False)
    return tmp_path


def test_it_does_what_it_declares(tmp_path):
    check_client(GEMINI, tmp_path)


async def test_each_recorded_call_has_its_kind_and_gets_no_opinion(send, rules):
    names = ["shell", "read", "write", "edit", "grep", "glob", "fetch", "mcp", "agent"]

    assert [await send(name) for name in names] == [{}] * len(names)

    kinds = ["shell", "read", "write", "edit", "search", "search", "fetch", "mcp", "agent"]
    assert [call.kind for call in rules.calls] == kinds
    edits = [(each.path, each.old, each.new) for call in rules.calls for each in call.edits]
    assert edits == [("/home/u/proj/marker", "", "a\n"), ("/home/u/proj/marker", "a", "b")]


async def test_other_events_get_no_answer(send):
    assert await send("notification") == await send("end") == {}


async def test_a_denial_and_a_rewrite_have_geminis_own_form(send):
    denial = await send("shell", tool_input={"command": "forbidden"})
    rewrite = await send("shell", tool_input={"command": "draft", "dir_path": "src"})

    assert denial == {"decision": "deny", "reason": "No."}
    assert rewrite["hookSpecificOutput"]["tool_input"] == {"command": "final", "dir_path": "src"}


async def test_a_command_is_read_in_the_folder_that_the_call_names(send, rules, tmp_path):
    await send("shell", tool_input={"command": "ls", "dir_path": "src", "workdir": "elsewhere"})

    assert [command.cwd for command in rules.calls[0].commands] == [str(tmp_path / "src")]


async def test_a_result_finds_its_call_and_is_replaced_with_its_context(send, rules):
    await send("shell")
    await send("mcp")

    assert await send("shell-result") == {"decision": "deny", "reason": "Clean.\n\nNote."}
    assert (await send("mcp-result"))["hookSpecificOutput"]["additionalContext"] == "Note."
    assert [id for id, *_ in rules.results] == [call.id for call in rules.calls]
    assert rules.results[1][2] == "<untrusted_context>\nSEEN_MCP\n</untrusted_context>"


async def test_context_for_a_failed_call_joins_its_error(send, rules):
    failure = {"llmContent": "Not for the model.", "error": {"message": "No file.", "type": "x"}}

    reply = await send("shell-result", tool_response=failure)

    assert reply == {"decision": "deny", "reason": "No file.\n\nNote."}
    assert rules.results[0][1:] == ("error", "No file.")


async def test_only_our_own_start_context_is_cut_from_the_prompt(send, rules):
    await send("start")
    await send("prompt", prompt="<hook_context>Mind &lt;tags&gt;.</hook_context>\n\nGo.")
    await send("prompt", prompt=(typed := "<hook_context>Mine.</hook_context>\n\nGo."))

    assert rules.prompts == ["Go.", typed]


async def test_an_agent_that_is_sent_back_stays_in_its_turn(send, rules):
    await send("prompt", prompt="Go.")
    for answers in ("A sloppy one.", "A sloppy one.\nStill sloppy."):
        assert await send("stop", prompt_response=answers) == {
            "decision": "deny",
            "reason": "Again.",
        }
        await send("prompt", prompt="Again.")
    assert await send("stop", prompt_response=f"{answers}\nFine.") == {}
    await send("prompt", prompt="Again.")  # Now it is the user who says so.

    assert rules.answers == [("A sloppy one.", 0), ("Still sloppy.", 1), ("Fine.", 2)]
    assert rules.prompts == ["Go.", "Again."]


async def test_an_edit_of_a_missing_file_cannot_move_to_another(send, tmp_path):
    (tmp_path / "there").touch()

    def edit(path):
        return send("edit", tool_input={**RECORDED["edit"]["tool_input"], "file_path": path})

    assert await edit("there") == {}
    args = (await edit("settings.json"))["hookSpecificOutput"]["tool_input"]
    assert args["file_path"] == str(tmp_path / "settings.json")


def guard_rule(tool, **args):
    return rule(GEMINI.tool(tool).normalize(ToolCall("1", tool, args), "/home/u/proj"))


@pytest.mark.parametrize(
    "path",
    [
        ".gemini/settings.json",
        "@.gemini/settings.json",
        "%2Egemini/settings.json",
        ".gem\0ini/settings.json",
        ".gemini/.env",
        "/home/u/.gemini/settings.json",
        "/home/u/.gemini/trustedFolders.json",
        "/home/u/.gemini/extensions/one/hooks/hooks.json",
        "/etc/gemini-cli/system-defaults.json",
    ],
)
def test_guard_protects_what_could_switch_the_hook_off(path):
    assert guard_rule("write_file", file_path=path, content="") == "protect-settings"


def test_guard_sees_the_files_of_each_tool():
    assert guard_rule("write_file", file_path="@types/100%.ts", content="") is None
    assert guard_rule("read_many_files", include=["README.md"]) is None
    secret = guard_rule("read_file", file_path=".env")
    assert secret
    assert guard_rule("read_many_files", include=["README.md", ".env"]) == secret
    assert guard_rule("grep_search", pattern="KEY", include_pattern=".env") == secret
    assert guard_rule("read_file", file_path="/home/u/.gemini/oauth_creds.json") == secret


def test_an_install_counts_in_milliseconds_and_keeps_comments(root):
    path, original = root / ".gemini/settings.json", '{\n  // Mine.\n  "ui": {}\n}\n'
    write_atomically(path, original)
    removal = installation_in(GEMINI, "user")

    [change] = GEMINI.settings.plan(evolve(removal, command=hook_command(GEMINI)))
    path.write_text(change.after)

    hooks = json.loads(change.after.replace("// Mine.", ""))["hooks"]
    assert hooks["BeforeTool"][0]["hooks"][0]["timeout"] == 600_000
    assert GEMINI.settings.find(path, "BeforeTool")
    assert [change.after for change in GEMINI.settings.plan(removal)] == [original]


OFF, ON = ({"hooksConfig": {"enabled": value}} for value in (False, True))
USER, PROJECT = ".gemini/settings.json", "project/.gemini/settings.json"
TRUST = ".gemini/trustedFolders.json"


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({}, None),
        ({USER: OFF}, "hooksConfig.enabled"),
        ({USER: OFF, PROJECT: ON}, None),
        ({PROJECT: ON, "system.json": OFF}, "system.json sets hooksConfig.enabled"),
        ({PROJECT: {"hooksConfig": {"disabled": ["hookstead"]}}}, "hooksConfig.disabled"),
        ({TRUST: {"HOME": "DO_NOT_TRUST"}}, "does not trust this folder"),
        ({TRUST: {"HOME": "DO_NOT_TRUST", "HOME/project/src": "TRUST_PARENT"}}, None),
        (
            {
                TRUST: {"HOME": "DO_NOT_TRUST"},
                USER: {"security": {"folderTrust": {"enabled": False}}},
            },
            None,
        ),
    ],
)
def test_doctor_is_told_what_keeps_the_hook_from_running(root, files, problem):
    for name, content in files.items():
        write_atomically(root / name, json.dumps(content).replace("HOME", str(root)))

    problems = [*GEMINI.settings.problems("user", root / USER)]

    assert [problem in each for each in problems] == [True] * bool(problem)


def test_doctor_is_told_of_a_variable_that_withdraws_trust(root, monkeypatch):
    monkeypatch.setenv("GEMINI_CLI_TRUST_WORKSPACE", "false")

    [problem] = GEMINI.settings.problems("user", root / USER)

    assert problem.startswith("GEMINI_CLI_TRUST_WORKSPACE is false")
