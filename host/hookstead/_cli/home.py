"""What a command opens in the user's home: plugins, the daemon, a host."""

import contextlib
import time
from collections.abc import AsyncIterator, Mapping
from pathlib import Path
from typing import Any, Self

from hookstead_launcher.starting import DaemonError, running_daemon, start_daemon

from .._authoring.clients import ClientAdapter
from .._plugins.cache import PluginCache
from .._plugins.config import default_home
from .._plugins.loading import Loader
from .._plugins.plugin_set import PluginSet
from .._runtime.host import Host
from .._values.errors import HooksteadError, InvalidError
from .journal import own_options


@contextlib.asynccontextmanager
async def plugins_here(only: str | None = None) -> AsyncIterator[PluginSet]:
    """Load this folder's plugins: all of each, or just one registration hook."""
    async with contextlib.aclosing(PluginCache(Loader(home=default_home()))) as cache:
        yield await cache.load_once(str(Path.cwd()), only)


async def load_adapters() -> Mapping[str, ClientAdapter]:
    """Return the client adapters. A broken config is ignored, so that `uninstall` still works."""
    loader = Loader(home=default_home())
    try:
        own_options()
    except InvalidError:
        loader = Loader(home=default_home(), levels=())
    async with contextlib.aclosing(PluginCache(loader)) as cache:
        return await cache.clients()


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
    """The host of a short-lived command. It resumes no turn or effect unless it is asked to."""

    async def __aenter__(self) -> Self:
        await self._start()
        return self
