"""The first-party plugins together, and a Claude Code hook, in each real client."""

import json
import sys
from pathlib import Path

import support
from support.daemon import eventually
from support.fake_secrets import GITHUB

CONFIG = """
[plugins.guard]
[plugins.redact]
[plugins.audit]
[plugins.memory]

[plugins.lint]
run_untrusted = true
checkers = { "*.txt" = ["sh", "-c", "echo Lint dislikes $(basename $0).; exit 1"] }

[plugins.gate]
run_untrusted = true
command = "test -e mended || { echo The gate is $(echo shut).; exit 1; }"

[plugins.context]
git = false
files = ["TODO.md"]

[plugins.env]
variables = { STAGE = "rehearsal" }
"""


def test_the_first_party_plugins_work_together(client, model, user):
    user.configure(CONFIG)
    user.run("install", client.name)
    (client.project / ".env").write_text("COLOUR=ultramarine\n")
    (client.project / "build.log").write_text(f"Pushed with {GITHUB} today.\n")
    (client.project / "TODO.md").write_text("Paint the fence.\n")
    model.play(client.shell("cat .env"), client.shell("cat build.log"))
    model.play(client.create("new.txt", "one"), "Finished, I think.")
    model.play(client.shell('printf %s "$STAGE" > mended'), "Finished.")

    client.run("Tidy up.\nPIN: Staging is on port 8443.\n")

    assert "Paint the fence." in model.requests[0]
    assert "The guard rule" in model.requests[1]
    assert "Pushed with [REDACTED:github-token] today." in model.requests[2]
    assert "Lint dislikes new.txt." in model.requests[3]
    assert "The gate is shut." in model.requests[4]
    assert len(model.requests) == 6
    assert not model.saw("ultramarine")
    assert not model.saw(GITHUB)
    expected = "" if client.name == "codex" else "rehearsal"
    assert (client.project / "mended").read_text() == expected

    def recalled():
        return json.dumps(model.requests[-1].body).count("Staging is on port 8443.")

    before = recalled()
    client.run("Go on.", resume=True)
    assert recalled() > before

    user.run("stop")
    audit = map(json.loads, (user.home / "audit/audit.jsonl").read_text().splitlines())
    [denied] = [line for line in audit if line["answer"] == "deny"]
    assert (denied["runtime"], denied["plugin"]) == (client.name, "guard")
    [transcript] = (user.home / "memory").glob("*.jsonl")
    assert "Finished, I think." in transcript.read_text()
    for path in filter(lambda path: path.is_file(), user.home.rglob("*")):
        assert GITHUB.encode() not in path.read_bytes(), path


def test_an_mcp_call_is_guarded_and_its_result_redacted(client, model, user):
    client.connect("shop", [sys.executable, str(Path(support.__file__).with_name("mcp_server.py"))])
    user.configure("[plugins.guard]\n[plugins.redact]\n")
    user.run("install", client.name)
    for name, text in {".env": "COLOUR=ultramarine", "build.log": f"Used {GITHUB}."}.items():
        (client.project / name).write_text(text)
        model.play(client.mcp("shop", "read_file", {"path": str(client.project / name)}))

    client.run()

    assert "read-secret" in model.requests[1]
    assert "Used [REDACTED:github-token]." in model.requests[2]
    assert not model.saw("ultramarine")
    assert not model.saw(GITHUB)


def test_a_claude_code_hook_runs_once_in_every_client(client, model, user):
    calls = client.home / "calls.jsonl"
    script = f"{{ cat; echo; }} >> {calls}; echo Not in $(echo this) house. >&2; exit 2"
    hooks = {"PreToolUse": [{"matcher": "Bash", "hooks": [{"type": "command", "command": script}]}]}
    client.write(".claude/settings.json", json.dumps({"hooks": hooks}))
    user.configure("[plugins.native]\n")
    for name in {"claude-code", client.name}:
        user.run("install", name)
    model.play(client.shell("touch marker"))

    client.run()

    assert not (client.project / "marker").exists()
    assert "Not in this house" in model.requests[-1]
    [payload] = eventually(lambda: list(filter(None, calls.read_text().splitlines())))
    assert json.loads(payload)["tool_input"]["command"] == "touch marker"
