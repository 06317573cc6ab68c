"""`hookstead new`, `try` and `replay`, and shadow mode."""

import json

import pytest

from hookstead.adapters import bundled_clients
from support.daemon import call, command
from support.terminal import json_lines, output, refusal, run

OBSERVER = """
    from pathlib import Path

    @hookimpl
    def event():
        Path("observed").touch()

    @hookimpl
    def session_end():
        Path("observed").touch()

    @hookimpl
    def tool_execute_starting():
        Path("observed").touch()

    @hookimpl
    def tool_execute_before(thread):
        thread.sync.update_state({"seen": True})
"""


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def shells(*commands):
    return [call("shell", command=text) for text in commands]


@pytest.mark.parametrize(
    ("name", "why"),
    [("my rule", "cannot name"), ("guard", "already"), ("attrs", "attrs"), ("taken", "exists")],
)
def test_new_refuses_a_name_that_would_not_work(project, name, why):
    (project / "taken").mkdir()
    (project / "taken" / "README.md").write_text("Mine.")
    before = files(project)

    assert why in refusal(command("new", name))
    assert files(project) == before


def test_try_shows_each_answer_the_merged_one_and_each_runtimes(judge):
    judge("eager", "Allow()")
    judge("quiet", "None")
    judge("strict", "Deny('Not today.')")

    answers, merged, told = output("try", "make deploy").split("\n\n")

    assert "[eager] tool.execute.before: allow" in answers
    assert "[quiet] tool.execute.before: no opinion" in answers
    assert "[strict] tool.execute.before: deny: Not today." in answers
    assert merged == "Merged\n  deny: Not today."
    replies = dict(line.split(maxsplit=1) for line in told.splitlines()[1:])
    assert list(replies) == ["hookstead", *sorted(bundled_clients())]
    assert json.loads(replies["codex"])["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert json.loads(replies["opencode"]) == {"error": "Not today."}


@pytest.mark.parametrize("hook", ["session_start", "turn_before", "step_before"])
def test_try_obeys_a_switch_as_a_real_turn_does(plugin, hook):
    plugin("modes", f"@hookimpl\ndef {hook}(): return Patch(capabilities={{'shell': False}})")

    answers, merged, _ = output("try", "ls").split("\n\n")

    assert f"[modes] {hook.replace('_', '.')}: capabilities" in answers
    assert merged == "Merged\n  deny: The tool 'shell' is switched off."


def test_try_gives_a_warning_once_for_all_its_sessions(config):
    config.write_text("[plugins.env]\ndotenv = ['.env']")

    [warning] = command("try", "make").stderr.splitlines()

    assert warning.startswith("warning: env skipped '.env'")
    assert "plugin=" not in warning


def test_debug_shows_where_a_hook_crashed(judge):
    judge("broken", "1 / 0")

    assert "Traceback" not in command("try", "make").stderr
    assert command("--debug", "try", "make").stderr.count('broken.py", line 4') == 1


def test_try_runs_nothing_and_stores_nothing(plugin, tmp_path):
    plugin("observer", OBSERVER)
    before = files(tmp_path)

    assert "Merged\n  no opinion" in output("try", "touch ran")
    assert files(tmp_path) == before


@pytest.mark.parametrize(
    ("client", "event", "more"),
    [
        ("claude-code", "PreToolUse", {"tool_use_id": "1"}),
        ("codex", "PreToolUse", {"tool_use_id": "1", "turn_id": "1"}),
        ("copilot", "PreToolUse", {"timestamp": "2026-12-27T10:00:00Z"}),
        ("copilot", "preToolUse", {"sessionId": "s", "toolName": "view"}),
        ("cursor", "preToolUse", {"cursor_version": "3"}),
        ("gemini", "BeforeTool", {"timestamp": "2026-12-27T10:00:00Z"}),
        ("qwen", "PreToolUse", {"timestamp": "", "tool_use_id": "1", "tool_call_id": "1"}),
    ],
)
def test_try_tells_whose_a_call_is(project, client, event, more):
    payload = {"session_id": "s", "cwd": str(project), "tool_name": "Look", "tool_input": {}}
    (project / "payload.json").write_text(json.dumps({**payload, "hook_event_name": event, **more}))

    assert f"{client} is told" in output("try", "--payload", "payload.json")


def test_try_reads_a_payload_as_windows_saves_it(judge, project):
    judge("safer", "call.with_command(call.command + ' --dry-run')")
    payload = {
        "session_id": "s",
        "cwd": str(project),
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": "make café"},
    }
    text = json.dumps(payload, indent=2, ensure_ascii=False)
    (project / "payload.json").write_text(text, encoding="utf-16", newline="\r\n")

    *_, heading, reply = output("try", "--payload", "payload.json").splitlines()

    assert heading == "claude-code is told"
    final = json.loads(reply)["hookSpecificOutput"]["updatedInput"]
    assert final == {"command": "make café --dry-run"}


def test_replay_lists_only_the_decisions_that_would_change(judge):
    judge("rules", "Deny('Old rule.') if call.command in ('echo freed', 'echo kept') else None")
    run(*shells("echo freed", "echo kept", "echo same", "echo caught"), "Done.")
    judge("rules", "Deny('New rule.') if call.command in ('echo caught', 'echo kept') else None")

    done = command("replay", "--json")

    assert [
        (change["args"]["command"], change["before"]["decision"], change["now"]["decision"])
        for change in json_lines(done.stdout)
    ] == [("echo freed", "deny", None), ("echo caught", None, "deny")]
    assert "2 of 4 calls" in done.stderr


def test_replay_judges_a_call_that_a_person_refused_or_has_yet_to_answer(judge):
    run(*shells("echo refused"), "Done.", thread="refused", options=())
    [approval] = json.loads(output("approvals", "--json"))
    output("approvals", "deny", approval["id"])
    run(*shells("echo waiting"), "Done.", thread="waiting", options=())
    assert "0 of 2 calls" in command("replay").stderr
    judge("rules", "Deny('New rule.')")

    changes = json_lines(output("replay", "--json"))

    assert [(change["thread"], change["now"]["decision"]) for change in changes] == [
        ("refused", "deny"),
        ("waiting", "deny"),
    ]


def test_replay_runs_no_tool_calls_no_observer_and_writes_nothing(plugin, judge, tmp_path):
    for thread in ("t", "t", "other"):
        run(*shells("echo once >> ran"), "Done.", thread=thread)
    plugin("observer", OBSERVER)
    judge("careful", "Ask('Sure?')")
    before = files(tmp_path)

    shown = output("replay", "--thread", "t")

    assert shown.count("no opinion -> ask [careful] Sure?") == 2
    assert files(tmp_path) == before


def test_replay_waits_for_projects_whose_plugins_import_slowly(plugin, tmp_path, monkeypatch):
    folders = [tmp_path / name for name in ("one", "two")]
    for folder in folders:
        folder.mkdir()
        monkeypatch.chdir(folder)
        run(*shells("ls"), "Done.", thread=folder.name)
    for folder in folders:
        source = "import time\ntime.sleep(0.5)\n@hookimpl\ndef tool_execute_before(session):\n"
        plugin("slow", f"{source}    return Deny(session.id)", folder / ".hookstead/plugins")
        output("trust", folder)

    changes = json_lines(command("replay", "--json").stdout)

    assert [change["reason"] for change in changes] == ["one", "two"]


def test_a_shadow_plugin_is_recorded_and_shown_but_not_obeyed(judge, config, project):
    judge("trial", "Deny('Would stop this.')")
    config.write_text("[plugins.trial]\nmode = 'shadow'")

    run(*shells("touch ran"), "Done.")

    assert (project / "ran").exists()
    assert "(not enforced) deny: Would stop this." in output("threads", "show", "t")
    assert "active (shadow)" in output("plugins")
    assert "no opinion -> (not enforced) deny [trial]" in output("replay")

    config.write_text("")
    assert "no opinion -> deny [trial]" in output("replay")


def test_replay_shows_what_shadow_plugins_would_do_apart_from_what_changes(judge, config):
    judge("rules", "Deny('Old rule.') if call.command == 'echo freed' else None")
    run(*shells("echo freed", "echo same"), "Done.")
    judge("rules", "None")
    judge("trial", "Deny('On trial.') if call.command == 'echo freed' else None")
    config.write_text("[plugins.trial]\nmode = 'shadow'")

    done = command("replay", "--json")

    assert [
        (change["before"]["decision"], change["now"]["decision"], change["enforced"])
        for change in json_lines(done.stdout)
    ] == [("deny", None, True), (None, "deny", False)]
    assert done.stderr.splitlines()[-2:] == [
        "1 of 2 calls would be decided otherwise.",
        "Plugins in shadow mode would change 1, if enforced.",
    ]


def test_replay_shows_an_answer_in_shadow_mode_as_it_shows_a_plugin(judge):
    run(*shells("echo denied", "echo asked", "echo same"), "Done.")
    answers = "{'echo denied': Deny('No.', shadow=True), 'echo asked': Ask('Sure?', shadow=True)}"
    judge("rules", f"{answers}.get(call.command)")

    done = command("replay")

    assert "no opinion -> (not enforced) deny [rules] No." in done.stdout
    assert "no opinion -> (not enforced) ask [rules] Sure?" in done.stdout
    assert done.stderr.splitlines()[-2:] == [
        "0 of 3 calls would be decided otherwise.",
        "Plugins in shadow mode would change 2, if enforced.",
    ]
