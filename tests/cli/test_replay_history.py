"""`hookstead replay --history`, in this process."""

import io
import logging
import select
import socket
import sys
from pathlib import Path

import pytest

from hookstead import InvalidError
from hookstead._cli import parser
from hookstead._cli.console import Console
from hookstead.adapters import History
from support.fake_secrets import GITHUB
from support.terminal import json_lines, output
from support.transcripts import bash, completed, function_call, item, session_meta, tool_use, write

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PATCH = "*** Begin Patch\n*** Add File: a.txt\n+one\n*** End Patch"


@pytest.fixture(autouse=True)
def user(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("CODEX_HOME", raising=False)
    monkeypatch.setattr(logging.getLogger("hookstead"), "filters", [])  # The command adds one.
    return tmp_path / "user"


@pytest.fixture
def claude(user):
    return lambda *lines, name="s1.jsonl": write(user / ".claude/projects/app" / name, *lines)


@pytest.fixture
def codex(user):
    return lambda *lines, name="t1.jsonl": write(user / ".codex/sessions/2026/01" / name, *lines)


@pytest.fixture
def deny_all(judge):
    judge("rules", "Deny('No.')")


async def replay(*flags):
    console = Console(io.StringIO(), io.StringIO())
    args = parser().parse_args(["replay", "--history", *flags])
    await args.command(args, console)
    return console.out.getvalue(), console.err.getvalue()


async def stopped(*keys):
    calls = json_lines((await replay("--json"))[0])
    return [call[keys[0]] if len(keys) == 1 else tuple(map(call.get, keys)) for call in calls]


async def test_the_summary_is_by_rule_with_shadow_mode_apart(claude, codex, judge, config):
    judge("trial", "Deny('On trial.') if call.command == 'make' else None")
    judge("soft", "Ask('Sure?', rule='new', shadow=True) if 'main' in call.command else None")
    config.write_text("[plugins.guard]\n[plugins.trial]\nmode = 'shadow'")
    pushes = [f"git push --force origin {name}" for name in ("longest", "main", "ab", "ab", "c")]
    claude(*map(bash, [*pushes, "ls", "make"]), bash("rm /srv/notes.txt"))
    codex(session_meta(), function_call("exec_command", {"cmd": "git push -f"}))

    out, err = await replay()

    assert out == (
        "Would have been stopped:\n"
        "      6  deny  guard git-force-push\n"
        "                 git push -f\n"
        "                 git push --force origin c\n"
        "                 git push --force origin ab\n"
        "      1  ask   guard delete-files\n"
        "                 rm /srv/notes.txt\n\n"
        "In shadow mode (not enforced):\n"
        "      1  ask   soft new\n"
        "                 git push --force origin main\n"
        "      1  deny  trial\n"
        "                 make\n\n"
    )
    assert err.splitlines()[-3:] == [
        "Read 9 past calls: 8 of Claude Code, 1 of Codex.",
        "7 of 9 calls would have been stopped: 6 denied, 1 asked about.",
        "Plugins and rules in shadow mode would stop 1 more.",
    ]


async def test_json_has_a_line_for_each_stopped_call_with_the_strictest_first(claude, judge):
    judge("asks", "Ask('Sure?') if call.paths else None")
    judge("denies", "Deny('No.', rule='notes') if call.paths else None")
    path = claude(bash("ls"), tool_use("Read", {"file_path": "notes"}, id="c2"))

    [call] = json_lines((await replay("--json"))[0])

    asks = {"decision": "ask", "plugin": "asks", "rule": "", "reason": "Sure?"}
    assert call == {
        "runtime": "claude-code",
        "session": "s1",
        "file": str(path),
        "line": 2,
        "callId": "c2",
        "name": "Read",
        "kind": "read",
        "command": "",
        "cwd": "/src/app",
        "args": {"file_path": "/src/app/notes"},
        "paths": ["/src/app/notes"],
        "decision": "deny",
        "plugin": "denies",
        "rule": "notes",
        "reason": "No.",
        "enforced": True,
        "failed": False,
        "others": [{**asks, "enforced": True, "failed": False}],
    }


async def test_what_is_shown_is_masked_and_safe_for_a_terminal(claude, judge, config):
    judge("rules", "Deny(str(call.args), rule='a\\x1b[2J\\nb')")
    config.write_text("[plugins.redact]")
    cut_inside = f"echo {'x' * 90} {GITHUB}"
    claude(bash(cut_inside), bash("echo \x1b[2J\n9  deny \ud800"), tool_use("X", {"key": GITHUB}))

    (summary, _), (lines, _) = await replay(), await replay("--json")

    assert GITHUB[:8] not in summary + lines
    assert (summary.count("[REDACTED"), len(json_lines(lines))) == (2, 3)
    assert "rules a\\x1b[2J ↵ b\n" in summary
    assert "echo \\x1b[2J ↵ 9 deny \\ud800\n" in summary


@pytest.mark.usefixtures("deny_all")
async def test_a_copied_call_counts_once_but_a_repeated_one_each_time(claude, codex):
    first, old = bash("one"), function_call("exec_command", {"cmd": "old"})
    claude(first, bash("one"), bash("two", id="call_0"), name="a.jsonl")
    claude({**first, "sessionId": "fork"}, bash("three", id="call_0"), name="b.jsonl")
    codex(session_meta(), old, completed("CommandExecution", old["payload"]["call_id"]))
    codex(
        session_meta("t2"),
        session_meta(),
        old,
        function_call("shell", {"command": ["new"]}),
        name="t2.jsonl",
    )

    assert await stopped("command", "session") == [
        *(("one", "s1"), ("one", "s1"), ("two", "s1"), ("three", "s1")),
        *(("old", "t1"), ("new", "t2")),
    ]


async def test_a_sub_agent_s_calls_have_its_session(claude, codex, plugin):
    source = "def tool_execute_before(session):\n return Deny(f'{session.id} {session.agent}')"
    plugin("rules", f"@hookimpl\n{source}")
    claude(bash("a"), bash("b", isSidechain=True, agentId="x"), bash("c"))
    claude(bash("d", agentId="y", attributionAgent="Plan"), name="s1/subagents/agent-y.jsonl")
    meta = session_meta("z", session_id="t1", agent_role="worker")
    codex(meta, function_call("exec_command", {"cmd": "e"}))

    assert sorted(await stopped("command", "reason")) == [
        *(("a", "s1 default"), ("b", "s1~x default"), ("c", "s1 default")),
        *(("d", "s1~y Plan"), ("e", "t1~z worker")),
    ]


@pytest.mark.usefixtures("deny_all")
async def test_each_form_of_codex_s_calls_reads_as_its_hook_sends_it(codex):
    changes = {"/b": {"type": "update", "unified_diff": "@@ -1 +1 @@\n-x\n+y\n", "move_path": "/c"}}
    rebuilt = "*** Begin Patch\n*** Update File: /b\n*** Move to: /c\n@@\n-x\n+y\n*** End Patch\n"
    codex(
        session_meta(cwd="/a"),
        function_call("exec_command", {"cmd": "ls", "workdir": "sub", "tty": True}),
        {"type": "turn_context", "payload": {"cwd": "/b"}},
        function_call("shell", {"command": ["bash", "-lc", "ls -l"], "workdir": "/c"}),
        function_call("shell_command", {"command": "pwd", "workdir": None}),
        item("local_shell_call", action={"command": ["id"], "working_directory": "/d"}),
        item("custom_tool_call", name="apply_patch", input=PATCH),
        function_call("apply_patch", {"input": PATCH}),
        function_call("add", {"a": 1}, namespace="mcp__shop"),
        function_call("add", {"a": 2}, namespace="mcp__shop__"),
        function_call("spawn_agent", {"message": "Help"}, namespace="multi_agent_v1"),
        function_call("write_stdin", {"chars": "y"}),
        item("custom_tool_call", name="exec", input="await tools.exec_command({cmd})"),
        completed("CommandExecution", command=["/bin/sh", "-c", "w"], cwd="file:///my%20app"),
        completed("FileChange", "exec-2", changes=changes),
        completed("McpToolCall", "exec-3", server="my-shop", tool="add", arguments={}),
    )

    assert await stopped("name", "kind", "args", "cwd") == [
        ("Bash", "shell", {"command": "ls"}, "/a/sub"),
        ("Bash", "shell", {"command": "bash -lc 'ls -l'"}, "/c"),
        ("Bash", "shell", {"command": "pwd"}, "/b"),
        ("Bash", "shell", {"command": "id"}, "/d"),
        *[("apply_patch", "edit", {"command": PATCH}, "/b")] * 2,
        ("mcp__shop__add", "mcp", {"a": 1}, "/b"),
        ("mcp__shop__add", "mcp", {"a": 2}, "/b"),
        ("spawn_agent", "agent", {"message": "Help"}, "/b"),
        ("Bash", "shell", {"command": "w"}, "/my app"),
        ("apply_patch", "edit", {"command": rebuilt}, "/b"),
        ("mcp__my_shop__add", "mcp", {}, "/b"),
    ]


async def test_a_patch_in_a_command_is_also_an_edit_and_counts_once(codex, judge):
    judge("rules", "Deny('No.') if call.kind == 'edit' or 'both' in call.command else None")
    codex(
        session_meta(),
        function_call("exec_command", {"cmd": f"cd sub && apply_patch <<'E'\n{PATCH}\nE"}),
        function_call("shell", {"command": ["apply_patch", PATCH]}),
        function_call("exec_command", {"cmd": f"apply_patch <<'both'\n{PATCH}\nboth"}),
    )

    assert await stopped("name", "paths") == [
        ("apply_patch", ["/src/app/sub/a.txt"]),
        ("apply_patch", ["/src/app/a.txt"]),
        ("Bash", ["/src/app/a.txt"]),
    ]
    assert "3 of 3 calls" in (await replay())[1]


@pytest.mark.usefixtures("deny_all")
async def test_early_archived_and_compressed_rollouts_are_read(codex, user):
    said = {"type": "input_text", "text": "<environment_context>\n  <cwd>/early</cwd>"}
    codex(
        {"id": "t0", "instructions": None},
        {"record_type": "state"},
        {"type": "message", "role": "user", "content": [said]},
        function_call("shell", {"command": ["early"]})["payload"],
    )
    plain = write(user / "plain", session_meta(), function_call("shell", {"command": ["packed"]}))
    write(user / ".codex/archived_sessions/t1.jsonl.zst", zstd.compress(plain.read_bytes()))

    assert sorted(await stopped("command", "session", "cwd")) == [
        ("early", "t0", "/early"),
        ("packed", "t1", "/src/app"),
    ]


async def test_guard_judges_a_codex_call_by_the_folder_that_its_session_began_in(
    codex, config, project
):
    config.write_text("[plugins.guard]")
    (project / ".git").mkdir()
    calls = [{"cmd": "rm -rf old", "workdir": folder} for folder in ("build", "/srv/other")]
    codex(session_meta(cwd=project), *(function_call("exec_command", each) for each in calls))

    assert await stopped("cwd", "rule") == [("/srv/other", "delete-outside")]


@pytest.mark.usefixtures("deny_all")
async def test_the_clients_variables_move_their_history(claude, tmp_path, monkeypatch):
    claude(bash("usual"))
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "a"))
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "b"))
    write(tmp_path / "elsewhere/s.jsonl", bash("one"))
    (tmp_path / "a/projects").mkdir(parents=True)
    (tmp_path / "a/projects/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/loop").symlink_to(tmp_path / "a/projects")
    write(tmp_path / "b/sessions/t.jsonl", function_call("shell", {"command": ["two"]}))

    assert sorted(await stopped("command")) == ["one", "two"]


