"""The daemon's side of its connections to remote executors."""

import contextlib
import itertools
from collections.abc import Awaitable, Callable

from ..._plugins.cache import PluginCache
from ..._plugins.config import Options
from ..._runtime.agents import Agents
from ..._runtime.invocations import LocalPort
from ..._runtime.tasks import Tasks
from ..._stores.store import Store
from ..._values.convert import remote, structure, wire
from ..._values.errors import HooksteadError, InvalidError, describe
from ..._values.manifests import SCHEMA_VERSION
from ..._values.operations import PlainCall, Query
from . import protocol
from .remote_agent import ExecutorConnection, RemoteAgent, read_manifest

_RECORD = "executor-agent"


class RemoteExecutors:
    """The executors that are connected to this node, and the agents that any have published."""

    def __init__(
        self, store: Store, tasks: Tasks, plugins: PluginCache, agents: Agents, options: Options
    ) -> None:
        self._store, self._tasks, self._plugins, self._agents = store, tasks, plugins, agents
        self._lease, self._numbers = options.daemon.lease, itertools.count(1)
        self._in_cluster = options.cluster is not None
        self._by_hash: dict[str, RemoteAgent] = {}
        """Each version of a remote agent, by its manifest's hash."""
        self.on_change: list[Callable[[set[str]], None]] = []
        """Are called with the agents that can be served from this node."""

    def serves(self, agent: str) -> bool:
        return agent in self._agents.remote

    @property
    def names(self) -> list[str]:
        return sorted({connection.name for connection in self._connections()})

    def _connections(self) -> set[ExecutorConnection]:
        return {each for agent in self._by_hash.values() for each in agent.connections}

    async def load(self) -> None:
        """Know the agents that were published before a restart, or at another node."""
        for name, published in (await self._store.get_records(_RECORD)).items():
            if name not in self._agents.remote:
                self._publish(structure(published, protocol.PublishedAgent, wire))

    async def look_up(self, agent: str) -> None:
        if agent not in self._agents.remote and agent not in (await self._plugins.get(None)).agents:
            await self.load()

    def _publish(self, published: protocol.PublishedAgent) -> RemoteAgent:
        agent = RemoteAgent(
            read_manifest(published), self._numbers, self._agents.remote, self._in_cluster
        )
        manifest = agent.resolved.manifest
        agent = self._by_hash.setdefault(manifest.hash, agent)
        agent.update(published)
        self._agents.remote[manifest.agent] = agent
        self._agents.remote_versions[manifest.hash] = agent
        return agent

    def redirect(self) -> None:
        """Have the executors connect to the successor too. They stay for the turns in flight."""
        for connection in self._connections():
            connection.send(protocol.Moved())

    def _changed(self) -> None:
        served = set()
        for hash, agent in list(self._by_hash.items()):
            agent.changed.set()
            name = agent.resolved.manifest.agent
            if any(connection.is_alive for connection in agent.connections):
                served.add(name)
            if not agent.connections and self._agents.remote.get(name) is not agent:
                del self._by_hash[hash], self._agents.remote_versions[hash]
        for callback in self.on_change:
            callback(served)

    async def serve(
        self, receive: Callable[[], Awaitable[str]], send: Callable[[str], Awaitable[None]]
    ) -> None:
        """Serve one executor's connection until it ends."""
        try:
            connection, agents = await self._greet(protocol.decode(await receive()))
        except (HooksteadError, LookupError, TypeError, AttributeError) as error:
            await send(protocol.encode(protocol.Rejected(describe(error))))
            return

        async def write() -> None:
            with contextlib.suppress(Exception):  # The reading loop notices a broken connection.
                while True:
                    await send(await connection.outbox.get())

        def expire() -> None:
            self._tasks.log.warning("an executor's leases have expired", executor=connection.name)
            connection.expire()
            self._changed()

        loop, writer = self._tasks.loop, self._tasks.spawn(write())
        timer = loop.call_later(self._lease, expire)
        try:
            self._changed()
            while True:
                text = await receive()
                timer.cancel()
                timer = loop.call_later(self._lease, expire)
                if not connection.is_alive:
                    connection.is_alive = True
                    self._changed()
                try:
                    self._handle(connection, protocol.decode(text))
                except (HooksteadError, LookupError, TypeError, AttributeError) as error:
                    connection.send(protocol.Refused(describe(error)))
        finally:
            timer.cancel()
            writer.cancel()
            connection.expire()
            for agent in agents:
                agent.connections.remove(connection)
            self._changed()
            self._tasks.log.info("an executor has left", executor=connection.name)

    async def _greet(self, hello: object) -> tuple[ExecutorConnection, list[RemoteAgent]]:
        if not isinstance(hello, protocol.Hello):
            raise InvalidError("An executor's first message must be its hello.")
        if hello.schema_version != SCHEMA_VERSION:
            raise InvalidError(
                f"The executor's manifests have schema {hello.schema_version}, and the daemon's "
                f"have {SCHEMA_VERSION}. Install the same version of hookstead for both."
            )
        local = (await self._plugins.get(None)).agents
        offered = {read_manifest(each).agent: each for each in hello.agents}
        for name in offered.keys() - local.keys():
            await self._store.put_record(_RECORD, name, wire.unstructure(offered[name]))

        connection = ExecutorConnection(hello.name[:100])
        agents = [self._publish(each) for name, each in offered.items() if name not in local]
        for agent in agents:
            agent.connections.append(connection)
        connection.send(protocol.Welcome(self._lease, tuple(sorted(offered.keys() & local.keys()))))
        self._tasks.log.info(
            "an executor has joined", executor=connection.name, agents=sorted(offered)
        )
        return connection, agents

    def _handle(self, connection: ExecutorConnection, message: object) -> None:
        if not isinstance(message, protocol.Result | protocol.TaskError | protocol.ThreadCall):
            return  # Any message renews the leases.
        lease = connection.leases.get(message.lease)
        if lease is None or lease.result.done():
            request = message.request if isinstance(message, protocol.ThreadCall) else None
            connection.send(protocol.Refused("The lease has ended, so this is refused.", request))
        elif isinstance(message, protocol.Result):
            lease.result.set_result(message.value)
        elif isinstance(message, protocol.TaskError):
            lease.result.set_exception(InvalidError(message.reason[:2000]))
        elif lease.invocation:
            if (key := (message.plugin, message.nth)) not in lease.ports:
                lease.ports[key] = lease.invocation.open(*key)[1]
            if message.operation == "close":
                lease.ports[key].close(keep=message.keep)
            elif message.request is None:
                lease.ports[key].send(_plain_call(message))
            else:
                self._tasks.spawn(_reply(connection, lease.ports[key], message, message.request))


def _plain_call(call: protocol.ThreadCall) -> PlainCall:
    if not isinstance(operation := protocol.load_operation(call), PlainCall):
        raise InvalidError(f"The operation {call.operation!r} needs a request number.")
    return operation


async def _reply(
    connection: ExecutorConnection, port: LocalPort, call: protocol.ThreadCall, request: int
) -> None:
    value, failure = None, None
    try:
        if not isinstance(query := protocol.load_operation(call), Query):
            raise InvalidError(f"The operation {call.operation!r} has no result.")
        value = remote.unstructure(await port.query(query))
    except HooksteadError as error:
        failure = type(error).__name__, str(error)
    connection.send(protocol.ThreadReply(request, port.state(), value, failure))
