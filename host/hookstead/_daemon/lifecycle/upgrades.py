"""When a new process must take over: Python can neither reload packages nor end a thread."""

import asyncio
import contextlib
import math
import os
import sys
import time
from collections.abc import Awaitable, Callable

from ..._plugins import deciding
from ..._plugins.cache import PluginCache
from ..._plugins.saving import CHANGE_SECONDS, Fingerprint, fingerprint
from ..._runtime.driver import Driver
from ..._runtime.notices import Notices
from ..._runtime.tasks import Tasks
from ..._values.errors import InvalidError
from .environments import Environment, Environments

_INSTALL_SUFFIXES = (".dist-info", ".egg-info", ".pth")
_INSTALL_NANOSECONDS = 300 * 10**9


def _is_mid_install(installed: set[tuple[str, Fingerprint]]) -> bool:
    """During an upgrade pip sets the old package aside as `~ame`, and a guard would be missing."""
    fresh = time.time_ns() - _INSTALL_NANOSECONDS
    return any("/~" in path and value and value[0] > fresh for path, value in installed)


class Packages:
    """The packages that are installed, watched through their folders' fingerprints."""

    def __init__(self) -> None:
        self._folders = [folder for folder in sys.path if os.path.isdir(folder)]  # noqa: PTH112
        self._installed = self._scan()

    def _scan(self) -> set[tuple[str, Fingerprint]]:
        """Return what is installed, and note what to watch for its next change."""
        self.watched = {folder: fingerprint(folder) for folder in self._folders}
        found = set()
        for folder in self._folders:
            with contextlib.suppress(OSError), os.scandir(folder) as items:
                found |= {
                    (i.path, fingerprint(i.path))
                    for i in items
                    if i.name.endswith(_INSTALL_SUFFIXES)
                }
        # An installer fills a package's record after it has made the folder, and RECORD comes last.
        for path, value in found:
            if path.endswith(".dist-info") and fingerprint(f"{path}/RECORD") is None:
                self.watched[path] = value
        return found

    def have_changed(self, *, or_watched_file: bool) -> bool:
        """Return true once for each finished install. With the flag, any watched file counts."""
        if all(fingerprint(path) == value for path, value in self.watched.items()):
            return False
        installed = self._scan()
        if (installed == self._installed and not or_watched_file) or _is_mid_install(installed):
            return False
        self._installed = installed
        return True


class Upgrades:
    """Hands the daemon over to a process of some environment. `hand_over` says why it could not."""

    def __init__(
        self,
        packages: Packages,
        plugins: PluginCache,
        tasks: Tasks,
        driver: Driver,
        notices: Notices,
        hand_over: Callable[[Environment], Awaitable[str | None]],
    ) -> None:
        self._packages, self._plugins, self._environments = packages, plugins, Environments()
        self._tasks, self._driver, self._notices = tasks, driver, notices
        self._hand_over, self._handing_over = hand_over, asyncio.Lock()
        self._attempt: asyncio.Task[None] | None = None
        self._is_replaced = self._has_failed = False
        self._retry_at = math.inf

    def check(self) -> None:
        """Begin a handover if the packages have changed."""
        if self._attempt or self._driver.draining:
            return
        if (
            self._packages.have_changed(or_watched_file=self._has_failed)
            or self._has_set_aside_package_changed()
        ):
            # By then a package that is still missing counts as gone, and a new process can start.
            self._retry_at = time.monotonic() + CHANGE_SECONDS + 1
            self.replace("the installed packages have changed")
        elif self._has_failed and time.monotonic() > self._retry_at:
            self._retry_at = math.inf
            self.replace("an install may have ended")

    @property
    def is_under_way(self) -> bool:
        return self._handing_over.locked()

    def _has_set_aside_package_changed(self) -> bool:
        files = self._plugins.set_aside_files
        changed = {path: now for path in files if (now := fingerprint(path)) != files[path]}
        files.update(changed)
        return bool(changed)

    def replace(self, cause: str) -> None:
        """Begin a handover to a new process of this environment."""
        self._attempt = self._attempt or self._tasks.spawn(self._replace(cause))

    async def has_handed_over(self, caller: Environment | None = None) -> bool:
        """Check, and wait for a handover that is under way.

        If a caller's environment has other plugins, hand over to that one, or raise.
        """
        self.check()
        if self._attempt:
            await asyncio.wait([self._attempt])
        if not caller or self._is_replaced or not self._environments.has_other_plugins(caller):
            return self._is_replaced
        # Shielded, since a caller that gives up must not leave half a handover.
        if reason := await asyncio.shield(self._try_hand_over(caller, "a hook has other plugins")):
            raise InvalidError(
                f"its daemon runs from {sys.prefix}, which has other plugins than {caller.python}. "
                f"{reason}"
            )
        return True

    async def _replace(self, cause: str) -> None:
        config, notes = (
            str(self._plugins.home / name) for name in ("config.toml", deciding.FOLDER)
        )
        before = fingerprint(config)
        try:
            reason = await self._try_hand_over(Environment.own(), cause)
        finally:
            self._attempt = None
        self._has_failed = reason is not None
        problem = reason and f"{reason} The daemon goes on with the packages that it had."
        self._notices.set_problem("packages", problem)
        if problem:  # A fix to config may be enough, or `hookstead plugins forget`.
            self._packages.watched |= {config: before, notes: fingerprint(notes)}

    async def _try_hand_over(self, environment: Environment, cause: str) -> str | None:
        async with self._handing_over:
            if self._is_replaced:
                return None
            if self._driver.draining:
                return "It is stopping. Try again."
            self._tasks.log.info(f"{cause}; starting a new process", python=environment.python)
            reason = await self._hand_over(environment)
            self._is_replaced = reason is None
            return reason