@pytest.mark.usefixtures("deny_all")
async def test_damaged_lines_and_unreadable_files_are_counted_and_skipped(claude, codex):
    damaged = [b"not JSON\n", b'{"a": "\xff"}\n', b"[" * 5000 + b"\n", b"x" * 9_000_000 + b"\n"]
    damaged += [[], None, {"type": "assistant"}, {"type": "assistant", "message": {"content": [1]}}]
    damaged += [tool_use("Bash", {"command": 1}), tool_use(None, {}), bash("ls", cwd="/a\0")]
    path = claude(bash("one"), *damaged, b"\r\n", {"type": "new"}, bash("two"), b'{"type": "assi')
    codex(
        session_meta(),
        {"type": "response_item", "payload": 1},
        item("function_call", name="shell", arguments="{"),
        function_call("shell", {"command": [1]}),
        function_call("exec_command", {"cmd": "three"}),
    )
    codex(b"not compressed", name="t2.jsonl.zst")

    out, err = await replay("--json")

    assert [call["command"] for call in json_lines(out)] == ["one", "two", "three"]
    assert f"Skipped 15 damaged lines. The first is in {path}:2: Not valid JSON" in err
    assert "Skipped 1 unreadable file." in err


async def test_only_a_trusted_project_s_code_runs_and_no_project_ends_the_run(
    claude, judge, plugin, tmp_path
):
    judge("rules", "Ask('Sure?')")
    trusted, untrusted, broken = (tmp_path / name for name in ("trusted", "untrusted", "broken"))
    judge("own", "Deny('Ours.')", folder=trusted / ".hookstead/plugins")
    plugin("theirs", "open('ran', 'w').close()", untrusted / ".hookstead/plugins")
    output("trust", trusted)
    folders = (trusted, untrusted, tmp_path / "gone", broken / ("x/" * 300), trusted)
    claude(*(bash("ls", cwd=cwd, session=f"s{n}") for n, cwd in enumerate(folders)))

    out, err = await replay("--json")

    assert [call["plugin"] for call in json_lines(out)] == ["own", "rules", "rules", "own"]
    assert "Skipped 1 call." in err
    assert not Path("ran").exists()


