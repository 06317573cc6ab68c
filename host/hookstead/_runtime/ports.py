"""The thread's side of `ThreadState`: checking, keying and storing what tools and hooks do."""

import asyncio
import time
import uuid
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from attrs import evolve

from .. import events
from .._engine import calls, hooks
from .._engine.actions import BlockedError
from .._values import entries
from .._values.calls import ToolCall, ToolResult
from .._values.entries import Entry
from .._values.errors import HooksteadError, InvalidError, NotFoundError, suggest
from .._values.ids import CHILD_MARK, digest, new_id
from .._values.manifests import Manifest
from .._values.messages import Message, MessagePage
from .._values.sessions import Effect, Session, TurnResult
from .thread_state import ThreadState

if TYPE_CHECKING:
    from .live import LiveThread

Json = Mapping[str, Any]

MAX_DEPTH = 10
"""How long a chain of calls that queue, invoke or inject one another may grow."""

_MAX_QUEUED = 1000
_MAX_GENERATIONS = 5


class Invocation:
    """One run of a hook point, a tool, an effect or an endpoint.

    `id` keys its writes; `tool` names it if it is a tool, whose `uses` then bind.
    """

    __slots__ = ("depth", "id", "live", "meter", "session", "told", "tool", "workers")

    def __init__(
        self,
        live: "LiveThread",
        session: Session,
        id: str | None,
        depth: int = 0,
        tool: str | None = None,
    ) -> None:
        self.live, self.session, self.id, self.depth, self.tool = live, session, id, depth, tool
        self.workers, self.meter = live.runtime.workers, live.runtime.meter
        self.told: list[Entry] = []

    def open(self, plugin: str, nth: str) -> tuple[ThreadState, "LocalPort"]:
        port = LocalPort(self, None if self.id is None else f"{self.id}/{plugin}/{nth}")
        return ThreadState(port), port

    def log(self, plugin: str) -> Any:
        return self.live.runtime.log.bind(plugin=plugin, session=self.session.id)

    def view(self, call: ToolCall) -> ToolCall:
        return self.live.runtime.agents.view(self.live, self.session, call)

    def typed_output(self, data: Any) -> Any:
        return self.live.runtime.agents.executor(self.live).typed_output(data)

    def given(self) -> Json:
        return {"session": self.session, "home": self.live.runtime.home}

    def commit(self) -> None:
        """Store the plain calls, all together, so that a crash keeps all or none."""
        for entry in self.told:
            self.store(entry)
        self.told.clear()

    def store(self, entry: Entry) -> None:
        if entry.key not in self.live.state.written:
            self.live.submit(entry, self.depth + 1)


def check_use(manifest: Manifest, user: str | None, name: str, depth: int) -> None:
    """Raise unless `user`, a tool or else a hook, may queue or invoke the tool `name`."""
    if name not in manifest.tools:
        raise NotFoundError(f"There is no tool {name!r:.100}. {suggest(name, manifest.tools)}")
    if user is not None and name not in manifest.tools[user].uses:
        uses = [*manifest.tools[user].uses, name]
        raise InvalidError(f"The tool {user!r} may not call {name!r}. Add it: @tool(uses={uses}).")
    check_depth(depth)


def check_depth(depth: int) -> None:
    if depth >= MAX_DEPTH:
        raise InvalidError(
            f"Calls have set one another off {MAX_DEPTH} times over. Break the loop."
        )


def check_sides(manifest: Manifest) -> None:
    if len(manifest.sides) == 1:
        raise InvalidError(
            f"The agent {manifest.agent!r} has one side. Give it two with .facing()."
        )


