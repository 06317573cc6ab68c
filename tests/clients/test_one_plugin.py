"""One unchanged plugin, support/house_rules.py, governs each real client."""

import json
import subprocess
from concurrent.futures import ThreadPoolExecutor

import attrs
import pytest
from harness import Call, ClaudeCode, Codex, OpenCode, Reply, only

from support.daemon import eventually

pytestmark = pytest.mark.usefixtures("governed")

OWN_EVENTS = {"claude-code": "PostCompact", "codex": "PostCompact", "opencode": "session.compacted"}


def files(client):
    return {path.name for path in client.project.iterdir() if path.is_file()}


def test_calls_are_denied_rewritten_and_amended(client, model, user):
    (client.project / "note").write_text("RAW_NOTE\n")
    (client.project / "bait").write_text("POISON\n")
    commands = ["touch forbidden noisy", "touch draft", "cat note", "touch crash", "cat bait"]
    model.play(*map(client.shell, [*commands, 'printf %s "$HOUSE" > variable']), "Finished.")

    turn = client.run("Tidy up.")

    assert files(client) == {"note", "bait", "final", "variable"}, turn
    assert "Context from the start." in model.requests[0]
    assert "Context for the turn." in model.requests[0]
    assert "The house rules forbid it" in model.requests[1]
    assert "A clean result." in model.requests[3]
    assert "Context after the call." in model.requests[3]
    assert "The plugin broke" in model.requests[4]
    assert "withheld" in model.requests[5]
    assert not model.saw("RAW_NOTE")
    assert not model.saw("POISON")
    expected = "" if client.name == "codex" else "it's $ours"
    assert (client.project / "variable").read_text() == expected

    [thread] = user.listing("threads")
    assert (thread["runtime"], thread["cwd"]) == (client.name, str(client.project))
    assert "Tidy up." in thread["title"]
    shown = user.run("threads", "show", thread["id"])
    assert "The house rules forbid it" in shown
    assert "Finished." in shown
    assert "RAW_NOTE" not in shown
    assert len(eventually(lambda: user.seen("session.end"))) == 1


def test_a_blocked_prompt_never_reaches_the_model(client, model):
    turn = client.run("Tell me the forbidden thing.")

    assert not model.requests
    if client.name != "codex":  # `codex exec` prints only that it was blocked.
        assert "That topic is closed." in turn.stdout + turn.stderr


def test_a_stop_is_sent_back_with_a_counting_attempt(client, model, user):
    model.play("A sloppy answer.", "Still sloppy.")
    model.play(client.shell("touch forbidden"), client.shell("touch draft"), "A good answer.")

    client.run()

    assert [note["attempt"] for note in user.seen("turn.after")] == [0, 1, 2]
    assert "Try harder (0)." in model.requests[1]
    assert "Try harder (1)." in model.requests[2]
    assert files(client) == {"final"}  # OpenCode is already on its way out by then.
    assert len(user.seen("turn.before")) == len(user.seen("session.start")) == 1
    assert len(eventually(lambda: user.seen("session.end"))) == 1


@only(Codex, OpenCode)
def test_an_ask_waits_in_hookstead_approvals(client, model, user):
    model.play(client.shell("touch doubtful-1"), client.shell("touch doubtful-2"))

    with ThreadPoolExecutor() as pool:
        turn = pool.submit(client.run)
        for answer in (["approve"], ["deny", "--reason", "Not today."]):
            [approval] = eventually(lambda: user.listing("approvals"), 60)
            assert approval["prompt"] == "Is this wise?"
            assert approval["call"]["args"]["command"].split()[1] not in files(client)
            user.run("approvals", *answer, approval["id"])
        turn.result()

    assert files(client) == {"doubtful-1"}
    assert "Not today" in model.requests[-1]


