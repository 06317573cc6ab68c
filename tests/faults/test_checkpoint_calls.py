"""Undo when calls overlap, are cut off or cannot be recorded, and when it is cut off itself."""

import fcntl
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hookstead import Amend, HooksteadError
from support.checkpoints import desk as desk
from support.checkpoints import sh, tree
from support.daemon import eventually
from support.hooks import plugin
from support.terminal import Terminal, output

KILLED_UNDO = """
import itertools, os, sys
from hookstead._cli import main

writes = itertools.count(1)

def kill(event, args):
    is_write = event in ("os.rename", "os.remove", "os.rmdir", "os.mkdir")
    if is_write and isinstance(args[0], bytes) and next(writes) == int(sys.argv[1]):
        os.kill(os.getpid(), 9)

sys.addaudithook(kill)
main(["undo", "--yes"])
"""


@pytest.fixture
def enabled(home):
    home.mkdir(exist_ok=True)
    (home / "config.toml").write_text("[plugins.checkpoint]\n")


def store_in(home):
    [store] = (home / "checkpoints").iterdir()
    return store


def test_two_agents_each_answer_for_their_own_changes(desk):
    one, two = desk.agent(), desk.agent()
    with two.call(), one.call():
        sh("touch either")
        with two.call(kind="write", path="twos"):
            sh("touch twos")
    with one.call():
        sh("touch ones")

    said = desk.undo()

    assert sorted(tree()) == ["either", "twos"]
    assert "was running too" in said
    desk.undo("--force")
    assert sorted(tree()) == ["twos"]


def test_hosts_that_record_at_the_same_time_miss_nothing(desk):
    def work(agent, name):
        for number in range(5):
            with agent.call(kind="write", path=f"{name}{number}"):
                Path(f"{name}{number}").write_text(name)

    with ThreadPoolExecutor() as pool:
        [*pool.map(work, [desk.agent() for _ in "abc"], "abc")]

    for left in (10, 5, 0):
        desk.undo()
        assert len(tree()) == left


@pytest.mark.parametrize("has_restarted", [False, True])
def test_a_sub_agents_calls_are_part_of_its_parents_turn(desk, has_restarted):
    parent = desk.agent(host := desk.host())
    parent.turn("touch a")
    with parent.call(kind="agent"):
        desk.agent(None if has_restarted else host, parent=parent.session.id).turn("touch b")

    desk.undo()

    assert tree() == {}


def test_of_a_call_that_never_ended_only_deletions_are_taken_back_unasked(desk):
    sh("echo 1 | tee a b")
    agent = desk.agent()
    agent.start()
    sh("rm a; echo 2 > b")
    agent.turn("true")
    sh("touch later")

    assert "has not reported its end" in desk.run("checkpoints")
    assert "never reported its end, so this may be your change" in desk.undo()
    assert (Path("a").read_text(), Path("b").read_text()) == ("1\n", "2\n")
    desk.undo("--force")
    assert (Path("b").read_text(), Path("later").exists()) == ("1\n", True)


def test_a_persons_edit_stays_during_an_edit_call_and_between_calls(desk):
    sh("echo 1 | tee a b")
    agent = desk.agent()
    with agent.call(kind="edit", path="a"):
        sh("echo agent > a; echo person > b")
    sh("echo person > a")
    with agent.call():
        sh("rm a")

    assert "did not name it" in desk.undo()
    assert Path("a").read_text() == Path("b").read_text() == "person\n"


def test_a_call_that_another_plugin_stops_at_its_start_is_forgotten(desk):
    def refuse(call):
        assert call.command != "refused"

    agent = desk.agent(desk.host(plugins={"other": plugin(tool_execute_starting=refuse)}))
    assert not agent.start("refused").allowed
    sh("touch mine")

    eventually(lambda: not desk.ids("turn"))
    assert "nothing to undo" in desk.undo("--force", status=1)


@pytest.mark.parametrize("review", [lambda: 1 / 0, lambda: Amend(text="Withheld.")])
def test_a_call_is_recorded_whatever_becomes_of_its_result(desk, review):
    desk.agent(desk.host(plugins={"other": plugin(tool_execute_after=review)})).turn("touch a")

    desk.undo()

    assert tree() == {}


def test_a_call_is_recorded_across_the_death_of_the_daemon(machine, desk):
    machine.configure("[plugins.checkpoint]")
    sh("echo 1 > a")
    machine.prompt("Go.")
    assert not machine.call("work", tool_use_id="one").denial
    machine.kill()
    sh("echo 2 > a")
    machine.result("Done.", tool_use_id="one")

    desk.undo()

    assert Path("a").read_text() == "1\n"
    assert "hookstead undo" in json.dumps(machine.prompt("Go on.").data)


def test_an_agent_that_has_moved_out_of_its_project_is_still_recorded_there(desk, tmp_path):
    sh("echo 1 > a; mkdir ../elsewhere")
    agent = desk.agent(host := desk.host(), id="one")
    agent.session.before_turn("Go.")
    with desk.agent(host, id="one", cwd=tmp_path / "elsewhere").call():
        sh("echo 2 > a")

    desk.undo()

    assert Path("a").read_text() == "1\n"


@pytest.mark.parametrize("write", [2, 6, 9, 14])
def test_an_undo_that_is_killed_is_finished_and_outlives_pruning(desk, enabled, write):
    sh("mkdir d; echo 1 | tee a d/b d/c e; chmod 750 d")
    before = tree()
    desk.agent().turn("rm -r a d; mkdir a; touch a/a d new; echo 2 > e")
    desk.close()
    after = tree()

    killed = subprocess.run([sys.executable, "-c", KILLED_UNDO, str(write)], capture_output=True)

    assert killed.returncode == -signal.SIGKILL
    assert before != tree() != after
    desk.settings["max_days"] = 1e-9
    desk.agent().turn("true")
    desk.close()
    said = desk.undo()
    assert "It was cut off" in said
    assert tree() == before
    desk.undo(said.split()[-1])
    assert tree() == after


