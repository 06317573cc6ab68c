"""The daemon's side of remote executors: offering actions under leases."""

import asyncio
import contextlib
import functools
import itertools
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from attrs import define, field

from .._engine.calls import UNCERTAIN
from .._engine.turns import ManifestChangedError
from .._hooks.agents import Agent
from .._hooks.dispatch import Hook
from .._hooks.equipment import Equipment
from .._hooks.points import POINTS
from .._runtime.core import Runtime
from .._runtime.ports import Action, LocalPort
from .._values.calls import ToolCall, ToolResult
from .._values.convert import structure, wire
from .._values.data import parse_json
from .._values.errors import HooksteadError, InvalidError, StoreError, describe
from .._values.manifests import SCHEMA_VERSION, Manifest
from .._values.outcomes import Answer, Failure, Outcome
from . import leases
from .leases import Json

_RECORD = "executor-agent"
_PATIENCE = 600
"""Seconds that a turn waits for an executor to come back."""

_MAX_OFFERS = 5
"""An action that keeps killing its executor is given up on."""


class _LostError(Exception):
    """The lease ended with no result."""


@define(eq=False)
class _Lease:
    result: asyncio.Future[Any]
    action: Action | None
    ports: dict[tuple[str, str], LocalPort] = field(factory=dict)


@define(eq=False)
class _Link:
    """One connected executor."""

    name: str
    outbox: asyncio.Queue[str] = field(factory=asyncio.Queue)
    leases: dict[int, _Lease] = field(factory=dict)
    is_alive: bool = True

    def send(self, **message: Any) -> None:
        self.outbox.put_nowait(json.dumps(message))

    def expire(self) -> None:
        self.is_alive = False
        for lease in self.leases.values():
            if not lease.result.done():
                lease.result.set_exception(_LostError())
        self.leases.clear()


class RemoteAgent:
    """An `Executor` for one version of an agent that other processes serve."""

    def __init__(self, pool: "RemoteExecutors", published: Json) -> None:
        self._pool, self.links = pool, list[_Link]()
        self.changed = asyncio.Event()
        data = {key: value for key, value in published["manifest"].items() if key != "hash"}
        is_known = data.get("schemaVersion") == SCHEMA_VERSION
        manifest = structure(data, Manifest, wire) if is_known else Manifest(agent=data["agent"])
        Agent(structure(manifest.agent, str)).build()
        if len(manifest.sides) not in (1, 2):
            raise InvalidError(f"The manifest of {manifest.agent!r} must have one side or two.")
        self.equipment = Equipment(manifest)
        self.update(published)

    def update(self, published: Json) -> None:
        """Take the points from an executor, whose host-wide plugins are no part of the manifest."""
        self._wants_thread = {*published["wantsThread"]}
        hooks = {point: [self._group(point)] for point in published["points"] if point in POINTS}
        self.equipment = Equipment(self.equipment.manifest, hooks)

    def _group(self, point: str) -> Hook:
        async def run(args: Json, action: Action, final: bool) -> Outcome:
            if POINTS[point].merge is None and not self.links:
                return Outcome(point)  # Nobody waits for an observer.
            if point == "message.create.before" and not self.links and not action.live.is_driven:
                raise HooksteadError(f"No executor for {self._id!r} is connected here. Start one.")
            scope, at = POINTS[point].scope, POINTS[point].at
            ids = [
                capability.id
                for capability in self.equipment.manifest.capabilities
                if any((hook.at, hook.scope) == (at, scope) for hook in capability.hooks)
            ]
            offer = {"kind": "hook", "at": at, "scope": scope, "capabilityIds": ids, "final": final}
            offer["args"] = leases.dump_arguments(args)
            try:
                return leases.load_outcome(point, await self._until_answered(offer, action, point))
            except (_LostError, InvalidError, LookupError, AttributeError) as error:
                cause = (
                    describe(error) if error.args else f"{_MAX_OFFERS} executors were lost on it."
                )
                failure = Failure(f"The executor of {self._id!r} failed in {point}: {cause}")
                return Outcome(point, (Answer(self._id, failure),), 1)

        return Hook(plugin=self._id, function=run, is_group=True)

    @property
    def _id(self) -> str:
        return self.equipment.manifest.agent

    async def ready(self) -> None:
        await self._link()

    async def _link(self) -> _Link:
        try:
            async with asyncio.timeout(_PATIENCE):
                while not (alive := [link for link in self.links if link.is_alive]):
                    if self._pool.runtime.agents.remote.get(self._id) is not self:
                        raise ManifestChangedError(self._id)
                    if (
                        self._pool.on_change
                    ):  # Leave the turn as it is, for the node it comes back to.
                        raise StoreError(f"No executor for {self._id!r} is connected to this node.")
                    self.changed.clear()
                    await self.changed.wait()
        except TimeoutError:
            advice = "Start one with `hookstead executor`, and send the message again."
            raise HooksteadError(
                f"No executor has served {self._id!r} for {_PATIENCE} s. {advice}"
            ) from None
        return min(alive, key=lambda link: len(link.leases))

    async def _offer(self, offer: Json, action: Action | None, subject: str) -> Any:
        link, number = await self._link(), next(self._pool.numbers)
        lease = link.leases[number] = _Lease(self._pool.runtime.loop.create_future(), action)
        context = _context(action, subject in self._wants_thread) if action else {}
        link.send(type="action", lease=number, agent=self._id, **offer, **context)
        try:
            return await lease.result
        finally:
            if link.leases.pop(number, None) and lease.result.cancelled():
                link.send(type="cancel", lease=number)
            is_whole = (
                lease.result.done()
                and not lease.result.cancelled()
                and not lease.result.exception()
            )
            for port in lease.ports.values():
                port.close(keep=False) if lease.result.cancelled() else port.refuse()
            if action and not is_whole:
                action.told.clear()

    async def _until_answered(self, offer: Json, action: Action | None, subject: str) -> Any:
        for _ in range(_MAX_OFFERS - 1):
            with contextlib.suppress(_LostError):
                return await self._offer(offer, action, subject)
        return await self._offer(offer, action, subject)

    async def run_tool(
        self, call: ToolCall, shell_env: Mapping[str, str], caller: Any
    ) -> ToolResult | None:
        offer = {"kind": "tool", "call": wire.unstructure(call), "shellEnv": dict(shell_env)}
        attempt = (
            self._until_answered
            if self.equipment.manifest.tools[call.name].idempotent
            else self._offer
        )
        try:
            result = await attempt(offer, caller, call.name)
            return None if result is None else structure(result, ToolResult, wire)
        except _LostError:
            return UNCERTAIN
        except InvalidError as error:
            return UNCERTAIN.with_text(f"{UNCERTAIN.text} Its executor failed: {error}")

    async def check_output(self, data: Any) -> None:
        try:
            await self._until_answered({"kind": "output", "data": data}, None, "")
        except _LostError:
            raise HooksteadError(
                f"{_MAX_OFFERS} executors were lost on checking the output."
            ) from None

    def typed_output(self, data: Any) -> Any:
        return data


