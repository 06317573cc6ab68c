"""An agent that remote executors serve: its actions, offered under leases."""

import asyncio
import contextlib
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from attrs import define, field

from ..._authoring.agents import Agent
from ..._engine.calls import UNCERTAIN
from ..._engine.turns import ManifestChangedError
from ..._hooks.dispatch import Hook
from ..._hooks.points import POINTS
from ..._plugins.resolved_agent import ResolvedAgent
from ..._runtime.ports import Invocation, LocalPort
from ..._values.calls import ToolCall, ToolResult
from ..._values.convert import structure, wire
from ..._values.errors import HooksteadError, InvalidError, StoreError, describe
from ..._values.manifests import SCHEMA_VERSION, Manifest
from ..._values.outcomes import Answer, Failure, Outcome
from . import protocol as leases
from .protocol import Json

if TYPE_CHECKING:
    from .pool import RemoteExecutors

_TIMEOUT = 600
"""Seconds that a turn waits for an executor to come back."""

_MAX_OFFERS = 5
"""An action that keeps killing its executor is given up on."""


class _LostError(Exception):
    """The lease ended with no result."""


@define(eq=False)
class _Lease:
    result: asyncio.Future[Any]
    action: Invocation | None
    ports: dict[tuple[str, str], LocalPort] = field(factory=dict)

    def end(self) -> None:
        """Take no more calls. The plain ones that were made stand only if the result came."""
        was_cancelled = self.result.cancelled()
        for port in self.ports.values():
            if was_cancelled:
                port.close(keep=False)
            else:
                port.refuse()
        if self.action and (was_cancelled or not self.result.done() or self.result.exception()):
            self.action.told.clear()


@define(eq=False)
class ExecutorConnection:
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
        self._pool, self.links = pool, list[ExecutorConnection]()
        self.changed = asyncio.Event()
        data = {key: value for key, value in published["manifest"].items() if key != "hash"}
        is_known = data.get("schemaVersion") == SCHEMA_VERSION
        manifest = structure(data, Manifest, wire) if is_known else Manifest(agent=data["agent"])
        Agent(structure(manifest.agent, str)).build()
        if len(manifest.sides) not in (1, 2):
            raise InvalidError(f"The manifest of {manifest.agent!r} must have one side or two.")
        self.resolved = ResolvedAgent(manifest)
        self.update(published)

    def update(self, published: Json) -> None:
        """Take the points from an executor, whose host-wide plugins are no part of the manifest."""
        self._wants_thread = {*published["wantsThread"]}
        hooks = {point: [self._group(point)] for point in published["points"] if point in POINTS}
        self.resolved = ResolvedAgent(self.resolved.manifest, hooks)

    def _group(self, point: str) -> Hook:
        async def run(args: Json, action: Invocation, final: bool) -> Outcome:
            if POINTS[point].merge is None and not self.links:
                return Outcome(point)  # Nobody waits for an observer.
            if point == "message.create.before" and not self.links and not action.live.is_driven:
                raise HooksteadError(f"No executor for {self._id!r} is connected here. Start one.")
            scope, at = POINTS[point].scope, POINTS[point].at
            ids = [
                capability.id
                for capability in self.resolved.manifest.capabilities
                if any((hook.at, hook.scope) == (at, scope) for hook in capability.hooks)
            ]
            offer = {"kind": "hook", "at": at, "scope": scope, "capabilityIds": ids, "final": final}
            offer["args"] = leases.dump_arguments(args)
            try:
                return leases.load_outcome(point, await self._until_answered(offer, action, point))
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
        await self._link()

    async def _link(self) -> ExecutorConnection:
        try:
            async with asyncio.timeout(_TIMEOUT):
                while not (alive := [link for link in self.links if link.is_alive]):
                    if self._pool.runtime.agents.remote.get(self._id) is not self:
                        raise ManifestChangedError(self._id)
                    if self._pool.on_change:  # A cluster: it may come back at another node.
                        raise StoreError(f"No executor for {self._id!r} is connected to this node.")
                    self.changed.clear()
                    await self.changed.wait()
        except TimeoutError:
            advice = "Start one with `hookstead executor`, and send the message again."
            raise HooksteadError(
                f"No executor has served {self._id!r} for {_TIMEOUT} s. {advice}"
            ) from None
        return min(alive, key=lambda link: len(link.leases))

    async def _offer(self, offer: Json, action: Invocation | None, subject: str) -> Any:
        link, number = await self._link(), next(self._pool.numbers)
        lease = link.leases[number] = _Lease(self._pool.runtime.loop.create_future(), action)
        context = _context(action, subject in self._wants_thread) if action else {}
        link.send(type="action", lease=number, agent=self._id, **offer, **context)
        try:
            return await lease.result
        finally:
            if link.leases.pop(number, None) and lease.result.cancelled():
                link.send(type="cancel", lease=number)
            lease.end()

    async def _until_answered(self, offer: Json, action: Invocation | None, subject: str) -> Any:
        for _ in range(_MAX_OFFERS - 1):
            with contextlib.suppress(_LostError):
                return await self._offer(offer, action, subject)
        return await self._offer(offer, action, subject)

    async def run_tool(
        self, call: ToolCall, shell_env: Mapping[str, str], caller: Any
    ) -> ToolResult | None:
        offer = {"kind": "tool", "call": wire.unstructure(call), "shellEnv": dict(shell_env)}
        may_repeat = self.resolved.manifest.tools[call.name].idempotent
        attempt = self._until_answered if may_repeat else self._offer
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


def _context(action: Invocation, with_history: bool) -> dict[str, Any]:
    """What the sync members of `ThreadState` read, since they cannot make a round trip."""
    port = LocalPort(action, None)
    return {
        "session": leases.dump_session(action.session),
        "depth": action.depth,
        "state": port.state(),
        "stepCount": port.step_count(),
        "history": wire.unstructure(port.message_history()) if with_history else [],
    }
