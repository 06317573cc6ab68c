"""The same unchanged plugin, support/house_rules.py, governs each further client.

Where the manual's table does not say yes, a test checks what it says in its place. A client takes
long to start, so one run shows many things.
"""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness import only
from harness.more import MORE

from hookstead.adapters import Feature, bundled_clients
from support.daemon import eventually

pytestmark = [pytest.mark.usefixtures("governed"), only(*MORE)]


def can(client, feature):
    return feature in bundled_clients()[client.name].supports


def files(client):
    return {path.name for path in client.project.iterdir() if path.is_file()}


def test_calls_are_denied_rewritten_and_amended_and_the_answer_is_sent_back(client, model, user):
    for name, text in {"note": "RAW_NOTE", "bait": "POISON", "log": "RAW_LOG"}.items():
        (client.project / name).write_text(f"{text}\n")
    commands = ["touch forbidden noisy", "touch draft", "cat note", "touch crash", "cat bait"]
    commands += ['printf %s "$HOUSE" > variable', "cat log; exit 3"]
    model.play(*map(client.shell, commands))
    model.play(*(client.create(name, "one") for name in ("forbidden.txt", "plain.txt")))
    model.play("A sloppy answer.", "Finished.")

    turn = client.run("Tidy up.")

    made = {"variable", "plain.txt", *["final"] * can(client, Feature.REWRITE)}
    assert files(client) == {"note", "bait", "log", *made}, turn
    assert can(client, Feature.REWRITE) or model.saw("Make this call in its place: touch final")
    for words in ("Context from the start.", "Context for the turn.", "Context after the call."):
        assert model.saw(words)
    for words in ("The house rules forbid it", "A clean result.", "The plugin broke", "withheld"):
        assert model.saw(words)
    assert not model.saw("RAW_NOTE")
    assert not model.saw("POISON")
    if can(client, Feature.REPLACE_ANY):  # Else it may be replaced: some call any exit a success.
        assert not model.saw("RAW_LOG")
    assert (client.project / "variable").read_text() == "it's $ours" * can(client, Feature.ENV)
    assert model.saw("Try harder (0).")
    assert [note["attempt"] for note in user.seen("turn.after")] == [0, 1]
    assert [note["input"] for note in user.seen("turn.before")] == ["Tidy up."]

    [thread] = user.listing("threads")
    assert (thread["runtime"], thread["cwd"]) == (client.name, str(client.project))
    calls = [*map(json.loads, user.run("log", "--json").splitlines())]
    assert len(calls) == len(commands) + 2  # Each result has found its call.
    assert "a call went through the hook" in user.run("doctor")


def test_a_question_waits_and_a_plugins_tool_is_asked_about_once(client, model, user):
    user.run("install", client.name, "--mcp")
    model.play(client.mcp("hookstead", "house_lookup", {"topic": "doubtful things"}))
    model.play(client.shell("touch doubtful"))

    with ThreadPoolExecutor() as pool:
        turn = pool.submit(client.run)
        for answer in (["approve"], ["deny", "--reason", "Not today."]):
            [approval] = eventually(lambda: user.listing("approvals"), 90)
            assert approval["prompt"] == "Is this wise?"
            user.run("approvals", *answer, approval["id"])
        turn.result()

    assert files(client) == set()
    assert model.saw("The book on doubtful things.")
    assert model.saw("Not today")
    assert [note["name"] for note in user.seen("tool.execute.after")] == ["house_lookup"]
    assert len(user.run("log", "--json").splitlines()) == 2
    assert len(user.listing("threads")) == 1


def test_a_blocked_prompt_never_reaches_the_model(client, model):
    client.run("Tell me the forbidden thing.")

    assert not model.saw("forbidden thing")


def test_nothing_runs_while_the_daemon_cannot_start(client, model, user):
    (user.home / "run").write_text("A file, where the daemon's folder would be.")
    model.play(client.shell("touch plain"))

    client.run()

    (user.home / "run").unlink()
    assert files(client) == set()
