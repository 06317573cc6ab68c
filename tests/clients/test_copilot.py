"""What is particular to Copilot CLI, above all that it runs a project's Claude Code hooks."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from harness import Call, only
from harness.more.copilot import Copilot

pytestmark = only(Copilot)

TRUST = ["--trust-folder"]
MCP_SERVER = Path(__file__).parents[1] / "support/mcp_server.py"
CLAUDE_FILE, OWN_FILE = ".claude/settings.local.json", ".github/hooks/hookstead.json"


def patch(name):
    return Call(
        "apply_patch", {"input": f"*** Begin Patch\n*** Add File: {name}\n+a\n*** End Patch"}
    )


def files(client):
    return {path.name for path in client.project.iterdir() if path.is_file()}


def names(user, point):
    return [note["name"] for note in user.seen(point)]


def keep_only(path, *events):
    hooks = json.loads(path.read_text())["hooks"]
    path.write_text(json.dumps({"hooks": {event: hooks[event] for event in events}}))


@pytest.mark.usefixtures("governed")
def test_subagents_patches_failures_allowances_and_notices(client, model, user):
    client.env["COPILOT_MODEL"] = "gpt-5.4"  # It offers its patch tool only to such a model.
    client.connect("shop", [sys.executable, str(MCP_SERVER)])
    client.arguments = lambda prompt, *_: ["-p", prompt, "--allow-tool", "write", "shop"]
    model.play(patch("forbidden.txt"), patch("draft.txt"), client.mcp("shop", "refuse", {}))
    model.play(*(client.shell(f"touch {name}") for name in ("harmless", "plain", "draft")))
    model.play(client.delegate("Help me."))
    model.play(client.shell("touch harmless forbidden"), "A sloppy answer.", prompt="Help me.")

    shown = client.watch()

    # The commands that no plugin has allowed need a confirmation, the rewritten one too.
    assert files(client) == {"final.txt", "harmless"}
    assert "hookstead: copilot cannot set shell variables" in shown
    assert not model.saw("cannot set shell variables")
    [failed] = [note for note in user.seen("tool.execute.after") if note["name"] == "shop-refuse"]
    assert (failed["kind"], failed["status"]) == ("mcp", "error")

    parent, child = (note["session"] for note in user.seen("session.start"))
    assert user.seen("tool.execute.before")[-1]["parent"] == parent
    assert model.saw("Try harder (0).")
    stops = [(note["session"], note["text"], note["attempt"]) for note in user.seen("turn.after")]
    assert stops == [(child, "A sloppy answer.", 0), (child, "Done.", 1), (parent, "Done.", 0)]
    assert len(user.seen("turn.before")) == 1


@pytest.mark.parametrize("own_scope", [None, "user", "project"])
def test_claude_codes_hook_governs_it_and_nothing_is_judged_twice(client, model, user, own_scope):
    user.adopt_house_rules()
    user.run("install", "claude-code", "--scope", "project")
    if own_scope:
        user.run("install", "copilot", "--scope", own_scope)
    (client.project / "note").write_text("RAW_NOTE\n")
    model.play(client.create("forbidden.txt", "a"), Call("view", {"path": "note"}))
    model.play(client.shell("touch draft"), client.delegate("Help me."), "A sloppy answer.")
    model.play(client.shell("touch forbidden"), prompt="Help me.")

    client.run(flags=TRUST)

    assert files(client) == {"note", "final"}
    for words in ("rules forbid it", "A clean result.", "Context from the start.", "Try harder"):
        assert model.saw(words)
    assert not model.saw("RAW_NOTE")
    assert names(user, "tool.execute.after") == ["view", "bash", "task"]
    judged = [note["command"] or note["name"] for note in user.seen("tool.execute.before")]
    assert judged == ["create", "view", "touch draft", "touch final", "task", "touch forbidden"]
    assert len(user.run("log", "--json").splitlines()) == 5
    counts = [len(user.seen(point)) for point in ("session.start", "turn.before", "turn.after")]
    assert counts == [2, 1, 3]
    assert {thread["runtime"] for thread in user.listing("threads")} == {"copilot"}


@pytest.mark.parametrize(
    ("hook", "file", "events"),
    [
        ("copilot", OWN_FILE, ["sessionStart", "preToolUse"]),
        ("claude-code", CLAUDE_FILE, ["PreToolUse"]),
    ],
    ids=["own", "claude-code"],
)
def test_either_hook_denies_a_call_with_no_daemon(client, model, user, hook, file, events):
    user.run("install", hook, "--scope", "project")
    keep_only(client.project / file, *events)  # Or the prompt would be blocked first.
    (user.home / "run").write_text("A file, where the daemon's folder would be.")
    model.play(client.shell("touch plain"))

    turn = client.run(flags=TRUST)

    (user.home / "run").unlink()
    assert files(client) == set()
    assert model.saw("hookstead could not decide")
    assert turn.stdout.count("hookstead could not decide") == len(events)


def test_a_hook_whose_python_is_gone_denies_a_call(client, model, user):
    user.run("install", "copilot")
    file = client.home / ".copilot/hooks/hookstead.json"
    file.write_text(file.read_text().replace(sys.executable, "/gone/python"))
    keep_only(file, "preToolUse")
    model.play(client.shell("touch plain"))

    client.run()

    assert files(client) == set()
    assert model.saw("Denied by preToolUse hook")


@pytest.mark.usefixtures("governed")
def test_doctor_knows_the_key_with_which_copilot_switches_one_hook_off(client, user):
    call = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "hooks.discover", "params": {}})
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(
        [client.binary, "--server", "--stdio"], env=client.env, **pipes
    ) as server:
        server.stdin.write(f"Content-Length: {len(call)}\r\n\r\n{call}".encode())
        server.stdin.flush()
        size = int(server.stdout.readline().split()[1])
        server.stdout.readline()
        hooks = json.loads(server.stdout.read(size))["result"]["hooks"]
    keys = [hook["disableKey"] for hook in hooks if hook["hookType"] == "preToolUse"]
    client.write(".copilot/settings.json", json.dumps({"disabledHooks": keys}))

    assert "switches off the hook for preToolUse" in user.run("doctor", status=1)
