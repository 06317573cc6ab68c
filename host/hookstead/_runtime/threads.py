"""The threads that a host has in memory: finding, creating and deleting them."""

import asyncio
import contextlib
import os
import re
import time
import weakref
from collections.abc import AsyncIterator, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from .. import events
from .._values.entries import Created
from .._values.errors import HooksteadError, InvalidError, no_thread
from .._values.events import Event
from .._values.ids import CHILD_MARK, new_id, parent_of
from .._values.sessions import Session
from .live import LiveThread

if TYPE_CHECKING:
    from .core import HostRuntime

THREAD_ID = r"[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}"

_RESIDENT = 200
"""How many threads stay in memory with nobody using them. A session ends as its thread leaves."""


class Threads:
    def __init__(self, runtime: "HostRuntime") -> None:
        self._runtime = runtime
        self._all: weakref.WeakValueDictionary[str, LiveThread] = weakref.WeakValueDictionary()
        self._resident: dict[str, LiveThread] = {}

    def __iter__(self) -> Iterator[LiveThread]:
        return iter(list(self._all.values()))

    async def quiet(self) -> None:
        for live in self:
            await live.quiet()

    def live(self, id: str, *, is_new: bool = False) -> LiveThread:
        """Return a thread's one object in this process, whether or not the thread exists."""
        live = self._all.get(id)
        if live is None:
            if not (id.isascii() and id.isprintable()):
                raise no_thread(id)
            live = self._all[id] = LiveThread(self._runtime, id, is_new=is_new)
        return live

    async def open(
        self, id: str, *, agent: str | None = None, cwd: str | None = None
    ) -> LiveThread:
        """Return a thread, up to date. Given an `agent`, create it if need be."""
        live = self.live(id)
        while True:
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
            await self.bind(live)
            return True
        if agent is None:
            raise no_thread(live.id)
        if not live.owned:
            return False

        cwd = cwd or str(Path.cwd())
        live.plugins = await self._runtime.scopes.plugins(cwd)
        self._runtime.agents.resolved(agent, live.plugins)
        if not live.state.head:
            live.append(Created(agent, cwd))
        self.bind_session(live, cwd)
        return True

    async def bind(self, live: LiveThread) -> None:
        """Give a thread the plugins and the session that its folder has now."""
        cwd = live.state.created.cwd
        live.plugins = await self._runtime.scopes.plugins(cwd)
        self.bind_session(live, cwd)

    def bind_session(
        self, live: LiveThread, cwd: str, environ: Mapping[str, str] = os.environ
    ) -> None:
        created, project = live.state.created, live.plugins.project
        live.session = Session(
            id=live.id,
            agent=created.agent,
            cwd=cwd,
            runtime=created.runtime,
            environ=environ,
            parent=parent_of(live.id),
            project=str(project) if project else None,
        )
        self._resident[live.id] = self._resident.pop(live.id, live)
        if len(self._resident) > _RESIDENT:
            oldest = self._resident.pop(next(iter(self._resident)))
            if not oldest.holds:
                self.end_session(oldest, "idle")

    def new(self, id: str | None) -> LiveThread:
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
            self._runtime.bus.observe(live, "session.end", {"source": source})

    async def delete(self, id: str) -> None:
        """Delete a thread without reading it, so that a damaged one can go too."""
        store = self._runtime.store
        family = await store.family(id) if await store.thread(id) else []
        if not family:
            raise no_thread(id)
        async with contextlib.AsyncExitStack() as stack:
            lives = [await stack.enter_async_context(self.live(r.id).alone()) for r in family]
            await store.delete(id)
        for live, row in zip(lives, family, strict=True):
            with contextlib.suppress(HooksteadError):
                live.state.created = Created(row.agent, row.cwd, row.runtime)
                await self.bind(live)
                self.end_session(live, "delete")
                live.announce(
                    Event(str(events.SESSION_DELETED), {}, thread=live.id, timestamp=time.time())
                )
            self._resident.pop(live.id, None)
