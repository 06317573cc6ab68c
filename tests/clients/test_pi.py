"""What is particular to the real Pi. It takes long to start, so one run shows many things."""

import json
import re
import sys

import pytest
from harness import Call, Reply, Tmux, only
from harness.more.pi import Pi

from support.daemon import eventually
from support.fake_secrets import GITHUB

pytestmark = [pytest.mark.usefixtures("governed"), only(Pi)]

ANNOUNCER = """
from hookstead import hookimpl


@hookimpl
def session_start(thread):
    thread.notify("NOTICE at the start.")


@hookimpl
def tool_execute_before(thread):
    thread.notify("NOTICE before a call.")
"""

SCRIPT = """
const denied = await tools.bash({ command: "touch forbidden" }).catch((error) => error.message);
await tools.bash({ command: "touch draft" });
// Only a script gets the start of so long an output. Reversed, it would pass a later review.
const long = await tools.bash({ command: "cat note; seq 3000; exit 3" });
const bait = await tools.read({ path: "bait" });
const reversed = [...long.output + bait].reverse().join("");
return [denied, `${long.exit_code}: ${long.output}`, bait, reversed].join("\\n");
"""

SYSTEM_PROMPTER = """
export default (pi) => {
  pi.on("before_agent_start", () => ({ systemPrompt: "A prompt of its own." }));
  pi.on("turn_start", () => console.error(`HOUSE is ${process.env.HOUSE}`));
};
"""

WAITING = r"waits 300 s .* touch doubtful(\d) .* hookstead approvals deny (\w{8})"


@pytest.fixture
def announcer(user):
    (user.home / "plugins/announcer.py").write_text(ANNOUNCER)


def files(client):
    return {path.name for path in client.project.iterdir() if path.is_file()}


def turn_statuses(user):
    [thread] = user.listing("threads")
    events = map(json.loads, user.run("threads", "export", thread["id"]).splitlines())
    return [event["status"] for event in events if event["type"] == "turn.ended"]


def test_scripts_file_tools_prompts_and_notices(client, model, user, announcer):
    user.configure("[plugins.guard]\n[plugins.redact]\n")
    user.run("install", "pi", "--mcp")
    client.settings(defaultTools=["+codemode"])
    client.write(".pi/agent/extensions/another.js", SYSTEM_PROMPTER)
    (client.project / "note").write_text("RAW_NOTE\n")
    (client.project / "bait").write_text("POISON\n")
    edits = [{"oldText": "old", "newText": "new"}]
    model.play(
        Call("codemode", {"code": SCRIPT}),
        Call("edit", {"path": "missing", "edits": edits}),
        client.mcp("hookstead", "house_lookup", {"topic": "missing things"}),
        client.create("@.pi/settings.json", "{}"),
        [client.shell(f'printf %s "$HOUSE" > {name}') for name in ("one", "two")],
    )

    turn = client.run(f"Use {GITHUB} for it.")

    assert files(client) == {"note", "bait", "final", "one", "two"}, turn
    for words in ("The house rules forbid it", "3: A clean result.", "withheld"):
        assert words in model.requests[1]
    assert "Context after the call." in model.requests[1]
    assert not any(map(model.saw, ["RAW_NOTE", "ETON_WAR", "POISON", "NOSIOP", "RAW_FAILURE"]))

    [edit] = [note for note in user.seen("tool.execute.after") if note["kind"] == "edit"]
    assert (edit["status"], edit["paths"]) == ("error", [str(client.project / "missing")])
    assert model.saw("protect-settings")
    assert not (client.project / ".pi").exists()

    assert {(client.project / name).read_text() for name in ("one", "two")} == {"it's $ours"}
    assert {*re.findall("HOUSE is (.*)", turn.stderr)} == {"undefined"}

    assert model.saw("Use [REDACTED:github-token] for it.")
    assert not model.saw(GITHUB)
    assert "A prompt of its own." in model.requests[0]
    assert "Context from the start." in model.requests[0]
    assert "Use the house's book." in model.requests[-1]
    assert turn.stderr.count("hookstead: NOTICE") == 2
    assert not model.saw("NOTICE")


def test_context_outlasts_a_compaction_and_is_not_doubled_by_a_resume(client, model, user):
    client.settings(compaction={"keepRecentTokens": 50})
    model.play(
        client.shell("seq 500"), Reply(calls=(client.shell("seq 99"),), input_tokens=999_999)
    )

    client.run()

    assert "Context to keep." in model.requests[-1]
    assert "Context from the start." in model.requests[-1]

    user.configure("ask_timeout = 0.5\n")
    model.play(client.shell("touch doubtful1"))

    turn = client.run(resume=True)

    assert json.dumps(model.requests[-1].body).count("Context from the start.") == 1
    starts = user.seen("session.start")
    assert [note["source"] for note in starts] == ["startup", "compact", "resume"]
    assert len({note["session"] for note in starts}) == 1
    assert len(user.seen("session.end")) == 2
    assert "hookstead approvals deny" in turn.stderr
    assert files(client) == set()


def test_once_its_python_is_gone_a_result_is_withheld_and_no_call_runs(client, model):
    python = client.write("python", f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    python.chmod(0o700)
    extension = client.home / ".pi/agent/extensions/hookstead.js"
    extension.write_text(re.sub(r'(?<=COMMAND = \[")[^"]+', str(python), extension.read_text()))
    (client.project / "note").write_text("A private line.\n")
    model.play(client.shell("mv ../python ../moved; cat note"), client.shell("touch plain"))

    turn = client.run()

    assert "The result was withheld" in model.requests[1]
    assert not model.saw("A private line.")
    assert files(client) == {"note"}
    assert "hookstead could not decide" in turn.stderr


@pytest.mark.usefixtures("announcer")
def test_what_a_person_sees_and_how_each_turn_ends(client, model, user, monkeypatch):
    user.configure("ask_timeout = 300\n")
    with Tmux(client.env) as tmux:
        window = client.open(tmux)
        window.wait_for("hookstead: NOTICE at the start")
        window.say("Tell me the forbidden thing.")
        window.wait_for("hookstead: That topic is closed")

        model.play(client.shell("touch doubtful1"), "All is done.")
        window.say("Leave a mark.")
        user.run("approvals", "approve", window.wait_for(WAITING)[2])
        window.wait_for("All is done")
        window.wait_until_gone(WAITING)

        model.play(client.shell("touch doubtful2"))
        window.say("Leave another.")
        window.wait_for(WAITING)
        window.press("Escape")
        window.wait_until_gone(WAITING)
        eventually(lambda: not user.listing("approvals"), 60)

        monkeypatch.setattr("harness.model.PROTOCOLS", {})
        window.say("Ask a model that is missing.")
        eventually(lambda: len(turn_statuses(user)) == 4, 60)

    assert turn_statuses(user) == ["blocked", "completed", "stopped", "failed"]
    assert files(client) == {"doubtful1"}
    assert not model.saw("forbidden thing")
    assert not model.saw("hookstead approvals")
