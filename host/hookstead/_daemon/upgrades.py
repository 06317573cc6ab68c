"""Noticing a `pip install`. Python cannot reload packages, so a new process takes over."""

import asyncio
import contextlib
import os
import sys
from collections.abc import Awaitable, Callable

from .._hooks.loading import stamp
from .._runtime.core import Runtime


class Upgrades:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._folders = [folder for folder in sys.path if os.path.isdir(folder)]  # noqa: PTH112
        self._stamps = [*map(stamp, self._folders)]
        self._installed = self._look()
        self._attempt: asyncio.Task[None] | None = None
        self.hand_over: Callable[[], Awaitable[str | None]] | None = None
        """Starts the successor. Returns why it could not, or `None`."""
        self.problem: str | None = None

    def _look(self) -> set[object]:
        found: set[object] = set()
        for folder in self._folders:
            with contextlib.suppress(OSError), os.scandir(folder) as items:
                names = (".dist-info", ".egg-info", ".pth")
                found |= {
                    (item.path, stamp(item.path)) for item in items if item.name.endswith(names)
                }
        return found

    def check(self) -> asyncio.Task[None] | None:
        """Begin a handover if the packages have changed. Return the attempt that is under way."""
        if self._attempt and not self._attempt.done():
            return self._attempt
        stamps = [*map(stamp, self._folders)]
        if stamps == self._stamps or self._runtime.driver.draining:
            return None
        installed, self._stamps = self._look(), stamps
        if installed == self._installed:
            return None
        self._installed = installed
        self._attempt = self._runtime.spawn(self._upgrade())
        return self._attempt

    async def _upgrade(self) -> None:
        self._runtime.log.info("the installed packages have changed; starting a new process")
        reason = await self.hand_over() if self.hand_over else None
        self.problem = reason and f"{reason} The daemon goes on with the packages that it had."
        if self.problem:
            self._runtime.log.error(self.problem)
