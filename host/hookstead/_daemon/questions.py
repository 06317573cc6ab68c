"""Closing the questions whose client went away with an earlier daemon."""

import asyncio
import contextlib
import time

from .._plugins.cache import PluginCache
from .._runtime.approvals import close_unanswered
from .._runtime.threads import Threads
from .._stores.store import DEADLINE, Store
from .._values.errors import HooksteadError

_MARGIN = 1.0
"""A caller that still waits closes its own question first."""


async def expire_questions(store: Store, plugins: PluginCache, threads: Threads) -> None:
    """Close each client's question that is stored now, once its time is up."""
    host, deadlines = await plugins.get(None), await store.get_records(DEADLINE)
    approvals = {each.id: each for each in await store.approvals(with_expired=True)}
    due = dict(deadlines)
    for id in approvals.keys() - due.keys():  # An earlier version has stored no deadline.
        thread = await store.thread(approvals[id].thread)
        if thread and thread.runtime in host.clients:
            due[id] = thread.updated + host.options.daemon.ask_timeout

    for id in sorted(due, key=due.__getitem__):
        await asyncio.sleep(due[id] + _MARGIN - time.time())
        if (await store.get_records(DEADLINE)).get(id) != deadlines.get(id):
            continue  # Its client has come back, and waits afresh.
        if approval := approvals.get(id):
            with contextlib.suppress(HooksteadError):
                async with threads.holding(approval.thread) as live:
                    if id in live.state.approvals:
                        close_unanswered(live, approval)
        await store.delete_record(DEADLINE, id)
