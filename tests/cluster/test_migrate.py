"""`hookstead migrate`: from one daemon's SQLite journal to PostgreSQL."""

import contextlib
import sqlite3
import subprocess

import psycopg
import pytest

from support.daemon import HOOKSTEAD, command, eventually
from support.deployment import Deployment
from support.images import image, png, shown
from support.models import Script
from support.servers import PASSWORD, query
from support.turns import hosting

ENTRIES = "SELECT cursor, thread, seq, time, kind, shown, body FROM entries ORDER BY cursor"


@pytest.fixture
async def source(home):
    """The entries of a journal that takes several commits to copy."""
    async with hosting(store=str(home / "journal.db")) as host:
        thread = await host.create_thread("default")
        await thread.inject_message("user", "100% of ? 'quoted' \\ \0 😀")
    with contextlib.closing(sqlite3.connect(home / "journal.db")) as journal, journal:
        again = "SELECT thread, ?, time, kind, shown, body FROM entries WHERE seq = 2"
        journal.executemany(
            f"INSERT INTO entries (thread, seq, time, kind, shown, body) {again} AND thread = 1",
            [(seq,) for seq in range(3, 5001)],
        )
        journal.execute("UPDATE threads SET head = 5000, messages = 4999")
        return journal.execute(ENTRIES).fetchall()


def test_a_cluster_goes_on_where_the_one_daemon_stopped(cluster):
    with Deployment(cluster.folder) as single:
        (node,) = single.start()
        env = {"HOOKSTEAD_HOME": str(node.home)}
        token = command("tokens", "create", "reviewer", "--scope", "approve", env=env).stdout
        thread = node.new_thread()
        node.run(thread, "record a")
        turn = node.send(thread, "record risky")
        approval = node.approval(thread)
        effect = node.post(
            f"/threads/{thread}/effects", name="record", args={"entry": "b"}, delayMs=3_600_000
        )
        before = node.events(thread)
        assert "hookstead stop" in command("migrate", cluster.store, env=env).stderr

    done = command("migrate", cluster.store, env=env)
    assert "Copied and verified 1 thread" in done.stdout, done.stderr
    (node,) = cluster.start()
    assert node.events(thread) == before
    assert [each["id"] for each in node.get(f"/threads/{thread}/effects")] == [effect["id"]]
    headers = {"Authorization": f"Bearer {token.strip()}"}
    answer = node.http.post(
        f"/approvals/{approval['id']}", json={"approved": True}, headers=headers
    )
    answer.raise_for_status()
    assert node.ending(thread, turn)["status"] == "completed"
    assert node.run(node.new_thread(), "record c")["status"] == "completed"
    assert [entry for entry, _ in cluster.ledger()] == ["a", "risky", "c"]


def test_a_copy_that_is_killed_goes_on_and_is_verified(source, home, postgresql):
    url, original = postgresql.new_database(), (home / "journal.db").read_bytes()
    command("tokens", env={"HOOKSTEAD_STORE": url})  # This makes the tables.
    with psycopg.connect(url) as obstacle:
        # The copy has to wait at this row, for as long as its fate is open.
        obstacle.execute("INSERT INTO entries VALUES (2500, 0, 0, 0, '', 0, '')")
        with subprocess.Popen([*HOOKSTEAD, "migrate", url], stderr=subprocess.DEVNULL) as copying:
            try:
                eventually(lambda: query(url, "SELECT 1 FROM pg_locks WHERE NOT granted"))
            finally:
                copying.kill()
        obstacle.rollback()
    assert 0 < len(query(url, ENTRIES)) < 2500

    done = command("migrate", url)
    assert "Copied and verified 1 thread" in done.stdout, done.stderr
    assert "5,000 of 5,000" in done.stderr
    assert PASSWORD not in done.stdout + done.stderr
    assert query(url, ENTRIES) == source
    assert (home / "journal.db").read_bytes() == original


def test_a_copy_that_differs_is_found_out(source, postgresql):
    url = postgresql.new_database()
    command("tokens", env={"HOOKSTEAD_STORE": url})
    query(url, "ALTER TABLE entries ALTER time TYPE real")  # This rounds what it is given.
    done = command("migrate", url)
    assert done.returncode != 0
    assert "The copy of entries differs" in done.stderr


async def test_images_are_copied(home, postgresql):
    url, script = postgresql.new_database(), Script("Seen.", "Still.")
    async with hosting(store=str(home / "journal.db"), model=script) as host:
        await host.run("default", "Look.", thread="t", images=[image()])
    for _ in range(2):
        done = command("migrate", url)
        assert done.returncode == 0, done.stderr

    async with hosting(store=url, model=script) as host:
        await host.run("default", "And?", thread="t")
        await host.delete_thread("t")
    assert shown(script.requests[-1]) == [("user", png())]
    assert query(url, "SELECT 1 FROM images") == []


async def test_a_database_with_another_journal_is_left_alone(source, postgresql):
    url = postgresql.new_database()
    async with hosting(store=url) as host:
        await host.create_thread("default")
    before, done = query(url, ENTRIES), command("migrate", url)
    assert done.returncode != 0
    assert "Migrate to an empty database" in done.stderr
    assert query(url, ENTRIES) == before


def test_a_wrong_password_is_named_and_not_shown(source, postgresql):
    done = command("migrate", postgresql.url("postgres").replace(PASSWORD, "wrong-zebra"))
    assert "password authentication failed" in done.stderr
    assert "zebra" not in done.stderr
    assert "Traceback" not in done.stderr