def test_it_asks_first_and_does_only_what_it_has_shown(desk, enabled):
    desk.agent().turn("touch a b")
    for answer, script, ending, left in (
        ("", "true", "Nothing was changed", ["a", "b"]),
        ("y", "echo mine > b", "The files changed while you looked", ["a", "b"]),
        ("y", "true", "Undid 1 change, and left 1", ["b"]),
    ):
        with Terminal("undo") as terminal:
            terminal.expect("delete   a")
            terminal.expect("[y/N] ")
            sh(script)
            terminal.type(f"{answer}\n")
            terminal.expect(ending)
            terminal.wait()
        assert sorted(tree()) == left


def test_the_first_snapshot_starts_with_the_session_and_reads_take_none(desk, home):
    sh("touch a")
    agent = desk.agent()
    [expiry] = eventually(lambda: [*home.glob("checkpoints/*/expires")])
    desk.run("checkpoints")
    stamp = expiry.stat().st_mtime_ns

    for kind in ("read", "search", "fetch"):
        with agent.call(kind=kind):
            sh("echo >> a")

    assert expiry.stat().st_mtime_ns == stamp


def test_try_records_nothing(enabled, home):
    output("try", "touch a")

    assert not (home / "checkpoints").exists()


@pytest.mark.parametrize("denies", [False, True])
@pytest.mark.parametrize("fault", ["needs git", "whole home", "over 2 files", "disk is full"])
def test_a_call_that_cannot_be_recorded_gives_one_notice(
    desk, monkeypatch, tmp_path, fault, denies
):
    sh("touch a b c")
    desk.settings["deny_unrecorded"] = denies
    if fault == "over 2 files":
        desk.settings["max_files"] = 2
    elif fault == "whole home":
        monkeypatch.setenv("HOME", str(Path.cwd()))
    else:
        monkeypatch.setenv("PATH", str(tmp_path))
    if fault == "disk is full":
        (tmp_path / "git").write_text("#!/bin/sh\necho $$: No space left on device >&2; exit 1")
        (tmp_path / "git").chmod(0o755)
    agent = desk.agent()

    for _ in range(2):
        permit = agent.start()
        assert permit.allowed is not denies
        if permit.allowed:
            assert agent.end(permit).text == "Done."

    desk.close()
    [notice] = desk.notices
    assert fault in notice


def test_calls_go_on_while_a_snapshot_takes_too_long_and_undo_names_them(desk, home):
    desk.agent().turn("touch a")
    desk.close()
    desk.settings["time_limit"] = 0.05
    lock = os.open(store_in(home), os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)

    desk.agent().turn("touch b", "touch c")

    os.close(lock)
    eventually(lambda: len(desk.ids("call")) == 3)
    assert desk.undo(status=1).count("(not recorded)") == 2
    desk.close()
    [notice] = desk.notices
    assert "It took too long" in notice


def test_a_call_that_is_denied_as_unrecorded_does_not_hold_up_undo(desk):
    desk.settings |= {"deny_unrecorded": True, "max_files": 2}
    agent = desk.agent()
    agent.turn("touch a")
    sh("touch b c")
    agent.session.before_turn("Go on.")
    assert not agent.start().allowed
    sh("rm b c")

    desk.undo()

    assert tree() == {}


def test_the_oldest_turns_go_when_the_store_is_too_large(desk, home):
    desk.settings["max_bytes"] = 350_000
    agent = desk.agent()
    for _ in range(8):
        before = tree()
        agent.turn("head -c 100000 /dev/urandom > a")

    desk.undo()

    assert tree() == before
    assert len(desk.ids("turn")) < 5
    assert sum(path.stat().st_size for path in store_in(home).glob("git/*/pack/*")) < 460_000
    assert desk.notices == []


def test_a_long_turn_keeps_few_packs_and_all_its_versions(desk, home):
    agent = desk.agent()
    for number in range(40):
        with agent.call():
            Path("a").write_text(str(number))

    for number, id in enumerate(desk.ids("call")):
        assert f"\n+{number}\n" in desk.run("checkpoints", id)
    assert len([*store_in(home).glob("git/*/pack/*.pack")]) < 25
    assert desk.notices == []


def test_old_turns_go_and_so_do_the_stores_of_projects_left_alone(desk, home, tmp_path):
    desk.settings["max_days"] = 1e-9
    (tmp_path / "old").mkdir()
    with desk.agent(cwd=tmp_path / "old").call():
        old = store_in(home)
    desk.close()

    desk.agent().turn("touch a")
    desk.close()
    desk.agent().turn()

    eventually(lambda: not old.exists())
    eventually(lambda: not desk.ids("turn"))


@pytest.mark.parametrize("script", ["mv a b", "echo 2 > b"])
def test_a_store_that_has_lost_contents_changes_no_file(desk, home, script):
    sh("echo 1 > a")
    desk.agent().turn(script)
    desk.close()
    sh("rm git/objects/pack/*", store_in(home))
    after = tree()

    with pytest.raises(HooksteadError, match="If the store is damaged, delete it"):
        desk.undo()

    assert tree() == after


def test_a_store_that_the_person_deletes_is_made_again(desk, home):
    agent = desk.agent()
    agent.turn("echo 1 > a")
    sh(f"rm -r {home}/checkpoints")
    agent.turn("rm a")

    desk.undo()

    assert Path("a").read_text() == "1\n"