async def test_a_hook_that_fails_closed_is_shown_as_failed(claude, judge):
    judge("rules", "1 / 0")
    claude(bash("ls"))

    assert "1  deny  rules (its hook failed)" in (await replay())[0]


async def test_no_other_hook_runs_and_nothing_is_written(claude, codex, plugin, config, tmp_path):
    points = ["event", "session_start", "session_end", "turn_before", "shell_env"]
    points += ["tool_execute_starting", "tool_execute_after"]
    acting = [f"@hookimpl\ndef {point}():\n open('ran', 'w').close()\n" for point in points]
    judging = "@hookimpl\ndef tool_execute_before(thread):\n thread.notify('Hello.')\n"
    plugin("busy", "".join([*acting, judging]))
    config.write_text("[plugins.guard]\n[plugins.redact]\n[plugins.audit]")
    claude(bash("touch ran"), bash("git push --force"))
    codex(session_meta(), function_call("exec_command", {"cmd": "touch ran"}))

    def files():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    before = files()

    assert await stopped("rule") == ["git-force-push"]
    assert files() == before


@pytest.mark.usefixtures("deny_all")
async def test_no_central_daemon_is_asked(claude, config, monkeypatch):
    monkeypatch.setenv("HOOKSTEAD_CENTRAL_TOKEN", "unused")
    claude(bash("ls"))
    with socket.create_server(("127.0.0.1", 0)) as central:
        url = f"http://127.0.0.1:{central.getsockname()[1]}"
        config.write_text(f"[central]\nurl = '{url}'")

        assert await stopped("command") == ["ls"]
        assert select.select([central], [], [], 0)[0] == []


