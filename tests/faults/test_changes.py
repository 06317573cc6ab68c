"""No call passes unjudged while a file is saved, a package replaced or an environment switched."""

import json
import os
import subprocess
import sys
import sysconfig
import time
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest

from support.daemon import eventually, write_script
from support.fake_secrets import GITHUB
from support.hooks import trust, write
from support.machine import FORCE_PUSH, commit, denying, git, install, rule, source, uninstall
from support.payloads import denial


@pytest.mark.parametrize("is_running", [True, False])
@pytest.mark.parametrize("name", ["config.toml", "plugins/mine.py"])
@pytest.mark.parametrize("lines", [0, 2])
def test_no_call_passes_while_a_file_is_saved_in_place(machine, name, lines, is_running):
    machine.configure("[plugins.guard]\n\n" + rule("terraform"))
    machine.plugin("mine", denying("helm"))
    if is_running:
        machine.call()
    path = machine.home / name
    text = path.read_text().splitlines(keepends=True)

    with path.open("w") as file:
        file.writelines(text[:lines])
        file.flush()
        assert machine.call("terraform apply").denial
        assert machine.call("helm delete").denial
        file.writelines(text[lines:])

    assert "'terraform'" in machine.call("terraform apply").denial
    assert (machine.call().denial, machine.problems) == (None, "")


def test_a_half_written_file_does_not_become_the_last_good_one(machine):
    machine.configure("[plugins.guard]")
    machine.call()
    with (machine.home / "config.toml").open("w") as file:
        machine.call()
        file.write("[plugins.guard]\nrules = oops")

    reply = machine.call(FORCE_PUSH, "new")

    assert "The guard rule" in reply.denial
    assert "not valid TOML" in reply.notices


@pytest.mark.parametrize("name", ["config.toml", "plugins/mine.py"])
def test_a_file_that_was_emptied_and_closed_still_counts_as_being_saved(machine, name):
    machine.configure("[plugins.guard]")
    machine.plugin("mine", denying("helm"))
    machine.call()

    (machine.home / name).write_text("")

    assert machine.call(FORCE_PUSH).denial
    assert machine.call("helm delete").denial
    assert f"{name} is empty" in machine.problems


@pytest.mark.parametrize("name", ["config.toml", "plugins/mine.py"])
def test_no_call_passes_while_an_editor_has_moved_the_file_away(machine, name):
    machine.configure("[plugins.guard]")
    machine.plugin("mine", denying("helm"))
    machine.call()
    path = machine.home / name

    backup = path.rename(f"{path}~")
    with ThreadPoolExecutor() as pool:
        replies = [pool.submit(machine.call, each) for each in (FORCE_PUSH, "helm delete")]
        time.sleep(0.3)
        path.write_text(backup.read_text())

    assert all(reply.result().denial for reply in replies)


@pytest.mark.parametrize("is_running", [True, False])
def test_a_guard_holds_while_its_package_is_replaced(machine, site, is_running):
    install(site, "mine", denying("helm"))
    machine.call()
    if not is_running:
        machine.cli("stop")

    uninstall(site, "mine")
    assert machine.call("helm delete").denial
    assert "deny" in machine.cli("try", "helm delete").stdout
    install(site, "mine", denying("kubectl"), 2)

    assert machine.call("kubectl delete").denial == "No kubectl."
    assert machine.call("helm delete").denial is None
    assert machine.problems == ""


def test_a_package_that_is_gone_for_good_is_announced_until_the_person_confirms(machine, site):
    install(site, "mine", denying("helm"))
    machine.call()
    uninstall(site, "mine")

    eventually(lambda: time.sleep(0.5) or machine.call("helm delete").denial is None, 60)

    for session in ("one", "two"):
        assert "'mine' is gone" in machine.call(session=session).notices
        assert machine.call(session=session).notices == ""
    machine.cli("stop")
    assert "hookstead plugins forget mine" in machine.call(session="three").notices
    assert machine.cli("doctor").returncode == 1
    assert machine.cli("plugins", "forget", "mine").returncode == 0
    assert (machine.call(session="four").data, machine.problems) == ({}, "")


@pytest.mark.parametrize("confirm", ["forget", "disable"])
def test_a_removal_that_is_confirmed_counts_at_once(machine, site, confirm):
    install(site, "mine", denying("helm"))
    machine.call()
    uninstall(site, "mine")
    assert "hookstead plugins forget mine" in machine.call().notices

    machine.cli("plugins", confirm, "mine")

    assert machine.call("helm delete", "new").data == {}


