"""Noticing a `pip install`. Python cannot reload packages, so a new process takes over."""

import asyncio
import contextlib
import os
import sys
import time
from collections.abc import Awaitable, Callable
from pathlib import Path

from ..._plugins.saving import Fingerprint, fingerprint
from ..._runtime.driver import Driver
from ..._runtime.tasks import Tasks

_RECORDS = (".dist-info", ".egg-info", ".pth")
_INSTALL_NANOSECONDS = 300 * 10**9


def _is_mid_install(installed: set[tuple[str, Fingerprint]]) -> bool:
    """During an upgrade pip sets the old package aside as `~ame`, and a guard would be missing."""
    fresh = time.time_ns() - _INSTALL_NANOSECONDS
    return any("/~" in path and value and value[0] > fresh for path, value in installed)


class Packages:
    """The packages that are installed, watched through their folders' fingerprints."""

    def __init__(self) -> None:
        self._folders = [folder for folder in sys.path if os.path.isdir(folder)]  # noqa: PTH112
        self._installed = self._look()

    def _look(self) -> set[tuple[str, Fingerprint]]:
        """Return what is installed, and note what to watch for its next change."""
        self.watched = {folder: fingerprint(folder) for folder in self._folders}
        found = set()
        for folder in self._folders:
            with contextlib.suppress(OSError), os.scandir(folder) as items:
                found |= {(i.path, fingerprint(i.path)) for i in items if i.name.endswith(_RECORDS)}
        # An installer fills a package's record after it has made the folder, and RECORD comes last.
        for path, value in found:
            if path.endswith(".dist-info") and fingerprint(f"{path}/RECORD") is None:
                self.watched[path] = value
        return found

    def have_changed(self, *, or_watched_file: bool) -> bool:
        """Say, once, that an install has ended. Or that any watched file has changed."""
        if all(fingerprint(path) == value for path, value in self.watched.items()):
            return False
        installed = self._look()
        if (installed == self._installed and not or_watched_file) or _is_mid_install(installed):
            return False
        self._installed = installed
        return True


class Upgrades:
    """Hands the daemon over when the packages change. `hand_over` returns why it could not."""

    def __init__(
        self,
        packages: Packages,
        home: Path,
        tasks: Tasks,
        driver: Driver,
        hand_over: Callable[[], Awaitable[str | None]],
    ) -> None:
        self._packages, self._config = packages, str(home / "config.toml")
        self._tasks, self._driver, self._hand_over = tasks, driver, hand_over
        self._attempt: asyncio.Task[None] | None = None
        self._is_replaced = False
        self.problem: str | None = None

    def check(self) -> None:
        """Begin a handover if the packages have changed."""
        is_busy = self._attempt or self._driver.draining
        if not is_busy and self._packages.have_changed(or_watched_file=bool(self.problem)):
            self._attempt = self._tasks.spawn(self._upgrade())

    async def has_handed_over(self) -> bool:
        """Check, and wait for the outcome of a handover that is under way."""
        self.check()
        if self._attempt:
            await asyncio.wait([self._attempt])
        return self._is_replaced

    async def _upgrade(self) -> None:
        self._tasks.log.info("the installed packages have changed; starting a new process")
        before = fingerprint(self._config)
        try:
            reason = await self._hand_over()
        finally:
            self._attempt = None
        self._is_replaced = reason is None
        self.problem = reason and f"{reason} The daemon goes on with the packages that it had."
        if self.problem:
            self._packages.watched[self._config] = before  # A fix to config may be enough.
            self._tasks.log.error(self.problem)
