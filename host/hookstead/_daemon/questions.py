"""Closing the questions whose client went away with an earlier daemon."""

import asyncio
import contextlib
import time

from .._plugins.cache import PluginCache
from .._runtime.approvals import close_unanswered
from .._runtime.threads import Threads
from .._stores.store import Store
from .._values.errors import HooksteadError

_MARGIN = 1.0
"""A caller that still waits closes its own question first."""


async def expire_questions(store: Store, plugins: PluginCache, threads: Threads) -> None:
    """Close each client's question that is stored now, once its time is up."""
    host, due = await plugins.get(None), []
    for approval in await store.approvals(with_expired=True):
        thread = await store.thread(approval.thread)
        if approval.expires is not None:
            due.append((approval.expires, approval))
        elif thread and thread.runtime in host.clients:  # Format 1 has no `expires`.
            due.append((thread.updated + host.options.daemon.ask_timeout, approval))

    for expires, approval in sorted(due, key=lambda pair: pair[0]):
        await asyncio.sleep(expires + _MARGIN - time.time())
        with contextlib.suppress(HooksteadError):
            async with threads.holding(approval.thread) as live:
                if live.state.approvals.get(approval.id) == approval:
                    close_unanswered(live, approval)
