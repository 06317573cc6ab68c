"""SQLite files that are damaged, foreign, newer, or on a full disk."""

import asyncio
import contextlib
import json
import shutil
import sqlite3
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from hookstead import Agent, Ask, InvalidError, StoreError
from hookstead._stores import open_files
from support.models import Script, calls
from support.turns import contents, hosting, recording, stored

AGENT = Agent("a", tools=[recording("ping", [])])


def execute(path, sql):
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(sql).fetchall()


@pytest.fixture
async def journal(tmp_path):
    """A file with the threads `t` and `other`."""
    path = tmp_path / "journal.db"
    script = Script(calls(("ping", {})), "One.", "Two.")
    async with hosting(AGENT, store=str(path), model=script) as host:
        await host.run("a", "Go.", thread="t")
        await host.run("a", "Go.", thread="other")
    return path


async def refused(path, cause):
    before = path.read_bytes()
    with pytest.raises(StoreError, match=cause) as caught:
        async with hosting(AGENT, store=str(path)) as host:
            await host.thread("t")
    assert str(path) in str(caught.value)
    assert path.read_bytes() == before


async def test_a_newer_format_is_refused_untouched(journal):
    execute(journal, "PRAGMA user_version = 99")
    await refused(journal, "format 99.*Upgrade")


async def test_another_programs_database_is_refused_untouched(tmp_path):
    execute(tmp_path / "theirs.db", "CREATE TABLE recipes (name)")
    await refused(tmp_path / "theirs.db", "another program's")


@pytest.mark.parametrize(
    "spoil",
    [
        lambda data: b"Not a database. " * 100,
        lambda data: data[: len(data) // 2],
        lambda data: data[:4096] + b"\xff" * (len(data) - 4096),
    ],
    ids=["text", "truncated", "overwritten"],
)
async def test_a_damaged_file_is_refused_untouched(journal, spoil):
    journal.write_bytes(spoil(journal.read_bytes()))
    await refused(journal, "damaged.*backup")


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE entries SET body = '{' WHERE thread = 1 AND seq = 3",
        "UPDATE entries SET body = '{\"message\": 7}' WHERE thread = 1 AND kind = 'stepped'",
        "UPDATE entries SET kind = 'unheard.of' WHERE thread = 1 AND seq = 3",
        "DELETE FROM entries WHERE thread = 1 AND seq > 3",
        "DELETE FROM entries WHERE thread = 1 AND kind = 'call.started'",
    ],
    ids=["not JSON", "wrong shape", "unknown kind", "lost tail", "lost middle"],
)
async def test_a_damaged_thread_spoils_no_other_and_can_be_deleted(journal, sql):
    execute(journal, sql)
    async with hosting(AGENT, store=str(journal), model=Script("Fine.")) as host:
        with pytest.raises(StoreError, match=r"thread t is damaged.*threads delete t"):
            await host.thread("t")
        assert (await host.run("a", "Go.", thread="other")).text == "Fine."
        await host.delete_thread("t")


async def test_a_damaged_list_of_approvals_is_a_clear_error(tmp_path):
    path, agent = tmp_path / "journal.db", AGENT.before("tool.execute", lambda: Ask("Sure?"))
    async with hosting(agent, store=str(path), model=Script(calls(("ping", {})))) as host:
        await host.run("a", "Go.", thread="t")
        execute(path, "UPDATE threads SET approvals = '[{'")
        with pytest.raises(StoreError, match="thread t is damaged"):
            await host.approvals()


def replace_with_a_copy(path):
    shutil.copy(path, f"{path}.copy")
    Path(f"{path}.copy").replace(path)


@pytest.mark.parametrize("name", ["journal.db", "journal.db-wal"])
@pytest.mark.parametrize(
    "lose",
    [Path.unlink, replace_with_a_copy, lambda path: shutil.rmtree(path.parent)],
    ids=["deleted", "replaced", "with its folder"],
)
async def test_a_file_that_goes_from_a_quiet_folder_fails_every_later_turn(
    tmp_path, monkeypatch, name, lose
):
    monkeypatch.setattr(open_files, "_CLOCK_STEP_SECONDS", 0.02)
    folder = tmp_path / "store"
    async with hosting(AGENT, store=str(folder / "journal.db"), model=Script(*["Hi."] * 3)) as host:
        await asyncio.sleep(0.03)
        await host.run("a", "Go.")

        lose(folder / name)

        for _ in range(2):
            with pytest.raises(StoreError, match="was deleted or replaced"):
                await host.run("a", "Go.")
            await asyncio.sleep(0.03)


async def test_a_place_that_cannot_hold_a_journal_is_named(tmp_path):
    (tmp_path / "file").touch()
    for path in (tmp_path, tmp_path / "file" / "journal.db"):
        with pytest.raises(StoreError, match=f"Cannot use {path}"):
            async with hosting(store=str(path)):
                pass


async def test_an_unknown_kind_of_store_is_refused_without_its_password():
    with pytest.raises(InvalidError, match="postgresql://") as caught:
        async with hosting(store="mysql://me:hunter2@localhost/db"):
            pass
    assert "hunter2" not in str(caught.value)


async def test_the_default_journal_is_private_to_its_user(home):
    async with hosting(store=None) as host:
        await host.create_thread()
        modes = {stat.S_IMODE(path.stat().st_mode) for path in home.glob("journal.db*")}
    assert modes == {0o600}


async def test_a_turn_adds_as_many_bytes_late_as_early(tmp_path):
    path, sizes = tmp_path / "journal.db", []
    async with hosting(AGENT, store=str(path), model=Script(*["Hi."] * 30)) as host:
        for _ in range(30):
            await host.run("a", "Go.", thread="t")
            sizes += execute(path, "SELECT sum(length(body)) FROM entries")[0]
    assert sizes[-1] - sizes[-2] == sizes[2] - sizes[1]


FULL_DISK = """
import asyncio, json, resource
from hookstead import Agent, StoreError
from support.models import Script, calls
from support.turns import hosting, recording

async def main():
    ran, report = [], {}
    agent = Agent("a", tools=[recording("ping", ran)])
    script = Script("One.", calls(("ping", {}), text="x" * 2_000_000), "Two.", "Three.")
    async with hosting(agent, store="journal.db", home=".", model=script) as host:
        await host.run("a", "one", thread="t")
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (1_000_000, limits[1]))
        thread = await host.thread("t")
        for name, write in [
            ("inject", thread.inject_message("user", "y" * 2_000_000)),
            ("run", host.run("a", "two", thread="t")),
        ]:
            try:
                await write
            except StoreError as error:
                report[name] = str(error)
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        report["later"] = (await host.run("a", "three", thread="t")).status
    print(json.dumps({**report, "ran": ran}))

asyncio.run(main())
"""


async def test_a_full_disk_runs_no_tool_loses_nothing_and_can_be_mended(project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[1]))
    done = subprocess.run([sys.executable, "-c", FULL_DISK], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    report = json.loads(done.stdout)
    assert all("disk may be full" in report[name] for name in ("inject", "run"))
    assert (report["ran"], report["later"]) == ([], "completed")

    async with hosting(store=str(project / "journal.db")) as host:
        texts = contents(await stored(await host.thread("t")))
    assert (texts[:2], texts[-2]) == (["one", "One."], "three")
    assert max(map(len, texts)) < 10
