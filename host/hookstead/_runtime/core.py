"""The parts of a running host, put together, started and closed."""

import asyncio
import contextlib
import functools
import getpass
from collections.abc import Awaitable, Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any

from .._authoring.agents import Agent
from .._hooks.dispatch import Meter
from .._hooks.workers import Workers
from .._plugins.cache import PluginCache
from .._plugins.loading import Loader
from .._stores.store import Store, open_database
from .._values.calls import Approval
from .._values.entries import OWN_RUNTIME
from .._values.errors import HooksteadError
from .._values.ids import parent_of
from .._values.models import Model
from .agents import Agents
from .bus import Bus
from .driver import Driver
from .inbox import InboxWatcher
from .live import LiveThread
from .logs import Log
from .runner import Runner
from .scheduler import EmbeddedScheduler, Scheduler
from .threads import Threads
from .turns import Turns

Approver = Callable[[Approval], Awaitable[bool | None]]

_CLOSING_SECONDS = 5.0


class HostRuntime:
    store: Store

    def __init__(
        self,
        *,
        home: Path,
        agents: Sequence[Agent] = (),
        plugins: Mapping[str, object] | None = None,
        config: Mapping[str, Any] | None = None,
        discover: bool = True,
        model: str | Model | None = None,
        approver: Approver | None = None,
        is_dry: bool = False,
        observers: bool = True,
        has_system: bool = True,
    ) -> None:
        self.is_dry = is_dry
        """A dry host runs no tool and no effect, and writes nothing in its home."""
        self.has_observers = observers
        self.home, self.approver = home, approver
        self.loop = asyncio.get_running_loop()
        self.log = Log(self._mask)
        self.workers = Workers()
        loader = Loader(
            home=home,
            log=self.log,
            agents=agents,
            plugins=plugins or {},
            overrides=config,
            discover=discover,
            has_system=has_system,
            remembers=not is_dry,
        )
        self.scopes = PluginCache(loader, self.workers)
        self.threads, self.agents = Threads(self), Agents(home, model)
        self.bus, self.driver, self.turns = Bus(self), Driver(self), Turns(self)
        self.inbox = InboxWatcher(self)
        self.driver.is_passive = is_dry
        self.scheduler: Scheduler = EmbeddedScheduler(self)
        self.meter: Meter | None = None
        self.serves_all = False
        """Whether this host answers for every thread in the journal, as the daemon does."""
        self.closing = False
        self._tasks: set[asyncio.Task[None]] = set()

    async def start(self, store: str | None, cwd: str | None = None) -> None:
        try:
            options = (await self.scopes.plugins(cwd)).options
            self.store = await Store.open(open_database(store or options.store, self.home))
        except BaseException:
            await self._unload()
            raise

    @property
    def user(self) -> str:
        with contextlib.suppress(KeyError, OSError):
            return getpass.getuser()
        return "the user"

    def _mask(self, text: str) -> str:
        for plugins in self.scopes:
            text = plugins.mask(text)
        return text

    def spawn(self, coroutine: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Run something in the background. Its failure is logged, and closing ends it."""

        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            error = None if task.cancelled() else task.exception()
            if isinstance(error, HooksteadError):
                self.log.error(str(error))
            elif error:
                self.log.error("a background task crashed", exc_info=error)

        task = self.loop.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    def runner(self, live: LiveThread, *, strict: bool = False) -> Runner:
        return Runner(live, self.agents.executor(live, strict=strict))

    async def recover(self, agents: Sequence[str] | None = None) -> None:
        """Take up the effects, and the cut-off turns of some agents or of all."""
        for thread, due in await self.store.with_effects():
            self.scheduler.wake_at(thread, due)
        unfinished = (
            "runtime = ? AND (status = 'running' OR (status = 'waiting' AND approvals IS NULL))"
        )
        for row in await self.store.threads(unfinished, OWN_RUNTIME):
            if agents is not None and row.agent not in agents:
                continue
            if row.status == "waiting":  # For a sub-agent, which may have been answered since.
                with contextlib.suppress(HooksteadError):
                    async with self.threads.holding(row.id) as live:
                        self.turns.wake(live)
            elif parent_of(row.id) is None or agents is None:
                self.scheduler.wake(row.id)
        for thread in await self.store.with_inbox():
            found = await self.store.thread(thread)
            if agents is None or (found and found.agent in agents):
                self.scheduler.wake(thread)

    async def close(self) -> None:
        """Turns in flight are left as a crash would leave them, for the next host to resume."""
        await self.threads.quiet()
        lives = list(self.threads)
        self.closing = self.driver.draining = True
        await self.scheduler.close()
        if effects := [live.effects for live in lives if live.effects and not live.effects.done()]:
            await asyncio.wait(effects, timeout=_CLOSING_SECONDS)
        await _cancel(self.driver.tasks)

        for live in lives:
            self.threads.end_session(live, "exit")
        await self.bus.drain(_CLOSING_SECONDS)
        await self.threads.quiet()
        await _cancel(self._tasks)
        try:
            await self.store.close()
        finally:
            await self._unload()

    async def _unload(self) -> None:
        for plugins in self.scopes:
            endings: list[Callable[[], Awaitable[object]]] = [
                m.aclose for m in plugins.models.values()
            ]
            endings += [
                functools.partial(self.workers.submit, plugin.unload)
                for plugin in plugins.plugins
                if plugin.unload
            ]
            for end in endings:
                try:
                    await asyncio.wait_for(end(), _CLOSING_SECONDS * 2)
                except Exception as error:
                    self.log.warning("a plugin did not close cleanly", exc_info=error)
        self.workers.close()


async def _cancel(tasks: set[asyncio.Task[None]]) -> None:
    if tasks:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks, timeout=_CLOSING_SECONDS)
