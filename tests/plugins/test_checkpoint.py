"""The main promises of undo. tests/faults has the hard cases."""

from pathlib import Path

import pytest

from hookstead import HooksteadError
from support.checkpoints import LOST_WORK, sh, tree
from support.checkpoints import desk as desk
from support.models import calls
from support.workbench import bench as bench


async def test_what_a_script_has_deleted_comes_back_exactly(bench, desk):
    sh(LOST_WORK)
    before = tree()
    bench.plugins["checkpoint"] = {}
    write = ("write", {"path": "new/file.txt", "content": "New."})

    await bench.turn(calls(("shell", {"command": "sh tidy.sh"})), calls(write), "Done.")

    assert not Path("work").exists()
    assert "restore  work/deep/untracked.bin" in desk.undo()
    assert tree() == before
    await bench.turn("Fine.")
    assert "Deleted: new/, new/file.txt." in bench.seen
    await bench.turn("Fine.")
    assert "hookstead undo" not in bench.seen


def test_later_work_is_left_and_named_unless_forced_and_that_can_be_undone(desk):
    sh("echo 1 | tee a b c")
    desk.agent().turn("echo agent | tee a b; rm c; mkdir new; touch new/theirs")
    sh("echo person | tee b mine new/mine")

    said = desk.undo()

    assert "b: it was changed again since" in said
    assert "new: the folder holds files that stay" in said
    assert {path: content for path, (_, content) in tree().items() if content != b"person\n"} == {
        "a": b"1\n",
        "c": b"1\n",
        "new": None,
    }
    unforced, id = tree(), desk.undo("--force").split()[-1]
    assert Path("b").read_text() == "1\n"
    desk.undo(id)
    assert tree() == unforced


def test_undo_goes_back_turn_by_turn_or_to_a_named_call_or_path(desk):
    agent = desk.agent()
    agent.turn("echo 1 > a; echo 1 > b", "touch c")
    agent.turn("echo 2 > a; echo 2 > b")
    agent.turn("true")

    desk.undo("b")
    assert (Path("a").read_text(), Path("b").read_text()) == ("2\n", "1\n")
    desk.undo(desk.ids("call")[-1])
    assert [*sorted(tree())] == ["a", "b"]
    desk.undo()
    assert Path("a").read_text() == "1\n"
    desk.undo()
    assert tree() == {}
    assert "nothing to undo" in desk.undo(status=1)


def test_the_listing_has_each_call_and_its_diff(desk):
    sh("printf 'one\\ntwo\\n' > a")
    desk.agent().turn("true", "echo one > a; chmod 600 a")

    assert "  changed  a (-rw-r--r-- to -rw-------)\n" in desk.run("checkpoints")
    [id] = desk.ids("call")
    assert "--- a/a\n+++ b/a\n@@ -1,2 +1 @@\n one\n-two\n" in desk.run("checkpoints", id[:4])


def test_bad_input_is_explained(desk):
    with pytest.raises(HooksteadError, match="Nothing is recorded"):
        desk.undo()
    desk.agent().turn("touch a")
    for words, error in ((["--yes", "../b"], "is not in"), (["0000"], "no turn"), ([], "--yes")):
        with pytest.raises(HooksteadError, match=error):
            desk.run("undo", *words)
    assert Path("a").exists()


def test_no_agent_may_run_undo(every_kit):
    every_kit.load("checkpoint")

    assert every_kit.shell("hookstead undo --yes").decision == "deny"
    assert every_kit.shell("hookstead checkpoints").decision is None
    assert every_kit.notices() == []
