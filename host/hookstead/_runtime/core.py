"""The parts of a running host, put together, started and closed."""

import asyncio
import contextlib
import enum
from collections.abc import AsyncIterator, Container, Sequence, Set

from .._hooks.hook import Meter
from .._hooks.points import POINTS_THAT_ACT
from .._hooks.workers import Workers
from .._plugins.cache import PluginCache
from .._plugins.loading import Loader
from .._stores.store import Store, open_database
from .._values.errors import HooksteadError
from .._values.ids import parent_of
from .._values.models import Model
from .agents import Agents
from .allowances import Allowances
from .approvals import Approver
from .bus import Bus
from .central import CentralDaemon
from .central_connection import CentralConnection
from .driver import Driver
from .effects import Effects
from .hook_calls import HookCalls
from .inbox import InboxWatcher
from .invocations import Invoker
from .live import ThreadCallbacks
from .notices import Notices
from .pauses import Pauses
from .runner import Runners
from .scheduler import EmbeddedScheduler, Scheduler
from .tasks import CLOSING_SECONDS, Tasks, cancel_all
from .threads import Threads
from .turns import Turns

_ISOLATED_STORE = "isolated.db"
"""Apart from the user's journal, whose daemon would go on with a turn under the user's plugins."""


class Mode(enum.Enum):
    """What a host is for."""

    EMBEDDED = enum.auto()
    """It runs its own program's turns, and loads its plugins once."""
    DAEMON = enum.auto()
    """It answers for every thread in the journal, and follows changes to config and plugins."""
    DRY_RUN = enum.auto()
    """It judges calls, and runs no turn, tool or effect."""


