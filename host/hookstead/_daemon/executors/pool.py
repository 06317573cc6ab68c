"""The daemon's side of its connections to remote executors."""

import contextlib
import functools
import itertools
import json
from collections.abc import Awaitable, Callable
from typing import Any

from ..._runtime.core import HostRuntime
from ..._runtime.ports import LocalPort
from ..._values.convert import wire
from ..._values.data import parse_json
from ..._values.errors import HooksteadError, InvalidError, describe
from ..._values.manifests import SCHEMA_VERSION
from . import protocol as leases
from .protocol import Json
from .remote_agent import ExecutorConnection, RemoteAgent

_RECORD = "executor-agent"


class RemoteExecutors:
    def __init__(self, runtime: HostRuntime, lease: float) -> None:
        self.runtime, self._lease = runtime, lease
        self.numbers = itertools.count(1)
        self._agents: dict[str, RemoteAgent] = {}
        """By manifest hash."""
        self.on_change: Callable[[set[str]], None] | None = None
        """Is told which agents can be served from this node."""

    @property
    def names(self) -> list[str]:
        return sorted({link.name for agent in self._agents.values() for link in agent.links})

    async def load(self) -> None:
        """Know the agents that were published before a restart, or at another node."""
        for name, published in (await self.runtime.store.get_records(_RECORD)).items():
            if name not in self.runtime.agents.remote:
                self._publish(published)

    async def look_up(self, agent: str) -> None:
        if (
            agent not in self.runtime.agents.remote
            and agent not in (await self.runtime.scopes.plugins(None)).agents
        ):
            await self.load()

    def _publish(self, published: Json) -> RemoteAgent:
        agent = RemoteAgent(self, published)
        manifest = agent.resolved.manifest
        agent = self._agents.setdefault(manifest.hash, agent)
        agent.update(published)
        self.runtime.agents.remote[manifest.agent] = agent
        self.runtime.agents.remote_versions[manifest.hash] = agent
        return agent

    def send_on(self) -> None:
        """Have the executors connect to the successor too. They stay for the turns in flight."""
        for link in {link for agent in self._agents.values() for link in agent.links}:
            link.send(type="moved")

    def _changed(self) -> None:
        served = set()
        for hash, agent in list(self._agents.items()):
            agent.changed.set()
            name = agent.resolved.manifest.agent
            if any(link.is_alive for link in agent.links):
                served.add(name)
            if not agent.links and self.runtime.agents.remote.get(name) is not agent:
                del self._agents[hash], self.runtime.agents.remote_versions[hash]
        if self.on_change:
            self.on_change(served)

    async def serve(
        self, receive: Callable[[], Awaitable[str]], send: Callable[[str], Awaitable[None]]
    ) -> None:
        """Serve one executor's connection until it ends."""
        try:
            link, agents = await self._greet(parse_json(await receive()))
        except (HooksteadError, LookupError, TypeError, AttributeError) as error:
            await send(json.dumps({"type": "rejected", "reason": describe(error)}))
            return

        async def write() -> None:
            with contextlib.suppress(Exception):  # The reader meets the same broken connection.
                while True:
                    await send(await link.outbox.get())

        def expire() -> None:
            self.runtime.log.warning("an executor's leases have expired", executor=link.name)
            link.expire()
            self._changed()

        loop, writer = self.runtime.loop, self.runtime.spawn(write())
        timer = loop.call_later(self._lease, expire)
        try:
            self._changed()
            while True:
                text = await receive()
                timer.cancel()
                timer = loop.call_later(self._lease, expire)
                if not link.is_alive:
                    link.is_alive = True
                    self._changed()
                try:
                    self._take(link, parse_json(text))
                except (HooksteadError, LookupError, TypeError, AttributeError) as error:
                    link.send(type="refused", reason=describe(error))
        finally:
            timer.cancel()
            writer.cancel()
            link.expire()
            for agent in agents:
                agent.links.remove(link)
            self._changed()
            self.runtime.log.info("an executor has left", executor=link.name)

    async def _greet(self, hello: Any) -> tuple[ExecutorConnection, list[RemoteAgent]]:
        if hello["schemaVersion"] != SCHEMA_VERSION:
            raise InvalidError(
                f"The executor's manifests have schema {hello['schemaVersion']}, and the daemon's "
                f"have {SCHEMA_VERSION}. Install the same version of hookstead for both."
            )
        local = (await self.runtime.scopes.plugins(None)).agents
        offered = {
            RemoteAgent(self, each).resolved.manifest.agent: each for each in hello["agents"]
        }
        for name in offered.keys() - local.keys():
            await self.runtime.store.put_record(_RECORD, name, offered[name])

        link = ExecutorConnection(str(hello["name"])[:100])
        agents = [self._publish(each) for name, each in offered.items() if name not in local]
        for agent in agents:
            agent.links.append(link)
        link.send(type="welcome", lease=self._lease, shadowed=sorted(offered.keys() & local.keys()))
        self.runtime.log.info("an executor has joined", executor=link.name, agents=sorted(offered))
        return link, agents

    def _take(self, link: ExecutorConnection, message: Any) -> None:
        if message["type"] == "renew":
            return
        lease = link.leases.get(message["lease"])
        if lease is None or lease.result.done():
            reason = "The lease has ended, so this is refused."
            link.send(
                type="refused",
                lease=message["lease"],
                request=message.get("request"),
                reason=reason,
            )
        elif message["type"] == "result":
            lease.result.set_result(message["value"])
        elif message["type"] == "error":
            lease.result.set_exception(InvalidError(str(message["reason"])[:2000]))
        elif lease.action:
            key = str(message["plugin"]), str(message["nth"])
            if key not in lease.ports:
                lease.ports[key] = lease.action.open(*key)[1]
            self._thread_call(link, lease.ports[key], message)

    def _thread_call(self, link: ExecutorConnection, port: LocalPort, message: Any) -> None:
        operation = message["operation"]
        if operation == "close":
            port.close(keep=bool(message["keep"]))
            return
        call = functools.partial(leases.call_thread, port, operation, message["args"])
        if operation not in leases.THREAD_RESULTS:
            call()
            return
        request = message["request"]

        async def ask() -> None:
            reply: dict[str, Any] = {"type": "reply", "request": request}
            try:
                reply["value"] = wire.unstructure(await call())
            except HooksteadError as error:
                reply["error"] = leases.dump_error(error)
            link.send(**reply, state=port.state())

        self.runtime.spawn(ask())
