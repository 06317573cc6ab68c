"""What this home's daemon says of itself and of this folder. Asking never starts one."""

import asyncio
import contextlib
import os
import sys
from pathlib import Path

from attrs import evolve, frozen

from hookstead_launcher.starting import running_daemon

from .._plugins.config import default_home
from .._values.api import DaemonStatus, PluginInfo
from .._values.errors import HooksteadError, InvalidError

_ANSWER_SECONDS = 8


@frozen(kw_only=True)
class DaemonView:
    url: str
    status: DaemonStatus
    plugins: list[PluginInfo] | None
    """Those in force in this folder. `None` if the daemon cannot say."""

    @property
    def caveat(self) -> str | None:
        """Says why the daemon's plugins may differ from those that this command would load."""
        theirs = self.status.environment
        if not theirs:
            return (
                "The daemon is of an earlier version, and cannot say what it enforces in this "
                "folder. After `hookstead stop`, the next hook starts a new one."
            )
        if os.path.realpath(theirs) != os.path.realpath(sys.prefix):
            return (
                f"The daemon runs from another Python environment, {theirs}, with the packages "
                f"that are installed there. This command runs from {sys.prefix}."
            )
        return None


async def ask_daemon() -> DaemonView | None:
    """Return `None` if no daemon runs. Raise if one runs, but does not answer."""
    daemon = running_daemon(default_home())
    if daemon is None:
        return None
    try:
        async with asyncio.timeout(_ANSWER_SECONDS):
            return await _ask(daemon["url"])
    except TimeoutError:
        raise HooksteadError(
            f"The daemon, process {daemon['pid']}, did not answer in {_ANSWER_SECONDS} s. If that "
            "lasts, run `hookstead stop`; the next hook starts a new one."
        ) from None


async def _ask(url: str) -> DaemonView:
    from ..client import Client

    cwd = None
    with contextlib.suppress(FileNotFoundError):  # This folder may have been deleted.
        cwd = str(Path.cwd())

    async with Client(url) as client:
        try:
            status = await client.status(cwd)
            # A daemon that names no environment is too old to know `cwd`, and would ignore it.
            plugins = await client.plugins(cwd) if status.environment else None
        except InvalidError as error:  # It cannot load this folder's project.
            status, plugins = await client.status(), None
            status = evolve(status, problems=(*status.problems, str(error)))
    return DaemonView(url=url, status=status, plugins=plugins)
