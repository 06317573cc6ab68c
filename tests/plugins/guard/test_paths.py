"""Paths that have several spellings, or mean another file in each process. Nothing is run."""

import os
import unicodedata
from pathlib import Path

import pytest

from hookstead import ToolCall
from hookstead_guard import Settings, _disk
from hookstead_guard._settings import Exemption, UserRule
from support.guard import rule

STREAMS = ["/dev/stderr", "/dev/fd/2", "/proc/self/fd/2", "/proc/thread-self/fd/2", "log"]
DECOMPOSED = unicodedata.normalize("NFD", "données")
SETTINGS = Settings(
    rules=(
        UserRule(name="raw", path="Data/Raw", access="change"),
        UserRule(name="sheets", path="*.XLSX"),
        UserRule(name="accents", path="données"),
    ),
    exceptions=(Exemption(rule="delete-outside", path="~/Cache"),),
)
OTHER_SPELLINGS = {
    "echo x > HOOKSTEAD.TOML": "protect-settings",
    "echo x > .Hookstead/plugins/a.py": "protect-settings",
    "echo x > .Claude/Settings.Local.json": "protect-settings",
    "echo x > ~/.CODEX/Config.toml": "protect-settings",
    "unzip a.zip -d .CLAUDE": "protect-settings",
    "rm -r .CLAUDE": "protect-settings",
    "cat ~/.AWS/Credentials": "read-secret",
    "cat ~/library/keychains/login": "read-secret",
    "frob ~/.Kube/CONFIG": "read-secret",
    "rm -rf .GIT": "delete-history",
    "echo x > .git/Head": "delete-history",
    "echo x > ~/.BashRC": "overwrite-system",
    "touch data/raw/a.csv": "raw",
    "rm -r DATA": "raw",
    "cat Sales.xlsx": "sheets",
    f"cat {DECOMPOSED.upper()}/a": "accents",
}


def populate(folder):
    user = folder / "Ann"
    for name in ("Proj/.git", "Proj/.claude", "Proj/Data/Raw", ".aws"):
        (user / name).mkdir(parents=True)
    return {"cwd": user / "Proj", "user": user, "home": folder / "hookstead", "settings": SETTINGS}


def ignores_case(folder):
    (folder / "probe").touch()
    return (folder / "PROBE").exists()


@pytest.fixture
def ignoring_case(tmp_path, monkeypatch):
    """Real where pytest's `--basetemp` ignores case. Elsewhere the one look-up is replaced."""
    if not ignores_case(tmp_path):
        monkeypatch.setattr(
            _disk, "_try_other_case", lambda folder: Path(folder).is_relative_to(tmp_path)
        )
    return populate(tmp_path)


@pytest.fixture
def minding_case(tmp_path):
    if ignores_case(tmp_path):
        pytest.skip("The temporary folder ignores case.")
    return populate(tmp_path)


def test_where_case_is_ignored_every_spelling_is_the_file(ignoring_case):
    assert {each: rule(each, **ignoring_case) for each in OTHER_SPELLINGS} == OTHER_SPELLINGS
    write = ToolCall("1", "Write", kind="write", paths=ignoring_case["cwd"] / "Hookstead.toml")
    assert rule(write, **ignoring_case) == "protect-settings"


def test_the_project_and_an_exception_have_every_spelling_too(ignoring_case):
    assert rule("rm -rf ../PROJ/build ~/CACHE/old", **ignoring_case) is None
    assert rule("rm -rf ../pROJ", **ignoring_case | {"settings": None}) == "delete-everything"


def test_where_case_matters_another_spelling_is_another_file(minding_case):
    assert [each for each in OTHER_SPELLINGS if rule(each, **minding_case)] == []


def test_two_files_that_differ_only_in_case_do_not_pass_for_one(minding_case):
    folder = minding_case["cwd"] / "Data/Raw"
    (folder / "a").touch()
    (folder / "A").touch()
    assert _disk.Disk().fold(f"{folder}/B") == f"{folder}/B"


@pytest.mark.parametrize("stream", STREAMS)
def test_a_stream_is_not_the_file_that_this_process_has_open(tmp_path, stream):
    where = populate(tmp_path)
    (where["cwd"] / "log").symlink_to("/dev/stderr")
    where["home"].mkdir()
    log, saved = where["home"] / "daemon.log", os.dup(2)
    try:
        with log.open("w") as file:
            os.dup2(file.fileno(), 2)
        found = [rule(f"echo x > {stream}", **where), rule(f"make | tee {stream}", **where)]
    finally:
        os.dup2(saved, 2)
        os.close(saved)
    assert found == [None, None]
    assert rule(f"echo x > {log}", **where) == "protect-settings"


def test_links_are_followed_through_parents_and_end_in_a_loop(tmp_path):
    where = populate(tmp_path)
    project = where["cwd"]
    (project / "deep").symlink_to("Data/Raw")
    (project / "up").symlink_to("deep/../../.claude/")
    (project / "a").symlink_to("b")
    (project / "b").symlink_to("a")
    assert rule("echo x > up/settings.json", **where) == "protect-settings"
    assert rule("echo x > a/x", **where) is None


def test_a_link_named_like_a_dotenv_file_does_not_open_a_login(tmp_path):
    where = populate(tmp_path)
    (where["cwd"] / ".env").symlink_to(where["user"] / ".aws/credentials")
    assert rule("cut -d= -f1 .env", **where) == "read-secret"
