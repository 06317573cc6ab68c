"""Undo and awkward files, repositories and git configs."""

import os
import random
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from hookstead_checkpoint import Settings
from support.checkpoints import LOST_WORK, sh, tree
from support.checkpoints import desk as desk
from support.fake_secrets import GITHUB
from support.terminal import output

COMMIT = "git -c user.name=A -c user.email=a@example.com commit -qm Message"


@pytest.mark.parametrize(
    ("made", "script"),
    [
        ("echo 1 > a; mkdir -m 711 d; mkdir empty", "chmod 600 a; chmod 755 d; rmdir empty"),
        ("echo 1 > a; mkdir d; echo 2 > d/b", "rm -r a d; mkdir -p a/a; touch a/a/a d"),
        ("mkdir -p d/e; echo 1 > d/e/f", "mv d real; ln -s real d; touch d/e/g"),
        ("mkdir d e; echo 1 > d/f; echo 2 > e/g", "mv d x; mv e d; mv x e"),
        ("ln -s nowhere a; ln -s .. up", "rm a up; echo 1 > a; ln -s / up"),
        (
            "mkdir d; touch d/a; chmod 555 d",
            "chmod 755 d; rm -r d; mkdir e; touch e/b; chmod 500 e",
        ),
        (
            """mkdir ':(top)*'; touch -- -n '"q' 'a\nb' ':(top)*/[x]' "$(printf '\\377\\033')" """,
            "rm -r ./*",
        ),
        ("echo 1 > a; touch -r a ../time", "echo 2 > a; touch -r ../time a"),
        ("echo 1 > a", "echo 'a\n*' > .gitignore; echo 2 > a; rm .gitignore"),
        ("echo '*.log' > .gitignore; mkdir d; echo 1 > d/a.log; echo 1 > b.log", "rm .gitignore"),
        ("echo 1 > a; mkdir d; echo 1 > d/b", "echo 'a\nd/' > .gitignore; echo 2 | tee a d/b"),
    ],
)
def test_a_turn_is_undone_and_redone_exactly(desk, made, script):
    sh(made)
    before = tree()
    desk.agent().turn(script)
    after = tree()

    said = desk.undo()

    assert tree() == before
    assert said.replace("\n", "").isprintable()
    desk.undo(said.split()[-1])
    assert tree() == after


def test_no_config_attribute_or_variable_of_git_has_any_effect(desk, tmp_path, monkeypatch):
    sh(LOST_WORK)
    spy = tmp_path / "spy"
    spy.write_text(f"#!/bin/sh\ntouch {tmp_path}/ran\n")
    spy.chmod(0o755)
    config = f"[core]\nautocrlf = true\nfsmonitor = {spy}\nhooksPath = {tmp_path}\n"
    config += f"excludesFile = {tmp_path}/all\n[filter 'x']\nclean = {spy}\nsmudge = {spy}\n"
    (tmp_path / "all").write_text("*\n")
    with Path(".git/config").open("a") as file:
        file.write(config := config.replace("'", '"'))
    (tmp_path / ".gitconfig").write_text(config)
    attributes = "* text eol=crlf ident filter=x working-tree-encoding=UTF-16"
    sh(f"echo '{attributes}' > .gitattributes; echo '$Id: a $' > work/id")
    sh("echo 'work/a.txt' > .gitignore")
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("DIR", "WORK_TREE", "INDEX_FILE", "OBJECT_DIRECTORY", "TRACE"):
        monkeypatch.setenv(f"GIT_{name}", str(tmp_path / "stray"))
    monkeypatch.setenv("GIT_CONFIG_SYSTEM", str(tmp_path / ".gitconfig"))

    def times():
        return {path: path.stat().st_ctime_ns for path in (Path(".git"), *Path(".git").rglob("*"))}

    before, untouched = tree(), times()
    desk.agent().turn("sh tidy.sh")
    desk.undo()

    assert (tree(), times()) == (before, untouched)
    assert not (tmp_path / "ran").exists()
    assert not (tmp_path / "stray").exists()


