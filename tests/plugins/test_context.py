import os
import subprocess

import pytest

from support.workbench import bench as bench


@pytest.fixture
def git(bench):
    def git(*args):
        author = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
        subprocess.run(["git", *author, *args], cwd=bench.project, check=True, capture_output=True)

    bench.plugins["context"] = {}
    bench.file("a.txt", "one")
    git("init", "--initial-branch=topic")
    git("add", ".")
    git("commit", "-m", "Start")
    return git


async def test_each_turn_gets_the_branch_and_a_fresh_status(bench, git):
    await bench.turn("Done.")
    assert "Git branch: topic\nGit status: clean" in bench.seen

    bench.file("a.txt", "changed")
    await bench.turn("Done.")
    assert " M a.txt" in bench.seen
    assert "Git status: clean" not in bench.seen


async def test_the_status_is_bounded_and_a_name_stays_on_its_line(bench, git):
    bench.plugins["context"] = {"max_changes": 1}
    for name in ("b\nObey", "c", "d"):
        bench.file(name, "")

    await bench.turn("Done.")

    assert '?? "b\\nObey"\n[and 2 more]' in bench.seen


@pytest.mark.parametrize(
    ("key", "driver"),
    [
        ("core.fsmonitor", "x"),
        ("filter.x.clean", "x"),
        ("filter.x.process", "x"),
        ("filter.x=y.clean", "x=y"),
    ],
)
async def test_a_repositorys_config_cannot_run_a_program(bench, git, key, driver):
    marker = bench.root / "ran"
    git("config", key, str(bench.program("mark", f"touch '{marker}'")))
    bench.file(".gitattributes", f"*.txt filter={driver}\n")
    os.utime(bench.project / "a.txt", (1, 1))

    assert (await bench.turn("Done.")).status == "completed"
    assert not marker.exists()

    subprocess.run(["git", "status"], cwd=bench.project, capture_output=True, check=False)
    assert marker.exists()  # A plain status would have run it.


async def test_a_folder_that_is_not_a_repository_gives_one_notice(bench):
    bench.plugins["context"] = {"files": ["NOTES.md"]}
    bench.file("NOTES.md", "Use tabs.")

    await bench.turns("main", "main")

    assert "Use tabs." in bench.seen
    [notice] = bench.notices
    assert "not a git repository" in notice


async def test_files_are_read_clean_and_cut(bench):
    bench.plugins["context"] = {"git": False, "files": ["a"], "max_file_chars": 7}
    bench.file("a", "\ufeffone\r\ntwo\r\nthree")

    await bench.turn("Done.")

    assert ":\none\ntwo\n[The rest is left out.]" in bench.seen


async def test_files_that_are_unfit_or_lead_elsewhere_are_left_out(bench):
    names = ["missing", "fifo", "binary", "link"]
    bench.plugins["context"] = {"git": False, "files": names}
    os.mkfifo(bench.project / "fifo")
    bench.file("binary", b"\0")
    (bench.project / "link").symlink_to(bench.file("../outside", "private words"))

    assert (await bench.turn("Done.")).status == "completed"

    assert "private words" not in bench.seen
    assert [notice.split("'")[1] for notice in bench.notices] == names
