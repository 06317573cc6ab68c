"""The journal, for a command that loads no plugin."""

import contextlib
import functools
from collections.abc import AsyncIterator

from .._plugins.config import Config, Options, default_home, own_layers
from .._stores.store import Store, open_database
from .._values.entry_events import events_of
from .._values.events import Event
from .console import Console


def own_options() -> Options:
    """Return what the system's and the user's config say, without any project's."""
    return Config(own_layers(default_home())).options


@contextlib.asynccontextmanager
async def open_store(*, create: bool = True) -> AsyncIterator[Store]:
    """Open the journal alone, with no plugin loaded."""
    home = default_home()
    location = own_options().store
    if not (create or location or (home / "journal.db").exists()):
        location = ":memory:"
    store = await Store.open(open_database(location, home))
    try:
        yield store
    finally:
        await store.close()


async def index_calls(store: Store, console: Console) -> bool:
    """Bring the index of calls up to date. If it stays behind, warn and return false."""
    from .._stores.call_log import CallLog

    if error := await CallLog(store).catch_up(
        functools.partial(console.progress, "entries indexed")
    ):
        console.warn(f"The newest calls may be missing. {error}")
    return error is None


async def stored_events(store: Store, thread: str) -> AsyncIterator[Event]:
    """Yield a thread's events, then those of its sub-agents."""
    for member in sorted(await store.family(thread), key=lambda each: each.created):
        async for record in store.records(thread=member.id):
            for event in events_of(record.thread, record.time, record.entry):
                yield event
