"""Calling plugins' code on a thread, and checking and storing what it does to the thread."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any, Protocol, TypeVar, assert_never, cast

from attrs import evolve

from .. import events
from .._authoring.tools import Tool
from .._hooks.hook import Meter
from .._hooks.workers import Workers
from .._plugins.cache import PluginCache
from .._plugins.plugin import Plugin
from .._stores.store import Store
from .._values import entries
from .._values import operations as ops
from .._values.calls import ToolCall, ToolResult
from .._values.entries import Entry
from .._values.errors import HooksteadError, InvalidError, NotFoundError, suggest
from .._values.ids import CHILD_MARK, digest, new_id
from .._values.logger import Logger
from .._values.manifests import Manifest
from .._values.messages import Message
from .._values.sessions import Effect, Session, TurnInfo, TurnResult
from .agents import Agents
from .executors import run_function
from .live import LiveThread
from .notices import Notices
from .pauses import Pauses
from .thread_state import ThreadState

T = TypeVar("T")
Json = Mapping[str, Any]

_MAX_CHAIN = 10
"""How long a chain of calls that queue, invoke or inject one another may grow."""

_MAX_QUEUED = 1000
_MAX_GENERATIONS = 5


class NestedWork(Protocol):
    """The thread operations that run further hooks, tools or turns."""

    async def invoke_tool(
        self, live: LiveThread, call: ToolCall, depth: int, key: str | None
    ) -> ToolResult: ...

    async def create_message(self, live: LiveThread, message: Message, depth: int) -> Message: ...

    async def run_child(
        self, parent: LiveThread, id: str, agent: str, prompt: str, model: str | None
    ) -> TurnResult: ...

    async def compact_if_idle(self, live: LiveThread) -> None: ...

    def turn_info(self, live: LiveThread) -> TurnInfo: ...


class Invoker:
    """What every `Invocation` in one host shares."""

    def __init__(
        self,
        plugins: PluginCache,
        agents: Agents,
        store: Store,
        notices: Notices,
        pauses: Pauses,
        workers: Workers,
        meter: Meter | None,
        nested: Callable[[], NestedWork],
    ) -> None:
        self.home, self.log, self.resources = plugins.home, plugins.log, plugins.resources
        self.agents, self.store, self.nested = agents, store, nested
        self.notices, self.pauses, self.workers, self.meter = notices, pauses, workers, meter

    async def call(
        self, live: LiveThread, function: tuple[Tool, Plugin], call: ToolCall, id: str | None = None
    ) -> ToolResult:
        """Run an effect, an endpoint or a command. Return once its writes are on disk."""
        invocation = Invocation(self, live, live.session, id)
        with self.resources.in_use(live.plugins):
            result = await run_function(*function, call, invocation)
        invocation.commit()
        await live.submitted()
        await live.flush()
        return result

    async def call_command(self, live: LiveThread, name: str, text: str) -> ToolResult:
        """A command takes its text as its one argument, if it has any."""
        function = live.plugins.commands[name]
        parameters = function[0]._manifest.parameters.get("properties", {})
        args = dict(zip(parameters, [text], strict=False))
        return await self.call(live, function, ToolCall(new_id(), name, args))

    def at_rest(self, live: LiveThread) -> ThreadState:
        """Return a thread for use from outside any hook or tool."""
        return ThreadState(
            LocalPort(Invocation(self, live, live.session, None), None, at_rest=True)
        )


class Invocation:
    """One run of a hook point, a tool, an effect or an endpoint.

    `id` keys its writes; `tool` names it if it is a tool, whose `uses` then bind. The problems that
    it reports are listed under `source`.
    """

    __slots__ = (
        *("depth", "has_unstored_reply", "id", "invoker", "live", "meter"),
        *("pending", "session", "source", "tool", "workers"),
    )

    def __init__(
        self,
        invoker: Invoker,
        live: LiveThread,
        session: Session,
        id: str | None,
        depth: int = 0,
        source: str = "",
        tool: str | None = None,
    ) -> None:
        self.invoker, self.workers, self.meter = invoker, invoker.workers, invoker.meter
        self.live, self.session = live, session
        self.id, self.depth = id, depth
        self.source, self.tool = source, tool
        self.has_unstored_reply = False
        """A model call has finished, and its step is not stored until the hooks have."""
        self.pending: list[Entry] = []

    def open(self, plugin: str, nth: str) -> tuple[ThreadState, "LocalPort"]:
        port = LocalPort(self, None if self.id is None else f"{self.id}/{plugin}/{nth}", plugin)
        return ThreadState(port), port

    def log(self, plugin: str) -> Logger:
        return self.invoker.log.bind(plugin=plugin, session=self.session.id)

    def is_paused(self, plugin: str) -> bool:
        return self.invoker.pauses.covers(self.live.plugins, plugin)

    def rewritten(self, call: ToolCall, args: Json) -> ToolCall:
        return self.invoker.agents.rewritten(self.live, self.session, call, args)

    def typed_output(self, data: Any) -> Any:
        return self.invoker.agents.executor(self.live).typed_output(data)

    def given(self) -> Json:
        return {"session": self.session, "home": self.invoker.home}

    def commit(self) -> None:
        """Store the pending writes together, so that a crash keeps all or none."""
        for entry in self.pending:
            self.store(entry)
        self.pending.clear()

    def notify(self, notice: ops.Notify, plugin: str) -> None:
        self.invoker.notices.tell(self.live, notice.text, plugin=plugin, is_problem=notice.problem)
        if notice.problem:
            self.invoker.notices.report(self.live, self.source, notice.text)

    def store(self, entry: Entry) -> None:
        if entry.key not in self.live.state.written:
            self.live.submit(entry, self.depth + 1)


def check_use(manifest: Manifest, caller: str | None, name: str, depth: int) -> None:
    """Raise unless the tool `caller` (a hook, if `None`) may queue or invoke the tool `name`."""
    if name not in manifest.tools:
        raise NotFoundError(f"There is no tool {name!r:.100}. {suggest(name, manifest.tools)}")
    if caller is not None and name not in manifest.tools[caller].uses:
        uses = [*manifest.tools[caller].uses, name]
        raise InvalidError(
            f"The tool {caller!r} may not call {name!r}. Add it: @tool(uses={uses})."
        )
    _check_depth(depth)


def _check_depth(depth: int) -> None:
    if depth >= _MAX_CHAIN:
        raise InvalidError(
            f"Calls have set one another off {_MAX_CHAIN} times over. Break the loop."
        )


def check_sides(manifest: Manifest) -> None:
    if len(manifest.sides) == 1:
        raise InvalidError(
            f"The agent {manifest.agent!r} has one side. Give it two with .facing()."
        )


class LocalPort:
    """The `Port` of one hook or tool in this process."""

    def __init__(
        self, invocation: Invocation, prefix: str | None, plugin: str = "", *, at_rest: bool = False
    ) -> None:
        self._invocation, self._prefix, self._plugin = invocation, prefix, plugin
        self._live, self._invoker = invocation.live, invocation.invoker
        self.id, self.loop = self._live.id, self._live.loop
        self._pending: list[Entry] | None = None if at_rest else []
        self._counts: Counter[type] = Counter()
        self._refused = False
        self._waiting: list[asyncio.Task[Any]] = []
        turn = self._live.state.turn
        self._turn = turn.request.id if turn and not at_rest else None

    def close(self, *, keep: bool) -> None:
        pending, self._pending, self._prefix = self._pending, None, None
        self._refused = not keep
        if keep and pending:
            self._invocation.pending += pending
        # A call through `thread.sync` runs in a task of its own, which no cancel has reached.
        for task in () if keep else list(self._waiting):
            self.loop.call_soon_threadsafe(task.cancel)

    def refuse(self) -> None:
        """Take no more calls, but let those in flight end: a rerun will want their results."""
        self._pending, self._refused = None, True

    def state(self) -> Json:
        return self._live.state.values

    def step_count(self) -> int | None:
        state = self._live.state
        running = state.turn and not state.turn.paused and state.is_own
        if not (state.turn and running):
            return None
        return state.turn.step + self._invocation.has_unstored_reply

    def message_history(self) -> tuple[Message, ...]:
        return self._live.state.history.snapshot()

    def send(self, operation: ops.PlainCall) -> None:
        if isinstance(operation, ops.Notify):
            self._on_loop(self._invocation.notify, operation, self._plugin)
            return
        entry = self._entry(operation, self._key(operation))
        # An emit is stored at once.
        if self._pending is not None and not isinstance(operation, ops.Emit):
            self._pending.append(entry)
        else:
            self._on_loop(self._invocation.store, entry)

    def _on_loop(self, function: Callable[..., None], *arguments: object) -> None:
        if asyncio._get_running_loop() is self.loop:
            function(*arguments)
        else:
            self.loop.call_soon_threadsafe(function, *arguments)

    async def query(self, query: ops.Query[T]) -> T:
        only_reads = isinstance(query, ops.GetMessages | ops.GetTurn | ops.ListEffects | ops.Flush)
        key = None if only_reads else self._key(query)
        if task := asyncio.current_task():
            self._waiting.append(task)
        try:
            await self._live.submitted()
            async with self._live:  # Leaving this block flushes, which is all that `Flush` needs.
                if not self._live.state.head:
                    raise NotFoundError(f"The thread {self.id} has been deleted.")
                return cast(T, await self._answer(query, key))
        finally:
            if task:
                self._waiting.remove(task)

    def _entry(
        self, operation: ops.Emit | ops.QueueTool | ops.Stop | ops.ForceTurn, key: str | None
    ) -> Entry:
        invocation, turn = self._invocation, self._live.state.turn
        match operation:
            case ops.Emit(type, data):
                return entries.Emitted(
                    str(events.CUSTOM), {"eventType": type, "data": data}, key=key
                )
            case ops.QueueTool(name, args):
                if (turn.queued if turn else 0) + len(self._pending or ()) >= _MAX_QUEUED:
                    raise InvalidError(
                        f"A turn may queue {_MAX_QUEUED:,} calls. Do more in each one."
                    )
                return entries.CallQueued(
                    self._call(name, args, key), invocation.depth + 1, key=key
                )
            case ops.Stop():
                by = f"the tool {invocation.tool!r}" if invocation.tool else "execution.stop()"
                return entries.StopRequested(
                    turn.request.id if turn else "", f"Stopped by {by}.", key=key
                )
            case ops.ForceTurn(side):
                check_sides(self._manifest)
                after_reply = (invocation.id or "").startswith(("step.after:", "turn.after:"))
                return entries.SideForced(side, after_reply, key=key)
        assert_never(operation)

    async def _answer(self, query: ops.Query[Any], key: str | None) -> object:
        live, nested, depth = self._live, self._invoker.nested(), self._invocation.depth
        state, earlier = live.state, live.state.written.get(key) if key else None
        match query:
            case ops.InvokeTool(name, args):
                return await nested.invoke_tool(live, self._call(name, args, key), depth + 1, key)
            case ops.InjectMessage() if isinstance(earlier, entries.MessageAdded):
                return earlier.message
            case ops.InjectMessage(draft):
                _check_depth(depth)
                message = await nested.create_message(
                    live, evolve(draft, id=self._name(key)), depth + 1
                )
                self._append(entries.MessageAdded(message, key=key))
                return message
            case ops.GetMessages():
                await live.flush()
                page = await self._invoker.store.messages(self.id, query)
                images = (image for message in page.messages for image in message.images)
                await self._invoker.store.load_images(self.id, images)
                return page
            case ops.GetTurn():
                return nested.turn_info(live)
            case ops.UpdateState(values):
                self._append(entries.StateUpdated(values, key=key))
            case ops.ScheduleEffect() if isinstance(earlier, entries.EffectScheduled):
                return earlier.effect.id
            case ops.ScheduleEffect():
                return self._schedule(query, key)
            case ops.ListEffects():
                return sorted(state.effects.values(), key=lambda effect: effect.due)
            case ops.CancelEffect(id) if id not in state.effects or id in state.started_effects:
                return earlier is not None
            case ops.CancelEffect(id):
                self._append(entries.EffectUpdate(id, state.effects[id].name, "cancelled", key=key))
                return True
            case ops.RunAgent(agent, prompt, model):
                if self.id.count(CHILD_MARK) >= _MAX_GENERATIONS:
                    raise InvalidError(
                        f"Sub-agents may be nested {_MAX_GENERATIONS} deep. Break the loop."
                    )
                child = self.id + CHILD_MARK + self._name(key)
                return await nested.run_child(live, child, agent, prompt, model)
            case ops.Compact():
                if not state.is_own:
                    raise InvalidError(f"{state.created.runtime} compacts its own sessions.")
                self._append(entries.CompactionRequested(key=key))
                await nested.compact_if_idle(live)
        return None

    def _schedule(self, query: ops.ScheduleEffect, key: str | None) -> str:
        name, known = query.name, self._live.plugins.effects
        if name not in known:
            raise NotFoundError(f"No plugin has the effect {name!r:.100}. {suggest(name, known)}")
        known[name][0]._bind(query.args)
        due = time.time() + query.delay_ms / 1000
        effect = Effect(id=str(uuid.uuid4()), name=name, args=query.args, due=due)
        self._append(entries.EffectScheduled(effect, key=key))
        return effect.id

    def _check_open(self) -> None:
        if self._refused:
            raise HooksteadError("This hook or tool was given up on, so its writes are refused.")

    def _key(self, operation: object) -> str | None:
        self._check_open()
        kind = type(operation)
        self._counts[kind] += 1
        return self._prefix and f"{self._prefix}/{ops.OPERATIONS[kind]}/{self._counts[kind]}"

    def _name(self, key: str | None) -> str:
        """Return a new id, which a rerun of this invocation gets again."""
        return digest(self.id, self._turn, key)[:12] if key else new_id()

    def _append(self, entry: Entry) -> None:
        self._check_open()
        if entry.key not in self._live.state.written:
            self._live.append(entry, self._invocation.depth + 1)

    @property
    def _manifest(self) -> Manifest:
        state = self._live.state
        if not state.is_own:
            raise InvalidError(f"{state.created.runtime} runs this session's tools itself.")
        return self._invoker.agents.executor(self._live).resolved.manifest

    def _call(self, name: str, args: Json, key: str | None) -> ToolCall:
        check_use(self._manifest, self._invocation.tool, name, self._invocation.depth)
        call = ToolCall(f"call_{self._name(key)}", name, args)
        return self._manifest.tools[name].normalize(call, self._invocation.session.cwd)
