"""`hookstead setup`, for a user with a throw-away HOME and a real daemon."""

import json
import shutil
import tomllib

import pytest

from hookstead.files import write_atomically
from support.machine import FORCE_PUSH
from support.payloads import denial, shell
from support.terminal import CTRL_C, CTRL_D, Terminal, output
from support.users import User

CLAUDE, CODEX = ".claude/settings.json", ".codex/hooks.json"
GIT = shutil.which("git")
QUESTION = "Make these changes? [y/N] "


@pytest.fixture
def user(tmp_path, monkeypatch):
    """Has no client yet. A `Terminal` gets the same environment."""
    with User.under(tmp_path) as user:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin/sh").symlink_to("/bin/sh")
        user.env["PATH"] = str(tmp_path / "bin")
        for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
            monkeypatch.delenv(name, raising=False)
        for name, value in {**user.env, "NO_COLOR": "1"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(user.project)
        yield user


@pytest.fixture
def folder(user):
    """The user's HOME, with the folders of Claude Code and Codex."""
    for name in (".claude", ".codex"):
        (user.project.parent / name).mkdir()
    return user.project.parent


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def tables(user):
    return tomllib.loads((user.home / "config.toml").read_text()).get("plugins", {})


def test_a_new_user_is_protected_and_a_second_run_changes_nothing(user, folder):
    (folder / CLAUDE).write_text('{"model": "mine"}')

    said = user.run("setup", "--yes")

    assert f"change {folder / CLAUDE}" in said
    assert f"create {folder / CODEX}" in said
    assert "FAIL" not in said
    ending = said.partition("\nNext\n")[2]
    assert "Codex: Start `codex`, and trust the new hooks" in ending
    assert ending.endswith("run `hookstead replay --history`.\n")
    assert [*tables(user)] == ["guard", "redact", "audit"]
    assert json.loads((folder / CLAUDE).read_text())["model"] == "mine"
    assert not (folder / ".config").exists()
    assert user.listing("threads") == []
    payload = shell("claude-code", FORCE_PUSH) | {"cwd": str(user.project)}
    assert "git-force-push" in denial(output("hook", "claude-code", input=json.dumps(payload)))

    written = [folder / CLAUDE, folder / CODEX, user.home / "config.toml"]
    times = [path.stat().st_mtime_ns for path in written]
    again = user.run("setup")  # With nothing to ask, it needs no terminal and no --yes.

    assert "There is nothing to change." in again
    assert "Codex: Start `codex`" in again
    assert [path.stat().st_mtime_ns for path in written] == times


@pytest.mark.parametrize(
    ("made", "env", "found"),
    [
        ("../bin/claude", {}, "Found Claude Code."),
        (".config/opencode/opencode.json", {}, "Found OpenCode."),
        ("elsewhere/config.toml", {"CODEX_HOME": "elsewhere"}, "Found Codex."),
        (".config/other/file", {}, "Found no coding client"),
    ],
)
def test_with_no_terminal_it_only_shows_what_it_has_found(user, made, env, found):
    folder = user.project.parent
    write_atomically(folder / made, "", 0o755)
    user.env |= {name: str(folder / value) for name, value in env.items()}
    before = files(folder)

    said = user.run("setup", status=1)

    assert said.startswith(found)
    assert "Nothing was changed" in said
    assert "hookstead setup --yes" in said
    assert files(folder) == before


def test_with_no_client_the_plugins_are_enabled_for_our_own_agents(user):
    said = user.run("setup", "--yes")

    assert "Once you have installed a client" in said
    assert [*tables(user)] == ["guard", "redact", "audit"]
    assert sorted(path.name for path in user.project.parent.iterdir()) == [".local", "proj"]


def test_the_choices_of_the_user_and_of_the_system_stand(user, folder):
    user.configure('[plugins.guard]\nenabled = false\n[plugins.redact]\nmode = "shadow"\n')
    (user.home / "no-system-config.toml").write_text("[plugins.audit]\nrequired = true")
    before = tables(user)

    said = user.run("setup", "--yes")

    for words in ("guard is disabled", "redact is in shadow mode", "audit is required"):
        assert words in said
    assert tables(user) == before
    assert (folder / CLAUDE).exists()


@pytest.mark.parametrize("broken", [CLAUDE, CODEX, ".codex/config.toml"])
def test_a_broken_file_is_left_and_the_other_client_is_set_up(user, folder, broken):
    (folder / broken).write_text("{ [")

    said = user.run("setup", "--yes", status=1)

    assert f"cannot be set up: {folder / broken}" in said
    assert "run `hookstead setup` again" in said
    assert (folder / broken).read_text() == "{ ["
    assert f"ok    {'codex' if broken == CLAUDE else 'claude-code'}: a call went through" in said


def test_a_broken_config_stops_it_before_any_change(user, folder):
    user.configure("[plugins")
    before = files(folder)

    assert "not valid TOML" in user.run("setup", "--yes", status=1)
    assert files(folder) == before


def test_an_earlier_install_keeps_its_scope_and_its_options(user, folder):
    user.run("install", "claude-code", "--http", "--watch", ".envrc")
    user.run("install", "codex", "--scope", "project")
    before = (folder / CLAUDE).read_text()

    said = user.run("setup", "--yes")

    assert (folder / CLAUDE).read_text() == before
    assert not (folder / CODEX).exists()
    assert "for this project only" in said
    assert "ok    claude-code: a call went through" in said


@pytest.mark.parametrize(("keys", "status"), [("n\n", 1), ("\n", 1), (CTRL_D, 1), (CTRL_C, 130)])
def test_anything_but_yes_changes_nothing(user, folder, keys, status):
    before = files(folder)

    with Terminal("setup") as terminal:
        terminal.expect(QUESTION)
        terminal.type(keys)

        assert terminal.wait() == status
    assert "Traceback" not in terminal.screen
    assert files(folder) == before


@pytest.mark.parametrize("answer", ["y", "n", "--yes"])
def test_undo_is_offered_and_needs_a_yes_of_its_own(user, tmp_path, answer):
    (tmp_path / "bin/git").symlink_to(GIT)
    user.configure("[plugins.guard]\n[plugins.redact]\n[plugins.audit]\n")

    with Terminal("setup", *[answer] * (answer == "--yes")) as terminal:
        terminal.expect("`hookstead undo` can take back")
        terminal.type(f"{answer}\n")

        assert terminal.wait() == 0, terminal.screen

    assert ("checkpoint" in tables(user)) == (answer == "y")
    assert ("`hookstead plugins enable checkpoint`" in terminal.screen) == (answer != "y")


@pytest.mark.parametrize(("keys", "is_replayed"), [("y\n", True), (CTRL_D, False)])
def test_on_a_terminal_it_asks_and_then_offers_a_replay(user, folder, keys, is_replayed):
    with Terminal("setup") as terminal:
        terminal.expect(QUESTION)
        (folder / CLAUDE).write_text('{"model": "chosen meanwhile"}')
        terminal.type("y\n")
        terminal.expect("Nothing is run or stored. [y/N] ")
        terminal.type(keys)

        assert terminal.wait() == 0, terminal.screen

    assert json.loads((folder / CLAUDE).read_text()).keys() == {"model", "hooks"}
    replayed = user.run("replay", "--history").splitlines()[-1]
    assert (replayed in terminal.screen) == is_replayed
    assert ("run `hookstead replay --history`." in terminal.screen) != is_replayed