def test_while_redact_cannot_load_no_project_lets_a_secret_through(machine, tmp_path):
    machine.configure("[plugins.redact]\n[plugins.audit]\nresults = true")
    machine.call()
    machine.configure("[plugins.redact]\nvalue = []\n[plugins.audit]\nresults = true")
    other = tmp_path / "other"
    other.mkdir()
    (other / "hookstead.toml").touch()

    for session, cwd in (("old", machine.work), ("new", other), ("restarted", machine.work)):
        if session == "restarted":
            machine.cli("stop")
        where = {"session": session, "cwd": cwd}
        assert machine.prompt(f"Use {GITHUB}", **where).denial
        machine.call(f"TOKEN={GITHUB} gh api", **where)
        replaced = machine.result(GITHUB, **where).data["hookSpecificOutput"]["updatedToolOutput"]
        assert GITHUB not in str(replaced)
    machine.cli("stop")

    files = [path for path in machine.home.rglob("*") if path.is_file()]
    assert [path for path in files if GITHUB.encode() in path.read_bytes()] == []


def test_a_replaced_plugin_is_unloaded_and_freed_while_another_project_s_turn_runs(
    machine, tmp_path
):
    plugin = """
        import weakref
        from attrs import frozen

        @frozen
        class Settings:
            limit: int = 1

        class Table:
            pass

        TABLE = Table()

        @hookimpl
        def register_masks(home):
            weakref.finalize(TABLE, (home / "freed").touch)

        @hookimpl
        def tool_execute_before(call, settings):
            return None

        @hookimpl
        def plugin_unload(home):
            (home / "unloaded").touch()
    """
    machine.plugin("big", source(plugin))
    other = write(tmp_path / "other" / "hookstead.toml", "[plugins.big]\nenabled = false").parent
    trust(other)
    machine.call(session="idle")
    machine.api("POST", "/threads", id="long", cwd=str(other))
    model = write_script(other / "script.jsonl", {"text": "Done.", "delay": 600})
    machine.api("POST", "/threads/long/messages", content="Go.", model=model)
    assert not (machine.home / "unloaded").exists()

    machine.configure("[plugins.big]\nlimit = 2")
    machine.call()

    eventually((machine.home / "unloaded").exists)
    eventually((machine.home / "freed").exists)


def test_half_a_project_file_does_not_pass_for_an_earlier_trusted_version(machine):
    config = machine.work / "hookstead.toml"
    for text in ("", rule("pulumi")):
        config.write_text(text)
        trust()
    machine.call()

    with config.open("w") as file:
        assert machine.call("pulumi up").denial
        file.write(f"# A comment.\n{rule('pulumi')}")

    assert "'pulumi'" in machine.call("pulumi up").denial


def test_an_idle_project_does_not_fall_back_to_rules_that_are_out_of_date(machine, tmp_path):
    idle = write(tmp_path / "idle" / "hookstead.toml", "").parent
    trust(idle)
    machine.configure("[plugins.guard]")
    machine.call(cwd=idle)
    machine.configure(rule("terraform"))
    assert machine.call("terraform apply").denial

    for typo in ("[", "[plugins.guard]\nrulez = 1"):
        machine.configure(typo)
        assert machine.call("terraform apply", cwd=idle).denial
        assert machine.call().denial is None


def test_a_project_in_use_keeps_its_last_good_set(machine):
    write(machine.work / "hookstead.toml", "")
    trust()
    machine.configure(rule("terraform"))
    machine.call()

    machine.configure("[")

    assert machine.call().denial is None
    assert "'terraform'" in machine.call("terraform apply").denial


def test_revoked_code_is_no_last_good_set(machine):
    write(machine.work / ".hookstead/plugins/ours.py", denying("helm"))
    machine.configure("[plugins.ours]")
    trust()
    assert machine.call("helm delete").denial == "No helm."

    machine.cli("trust", "--revoke")

    assert "is not installed" in machine.call("helm delete").denial


def test_a_linked_file_that_an_editor_has_moved_away_is_waited_for(machine, tmp_path):
    target = write(tmp_path / "dotfiles" / "mine.py", denying("helm"))
    (machine.home / "plugins").mkdir()
    (machine.home / "plugins" / "mine.py").symlink_to(target)
    machine.call()
    time.sleep(1)

    backup = target.rename(f"{target}~")
    with ThreadPoolExecutor() as pool:
        reply = pool.submit(machine.call, "helm delete")
        time.sleep(0.3)
        target.write_text(backup.read_text())

    assert reply.result().denial