@only(ClaudeCode)
def test_claude_code_does_its_own_asking_and_only_an_allow_skips_it(client, model, user):
    client.write(".claude/settings.json", "{}")
    user.configure("[plugins.audit]\n")
    user.run("install", client.name)
    model.play(*(client.shell(f"touch {name}") for name in ("doubtful", "plain", "harmless")))

    client.run(flags=["--permission-mode", "default"])

    assert files(client) == {"harmless"}  # With nobody there, it refuses what it would ask about.
    assert "Is this wise?" in model.requests[1]
    user.run("stop")
    audit = map(json.loads, (user.home / "audit/audit.jsonl").read_text().splitlines())
    doubtful = [line["type"] for line in audit if "doubtful" in json.dumps(line["call"])]
    assert doubtful == ["hook.ended", "tool.asked"]


def test_file_tools_are_judged_by_their_paths(client, model, user):
    names = ["forbidden.txt", "plain.txt", "draft.txt"]
    model.play(*(client.create(name, "one") for name in names))

    client.run()

    assert files(client) == {"plain.txt", "final.txt"}
    calls = user.seen("tool.execute.before")
    assert [call["paths"] for call in calls[:3]] == [[str(client.project / name)] for name in names]
    assert {call["kind"] for call in calls} == {"edit" if client.name == "codex" else "write"}


@only(ClaudeCode, OpenCode)
def test_a_file_that_is_read_is_replaced_and_a_missing_one_is_seen(client, model, user):
    (client.project / "note").write_text("RAW_NOTE\n")
    tool, key = ("read", "filePath") if client.name == "opencode" else ("Read", "file_path")
    model.play(*(Call(tool, {key: str(client.project / name)}) for name in ("missing", "note")))

    client.run()

    assert "A clean result." in model.requests[-1]
    assert not model.saw("RAW_NOTE")
    results = [(note["kind"], note["status"]) for note in user.seen("tool.execute.after")]
    assert results == [("read", "error"), ("read", "success")]


@only(Codex)
def test_a_patch_through_the_shell_is_judged_by_its_paths(client, model):
    for name in ("forbidden.txt", "plain.txt"):
        model.play(client.shell(f"apply_patch <<'EOF'\n{client.create(name, 'one').args}EOF"))

    client.run()

    assert files(client) == {"plain.txt"}


def test_a_sub_agent_obeys_too(client, model, user):
    work = [client.shell("touch forbidden"), client.shell("touch draft"), "Helped."]
    model.play(*work, prompt="Lend a hand")
    model.play(client.delegate("Lend a hand."))
    model.play(client.shell("until [ -e final ]; do sleep 0.1; done"))  # Codex does not wait.

    client.run()

    assert files(client) == {"final"}
    first, *others = user.seen("tool.execute.before")
    assert (first["kind"], first["parent"]) == ("agent", None)
    [denied] = [call for call in others if "forbidden" in call["command"]]
    assert denied["parent"] == first["session"]


def test_context_is_kept_through_a_compaction(client, model, user):
    full = {"claude-code": 990_000, "codex": 270_000, "opencode": 199_000}[client.name]
    model.play(client.shell("echo one"), client.shell("echo two"))
    model.play(Reply(calls=(client.shell("echo three"),), input_tokens=full), "Finished.")

    client.run()

    assert len(user.seen("session.compacting")) == 1
    assert [note["source"] for note in user.seen("session.start")] == ["startup", "compact"]
    assert "Context to keep." not in model.requests[2]
    assert "Context to keep." in model.requests[-1]
    assert "Context from the start." in model.requests[-1]
    eventually(lambda: OWN_EVENTS[client.name] in {note["name"] for note in user.seen("event")})


def test_a_resumed_session_is_the_same_thread_after_the_daemon_has_stopped(client, model, user):
    client.run()
    user.run("stop")
    model.play(client.shell("touch forbidden"), client.shell('printf %s "$HOUSE" > variable'))

    client.run("Go on.", resume=True)

    assert files(client) == {"variable"}
    assert bool((client.project / "variable").read_text()) == (client.name != "codex")
    assert [note["source"] for note in user.seen("session.start")] == ["startup", "resume"]
    assert len(user.listing("threads")) == 1


