"""The journal behind PgBouncer."""

import contextlib
import threading

import psycopg
import pytest

from hookstead import HooksteadError
from support.deployment import Deployment
from support.servers import PASSWORD, PgBouncer, query
from support.turns import hosting

REFUSAL = "pooler in transaction or statement mode.*`pool_mode = session`"


async def open_journal(store):
    async with hosting(store=store) as host:
        await host.create_thread("default")


def fill_pool(store, size):
    with contextlib.ExitStack() as stack:
        for _ in range(size):
            stack.enter_context(psycopg.connect(store)).execute("SELECT 1")


@contextlib.contextmanager
def traffic(store, clients):
    done = threading.Event()

    def keep_asking():
        with psycopg.connect(store, autocommit=True, prepare_threshold=None) as connection:
            while not done.is_set():
                connection.execute("SELECT pg_sleep(0.002)")

    threads = [threading.Thread(target=keep_asking) for _ in range(clients)]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        done.set()
        for thread in threads:
            thread.join()


@pytest.mark.parametrize(
    ("settings", "idle"),
    [
        ({}, 0),
        ({}, 3),
        ({"default_pool_size": 1}, 1),
        ({"server_round_robin": 1}, 2),
        ({"server_round_robin": 1}, 3),
        ({"server_reset_query_always": 1}, 2),
        ({"pool_mode": "statement"}, 0),
    ],
    ids=str,
)
async def test_a_shared_session_is_refused_and_left_as_it_was(postgresql, settings, idle):
    with PgBouncer(postgresql, **{"pool_mode": "transaction", **settings}) as pooler:
        store = pooler.new_database()
        fill_pool(store, idle)

        with pytest.raises(HooksteadError, match=REFUSAL) as refusal:
            await open_journal(store)

        assert PASSWORD not in str(refusal.value)
        assert query(store, "SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
        assert query(store, "SHOW idle_in_transaction_session_timeout") == [("0",)]


@pytest.mark.parametrize("size", [1, 2, 20])
async def test_so_is_one_in_a_busy_pool(postgresql, size):
    with (
        PgBouncer(postgresql, pool_mode="transaction", default_pool_size=size) as pooler,
        traffic(store := pooler.new_database(), clients=4),
    ):
        for _ in range(5):
            with pytest.raises(HooksteadError, match=REFUSAL):
                await open_journal(store)


async def test_a_pooler_that_restarts_in_transaction_mode_is_refused_each_time(postgresql):
    with PgBouncer(postgresql, pool_mode="session") as pooler:
        async with hosting(store=pooler.new_database()) as host:
            pooler.crash()
            pooler.settings["pool_mode"] = "transaction"
            pooler.start()

            for _ in range(2):
                with pytest.raises(HooksteadError, match=REFUSAL):
                    await host.create_thread("default")


async def test_session_mode_works_with_no_connection_to_spare(postgresql):
    with PgBouncer(postgresql, pool_mode="session", default_pool_size=1) as pooler:
        await open_journal(store := pooler.new_database())

        assert query(store, "SELECT count(*) FROM threads") == [(1,)]


def test_in_session_mode_a_running_thread_stays_with_its_process(tmp_path, postgresql):
    with (
        PgBouncer(postgresql, pool_mode="session") as pooler,
        Deployment(tmp_path, pooler.new_database(), lease=15) as site,
    ):
        here, there = site.start(2)
        thread = here.new_thread()
        here.send(thread, "hold a")
        bystander = site.other_than(site.maker_of("a"))
        queued = bystander.send(thread, "record b")
        site.release("a")

        assert there.ending(thread, queued)["status"] == "completed"
        assert there.results(thread) == ["success", "success"]