async def test_it_says_what_to_do_with_no_history_or_no_plugin(claude, home, user):
    out, err = await replay()

    assert out == ""
    assert f"No history was found in {user / '.claude/projects'}" in err
    assert "Run `hookstead plugins enable guard`" in err

    claude({"type": "user"})
    assert "No call was found in 1 file" in (await replay())[1]

    claude(bash("git push --force"))
    assert "No plugin that judges calls is on" in (await replay())[1]
    assert not home.exists()


@pytest.mark.usefixtures("deny_all")
async def test_any_adapter_can_have_a_history(plugin, user):
    plugin(
        "acme",
        """
        from hookstead.adapters import *

        @hookimpl
        def register_clients():
            return [ClientAdapter(
                name="acme",
                protocol=CommandHooks(events={"Before": "call"}),
                settings=JsonSettings(user="~/.acme/settings.json"),
                tools={"run": ToolMap("shell", command="script")},
                history=History(folders=["~/.acme/log"], reader=lambda: lambda line: [line]),
            )]
        """,
    )
    payload = {"hook_event_name": "Before", "tool_name": "run", "tool_input": {"script": "ls"}}
    write(user / ".acme/log/1.jsonl", payload)

    assert await stopped("runtime", "command") == [("acme", "ls")]


@pytest.mark.parametrize("folders", ["~/.acme", ["sessions"], [Path("/acme")]])
def test_a_history_s_folders_are_checked(folders):
    with pytest.raises(InvalidError, match="takes a list of strings"):
        History(folders=folders, reader=list)