class HostRuntime:
    """Builds a host's parts, and hands each the others that it needs. No part imports this.

    Args:
        real_journal: For a dry run that is to answer as a real call would be answered now. That
            journal's allowances count, with the home's pause and the central daemon.
        skipped_points: The points whose hooks are never to be called.
    """

    def __init__(
        self,
        mode: Mode,
        plugins: PluginCache,
        store: Store,
        model: str | Model | None,
        approver: Approver | None,
        meter: Meter | None,
        real_journal: Store | None = None,
        skipped_points: Set[str] = frozenset(),
    ) -> None:
        self.plugins, self.store = plugins, store
        is_daemon, is_dry = mode is Mode.DAEMON, mode is Mode.DRY_RUN
        self.tasks = tasks = Tasks(plugins.log)
        self.workers = Workers()
        self._real_journal = real = real_journal if is_dry else store
        pauses = Pauses(plugins.home if real and not plugins.is_isolated else None)
        self.allowances = Allowances(real, is_dry=is_dry)
        connection = CentralConnection(plugins.home) if real else None
        central = CentralDaemon(plugins, connection, is_dry=is_dry)
        self.notices = Notices(plugins, store, pauses)
        self.agents = agents = Agents(plugins.home, model, skipped_points)
        self._hook_calls = HookCalls()
        if mode is Mode.EMBEDDED and not store.is_private:
            meter = self._hook_calls.record_to_save
            tasks.spawn(self._hook_calls.keep_saving(store))

        # Hooks can start turns and turns call hooks, so some parts need one that is built later.
        # They get a lambda.
        self.invoker = Invoker(
            plugins, agents, store, self.notices, pauses, self.workers, meter, lambda: self.turns
        )
        self.bus = Bus(tasks, agents, self.invoker)
        callbacks = ThreadCallbacks(
            bind=lambda live: self.threads.bind(live),
            on_owned=lambda live: inbox.add(live),
            on_work=lambda live: self.driver.wake(live),
            on_effect=lambda thread, due: self.wake_at(thread, due),
            publish=self.bus.publish,
            is_alone=lambda: not is_daemon and len(self.driver.tasks) <= 1,
        )
        self.threads = threads = Threads(store, tasks, plugins, agents, self.bus, callbacks)
        self.runners = Runners(
            plugins,
            agents,
            self.invoker,
            self.bus,
            approver,
            self.allowances,
            central,
            runs_tools=not is_dry,
        )
        self.effects = Effects(threads, self.invoker, self.wake_at, serves_all=is_daemon)
        self.driver: Driver = Driver(
            tasks,
            threads,
            agents,
            self.runners,
            self.effects,
            schedule=self.wake,
            cancel_children=lambda live: self.turns.cancel_children(live),
            is_paused=is_dry,
        )
        self.turns: Turns = Turns(tasks, store, threads, agents, self.runners, self.driver)
        inbox = InboxWatcher(tasks, store, self.driver)
        self._scheduler: Scheduler = EmbeddedScheduler(
            tasks, threads, self.driver, runs_effects=not is_dry
        )

    @classmethod
    async def open(
        cls,
        loader: Loader,
        mode: Mode = Mode.EMBEDDED,
        *,
        store: str | None = None,
        cwd: str | None = None,
        model: str | Model | None = None,
        approver: Approver | None = None,
        meter: Meter | None = None,
        real_journal: Store | None = None,
        skipped_points: Set[str] = frozenset(),
    ) -> "HostRuntime":
        """Load the plugins of `cwd`, and open the journal."""
        plugins = PluginCache(loader, follows_changes=mode is Mode.DAEMON)
        try:
            options = (await plugins.get(cwd)).options
            store = store or options.store or (_ISOLATED_STORE if loader.is_isolated else None)
            journal = await Store.open(open_database(store, loader.home))
        except BaseException:
            await plugins.aclose()
            raise
        host = cls(mode, plugins, journal, model, approver, meter, real_journal, skipped_points)
        plugins.on_replaced = host.threads.drop_replaced_plugins
        return host

    @contextlib.asynccontextmanager
    async def dry_copy(self) -> AsyncIterator["HostRuntime"]:
        """Return a host in memory that has these very plugins, and only judges."""
        store = await Store.open(open_database(":memory:", self.plugins.home))
        copy = HostRuntime(
            Mode.DRY_RUN, self.plugins, store, None, None, None, self._real_journal, POINTS_THAT_ACT
        )
        try:
            yield copy
        finally:
            await copy._stop()
            await store.close()
            copy.workers.close()

    def schedule_with(self, scheduler: Scheduler) -> None:
        """Replace the embedded scheduler, before any work is taken up."""
        self._scheduler = scheduler

    def wake(self, thread: str) -> None:
        self._scheduler.wake(thread)

    def wake_at(self, thread: str, due: float) -> None:
        self._scheduler.wake_at(thread, due)

    async def recover(
        self, agents: Sequence[str] | None = None, *, held_back: Container[str] = ()
    ) -> None:
        """Take up the effects, and the cut-off turns of some agents or of all."""
        for thread, due in await self.store.with_effects():
            self.wake_at(thread, due)
        for row in await self.store.unfinished():
            if row.id in held_back or (agents is not None and row.agent not in agents):
                continue
            if row.status == "waiting":  # For a sub-agent, which may have been answered since.
                with contextlib.suppress(HooksteadError):
                    async with self.threads.holding(row.id) as live:
                        self.turns.wake(live)
            elif parent_of(row.id) is None or agents is None:
                self.wake(row.id)
        for thread in await self.store.with_inbox():
            found = await self.store.thread(thread)
            if thread not in held_back and (agents is None or (found and found.agent in agents)):
                self.wake(thread)

    async def aclose(self) -> None:
        """Turns in flight are left as a crash would leave them, for the next host to resume."""
        await self._stop()
        await self._hook_calls.save(self.store)
        try:
            await self.store.close()
        finally:
            await self.plugins.aclose()
            self.workers.close()

    async def _stop(self) -> None:
        await self.threads.quiet()
        lives = list(self.threads)
        self.tasks.is_closing = True
        self.driver.drain()
        await self._scheduler.close()
        if effects := [live.effects for live in lives if live.effects and not live.effects.done()]:
            await asyncio.wait(effects, timeout=CLOSING_SECONDS)
        await cancel_all(self.driver.tasks)

        for live in lives:
            self.threads.end_session(live, "exit")
        await self.bus.drain(CLOSING_SECONDS)
        await self.threads.quiet()
        await self.tasks.close()
        await self.runners.central.close()