def test_a_problem_that_comes_back_is_told_again(machine):
    config, told = write(machine.work / "hookstead.toml", ""), []
    trust()
    for text in ("# One.", "# Two.", "", "# One."):
        config.write_text(text)
        told.append("has changed" in machine.call().notices)

    assert told == [True, False, False, True]


def test_a_session_that_goes_in_and_out_of_a_folder_is_told_of_it_once(machine):
    inner = write(machine.work / "vendored" / "hookstead.toml", "").parent

    told = [machine.call(cwd=cwd).notices for cwd in (inner, machine.work, inner)]

    assert ["is not trusted" in each for each in told] == [True, False, False]


def test_a_worktree_that_is_repaired_is_trusted_again(machine, tmp_path):
    git(machine.work, "init")
    write(machine.work / "hookstead.toml", rule("pulumi"))
    commit(machine.work)
    trust()
    git(machine.work, "worktree", "add", "--detach", tmp_path / "first")
    moved = (tmp_path / "first").rename(tmp_path / "moved")
    assert "is not trusted" in machine.call(cwd=moved).notices

    git(moved, "worktree", "repair")

    assert machine.call("pulumi up", cwd=moved).denial


def environment(folder):
    """Return the interpreter and the packages' folder of a second environment with hookstead."""
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/python*/site-packages")
    ours = sysconfig.get_path("purelib")
    (site / "ours.pth").write_text(f"import site; site.addsitedir({ours!r})")
    return str(folder / "bin" / "python"), site


def hookstead(machine, python, *arguments, input=""):
    done = subprocess.run(
        [python, "-m", "hookstead", *arguments], input=input, capture_output=True, text=True
    )
    machine.facts()
    return done.stdout


def test_a_hook_is_answered_by_its_own_environment_s_plugins(machine, tmp_path):
    python, site = environment(tmp_path / "first")
    install(site, "mine", denying("helm"))
    payload = json.dumps(machine.payload("helm delete"))
    machine.cli("doctor")

    replies = []
    for _ in range(2):
        assert (
            denial(hookstead(machine, python, "hook", "claude-code", input=payload)) == "No helm."
        )
        replies.append(hookstead(machine, sys.executable, "hook", "claude-code", input=payload))

    assert [denial(reply) for reply in replies] == [None, None]
    assert f"'mine' is installed in {tmp_path / 'first'}" in replies[0]


def test_an_http_hook_is_answered_by_the_environment_that_installed_it(
    machine, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    python, site = environment(tmp_path / "first")
    install(site, "mine", denying("helm"))
    machine.cli("doctor")
    hookstead(machine, python, "install", "claude-code", "--http")
    settings = json.loads(Path(tmp_path, ".claude/settings.json").read_text())
    hook = settings["hooks"]["PreToolUse"][0]["hooks"][0]

    headers = {"Authorization": hook["headers"]["Authorization"]}
    with httpx.Client(trust_env=False, timeout=60) as http:
        reply = http.post(hook["url"], json=machine.payload("helm delete"), headers=headers)

    assert denial(reply.json()) == "No helm."


def test_a_search_path_that_adds_no_plugin_keeps_the_daemon(machine, tmp_path):
    machine.call()
    pid, payload = machine.pid, json.dumps(machine.payload("helm delete"))
    path = {"PYTHONPATH": os.pathsep.join([str(tmp_path), "src"])}

    assert machine.cli("hook", "claude-code", input=payload, env=path).stdout == "{}"
    assert machine.pid == pid

    install(tmp_path, "mine", denying("helm"))
    assert denial(machine.cli("hook", "claude-code", input=payload, env=path).stdout) == "No helm."


def test_a_second_environment_with_the_same_package_opens_no_gap(machine, tmp_path):
    (first, site), (second, other_site) = (environment(tmp_path / name) for name in "ab")
    for each, python in ((site, first), (other_site, second)):
        install(each, "mine", denying("helm"))
        hookstead(machine, python, "plugins")
    payload = json.dumps(machine.payload("helm delete"))

    uninstall(site, "mine")
    assert denial(hookstead(machine, first, "hook", "claude-code", input=payload))

    hookstead(machine, first, "plugins", "forget", "mine")
    hookstead(machine, second, "plugins", "--no-daemon")
    assert hookstead(machine, first, "hook", "claude-code", input=payload) == "{}"
