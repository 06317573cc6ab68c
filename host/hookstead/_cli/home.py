"""What a command opens in the user's home: config, plugins, the journal, the daemon, a host."""

import contextlib
import functools
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Self

from hookstead_launcher.starting import DaemonError, running_daemon, start_daemon

from .._authoring.clients import ClientAdapter
from .._plugins.cache import PluginCache
from .._plugins.config import Config, Options, default_home, own_layers
from .._plugins.loading import Loader
from .._plugins.plugin_set import PluginSet
from .._runtime.host import Host
from .._stores.store import Store, open_database
from .._values.entry_events import events_of
from .._values.errors import HooksteadError, InvalidError, StoreError
from .._values.events import Event
from .console import Console


def own_options() -> Options:
    """Return what the system's and the user's config say, without any project's."""
    return Config(own_layers(default_home())).options


@contextlib.asynccontextmanager
async def plugins_here(only: str | None = None) -> AsyncIterator[PluginSet]:
    """Load this folder's plugins: all of each, or just one registration hook."""
    async with contextlib.aclosing(PluginCache(Loader(home=default_home()))) as cache:
        yield await cache.load_once(str(Path.cwd()), only)


async def installed_clients() -> Mapping[str, ClientAdapter]:
    """A broken config is left out: it must not keep anyone from uninstalling a hook."""
    loader = Loader(home=default_home())
    try:
        own_options()
    except InvalidError:
        loader = Loader(home=default_home(), levels=())
    async with contextlib.aclosing(PluginCache(loader)) as cache:
        return await cache.clients()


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


async def index_calls(store: Store, console: Console) -> None:
    """Bring the index of calls up to date. If that fails, an index that is behind will do."""
    try:
        await store.calls.catch_up(functools.partial(console.progress, "entries indexed"))
    except StoreError as error:
        if not await store.calls.has_index():
            raise
        console.warn(f"The newest calls may be missing. {error}")


async def stored_events(store: Store, thread: str) -> AsyncIterator[Event]:
    """Yield a thread's events, then those of its sub-agents."""
    for member in sorted(await store.family(thread), key=lambda each: each.created):
        async for record in store.records(thread=member.id):
            for event in events_of(record.thread, record.time, record.entry):
                yield event


def ensure_daemon() -> dict[str, Any]:
    """Return the `pid`, `url` and `token` of this home's daemon, which is started if need be."""
    home = default_home()
    try:
        start_daemon(str(home)).close()
    except (DaemonError, TimeoutError) as error:
        raise HooksteadError(
            f"There is no daemon: {str(error) or 'it did not start in time.'}"
        ) from None
    for _ in range(200):
        if daemon := running_daemon(home):
            return daemon
        time.sleep(0.02)
    raise HooksteadError(f"The daemon has stopped again. See {home / 'daemon.log'}.")


class CommandHost(Host):
    """A command is short-lived, so it takes up no turns or effects but those it is asked to."""

    async def __aenter__(self) -> Self:
        await self._start()
        return self
