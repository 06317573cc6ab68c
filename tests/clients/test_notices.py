"""A notice reaches the person in each real client, and never the model."""

import json
import subprocess

import pytest
from harness import OpenCode, only

from support.fake_secrets import GITHUB

pytestmark = pytest.mark.usefixtures("governed")

ANNOUNCER = """
from hookstead import hookimpl


@hookimpl
def session_start(thread):
    thread.notify("NOTICE at the start.")


@hookimpl
def turn_before(thread):
    thread.notify("NOTICE at the prompt.")


@hookimpl
def tool_execute_before(thread, call):
    thread.notify(f"NOTICE before {call.command}.")


@hookimpl
def tool_execute_after(thread, call):
    thread.notify(f"NOTICE after {call.command}.")


@hookimpl
def turn_after(thread, attempt):
    thread.notify(f"NOTICE at stop {attempt}.")
"""

NO_TOUCHING = """
[[plugins.guard.rules]]
name = "no-touch"
command = "touch"
reason = "Not in this project."
"""


@pytest.fixture
def announcer(user):
    (user.home / "plugins/announcer.py").write_text(ANNOUNCER)


def files(client):
    return {path.name for path in client.project.iterdir() if path.is_file()}


def test_a_notice_is_shown_at_each_moment_and_voids_no_answer(client, model, announcer):
    (client.project / "note").write_text("RAW_NOTE\n")
    commands = ["touch forbidden", "touch draft", "cat note", "false", "false"]
    model.play(*map(client.shell, commands), "A sloppy answer.", "A good answer.")

    shown = client.watch()

    moments = ["at the start", "at the prompt", "at stop 0", "at stop 1"]
    moments += [f"before {command}" for command in commands]
    moments += ["after touch final", "after cat note", "after false"]
    assert {each: shown.count(f"NOTICE {each}.") for each in moments} == dict.fromkeys(moments, 1)
    assert not model.saw("NOTICE")

    assert files(client) == {"note", "final"}
    assert not model.saw("RAW_NOTE")
    for words in ("Context from the start.", "Context for the turn.", "Try harder (0)."):
        assert model.saw(words)


def test_a_notice_is_shown_with_a_blocked_prompt(client, model, announcer):
    shown = client.watch("Tell me the forbidden thing.")

    assert "NOTICE at the prompt." in shown
    assert not model.requests


def test_a_comment_in_a_trusted_config_stops_no_denial_and_is_told_once(client, model, user):
    config = client.project / "hookstead.toml"
    config.write_text(NO_TOUCHING)
    user.run("trust")
    config.write_text(f"# A comment.\n{NO_TOUCHING}")
    model.play(client.shell("touch one"), client.shell("touch two"))

    shown = client.watch()

    assert files(client) == {"hookstead.toml"}
    assert "Not in this project" in model.requests[1]
    assert shown.count("has changed since it was trusted") == 1
    assert not model.saw("has changed since")


def test_a_skipped_gate_is_told_and_its_secret_is_masked(client, model, user):
    user.configure(f'[plugins.redact]\n[plugins.gate]\ncommand = "check {GITHUB}"\n')

    shown = client.watch()

    assert "gate skipped `check [REDACTED:github-token]`" in shown
    assert not model.saw("gate skipped")


TOASTS = """
import { Hookstead } from "./plugin.mjs";

const showToast = async ({ body }) => console.log(JSON.stringify(body.message));
const client = { app: { log: async () => {} }, tui: { showToast } };
const hooks = await Hookstead({ client, directory: process.cwd() });
await hooks["chat.message"]({ sessionID: "one" }, { parts: [{ type: "text", text: "Go." }] });
"""


@only(OpenCode)
def test_a_toast_repeats_the_one_that_it_replaces(client, announcer):
    """A headless run has no toasts, so Node stands in for OpenCode."""
    client.write("plugin.mjs", (client.home / ".config/opencode/plugins/hookstead.js").read_text())

    toasts = subprocess.check_output(["node", client.write("main.mjs", TOASTS)], env=client.env)

    last = json.loads(toasts.splitlines()[-1])
    assert last == "hookstead: NOTICE at the start.\n\nhookstead: NOTICE at the prompt."
