"""Ending what a plugin set has started, after a reload or as the host closes."""

import asyncio
import contextlib
import functools
import gc
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable
from types import ModuleType

from .._hooks.workers import Workers
from .._values.convert import forget_types
from .._values.logger import Logger
from .._values.models import Model
from .plugin_set import PluginSet

_SECONDS = 10.0


class Unloader:
    """Keeps only what it needs to end a set, so that the rest of the set can be freed."""

    def __init__(self, workers: Workers, log: Logger) -> None:
        self._workers, self._log = workers, log
        self._shared: dict[tuple[str, str], list[Callable[[], object]]] = {}
        self._loads: Counter[tuple[str, str]] = Counter()
        self._pending: list[Callable[[], Awaitable[None]]] = []

    def prepare(self, plugins: PluginSet) -> Callable[[], Awaitable[None]]:
        """Return a function that ends a set. If it is not awaited, `aclose` does that.

        A package's module also serves the set that comes next, so it is unloaded only at the close.
        """
        own: list[Callable[[], object]] = []
        for plugin in plugins.plugins:
            if plugin.unloads and plugin.is_package and isinstance(plugin.module, ModuleType):
                self._shared[plugin.name, plugin.revision] = plugin.unloads
                self._loads[plugin.name, plugin.revision] += 1
            else:
                own += plugin.unloads
        models = plugins.models

        async def end() -> None:
            self._pending.remove(end)
            await self._end(models.values(), own)

        self._pending.append(end)
        return end

    async def aclose(self) -> None:
        while self._pending:
            await self._pending[0]()
        await self._end((), [each for key in self._loads.elements() for each in self._shared[key]])

    async def _end(self, models: Iterable[Model], unloads: Iterable[Callable[[], object]]) -> None:
        endings: list[Callable[[], Awaitable[object]]] = [model.aclose for model in models]
        endings += [functools.partial(self._workers.submit, unload) for unload in unloads]
        for end in endings:
            try:
                await asyncio.wait_for(end(), _SECONDS)
            except Exception as error:
                self._log.warning("a plugin did not close cleanly", exc_info=error)


def free_memory() -> None:
    """A module is a reference cycle, and may hold much that the collector does not count."""
    import ctypes

    forget_types()
    gc.collect()
    with contextlib.suppress(AttributeError):  # glibc keeps what each loading thread has freed.
        ctypes.CDLL(None).malloc_trim(0)
