"""An agent that remote executors serve: its tasks, offered under leases."""

import asyncio
import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from attrs import define, evolve, field

from ..._authoring.agents import Agent
from ..._engine.calls import UNCERTAIN
from ..._engine.turns import ManifestChangedError
from ..._hooks.hook import Hook
from ..._hooks.points import POINTS
from ..._plugins.resolved_agent import ResolvedAgent
from ..._runtime.invocations import Invocation, LocalPort
from ..._values.calls import ToolCall, ToolResult
from ..._values.convert import remote, structure, wire
from ..._values.errors import HooksteadError, InvalidError, StoreError, describe
from ..._values.manifests import SCHEMA_VERSION, Manifest
from ..._values.outcomes import Answer, Failure, Outcome
from . import protocol
from .protocol import Json

_TIMEOUT = 600
"""Seconds that a turn waits for an executor to come back."""

_MAX_OFFERS = 5
"""A task that keeps killing its executor is given up on."""


class _LostError(Exception):
    """The lease ended with no result."""


@define(eq=False)
class _Lease:
    result: asyncio.Future[Any]
    invocation: Invocation | None
    ports: dict[tuple[str, str], LocalPort] = field(factory=dict)

    def end(self) -> None:
        """Take no more calls. The plain ones that were made stand only if the result came."""
        was_cancelled = self.result.cancelled()
        for port in self.ports.values():
            if was_cancelled:
                port.close(keep=False)
            else:
                port.refuse()
        if self.invocation and (was_cancelled or not self.result.done() or self.result.exception()):
            self.invocation.pending.clear()


@define(eq=False)
class ExecutorConnection:
    """One connected executor."""

    name: str
    outbox: asyncio.Queue[str] = field(factory=asyncio.Queue)
    leases: dict[int, _Lease] = field(factory=dict)
    is_alive: bool = True

    def send(self, message: object) -> None:
        self.outbox.put_nowait(protocol.encode(message))

    def expire(self) -> None:
        self.is_alive = False
        for lease in self.leases.values():
            if not lease.result.done():
                lease.result.set_exception(_LostError())
        self.leases.clear()


def read_manifest(published: protocol.PublishedAgent) -> Manifest:
    """One of another schema reads as an empty agent, so that its old turns can fail cleanly."""
    data = {key: value for key, value in published.manifest.items() if key != "hash"}
    is_known = data.get("schemaVersion") == SCHEMA_VERSION
    manifest = structure(data, Manifest, wire) if is_known else Manifest(agent=data["agent"])
    Agent(structure(manifest.agent, str)).build()
    if len(manifest.sides) not in (1, 2):
        raise InvalidError(f"The manifest of {manifest.agent!r} must have one side or two.")
    return manifest