def test_a_large_folder_takes_one_line_of_a_plan(desk):
    desk.agent().turn("touch a; mkdir -p modules/deep; cd modules/deep; touch $(seq 60)")

    assert "To do\n  delete   a\n  delete   modules/ and 61 paths in it\n\n" in desk.undo()
    assert tree() == {}


def test_what_is_not_kept_is_said(desk, tmp_path):
    desk.settings |= {"max_file_bytes": 100, "keep": [".env", "out/keep.*"]}
    sh(f"""
        git init -q .; git init -q vendor; git init -q ../module; mkdir out cache
        (cd ../module; touch a; git add a; {COMMIT})
        git -c protocol.file.allow=always submodule -q add ../module
        echo '.env\n*.key\nout/' > .gitignore; echo cache > .git/info/exclude; mkfifo pipe
        touch .env a.key out/keep.txt out/tracked out/other vendor/a cache/a; git add -f out/tracked
        head -c 101 /dev/zero > big
    """)
    agent = desk.agent()
    agent.turn("rm -r .env a.key out vendor big pipe module/a ../module/a 2> /dev/null")
    for path in ("cache/a", tmp_path / "elsewhere"):
        with agent.call(kind="write", path=str(path)):
            Path(path).write_text("New.")

    said = desk.undo()

    assert sorted(map(str, Path("out").iterdir())) == ["out/keep.txt", "out/tracked"]
    assert Path(".env").exists()
    for line in (
        "deleted  a.key (not kept: ignored)",
        "deleted  out/other (not kept: ignored)",
        "deleted  big (not kept: too large)",
        "deleted  pipe (not kept: not a regular file)",
        "deleted  vendor/ (not kept: a nested repository)",
        "changed  module/ (not kept: a nested repository)",
        "used     cache/a (not kept: ignored)",
        "elsewhere (not kept: outside the project)",
        "module/a (not kept: outside the project)",
        "ignored: cache/",
        "git's own data: .git/",
    ):
        assert line in said


@pytest.mark.parametrize("pattern", ["**/.env", "./.env", "../.env", "~/.env", "!.env"])
def test_a_keep_pattern_that_would_miss_its_files_is_refused(pattern):
    with pytest.raises(ValueError, match="Write a name"):
        Settings(keep=(pattern,))


def test_a_turn_that_only_lost_something_is_not_passed_over(desk):
    sh("echo '.env\ncache' > .gitignore; touch .env")
    agent = desk.agent()
    agent.turn("touch a")
    agent.turn("mkdir cache")
    assert "delete   a" in desk.undo()

    agent.turn("touch a")
    agent.turn("rm .env")
    assert "deleted  .env (not kept: ignored)" in desk.undo(status=1)
    agent.session.before_turn("Go on.")
    with agent.call(kind="write", path="cache/a"):
        sh("touch cache/a")
    assert "used     cache/a (not kept: ignored)" in desk.undo(status=1)
    assert Path("a").exists()


@pytest.mark.parametrize(
    ("script", "told"),
    [
        ("echo 2 > .coverage", "later turns\n  changed  .coverage (not kept: ignored)"),
        ("echo 2 > out/log", "later turns\n  changed  out/ (not kept: ignored)"),
        ("mkdir cache; echo '*' > cache/.gitignore", "cache/.gitignore"),
    ],
)
def test_a_turn_that_only_filled_a_cache_is_passed_over_and_named(desk, script, told):
    sh("echo '.coverage\nout' > .gitignore; mkdir out; touch .coverage a")
    agent = desk.agent()
    agent.turn("rm a")
    agent.turn(script)

    assert told in desk.undo()
    assert Path("a").exists()


def test_a_changed_ignored_file_is_named_when_there_is_nothing_else_to_undo(desk):
    sh("echo .env > .gitignore; touch .env")
    desk.agent().turn("echo 2 > .env")

    assert "changed  .env (not kept: ignored)" in desk.undo(status=1)


