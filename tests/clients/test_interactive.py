"""What a person sees in the real interactive clients, and what they can do about it."""

import json

import pytest
from harness import ClaudeCode, Codex, OpenCode, Tmux, only

from support.daemon import eventually

CONFIG = """
ask_timeout = 300

[[plugins.guard.rules]]
name = "no-tee"
command = "tee"
reason = "Not in this project."

[[plugins.guard.rules]]
name = "ask-touch"
command = "touch"
action = "ask"
reason = "Is this wise?"
"""

COUNTED = "echo ran | tee -a runs"
REMEDY = r"hookstead allow (\w{8})"
WAITING = r"waits 300 s .* touch (\w+) .* hookstead allow (\w{8}) .* hookstead approvals deny \2"
CODEX_TOP_ROW = "OpenAI Codex"


@pytest.fixture
def tmux(client, user):
    user.configure(CONFIG)
    user.run("install", client.name)
    with Tmux(client.env) as tmux:
        yield tmux


def test_a_denial_shows_its_remedy_which_lets_one_retry_through(client, model, user, tmux):
    window, runs = client.open(tmux), client.project / "runs"

    def attempt(number):
        model.play(client.shell(COUNTED), f"End of try {number}.")
        window.say(f"Make try {number}.")
        window.wait_for(f"End of try {number}")

    attempt(1)
    id = window.wait_for(rf"guard \(no-tee\) stopped a call.*{REMEDY}")[1]
    assert not runs.exists()

    user.run("allow", id)
    attempt(2)
    assert runs.read_text() == "ran\n"

    attempt(3)
    window.wait_for(rf"hookstead allow (?!{id})\w{{8}}")
    assert runs.read_text() == "ran\n"
    assert model.saw("Not in this project")
    assert not model.saw("hookstead allow")


def test_a_change_to_a_trusted_project_is_on_the_screen(client, model, user, tmux):
    config = client.project / "hookstead.toml"
    config.write_text("[plugins.audit]\n")
    user.run("trust")
    window = client.open(tmux)
    model.play("First answer.", "Second answer.")
    window.say("Say one thing.")
    window.wait_for("First answer")
    assert "has changed" not in window.text

    config.write_text("[plugins.redact]\n")
    eventually(lambda: "has changed" in user.run("status"))
    window.say("Say another.")

    window.wait_for("has changed since it was trusted .*hookstead.toml.*`hookstead trust`")
    window.wait_for("Second answer")
    assert not model.saw("has changed since")


@only(Codex, OpenCode)
def test_a_waiting_call_is_on_the_screen_until_it_is_allowed(client, model, user, tmux):
    window = client.open(tmux)
    model.play(client.shell("touch marker"), "All is done.")

    window.say("Leave a mark.")
    id = window.wait_for(WAITING)[2]
    assert not (client.project / "marker").exists()
    user.run("allow", id)

    window.wait_for("All is done")
    window.wait_until_gone("hookstead allow")
    assert (client.project / "marker").exists()
    assert not model.saw("hookstead allow")
    if client.name == "codex":
        window.wait_for(CODEX_TOP_ROW)


@only(Codex)
@pytest.mark.parametrize("flags", [[], ["--no-alt-screen"]], ids=["full-screen", "inline"])
def test_the_screen_is_restored_when_a_wait_is_interrupted(client, model, tmux, flags):
    window = client.open(tmux, *flags)
    model.play(client.shell("touch marker"))
    window.say("Leave a mark.")
    window.wait_for(WAITING)
    assert CODEX_TOP_ROW not in window.text

    window.press("Escape")

    window.wait_for(CODEX_TOP_ROW)
    window.wait_for("interrupted")
    assert "hookstead allow" not in window.text


@only(Codex)
def test_a_waiting_call_finds_its_window_though_another_started_the_server(
    client, model, user, tmux
):
    elsewhere = client.home / "elsewhere"
    elsewhere.mkdir()
    with client.shared_server():
        client.record_trust()
        first = tmux.open([client.binary], elsewhere)
        first.wait_for(client.ready)
        second = client.open(tmux)
        model.play(client.shell("touch marker"), "All is done.")

        second.say("Leave a mark.")
        id = second.wait_for(WAITING)[2]
        assert "hookstead" not in first.text
        user.run("approvals", "deny", id)

        second.wait_for("All is done")
        assert not (client.project / "marker").exists()


@only(ClaudeCode)
def test_a_turn_whose_model_is_missing_ends_as_failed(client, model, user, tmux, monkeypatch):
    user.configure("[plugins.audit]\n")
    window, audit = client.open(tmux), user.home / "audit" / "audit.jsonl"
    monkeypatch.setattr("harness.model.PROTOCOLS", {})

    window.say("Say one thing.")

    eventually(lambda: audit.exists() and "turn.ended" in audit.read_text())
    lines = map(json.loads, audit.read_text().splitlines())
    assert [line["status"] for line in lines if line["type"] == "turn.ended"] == ["failed"]