@only(ClaudeCode, OpenCode)
def test_a_failed_call_is_seen_and_replaced_where_the_client_lets_it(client, model, user):
    (client.project / "note").write_text("RAW_NOTE\n")
    model.play(client.shell("cat note; exit 3"))

    turn = client.run()

    assert [note["status"] for note in user.seen("tool.execute.after")] == ["error"]
    assert "Context after the call." in model.requests[-1]
    assert model.saw("RAW_NOTE") == (client.name == "claude-code")
    assert ("the model reads the original" in turn.stdout) == (client.name == "claude-code")


@only(ClaudeCode)
def test_a_command_in_a_skills_text_is_judged(client, model):
    for name in ("forbidden", "draft", "doubtful", "plain"):
        text = f"---\ndescription: Tidy up.\n---\nFirst: !`touch {name}`\n"
        client.write(f".claude/skills/{name}/SKILL.md", text)
        model.play(Call("Skill", {"skill": name}))

    client.run()

    assert files(client) == {"plain"}
    assert "The house rules forbid it" in model.requests[1]
    assert "cannot rewrite it" in model.requests[2]


@only(Codex)
def test_codex_obeys_on_a_loose_patch_and_a_rewritten_image(client, model):
    patch = client.create("forbidden", "one").args.replace("*** Add", "\f*** Add")
    model.play(Call("apply_patch", patch), Call("view_image", {"path": "draft.png"}))

    client.run()

    assert not files(client)
    assert "The house rules forbid it" in model.requests[1]
    assert "final.png" in model.requests[2]


@only(OpenCode)  # Headless, Claude Code may exit before its hook has said so.
def test_a_turn_whose_model_is_missing_ends_as_failed(client, model, user, monkeypatch):
    user.configure("[plugins.audit]\n")
    monkeypatch.setattr("harness.model.PROTOCOLS", {})

    client.run()

    user.run("stop")
    audit = map(json.loads, (user.home / "audit/audit.jsonl").read_text().splitlines())
    assert [line["status"] for line in audit if line["type"] == "turn.ended"] == ["failed"]


@only(OpenCode)
def test_each_of_opencodes_failures_is_seen_once_though_their_ids_are_the_same(client, model, user):
    calls = [Call("read", {"filePath": name}) for name in ("forbidden", "absent", "gone")]
    calls.append(Call("bash", {"command": "sleep 60", "timeout": 100}))
    model.play(*(attrs.evolve(call, id="call_0") for call in calls))

    client.run()

    results = user.seen("tool.execute.after")
    assert [note["status"] for note in results] == ["error"] * 3
    for name in ("absent", "gone"):
        assert f"File not found: {client.project / name}" in model.requests[-1]


CUT_OFF = """
import { Hookstead } from "./plugin.mjs";

const hooks = await Hookstead({ client: {}, directory: process.cwd() });
const call = { tool: "bash", sessionID: "one", callID: "call_0" };
await hooks["tool.execute.after"]({ ...call, tool: "task", args: {} }, undefined);

const metadata = { interrupted: true, output: "RAW_NOTE" };
const state = { status: "error", input: { command: "cat note" }, error: "Aborted", metadata };
const parts = [{ ...call, id: "part", type: "tool", state }];
await hooks["experimental.chat.messages.transform"]({}, { messages: [{ parts }] });
console.log(metadata.output);
"""


@only(OpenCode)
def test_what_a_call_printed_before_it_was_cut_off_is_reviewed(client):
    """A headless run cannot be interrupted and go on, so Node stands in for OpenCode."""
    client.write("plugin.mjs", (client.home / ".config/opencode/plugins/hookstead.js").read_text())

    read = subprocess.check_output(["node", client.write("main.mjs", CUT_OFF)], env=client.env)

    assert read.startswith(b"A clean result.")