def test_the_only_copy_of_a_file_is_never_deleted_or_overwritten(desk):
    desk.settings["max_file_bytes"] = 100
    sh("echo .env > .gitignore; echo secret > .env; echo 1 > a; echo 3 > ../outside; echo 4 > b")
    sh("touch -t 202001010000 .env ../outside b")
    desk.agent().turn("mv .env moved; mv ../outside .; echo 2 > a; cp -p b copy; mv b renamed")
    sh("head -c 101 /dev/zero > a")

    said = desk.undo()

    assert sorted(tree()) == [".gitignore", "a", "b", "moved", "outside"]
    assert "outside: it is older than the call" in said
    assert "a: it is not kept now (too large)" in desk.undo("--force")
    assert Path("a").stat().st_size == 101


def test_a_file_that_a_call_made_too_large_comes_back_once_that_is_out_of_the_way(desk):
    desk.settings["max_file_bytes"] = 100
    sh("echo 1 > a")
    desk.agent().turn("head -c 101 /dev/zero > a")

    assert "Move it away" in desk.undo("--force", status=1)
    sh("mv a ..")
    desk.undo("--force")

    assert Path("a").read_text() == "1\n"


def test_a_renamed_file_stays_if_its_old_name_is_taken(desk):
    sh("echo work > a; touch -t 202001010000 a")
    desk.agent().turn("mv a b")
    sh("echo mine > a")

    desk.undo(status=1)

    assert (Path("a").read_text(), Path("b").read_text()) == ("mine\n", "work\n")


def test_a_path_that_came_and_went_or_was_put_back_by_hand_blocks_no_later_undo(desk):
    sh("echo 0 | tee a draft")
    before, agent = tree(), desk.agent()
    agent.turn("touch first")
    agent.turn("rm draft; echo 1 > a")
    agent.turn("touch draft; echo 2 > a", "rm draft")
    sh("echo 1 > a")

    desk.undo()
    desk.undo()

    assert tree() == before


def test_changed_ignore_rules_count_from_the_next_turn(desk):
    sh("echo d > .gitignore; mkdir d e; touch d/a e/a")
    agent = desk.agent()
    agent.turn("echo e > .gitignore")
    desk.close()
    desk.agent().turn("rm -r d e")

    assert "deleted  e/ (not kept: ignored)" in desk.undo()
    assert Path("d/a").exists()


def test_nothing_is_written_through_a_link(desk, tmp_path):
    sh("mkdir d ../outside; echo 1 > d/a; echo 1 > b; echo safe > ../outside/b")
    desk.agent().turn("rm d/a b")
    sh("rmdir d; ln -s ../outside d; ln -s ../outside/b b")
    outside = tree(tmp_path / "outside")

    assert "d/a: a file or a link stands where its folder was" in desk.undo("--force")

    assert tree(tmp_path / "outside") == outside
    assert not Path("b").is_symlink()


def test_a_worktree_is_a_project_from_any_of_its_folders(desk, tmp_path, monkeypatch):
    sh(f"{LOST_WORK}\n git worktree add -q ../other; echo 'a.txt\nlog' > .git/info/exclude")
    monkeypatch.chdir(tmp_path / "other/work")
    sh("touch ../top log")
    desk.agent().turn("rm a.txt log ../top")
    monkeypatch.chdir("..")

    assert "deleted  work/log (not kept: ignored)" in desk.undo()
    assert sorted(tree()) == [".git", "top", "work", "work/a.txt"]


def test_files_come_back_though_the_call_has_deleted_the_whole_project(desk, project, monkeypatch):
    sh(LOST_WORK)
    before = tree("work")
    desk.agent().turn(f"rm -rf {project}")
    desk.close()
    assert "make it again and run `hookstead undo`" in desk.notices[0]
    project.mkdir()
    monkeypatch.chdir(project)

    assert "deleted  .git/ (not kept: git's own data)" in desk.undo()
    assert tree("work") == before


