"""The parts of a running host, and the threads that it has in memory."""

import asyncio
import contextlib
import functools
import getpass
import re
import time
import weakref
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Mapping, Sequence
from pathlib import Path
from typing import Any

from .. import events
from .._hooks.agents import Agent
from .._hooks.dispatch import Meter
from .._hooks.equipment import Equipment
from .._hooks.loading import Loader
from .._hooks.plugin_set import DEFAULT_AGENT, Chains, PluginSet
from .._hooks.workers import Workers
from .._stores.store import Store, open_database
from .._values.calls import Approval, ToolCall
from .._values.entries import CHILD_MARK, OWN_RUNTIME, Created, parent_of
from .._values.errors import HooksteadError, InvalidError, NotFoundError, no_thread, suggest
from .._values.events import Event
from .._values.manifests import Manifest
from .._values.messages import SIDES, Side
from .._values.models import Model
from .._values.sessions import Session
from .bus import Bus
from .driver import Driver
from .executors import Executor, LocalExecutor
from .live import LiveThread
from .logs import make_logger
from .ports import new_id
from .runner import Runner
from .scheduler import EmbeddedScheduler, Scheduler
from .scopes import Scopes
from .turns import Turns

Approver = Callable[[Approval], Awaitable[bool | None]]
View = Callable[[ToolCall, str], ToolCall]

THREAD_ID = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}"
_RESIDENT = 200
_CLOSING_SECONDS = 5.0


