"""Each way to install hookstead, as the real client takes it, and what `doctor` says of it."""

import pytest
from harness import ClaudeCode, Codex, OpenCode, only

from support.daemon import eventually


@pytest.fixture(autouse=True)
def house_rules(user):
    user.adopt_house_rules()


def is_governed(client):
    client.model.play(client.shell("touch forbidden"))
    client.run()
    has_run = (client.project / "forbidden").exists()
    (client.project / "forbidden").unlink(missing_ok=True)
    assert has_run != ("The house rules forbid it" in client.model.requests[-1])
    return not has_run


@only(ClaudeCode, OpenCode)
def test_a_project_and_its_user_together_hook_a_call_once(client, user):
    user.run("install", client.name, "--scope", "project")
    user.run("install", client.name)
    assert user.run("doctor").count(f"ok    {client.name}: a call went through") == 2

    assert is_governed(client)
    assert [call["kind"] for call in user.seen("tool.execute.before")].count("shell") == 1

    user.run("uninstall", client.name)
    assert is_governed(client)


@only(Codex)
def test_codex_skips_the_hook_until_the_user_trusts_it(client, user, monkeypatch):
    client.trust_hooks = False
    client.env["PATH"] += f":{client.binary.parent}"
    config = client.home / ".codex/config.toml"
    before = config.read_text()

    assert "/hooks" in user.run("install", "codex")
    assert config.read_text() == before
    assert "until you trust it" in user.run("doctor", status=1)
    assert not is_governed(client)

    client.record_trust()
    user.run("install", "codex")
    assert "ok    codex: a call went through" in user.run("doctor")
    assert is_governed(client)

    hooks = client.home / ".codex/hooks.json"
    hooks.write_text(hooks.read_text().replace('"timeout": 600', '"timeout": 599'))
    assert "until you trust it" in user.run("doctor", status=1)


@only(Codex)
def test_setup_ends_well_and_leaves_codexs_trust_as_the_next_step(client, user):
    client.trust_hooks = False
    client.env["PATH"] += f":{client.binary.parent}"

    assert "Codex: Start `codex`, and trust the new hooks" in user.run("setup", "--yes")
    client.record_trust()

    assert "Everything is set up." in user.run("setup", "--yes")
    assert is_governed(client)


@only(ClaudeCode)
def test_claude_code_over_http(client, model, user):
    assert "lets every call run" in user.run("install", "claude-code", "--http")
    (client.project / "note").write_text("RAW_NOTE\n")
    commands = ["touch forbidden", "touch crash", 'printf %s "$HOUSE" > draft', "cat note"]
    model.play(*map(client.shell, commands), "A sloppy answer.")

    client.run()

    assert {path.name for path in client.project.iterdir()} == {"note", "final"}
    assert (client.project / "final").read_text() == "it's $ours"
    for words in ("Context for the turn.", "A clean result.", "Try harder (0)."):
        assert words in model.requests[-1]
    assert not model.saw("RAW_NOTE")
    assert "ok    claude-code: a call went through" in user.run("doctor")


def test_with_no_daemon_to_be_had_the_model_is_not_called(client, model, user):
    user.run("install", client.name)
    user.configure("this is not TOML")

    turn = client.run()

    assert not model.requests
    assert client.name == "codex" or "config.toml" in turn.stdout + turn.stderr


@only(ClaudeCode)
def test_a_plugin_can_take_the_job_of_making_worktrees(client, model, user):
    (user.home / "plugins/trees.py").write_text(TREES)
    user.run("install", "claude-code")
    model.play(client.shell("touch here"))

    client.run(flags=["--worktree", "oak"])

    assert (client.home / "trees/oak/here").exists()
    eventually(lambda: "WorktreeCreate" in {note["name"] for note in user.seen("event")})


TREES = '''
from pathlib import Path

from hookstead import hookimpl, tool


@tool(name="worktree-create")
def make_worktree(name: str) -> str:
    """Make a folder for Claude Code to work in."""
    folder = Path.home() / "trees" / name
    folder.mkdir(parents=True)
    return str(folder)


@hookimpl
def register_commands():
    return [make_worktree]
'''