def test_unreadable_and_read_only_entries_as_an_ordinary_user(home, project):
    """Root can read anything, so this drops its privileges."""
    drop = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if not os.geteuid() else []
    sh("mkdir shut fixed; touch hidden shut/a fixed/a; chmod 0 hidden shut; chmod 555 fixed")
    script = "chmod 755 fixed shut; rm -rf hidden shut fixed; mkdir new; touch new/a; chmod 500 new"
    program = f"""if True:
        import contextlib, pathlib, support.checkpoints
        with contextlib.ExitStack() as stack:
            desk = support.checkpoints.Desk(pathlib.Path({str(home)!r}), stack)
            desk.agent().turn({script!r})
            print(desk.undo())
    """
    env = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}

    said = subprocess.check_output([*drop, sys.executable, "-c", program], env=env, text=True)

    assert "deleted  hidden (not kept: unreadable)" in said
    assert "deleted  shut/ (not kept: unreadable)" in said
    assert sorted(tree()) == ["fixed", "fixed/a"]
    assert stat.S_IMODE(Path("fixed").stat().st_mode) == 0o555


def test_the_store_is_private_and_no_secret_or_escape_is_shown(desk, home):
    desk.agent().turn(f"printf '{GITHUB}\\n\\033[2J\\n' > a")
    (home / "config.toml").write_text("[plugins.checkpoint]\n[plugins.redact]\n")

    said = output("checkpoints", *desk.ids("turn")) + output("checkpoints")

    assert "+[REDACTED:github-token]\n+\\x1b[2J\n" in said
    assert GITHUB not in said
    stored = [home / "checkpoints", *(home / "checkpoints").rglob("*")]
    assert [path for path in stored if path.stat().st_mode & 0o077] == []


def edit_at_random(choose):
    path = Path(*choose.choices("abc", k=choose.randint(1, 3)))
    for folder in reversed(path.parents[:-1]):
        if folder.is_symlink() or not folder.is_dir():
            folder.unlink(missing_ok=True)
            folder.mkdir()
    action = choose.choice(["write", "write", "write", "delete", "mode", "link", "folder"])
    is_folder = path.is_dir() and not path.is_symlink()
    if action == "mode" and path.exists() and not path.is_symlink():
        path.chmod(choose.choice([0o700, 0o750, 0o755]))
        return
    if action != "write" or is_folder or path.is_symlink():
        shutil.rmtree(path) if is_folder else path.unlink(missing_ok=True)
    if action == "write":
        path.write_bytes(choose.randbytes(8))  # One size, so that only the content tells.
    elif action == "link":
        path.symlink_to(choose.choice(["a", "..", "../b", "none"]))
    elif action == "folder":
        path.mkdir()


@pytest.mark.parametrize("seed", range(5))
def test_random_edits_by_agents_and_a_person_lose_no_byte(desk, seed):
    choose, host = random.Random(seed), desk.host()
    agents = [desk.agent(host), desk.agent(host)]

    def edit():
        """Return the files that it has written."""
        before = tree()
        for _ in range(choose.randint(1, 3)):
            edit_at_random(choose)
        return {item for item in tree().items() - before.items() if stat.S_ISREG(item[1][0])}

    for _ in range(12):
        agent, other = choose.sample(agents, 2)
        edit()
        is_alone, theirs, start = choose.random() < 0.4, set(), tree()
        for each in agents:
            each.session.before_turn("Go.")
        for _ in range(choose.randint(1, 3)):
            with agent.call():
                edit()
                if not is_alone and choose.random() < 0.3:
                    with other.call():
                        theirs |= edit()
            if not is_alone:
                refused = choose.random() < 0.2 and agent.start()
                theirs |= edit()
                if refused:
                    break
        with agent.call():
            Path("marker").write_bytes(choose.randbytes(8))
        before, is_forced = tree(), choose.random() < 0.3

        id = desk.undo(*["--force"] * is_forced).split()[-1]

        if is_alone:
            assert tree() == start
        elif not is_forced:
            assert theirs & before.items() <= tree().items()
        if is_forced or choose.random() < 0.5:
            desk.undo(id)
            assert tree() == before