def _context(action: Action, with_history: bool) -> dict[str, Any]:
    """What the sync members of `ThreadState` read, since they cannot make a round trip."""
    port = LocalPort(action, None)
    return {
        "session": leases.dump_session(action.session),
        "depth": action.depth,
        "state": port.state(),
        "stepCount": port.step_count(),
        "history": wire.unstructure(port.message_history()) if with_history else [],
    }


class RemoteExecutors:
    def __init__(self, runtime: Runtime, lease: float) -> None:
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
        manifest = agent.equipment.manifest
        agent = self._agents.setdefault(manifest.hash, agent)
        agent.update(published)
        self.runtime.agents.remote[manifest.agent] = self.runtime.agents.remote_versions[
            manifest.hash
        ] = agent
        return agent

    def send_on(self) -> None:
        """Have the executors connect to the successor too. They stay for the turns in flight."""
        for link in {link for agent in self._agents.values() for link in agent.links}:
            link.send(type="moved")

    def _changed(self) -> None:
        served = set()
        for hash, agent in list(self._agents.items()):
            agent.changed.set()
            name = agent.equipment.manifest.agent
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

    async def _greet(self, hello: Any) -> tuple[_Link, list[RemoteAgent]]:
        if hello["schemaVersion"] != SCHEMA_VERSION:
            raise InvalidError(
                f"The executor's manifests have schema {hello['schemaVersion']}, and the daemon's "
                f"have {SCHEMA_VERSION}. Install the same version of hookstead for both."
            )
        local = (await self.runtime.scopes.plugins(None)).agents
        offered = {
            RemoteAgent(self, each).equipment.manifest.agent: each for each in hello["agents"]
        }
        for name in offered.keys() - local.keys():
            await self.runtime.store.put_record(_RECORD, name, offered[name])

        link = _Link(str(hello["name"])[:100])
        agents = [self._publish(each) for name, each in offered.items() if name not in local]
        for agent in agents:
            agent.links.append(link)
        link.send(type="welcome", lease=self._lease, shadowed=sorted(offered.keys() & local.keys()))
        self.runtime.log.info("an executor has joined", executor=link.name, agents=sorted(offered))
        return link, agents

    def _take(self, link: _Link, message: Any) -> None:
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

    def _thread_call(self, link: _Link, port: LocalPort, message: Any) -> None:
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