class RemoteAgent:
    """An `Executor` for one version of an agent that other processes serve.

    Args:
        numbers: Gives the leases' numbers.
        latest: By name, the version of each agent that was published last.
        in_cluster: Whether another node could take a turn over.
    """

    def __init__(
        self,
        manifest: Manifest,
        numbers: Iterator[int],
        latest: Mapping[str, object],
        in_cluster: bool,
    ) -> None:
        self._numbers, self._latest, self._in_cluster = numbers, latest, in_cluster
        self.connections: list[ExecutorConnection] = []
        self.changed, self.resolved = asyncio.Event(), ResolvedAgent(manifest)

    def update(self, published: protocol.PublishedAgent) -> None:
        """Take the points from an executor, whose host-wide plugins are no part of the manifest."""
        self._wants_thread = {*published.wants_thread}
        hooks = {point: [self._group(point)] for point in published.points if point in POINTS}
        self.resolved = ResolvedAgent(self.resolved.manifest, hooks)

    def _group(self, point: str) -> Hook:
        async def run(args: Json, invocation: Invocation, final: bool) -> Outcome:
            if POINTS[point].merge is None and not self.connections:
                return Outcome(point)  # With no executor, observers are skipped.
            if (
                point == "message.create.before"
                and not self.connections
                and not invocation.live.is_driven
            ):
                raise HooksteadError(f"No executor for {self._id!r} is connected here. Start one.")
            scope, at = POINTS[point].scope, POINTS[point].at
            ids = [
                capability.id
                for capability in self.resolved.manifest.capabilities
                if any((hook.at, hook.scope) == (at, scope) for hook in capability.hooks)
            ]
            offer = protocol.HookTask(
                at=at,
                scope=scope,
                capability_ids=tuple(ids),
                final=final,
                args=protocol.dump_arguments(args),
            )
            try:
                return protocol.load_outcome(
                    point, await self._until_answered(offer, invocation, point)
                )
            except (_LostError, InvalidError, LookupError, AttributeError) as error:
                lost = f"{_MAX_OFFERS} executors were lost on it."
                cause = describe(error) if error.args else lost
                failure = Failure(f"The executor of {self._id!r} failed in {point}: {cause}")
                return Outcome(point, (Answer(self._id, failure),), 1)

        return Hook(plugin=self._id, function=run, kind="group")

    @property
    def _id(self) -> str:
        return self.resolved.manifest.agent

    async def ready(self) -> None:
        await self._connection()

    async def _connection(self) -> ExecutorConnection:
        try:
            async with asyncio.timeout(_TIMEOUT):
                while not (
                    alive := [connection for connection in self.connections if connection.is_alive]
                ):
                    if self._latest.get(self._id) is not self:
                        raise ManifestChangedError(self._id)
                    if self._in_cluster:  # The executor may come back at another node.
                        raise StoreError(f"No executor for {self._id!r} is connected to this node.")
                    self.changed.clear()
                    await self.changed.wait()
        except TimeoutError:
            advice = "Start one with `hookstead executor`, and send the message again."
            raise HooksteadError(
                f"No executor has served {self._id!r} for {_TIMEOUT} s. {advice}"
            ) from None
        return min(alive, key=lambda connection: len(connection.leases))

    async def _offer(
        self, offer: protocol.Task, invocation: Invocation | None, subject: str
    ) -> Any:
        connection, number = await self._connection(), next(self._numbers)
        lease = connection.leases[number] = _Lease(
            asyncio.get_running_loop().create_future(), invocation
        )
        if invocation:
            offer = _with_thread(offer, invocation, subject in self._wants_thread)
        connection.send(evolve(offer, lease=number, agent=self._id))
        try:
            return await lease.result
        finally:
            if connection.leases.pop(number, None) and lease.result.cancelled():
                connection.send(protocol.Cancel(number))
            lease.end()

    async def _until_answered(
        self, offer: protocol.Task, invocation: Invocation | None, subject: str
    ) -> Any:
        for _ in range(_MAX_OFFERS - 1):
            with contextlib.suppress(_LostError):
                return await self._offer(offer, invocation, subject)
        return await self._offer(offer, invocation, subject)

    async def run_tool(
        self, call: ToolCall, shell_env: Mapping[str, str], caller: Any
    ) -> ToolResult | None:
        offer = protocol.ToolTask(call=call, shell_env=dict(shell_env))
        may_repeat = self.resolved.manifest.tools[call.name].idempotent
        attempt = self._until_answered if may_repeat else self._offer
        try:
            result = await attempt(offer, caller, call.name)
            return None if result is None else structure(result, ToolResult, remote)
        except _LostError:
            return UNCERTAIN
        except InvalidError as error:
            return UNCERTAIN.with_text(f"{UNCERTAIN.text} Its executor failed: {error}")

    async def check_output(self, data: Any) -> None:
        try:
            await self._until_answered(protocol.OutputTask(data=data), None, "")
        except _LostError:
            raise HooksteadError(
                f"{_MAX_OFFERS} executors were lost on checking the output."
            ) from None

    def typed_output(self, data: Any) -> Any:
        return data


def _with_thread(task: protocol.Task, invocation: Invocation, with_history: bool) -> protocol.Task:
    port, session = LocalPort(invocation, None), invocation.session
    return evolve(
        task,
        # Without the environment, which is each process's own.
        session={
            name: getattr(session, name) for name in ("id", "agent", "cwd", "runtime", "parent")
        },
        depth=invocation.depth,
        state=port.state(),
        step_count=port.step_count(),
        history=port.message_history() if with_history else (),
    )
