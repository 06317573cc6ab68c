"""A long or crowded thread should cost what a short one does. All of these are on SQLite."""

import asyncio
import contextlib
import os
import sqlite3
import time
from functools import partial
from unittest import mock

from hookstead import Host, hookimpl, tool

from .figures import Figure, Row, at_most, within
from .ours import opened
from .processes import IDLE_SECONDS, context_switches, switches_since

_AT_ONCE = 200
"""Writes that are made together, to share a commit."""


def rows(run):
    for measure in (appends, newest_page, pending_effects, rereading):
        yield from asyncio.run(measure(run))


def bytes_in(database):
    with contextlib.closing(sqlite3.connect(database)) as connection:
        query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        return connection.execute(query).fetchone()[0]


async def appends(run):
    database, last, window = run.folder() / "journal.db", run.size(1000), 50
    async with opened(database) as ours:

        async def after(turns):
            """Return the times and the mean bytes of the turns that come next."""
            await ours.sample(turns=turns)
            before = bytes_in(database)
            times = Figure([await ours.checked_turn() for _ in range(window)], "ms")
            size = Figure([(bytes_in(database) - before) / window / 1000], "kB")
            return times, size

        early_turn, early_size = await after(10)
        late_turn, late_size = await after(last)
        late = await ours.host.thread(ours.thread)
        await ours.sample(turns=10)
        early = await ours.host.thread(ours.thread)
        samples = await run.time_async(
            {thread: partial(thread.inject_message, "user", "A note.") for thread in (early, late)},
            rounds=100,
        )

    short, long = (Figure(samples[thread], "ms") for thread in (early, late))
    return [
        within(f"a durable append after {last:,} turns", long, 1.5, short, "one after 10"),
        within(f"stored by a turn after {last:,} turns", late_size, 1.1, early_size, "after 10"),
        Row("the whole turn after 10 turns", early_turn),
        Row(f"the whole turn after {last:,} turns, all sent to the model", late_turn),
    ]


async def repeat(write, times):
    for done in range(0, times, _AT_ONCE):
        await asyncio.gather(*(write() for _ in range(min(_AT_ONCE, times - done))))


async def newest_page(run):
    sizes = 100, run.size(100_000)
    async with Host(home=run.folder(), discover=False) as host:
        pages = {}
        for size in sizes:
            thread = await host.create_thread()
            await repeat(partial(thread.inject_message, "user", "A note of a usual length."), size)
            page = await thread.get_messages()
            assert (len(page.messages), page.total) == (100, size)
            pages[size] = thread.get_messages
        samples = await run.time_async(pages, rounds=100)

    short, long = (Figure(samples[size], "ms") for size in sizes)
    return [within(f"the newest page of {sizes[1]:,} messages", long, 2, short, "that of 100")]


@tool
async def remind() -> None:
    """Do nothing, later."""


class Reminders:
    @hookimpl
    def register_effects(self):
        return [remind]


async def pending_effects(run):
    count, pid = run.size(100), os.getpid()
    async with Host(plugins={"reminders": Reminders()}, home=run.folder(), discover=False) as host:
        for _ in range(count):
            thread = await host.create_thread()
            await repeat(partial(thread.schedule_effect, "remind", delay_ms=3_600_000), 100)
            assert len(await thread.list_effects()) == 100
        await asyncio.sleep(1)

        before, started = context_switches(pid), time.process_time()
        await asyncio.sleep(IDLE_SECONDS)
        switches, busy = switches_since(before, pid), time.process_time() - started

    measure = f"{IDLE_SECONDS} s idle with {count * 100:,} pending effects"
    return [
        at_most(f"{measure}: context switches", switches, 4),  # This sleep is one of them.
        at_most(f"{measure}: processor time", Figure([busy * 1000], "ms"), 5),
    ]


async def rereading(run):
    """Count the rows that SQLite hands over, and the messages that are not the same objects."""
    rows_read, connect = [], sqlite3.connect

    def counting_connect(*args, **kwargs):
        connection = connect(*args, **kwargs)
        connection.row_factory = lambda _, row: rows_read.append(None) or row
        return connection

    with mock.patch("sqlite3.connect", counting_connect):
        async with opened(run.folder() / "journal.db") as ours:
            await ours.long_thread(100)
            earlier = ours.model.messages
            assert rows_read, "The rows are not being counted."
            rows_read.clear()
            await ours.checked_turn()
            read, later = len(rows_read), ours.model.messages

    rebuilt = sum(old is not new for old, new in zip(earlier, later, strict=False))
    measure = "a turn of five steps after 1,000 messages"
    return [
        at_most(f"{measure}: rows read", Figure([read]), 20),
        at_most(f"{measure}: old messages built again", Figure([rebuilt]), 0),
    ]