class Runtime:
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
    ) -> None:
        self.is_dry, self.has_observers = is_dry, observers
        """A dry host runs no tool and no effect, and writes nothing in its home."""
        self.home, self.model, self.approver = home, model, approver
        self.loop = asyncio.get_running_loop()
        self.log = make_logger(self._mask)
        self.workers = Workers()
        loader = Loader(
            home=home,
            log=self.log,
            agents=agents,
            plugins=plugins or {},
            overrides=config,
            discover=discover,
            remembers=not is_dry,
        )
        self.scopes = Scopes(loader, self.workers)
        self.bus, self.driver, self.turns = Bus(self), Driver(self), Turns(self)
        self.driver.is_passive = is_dry
        self.scheduler: Scheduler = EmbeddedScheduler(self)
        self.remote: dict[str, Executor] = {}
        """The agents that remote executors serve."""
        self.remote_versions: dict[str, Executor] = {}
        """The same by manifest hash, with the old versions that an executor still serves."""
        self.views: dict[str, View] = {}
        """By client, how to read its calls."""
        self.meter: Meter | None = None
        self.serves_all = False
        """Whether this host answers for every thread in the journal, as the daemon does."""
        self.closing = False
        self._threads: weakref.WeakValueDictionary[str, LiveThread] = weakref.WeakValueDictionary()
        self._resident: dict[str, LiveThread] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._absent = LocalExecutor(Equipment(Manifest(agent="")))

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

    # Threads

    def live(self, id: str, *, is_new: bool = False) -> LiveThread:
        """Return a thread's one object in this process, whether or not the thread exists."""
        live = self._threads.get(id)
        if live is None:
            if not (id.isascii() and id.isprintable()):
                raise no_thread(id)
            live = self._threads[id] = LiveThread(self, id, is_new=is_new)
        return live

    async def open(
        self,
        id: str,
        *,
        agent: str | None = None,
        cwd: str | None = None,
        seize: bool = False,
    ) -> LiveThread:
        """Return a thread, up to date. Given an `agent`, create it if need be."""
        live = self.live(id)
        while True:
            live.may_seize = live.may_seize or seize
            async with live:
                if await self.enter(live, agent, cwd):
                    return live
            await asyncio.sleep(0.01)  # Another process is creating it.

    @contextlib.asynccontextmanager
    async def holding(self, id: str) -> AsyncIterator[LiveThread]:
        """Hold a thread that exists."""
        async with self.live(id) as live:
            await self.enter(live, None, None)
            yield live

    async def enter(self, live: LiveThread, agent: str | None, cwd: str | None) -> bool:
        """Make a held thread ready for use. Return false if another process is creating it."""
        if live.state.head:
            await self.settle_in(live)
            return True
        if agent is None:
            raise no_thread(live.id)
        if not live.owned:
            return False

        cwd = cwd or str(Path.cwd())
        live.plugins = await self.scopes.plugins(cwd)
        self.equipment(agent, live.plugins)
        if not live.state.head:
            live.append(Created(agent, cwd))
        self.seat(live, cwd)
        return True

    async def settle_in(self, live: LiveThread) -> None:
        """Give a thread the plugins and the session that its folder has now."""
        cwd = live.state.created.cwd
        live.plugins = await self.scopes.plugins(cwd)
        self.seat(live, cwd)

    def seat(self, live: LiveThread, cwd: str) -> None:
        created, project = live.state.created, live.plugins.project
        live.session = Session(
            id=live.id,
            agent=created.agent,
            cwd=cwd,
            runtime=created.runtime,
            parent=parent_of(live.id),
            project=str(project) if project else None,
        )
        self._resident[live.id] = self._resident.pop(live.id, live)
        if len(self._resident) > _RESIDENT:
            oldest = self._resident.pop(next(iter(self._resident)))
            if not oldest.holds:
                self.end_session(oldest, "idle")

    def new_thread(self, id: str | None) -> LiveThread:
        if id is None:
            return self.live(new_id(), is_new=True)
        if not re.fullmatch(f"{THREAD_ID}(?:{CHILD_MARK}{THREAD_ID})*", id):
            raise InvalidError(
                f"{id!r:.140} cannot name a thread. Use up to 128 letters, digits, and any of _.:-"
            )
        return self.live(id)

    def end_session(self, live: LiveThread, source: str) -> None:
        if live.session_open and live.state.is_own:
            live.session_open = False
            self.bus.observe(live, "session.end", {"source": source})

    async def delete(self, id: str) -> None:
        """Delete a thread without reading it, so that a damaged one can go too."""
        family = await self.store.family(id) if await self.store.thread(id) else []
        if not family:
            raise no_thread(id)
        async with contextlib.AsyncExitStack() as stack:
            lives = [await stack.enter_async_context(self.live(r.id).alone()) for r in family]
            await self.store.delete(id)
        for live, row in zip(lives, family, strict=True):
            with contextlib.suppress(HooksteadError):
                live.state.created = Created(row.agent, row.cwd, row.runtime)
                await self.settle_in(live)
                self.end_session(live, "delete")
                live.announce(
                    Event(str(events.SESSION_DELETED), {}, thread=live.id, timestamp=time.time())
                )
            self._resident.pop(live.id, None)

    # Agents

    def equipment(self, agent: str, plugins: PluginSet) -> Equipment:
        if agent in plugins.agents:
            return plugins.equipment(agent)
        if agent in self.remote:
            return self.remote[agent].equipment
        known = [*plugins.agents, *self.remote]
        raise NotFoundError(f"There is no agent {agent!r:.100}. {suggest(agent, known)}")

    def check_model(self, agent: str, plugins: PluginSet, given: str | Model | None) -> None:
        """Raise now what the turn's first model call would raise later."""
        equipment = self.equipment(agent, plugins)
        for side in SIDES[: len(equipment.manifest.sides)]:
            self.resolve(self.model_for(equipment, side, plugins, given), plugins)

    def model_for(
        self, equipment: Equipment, side: Side, plugins: PluginSet, given: str | Model | None
    ) -> str | Model | None:
        """Return the caller's choice, else the agent's, else the host's."""
        own = equipment.models.get(side) or equipment.manifest.side(side).model
        return given or own or self.model or plugins.options.model

    def resolve(self, model: str | Model | None, plugins: PluginSet) -> Model:
        if model is None:
            raise InvalidError(
                "No model is set. Pass one, such as --model openai:NAME, or put "
                f'model = "openai:NAME" in {self.home / "config.toml"}.'
            )
        return plugins.model(model) if isinstance(model, str) else model

    def executor(self, live: LiveThread, *, strict: bool = False) -> Executor:
        """Return what runs a thread's agent. Unless `strict`, an unknown agent is an empty one."""
        created, plugins = live.state.created, live.plugins
        agent = created.agent if created.runtime == OWN_RUNTIME else DEFAULT_AGENT
        if strict:
            self.equipment(agent, plugins)
        if agent in plugins.agents:
            with contextlib.suppress(HooksteadError):
                return LocalExecutor(plugins.equipment(agent))
        pinned = self.remote_versions.get(live.state.turn.manifest) if live.state.turn else None
        return pinned or self.remote.get(agent, self._absent)

    def chains(self, live: LiveThread) -> Chains:
        plugins, agent = live.plugins, live.state.created.agent
        if live.chained[0] is not plugins or agent in self.remote:
            live.chained = plugins, plugins.chains(self.executor(live).equipment)
        return live.chained[1]

    def runner(self, live: LiveThread, *, strict: bool = False) -> Runner:
        return Runner(live, self.executor(live, strict=strict), live.session)

    def view(self, live: LiveThread, session: Session, call: ToolCall) -> ToolCall:
        if session.runtime != OWN_RUNTIME:
            return self.views[session.runtime](call, session.cwd)
        tool = self.executor(live).equipment.manifest.tools.get(call.name)
        return tool.view(call, session.cwd) if tool else call

    # Starting again, and ending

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
                    async with self.holding(row.id) as live:
                        self.turns.nudge(live)
            elif parent_of(row.id) is None or agents is None:
                self.scheduler.wake(row.id)
        for thread in await self.store.with_mail():
            found = await self.store.thread(thread)
            if agents is None or (found and found.agent in agents):
                self.scheduler.wake(thread)

    async def quiet(self) -> None:
        await asyncio.gather(*(live.quiet() for live in list(self._threads.values())))

    async def close(self) -> None:
        """Turns in flight are left as a crash would leave them, for the next host to resume."""
        await self.quiet()
        lives = list(self._threads.values())
        self.closing = self.driver.draining = True
        await self.scheduler.close()
        if effects := [live.effects for live in lives if live.effects and not live.effects.done()]:
            await asyncio.wait(effects, timeout=_CLOSING_SECONDS)
        await _cancel(self.driver.tasks)

        for live in lives:
            self.end_session(live, "exit")
        await self.bus.drain(_CLOSING_SECONDS)
        await self.quiet()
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
