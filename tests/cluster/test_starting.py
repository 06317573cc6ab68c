"""A node's start: on an empty database, and on servers that it cannot use."""

import asyncio

import pytest

from support.daemon import command
from support.servers import PASSWORD, free_port, query
from support.turns import hosting


def refusal(cluster, store=None, **options):
    """Start a node that must not come up, and return what it says."""
    cluster.config["cluster"] |= options
    env = cluster.env | {"HOOKSTEAD_HOME": str(cluster.home("node", cluster.config))}
    env["HOOKSTEAD_STORE"] = cluster.store if store is None else store
    done = command("serve", "--port", "0", env=env)
    said = done.stdout + done.stderr
    assert done.returncode != 0
    assert "Traceback" not in said
    assert PASSWORD not in said
    return said


def test_nodes_that_start_together_migrate_an_empty_database_once(cluster):
    here, there = cluster.start(2)
    assert len(query(cluster.store, "SELECT * FROM hookstead_format")) == 1
    assert there.run(here.new_thread(), "record a")["status"] == "completed"


async def test_so_do_hosts_that_reach_it_within_a_moment(postgresql):
    store = postgresql.new_database()

    async def visit(number):
        async with hosting(store=store) as host:
            await host.create_thread("default", id=f"t{number}")

    await asyncio.gather(*map(visit, range(8)))
    assert len(query(store, "SELECT * FROM hookstead_format")) == 1
    assert len(query(store, "SELECT * FROM threads")) == 8


def test_a_newer_schema_is_refused_and_left_untouched(cluster):
    query(cluster.store, "CREATE TABLE hookstead_format AS SELECT 999 AS version")
    said = refusal(cluster)
    assert "format 999" in said
    assert "Upgrade hookstead" in said
    tables = query(cluster.store, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert tables == [("hookstead_format",)]


@pytest.mark.parametrize("wrong", ["wrong-zebra", "wrong%20zebra"])
def test_a_wrong_password_is_named_and_not_shown(cluster, wrong):
    said = refusal(cluster, cluster.store.replace(PASSWORD, wrong))
    assert "password authentication failed" in said
    assert "zebra" not in said


def test_a_password_that_breaks_the_url_is_not_shown(cluster):
    said = refusal(cluster, cluster.store.replace(PASSWORD, "wrong%zebra"))
    assert "percent-encoded" in said
    assert "zebra" not in said


def test_an_unreachable_database_is_named(cluster, postgresql):
    port = free_port()
    said = refusal(cluster, cluster.store.replace(f":{postgresql.port}/", f":{port}/"))
    assert f"Cannot use PostgreSQL at 127.0.0.1:{port}" in said


def test_a_missing_database_is_named(cluster, postgresql):
    assert 'database "absent" does not exist' in refusal(cluster, postgresql.url("absent"))


@pytest.mark.parametrize("user", ["", f"user:{PASSWORD}@"], ids=["plain", "with a password"])
def test_an_unreachable_engine_is_named(cluster, user):
    address = f"127.0.0.1:{free_port()}"
    assert f"Cannot use Temporal at {address}" in refusal(cluster, temporal=user + address)


def test_an_api_key_is_never_sent_without_tls(cluster):
    cluster.env["HOOKSTEAD_TEMPORAL_API_KEY"] = PASSWORD
    assert "no connection over TLS" in refusal(cluster)


def test_an_empty_api_key_is_none(cluster):
    cluster.env["HOOKSTEAD_TEMPORAL_API_KEY"] = ""
    (node,) = cluster.start()
    assert node.run(node.new_thread(), "record a")["status"] == "completed"


def test_an_unknown_namespace_is_named(cluster):
    assert "absent is not found" in refusal(cluster, namespace="absent")


def test_a_cluster_on_sqlite_is_told_what_it_needs(cluster):
    assert "postgresql://" in refusal(cluster, "")