class LocalPort:
    def __init__(self, action: Invocation, prefix: str | None, *, at_rest: bool = False) -> None:
        self._action, self._prefix = action, prefix
        self._live, self._runtime = action.live, action.live.runtime
        self.id, self.loop = self._live.id, self._runtime.loop
        self._told: list[Entry] | None = None if at_rest else []
        self._counts: Counter[str] = Counter()
        self._refused = False
        self._asking: list[asyncio.Task[Any]] = []
        turn = self._live.state.turn
        self._turn = turn.request.id if turn and not at_rest else None

    def close(self, *, keep: bool) -> None:
        told, self._told, self._prefix = self._told, None, None
        self._refused = not keep
        if keep and told:
            self._action.told += told
        # A call through `thread.sync` runs in a task of its own, which no cancel has reached.
        for task in () if keep else list(self._asking):
            self.loop.call_soon_threadsafe(task.cancel)

    def refuse(self) -> None:
        """Take no more calls, but let those in flight end: a rerun will want their results."""
        self._told, self._refused = None, True

    def state(self) -> Json:
        return self._live.state.values

    def step_count(self) -> int | None:
        state = self._live.state
        running = state.turn and not state.turn.paused and state.is_own
        return state.turn.step if state.turn and running else None

    def message_history(self) -> tuple[Message, ...]:
        return self._live.state.history.snapshot()

    def _key(self, operation: str) -> str | None:
        if self._refused:
            raise HooksteadError("This hook or tool was given up on, so its writes are refused.")
        self._counts[operation] += 1
        return self._prefix and f"{self._prefix}/{operation}/{self._counts[operation]}"

    def _name(self, key: str | None) -> str:
        """Return a new id, which a rerun of this action gets again."""
        return digest(self.id, self._turn, key)[:12] if key else new_id()

    @property
    def _manifest(self) -> Manifest:
        if not self._live.state.is_own:
            raise InvalidError(
                f"{self._live.state.created.runtime} runs this session's tools itself."
            )
        return self._runtime.agents.executor(self._live).resolved.manifest

    def _call(self, name: str, args: Json, key: str | None) -> ToolCall:
        check_use(self._manifest, self._action.tool, name, self._action.depth)
        return self._action.view(ToolCall(f"call_{self._name(key)}", name, args))

    # Plain calls

    def tell(self, operation: str, /, **args: Any) -> None:
        entry = getattr(self, f"_tell_{operation}")(self._key(operation), **args)
        if self._told is not None and operation != "emit":  # Progress is of use only at once.
            self._told.append(entry)
        elif asyncio._get_running_loop() is self.loop:
            self._action.store(entry)
        else:
            self.loop.call_soon_threadsafe(self._action.store, entry)

    def _tell_emit(self, key: str | None, type: str, data: Any) -> Entry:
        return entries.Emitted(str(events.CUSTOM), {"eventType": type, "data": data}, key=key)

    def _tell_queue_tool(self, key: str | None, name: str, args: Json) -> Entry:
        turn = self._live.state.turn
        if (turn.queued if turn else 0) + len(self._told or ()) >= _MAX_QUEUED:
            raise InvalidError(f"A turn may queue {_MAX_QUEUED:,} calls. Do more in each one.")
        return entries.CallQueued(self._call(name, args, key), self._action.depth + 1, key=key)

    def _tell_stop(self, key: str | None) -> Entry:
        turn = self._live.state.turn
        by = f"the tool {self._action.tool!r}" if self._action.tool else "execution.stop()"
        return entries.StopRequested(turn.request.id if turn else "", f"Stopped by {by}.", key=key)

    def _tell_force_turn(self, key: str | None, side: Any) -> Entry:
        check_sides(self._manifest)
        after_reply = (self._action.id or "").startswith(("step.after:", "turn.after:"))
        return entries.SideForced(side, after_reply, key=key)

    # Calls with a result

    async def ask(self, operation: str, /, **args: Any) -> Any:
        reads = operation in ("get_messages", "list_effects", "flush")
        key = None if reads else self._key(operation)
        self._asking += (tasks := list(filter(None, [asyncio.current_task()])))
        try:
            await self._live.submitted()
            async with self._live:
                if not self._live.state.head:
                    raise NotFoundError(f"The thread {self.id} has been deleted.")
                return await getattr(self, f"_ask_{operation}")(key, **args)
        finally:
            for task in tasks:
                self._asking.remove(task)

    def _earlier(self, key: str | None) -> Any:
        return self._live.state.written.get(key) if key else None

    def _append(self, entry: Entry) -> None:
        if self._refused:
            self._key("late")
        if self._earlier(entry.key) is None:
            self._live.append(entry, self._action.depth + 1)

    def _require_owner(self, what: str) -> None:
        if not self._live.owned:
            raise HooksteadError(f"Another process is running this thread, so {what}")

    async def _ask_flush(self, key: None) -> None:
        """Holding the thread and letting go is the flush."""

    async def _ask_invoke_tool(self, key: str | None, name: str, args: Json) -> ToolResult:
        call = self._call(name, args, key)
        self._require_owner("a tool cannot be run from here. Use queue_tool.")
        runner = self._runtime.runner(self._live)
        try:
            return await runner.run(calls.invoke(runner.context, call, self._action.depth + 1, key))
        except asyncio.CancelledError:
            if not self._runtime.closing:
                self._live.submit(
                    entries.CallEnded(call.id, name, "uncertain", None, calls.UNCERTAIN)
                )
            raise

    async def _ask_inject_message(self, key: str | None, message: Message) -> Message:
        if earlier := self._earlier(key):
            return earlier.message  # type: ignore[no-any-return]
        check_depth(self._action.depth)
        runner = self._runtime.runner(self._live)
        flow = hooks.created(
            runner.context, evolve(message, id=self._name(key)), self._action.depth + 1
        )
        try:
            message = await runner.run(flow)
        except BlockedError as failure:
            raise HooksteadError(f"The message was not stored. {failure}") from None
        self._append(entries.MessageAdded(message, key=key))
        return message

    async def _ask_get_messages(self, key: None, **page: Any) -> MessagePage:
        await self._live.flush()
        return await self._runtime.store.messages(self.id, **page)

    async def _ask_update_state(self, key: str | None, values: Json) -> None:
        self._append(entries.StateUpdated(values, key=key))

    async def _ask_schedule_effect(
        self, key: str | None, name: str, args: Json, delay_ms: int
    ) -> str:
        if earlier := self._earlier(key):
            return str(earlier.effect.id)
        known = self._live.plugins.effects
        if name not in known:
            raise NotFoundError(f"No plugin has the effect {name!r:.100}. {suggest(name, known)}")
        known[name][0]._bind(args)
        effect = Effect(
            id=str(uuid.uuid4()), name=name, args=args, due=time.time() + delay_ms / 1000
        )
        self._append(entries.EffectScheduled(effect, key=key))
        return effect.id

    async def _ask_list_effects(self, key: None) -> Sequence[Effect]:
        return sorted(self._live.state.effects.values(), key=lambda effect: effect.due)

    async def _ask_cancel_effect(self, key: str | None, id: str) -> bool:
        state = self._live.state
        if id not in state.effects or id in state.started_effects:
            return self._earlier(key) is not None
        self._append(entries.EffectUpdate(id, state.effects[id].name, "cancelled", key=key))
        return True

    async def _ask_run_agent(
        self, key: str | None, agent: str, prompt: str, model: str | None
    ) -> TurnResult:
        if self.id.count(CHILD_MARK) >= _MAX_GENERATIONS:
            raise InvalidError(f"Sub-agents may be nested {_MAX_GENERATIONS} deep. Break the loop.")
        child = self.id + CHILD_MARK + self._name(key)
        return await self._runtime.turns.run_child(self._live, child, agent, prompt, model)

    async def _ask_compact(self, key: str | None) -> None:
        live = self._live
        if not live.state.is_own:
            raise InvalidError(f"{live.state.created.runtime} compacts its own sessions.")
        self._append(entries.CompactionRequested(key=key))
        if live.owned and live.state.turn is None:
            driver = self._runtime.driver.start(live)
            if driver is not asyncio.current_task() and not live.is_driven:
                await asyncio.shield(driver)
                if live.state.compaction_error:
                    raise HooksteadError(
                        f"The history was not compacted. {live.state.compaction_error}"
                    )
