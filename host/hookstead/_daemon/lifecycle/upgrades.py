"""Noticing a `pip install`. Python cannot reload packages, so a new process takes over."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Awaitable, Callable

from ..._plugins.loading import Fingerprint, fingerprint
from ..._runtime.core import HostRuntime

_RECORDS = (".dist-info", ".egg-info", ".pth")
_INSTALL_NANOSECONDS = 300 * 10**9


def _is_mid_install(installed: set[tuple[str, Fingerprint]]) -> bool:
    """During an upgrade pip sets the old package aside as `~ame`, and a guard would be missing."""
    fresh = time.time_ns() - _INSTALL_NANOSECONDS
    return any("/~" in path and value and value[0] > fresh for path, value in installed)


class Upgrades:
    def __init__(self, runtime: HostRuntime) -> None:
        self._runtime = runtime
        self._folders = [folder for folder in sys.path if os.path.isdir(folder)]  # noqa: PTH112
        self._installed = self._look()
        self._attempt: asyncio.Task[None] | None = None
        self._is_replaced = False
        self.hand_over: Callable[[], Awaitable[str | None]] | None = None
        """Starts the successor. Returns why it could not, or `None`."""
        self.problem: str | None = None

    def _look(self) -> set[tuple[str, Fingerprint]]:
        """Return what is installed, and note what to watch for its next change."""
        self._watched = {folder: fingerprint(folder) for folder in self._folders}
        found = set()
        for folder in self._folders:
            with contextlib.suppress(OSError), os.scandir(folder) as items:
                found |= {(i.path, fingerprint(i.path)) for i in items if i.name.endswith(_RECORDS)}
        # An installer fills a package's record after it has made the folder, and RECORD comes last.
        for path, value in found:
            if path.endswith(".dist-info") and fingerprint(f"{path}/RECORD") is None:
                self._watched[path] = value
        return found

    def check(self) -> None:
        """Begin a handover if the packages have changed."""
        if self._attempt or self._runtime.driver.draining:
            return
        if all(fingerprint(path) == value for path, value in self._watched.items()):
            return
        installed = self._look()
        if (installed != self._installed or self.problem) and not _is_mid_install(installed):
            self._installed = installed
            self._attempt = self._runtime.spawn(self._upgrade())

    async def has_handed_over(self) -> bool:
        """Check, and wait for the outcome of a handover that is under way."""
        self.check()
        if self._attempt:
            await asyncio.wait([self._attempt])
        return self._is_replaced

    async def _upgrade(self) -> None:
        self._runtime.log.info("the installed packages have changed; starting a new process")
        config = str(self._runtime.home / "config.toml")
        before = fingerprint(config)
        try:
            reason = await self.hand_over() if self.hand_over else "It is still starting."
        finally:
            self._attempt = None
        self._is_replaced = reason is None
        self.problem = reason and f"{reason} The daemon goes on with the packages that it had."
        if self.problem:
            self._watched[config] = before  # Mending that may be what it takes.
            self._runtime.log.error(self.problem)
