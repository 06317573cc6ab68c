"""The threads that a host has in memory: finding, creating and deleting them."""

import asyncio
import contextlib
import os
import re
import time
import weakref
from collections.abc import AsyncIterator, Iterator, Mapping

from attrs import evolve

from .. import events
from .._plugins.cache import PluginCache
from .._plugins.plugin_set import PluginSet
from .._stores.store import Store
from .._values.bounded import BoundedDict
from .._values.entries import Created, Emitted
from .._values.errors import HooksteadError, InvalidError, no_thread
from .._values.events import Event
from .._values.ids import CHILD_MARK, digest, new_id, parent_of
from .._values.models import Model
from .._values.sessions import Session
from .agents import Agents
from .bus import Bus
from .live import GUEST_PAUSE, LiveThread, ThreadCallbacks
from .tasks import Tasks

THREAD_ID = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}"

_RESIDENT = 200
"""How many threads stay in memory with nobody using them. A session ends as its thread leaves."""


class Threads:
    """Has one `LiveThread` for each thread in use, and gives it its folder's plugins."""

    def __init__(
        self,
        store: Store,
        tasks: Tasks,
        plugins: PluginCache,
        agents: Agents,
        bus: Bus,
        callbacks: ThreadCallbacks,
    ) -> None:
        self._store, self._tasks, self._plugins = store, tasks, plugins
        self._agents, self._bus, self._callbacks = agents, bus, callbacks
        self.loop = tasks.loop
        self._all: weakref.WeakValueDictionary[str, LiveThread] = weakref.WeakValueDictionary()
        self._resident: BoundedDict[str, LiveThread] = BoundedDict(_RESIDENT, self._evict)

    def __iter__(self) -> Iterator[LiveThread]:
        return iter(list(self._all.values()))

    async def quiet(self) -> None:
        for live in self:
            await live.quiet()

    async def flush(self) -> None:
        for live in self:
            await live.flush()

    def live(self, id: str, *, is_new: bool = False) -> LiveThread:
        """Return a thread's one object in this process, whether or not the thread exists."""
        live = self._all.get(id)
        if live is None:
            if not (id.isascii() and id.isprintable()):
                raise no_thread(id)
            live = self._all[id] = LiveThread(
                id, self._store, self._tasks, self._callbacks, is_new=is_new
            )
            if CHILD_MARK in id:
                live.top = self.live(id.partition(CHILD_MARK)[0])
        return live

    def named(self, id: str | None) -> LiveThread:
        """As `live`, for an id that a caller has chosen. With none, return a new thread."""
        if id is None:
            return self.live(new_id(), is_new=True)
        if not re.fullmatch(f"{THREAD_ID}(?:{CHILD_MARK}{THREAD_ID})*", id):
            raise InvalidError(
                f"{id!r:.140} cannot name a thread. Use up to 128 letters, digits, and any of _.:-"
            )
        return self.live(id)

    async def open(self, id: str) -> LiveThread:
        """Return a thread that exists, up to date."""
        async with self.holding(id) as live:
            return live

    @contextlib.asynccontextmanager
    async def holding(self, id: str) -> AsyncIterator[LiveThread]:
        """Hold a thread that exists."""
        async with self.live(id) as live:
            if not live.state.head:
                raise no_thread(id)
            await self.bind(live)
            yield live

    async def open_child(self, id: str, agent: str, cwd: str) -> LiveThread:
        """Return a sub-agent's thread, which is created if need be."""
        async with self.live(id) as live:
            if await _exists(live):
                await self.bind(live)
            else:
                plugins = await self._plugins.get(cwd)
                self._agents.find(agent, plugins)
                self.create(live, Created(agent, cwd), plugins)
            return live

    async def enter(
        self,
        live: LiveThread,
        agent: str,
        cwd: str | os.PathLike[str] | None,
        model: str | Model | None = None,
        *,
        needs_model: bool = False,
    ) -> None:
        """Ready a held thread, new or old, for an agent. A call that cannot work stores nothing."""
        await live.submitted()
        if not await _exists(live):
            if CHILD_MARK in live.id:
                raise InvalidError(
                    f"{live.id!r} cannot name a new thread: {CHILD_MARK} marks a sub-agent."
                )
            folder = absolute_folder(cwd)
            plugins = await self._plugins.get(folder)
            # Another caller may have created the thread while the plugins loaded.
            if not live.state.head:
                if needs_model:
                    self._agents.check_model(agent, plugins, model)
                else:
                    self._agents.find(agent, plugins)
                self.create(live, Created(agent, folder), plugins)
                return
        if (other := live.state.created.agent) != agent:
            raise InvalidError(f"The thread {live.id} is for the agent {other!r}. Use that one.")
        await self.bind(live)
        if needs_model:
            self._agents.check_model(agent, live.plugins, model)

    @contextlib.asynccontextmanager
    async def hold_external(
        self,
        session: tuple[str, ...],
        created: Created,
        environ: Mapping[str, str],
        *,
        member: str | None = None,
        stores: bool = True,
    ) -> AsyncIterator[LiveThread]:
        """Hold the thread of another runtime's session, which is created if need be.

        Args:
            session: The runtime's id for it, after those of the sessions that started it.
            member: Names the daemon that has forwarded the request. Its folders are not ours.
            stores: If false, a thread that does not exist is not created.
        """
        id = _thread_id(session, member)
        while True:
            async with self.live(id).held_lazily() as live:
                if live.state.head and live.state.created.runtime != created.runtime:
                    id = f"{created.runtime}:{digest(id)}"  # Another runtime has that id.
                    continue
                live.plugins = await self._plugins_at(live, created.cwd, member)
                if not (live.state.head or stores):
                    live.state.set_created(created)
                elif not live.state.head and live.owned:
                    live.append(created)
                if live.state.head and stores and live.state.place != (created.cwd, member):
                    place = {"cwd": created.cwd, "member": member}
                    live.append(Emitted(str(events.SESSION_MOVED), place))
                if live.state.head or not stores:
                    self._bind_session(live, created.cwd, environ, member)
                    yield live
                    return
            await asyncio.sleep(0.01)  # Another node is creating it.

    def create(self, live: LiveThread, created: Created, plugins: PluginSet) -> None:
        """Write a held thread's first entry, masked by `plugins`."""
        live.plugins = plugins
        if not live.state.head:
            live.append(created)
        self._bind_session(live, created.cwd)

    async def bind(self, live: LiveThread) -> None:
        """Give a thread the plugins and the session that its latest folder has now."""
        cwd, member = live.state.place
        live.plugins = await self._plugins_at(live, cwd, member)
        self._bind_session(live, cwd, member=member)

    async def _plugins_at(self, live: LiveThread, cwd: str, member: str | None) -> PluginSet:
        plugins, began = await self._plugins.get(None if member else cwd), live.state.created.cwd
        if not (member or plugins.projects) and live.state.turn and began != cwd:
            # An agent does not leave its project's rules behind by changing folder.
            return await self._plugins.get(began)
        return plugins

    def _bind_session(
        self,
        live: LiveThread,
        cwd: str,
        environ: Mapping[str, str] = os.environ,
        member: str | None = None,
    ) -> None:
        created = live.state.created
        live.session = Session(
            id=live.id,
            agent=created.agent,
            cwd=cwd,
            runtime=created.runtime,
            is_local=not (member or self._agents.is_dry),
            environ=environ,
            mask=live.plugins.mask_or_none or str,
            parent=parent_of(live.id),
            project=live.plugins.project,
            projects=live.plugins.projects,
        )
        self._resident[live.id] = live

    def drop_replaced_plugins(self) -> None:
        """An idle thread would otherwise keep a replaced set in memory."""
        for live in self._resident.values():
            if (
                not live.is_driven
                and (plugins := self._plugins.current(live.plugins)) is not live.plugins
            ):
                live.plugins, live.chained = plugins, (None, {})
                live.session = evolve(live.session, mask=plugins.mask_or_none or str)

    def _evict(self, live: LiveThread) -> None:
        if not live.holds:
            self.end_session(live, "idle")

    def end_session(self, live: LiveThread, source: str) -> None:
        if live.session_open and live.state.is_own:
            live.session_open = False
            self.announce_end(live, source)

    def announce_end(self, live: LiveThread, source: str) -> None:
        self._bus.observe(live, "session.end", {"source": source})

    def delete_when_idle(self, live: LiveThread, seconds: float) -> None:
        """Delete a thread, if it is still there, some seconds after its last holder has left."""

        async def delete() -> None:
            while live.holds:
                await asyncio.sleep(GUEST_PAUSE)
            await asyncio.sleep(seconds)
            with contextlib.suppress(HooksteadError):
                await self.delete(live.id)

        self._tasks.spawn(delete())

    async def delete(self, id: str) -> None:
        """Delete a thread without reading it, so that a damaged one can go too."""
        store = self._store
        family = await store.family(id) if await store.thread(id) else []
        if not family:
            raise no_thread(id)
        async with contextlib.AsyncExitStack() as stack:
            lives = [await stack.enter_async_context(self.live(r.id).alone()) for r in family]
            await store.delete(id)
        for live, row in zip(lives, family, strict=True):
            with contextlib.suppress(HooksteadError):
                live.state.set_created(Created(row.agent, row.cwd, row.runtime))
                await self.bind(live)
                self.end_session(live, "delete")
                live.announce(
                    Event(str(events.SESSION_DELETED), {}, thread=live.id, timestamp=time.time())
                )
            self._resident.pop(live.id, None)


async def _exists(live: LiveThread) -> bool:
    """Wait until a held thread exists or is ours to create, and say whether it exists."""
    while not (live.state.head or live.owned):
        await asyncio.sleep(0.01)  # Another process is creating it.
        await live.claim()
    return live.state.head > 0


def absolute_folder(cwd: str | os.PathLike[str] | None) -> str:
    """By default it is the process's own, which a deployment may have deleted since the start."""
    try:
        return os.path.abspath(cwd) if cwd else os.getcwd()  # noqa: PTH100, PTH109
    except FileNotFoundError:
        raise InvalidError(
            "This process's working folder has been deleted. Change to another, or give `cwd`."
        ) from None


def _thread_id(session: tuple[str, ...], member: str | None) -> str:
    names = [name if re.fullmatch(THREAD_ID, name) else digest(name) for name in session[:6]]
    if member:  # One member of a team cannot write into another's session.
        names[0] = f"{re.sub(r'[^A-Za-z0-9_.-]', '-', member)}:{names[0]}"
    return CHILD_MARK.join(names)
