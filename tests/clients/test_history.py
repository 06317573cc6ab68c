"""`replay --history` shows a plugin the calls that the real client's hook has shown it."""

import json
import sys
from pathlib import Path

from harness import Call, ClaudeCode, Codex, only

import support

RECORDER = """
import json
from hookstead import hookimpl

@hookimpl
def tool_execute_before(call, session, home):
    seen = [call.name, call.kind, call.args, call.paths, session.cwd]
    with (home / "calls.jsonl").open("a") as file:
        print(json.dumps([*seen, session.agent, session.parent], sort_keys=True), file=file)
"""


def own_calls(client):
    if client.name == "claude-code":
        return [
            Call("Read", {"file_path": "notes.txt"}),
            Call("Edit", {"file_path": "~/proj/notes.txt", "old_string": "one", "new_string": "2"}),
            client.shell("cd sub"),
            client.shell("pwd"),
        ]
    patch = "*** Begin Patch\n*** Add File: b.txt\n+one\n*** End Patch"
    return [
        Call("exec_command", {"cmd": "pwd", "workdir": "sub", "yield_time_ms": 500}),
        client.shell(f"apply_patch <<'EOF'\n{patch}\nEOF"),
        client.shell(f"cd sub && apply_patch <<'EOF'\n{patch}\nEOF"),
        Call("view_image", {"path": "chart.png"}),
        Call("exec", 'await tools.exec_command({cmd: "echo " + "scripted", workdir: "sub"})'),
    ]


def fork(client):
    """Run one turn in a fork of the first session."""
    if client.name == "claude-code":
        client.run(resume=True, flags=["--fork-session"])
        return
    first = min((client.home / ".codex/sessions").rglob("*.jsonl")).stem[-36:]
    _, *usual = client.arguments("Go.", False, ())
    client.arguments = lambda *_: ["exec", "fork", first, *usual]
    client.run()


@only(ClaudeCode, Codex)
def test_each_past_call_is_replayed_once_as_its_hook_saw_it(client, model, user):
    (client.project / "sub").mkdir()
    client.connect("shop", [sys.executable, str(Path(support.__file__).with_name("mcp_server.py"))])
    (user.home / "plugins/recorder.py").write_text(RECORDER)
    user.run("install", client.name)
    is_codex = client.name == "codex"

    model.play(client.shell(f"touch {client.project}/helped"), "Helped.", prompt="Lend a hand")
    model.play(client.create("notes.txt", "one"), client.mcp("shop", "add", {"a": 1, "b": 2}))
    model.play(client.delegate("Lend a hand."))
    model.play(client.shell("until [ -e helped ]; do sleep 0.1; done"), *own_calls(client))
    client.run(flags=["--enable", "code_mode"] if is_codex else [])
    model.play(client.shell("echo resumed"))
    client.run(resume=True)
    model.play(client.shell("echo forked"))
    fork(client)

    record = user.home / "calls.jsonl"
    live = record.read_text().splitlines()
    record.unlink()
    shown = user.run("replay", "--history")

    assert sorted(record.read_text().splitlines()) == sorted(live)
    assert "Skipped" not in shown
    assert {json.loads(call)[1] for call in live} >= {"shell", "read", "edit", "mcp", "agent"}
    for words in ("/helped", "echo resumed", "echo forked", "echo scripted" if is_codex else "pwd"):
        assert sum(words in call for call in live) == 1
