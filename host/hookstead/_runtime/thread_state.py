"""`ThreadState`: all that a tool, a hook or an endpoint can do to a conversation."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any, Literal, Protocol, TypeVar

from .._values import operations as ops
from .._values.calls import ToolResult
from .._values.data import EMPTY
from .._values.messages import Message, MessagePage, Side
from .._values.operations import Order
from .._values.sessions import Effect, TurnInfo, TurnResult
from .blocking import wait_on

T = TypeVar("T")
Json = Mapping[str, Any]
InjectedRole = Literal["user", "assistant", "system"]


class Port(Protocol):
    """How a `ThreadState` reaches its thread: in this process, or from a remote executor."""

    id: str
    loop: asyncio.AbstractEventLoop

    def state(self) -> Json: ...

    def step_count(self) -> int | None:
        """`None` at rest."""

    def message_history(self) -> tuple[Message, ...]: ...

    def send(self, operation: ops.PlainCall) -> None:
        """Make a plain call, from any OS thread."""

    async def query(self, query: ops.Query[T]) -> T:
        """Make a call that has a result, on the loop."""


class ThreadState:
    """One durable conversation, as a tool, a hook or an app reads and changes it.

    `queue_tool`, `execution.stop` and `execution.force_turn` take effect together, when the tool or
    hook that calls them ends. They take effect even if the tool raises, but not if the hook fails.
    Outside a tool or hook they take effect at once.

    Bad input raises `InvalidError` or `NotFoundError`, and stores nothing. A message, a result or a
    JSON value can have 4,000,000 characters and be nested 64 deep. Calls that queue, invoke or
    inject one another can form a chain of 10.

    An object that you keep learns of other processes' changes at its next awaited call.
    """

    __slots__ = ("_port",)

    def __init__(self, port: Port) -> None:
        self._port = port

    @property
    def id(self) -> str:
        """The thread's id."""
        return self._port.id

    @property
    def state(self) -> Json:
        """The thread's JSON state, read-only. Change it with `update_state`."""
        return self._port.state()

    @property
    def execution(self) -> "Execution | None":
        """The running turn. It is `None` if there is none, or while the turn waits."""
        return None if self._port.step_count() is None else Execution(self._port)

    @property
    def sync(self) -> "_Blocking":
        """The coroutines of this class as blocking calls, for sync tools and hooks."""
        return _Blocking(self)

    def emit(self, type: str, data: Any = None) -> None:
        """Send a `custom` event to listeners, at once.

        Args:
            type: Your name for the event, which they get as `eventType`.
            data: Any JSON data.
        """
        self._port.send(ops.Emit(type, data))

    def notify(self, text: str, *, problem: bool = False) -> None:
        """Tell the person, not the model. The same text is told once in a session.

        Args:
            text: What to tell them.
            problem: The plugin cannot do its job, so `status` and `doctor` list the text.
        """
        self._port.send(ops.Notify(text, problem))

    def queue_tool(self, name: str, args: Json = EMPTY) -> None:
        """Run a tool after those already queued, before the next model call.

        The model reads the call as its own. A failed call does not stop the queue; `execution.stop`
        does. A turn can queue 1,000 calls. On an idle thread this starts a turn, which calls the
        model afterwards if there is one.
        """
        self._port.send(ops.QueueTool(name, args))

    async def invoke_tool(self, name: str, args: Json = EMPTY) -> ToolResult:
        """Run a tool now, and return its result. The model does not see the call.

        A call that would have to wait for a person is denied, so queue it instead.
        """
        return await self._port.query(ops.InvokeTool(name, args))

    async def inject_message(
        self, role: InjectedRole, content: str, silent: bool = False, metadata: Json | None = None
    ) -> Message:
        """Store a message, after the create hooks have seen it, and return it.

        If it falls between a call and its result, the model reads it after the result.

        Args:
            role: Whose message it is.
            content: Its text.
            silent: The message is for the model, and hidden from people.
            metadata: JSON data to store with it.
        """
        draft = Message(role, content, silent=silent, metadata=metadata or EMPTY)
        return await self._port.query(ops.InjectMessage(draft))

    async def get_messages(
        self,
        limit: int = 100,
        offset: int = 0,
        order: Order = "desc",
        include_silent: bool = False,
        max_depth: int = 0,
    ) -> MessagePage:
        """Return a page of stored messages, including those that a summary has replaced.

        Args:
            limit: The most messages to return, up to 1,000.
            offset: How many to skip.
            order: `"desc"` for the newest first, or `"asc"`.
            include_silent: Include the messages that are hidden from people.
            max_depth: How many levels of sub-agents' threads to include.
        """
        return await self._port.query(
            ops.GetMessages(limit, offset, order, include_silent, max_depth)
        )

    async def get_turn(self) -> TurnInfo:
        """Return the id, model and permission mode of the running turn, or else of the latest."""
        return await self._port.query(ops.GetTurn())

    async def update_state(self, values: Json) -> None:
        """Merge `values` into the thread's state, as a `Patch` does."""
        await self._port.query(ops.UpdateState(values))

    async def schedule_effect(self, name: str, args: Json = EMPTY, delay_ms: int = 0) -> str:
        """Run an effect later, even after a restart. Return its UUID.

        A thread's effects run one at a time, the soonest first, beside any turn. One that a crash
        cuts off runs again only if it is idempotent. One that fell due while the machine slept runs
        within 5 seconds of its waking.

        Args:
            name: A tool that a plugin returns from `register_effects`.
            args: Its arguments, which are checked now.
            delay_ms: Milliseconds to wait.
        """
        return await self._port.query(ops.ScheduleEffect(name, args, delay_ms))

    async def list_effects(self) -> tuple[Effect, ...]:
        """Return the effects that have not ended, the soonest first."""
        return tuple(await self._port.query(ops.ListEffects()))

    async def cancel_effect(self, id: str) -> bool:
        """Cancel an effect. Return false if it has started or ended."""
        return await self._port.query(ops.CancelEffect(id))

    async def run_agent(self, agent: str, prompt: str, *, model: str | None = None) -> TurnResult:
        """Run one turn of an agent on a child thread. Sub-agents can be nested 5 deep.

        Args:
            agent: The agent's id.
            prompt: Its task.
            model: A `provider:name` in place of the agent's model.
        """
        return await self._port.query(ops.RunAgent(agent, prompt, model))

    async def compact(self) -> None:
        """Summarise the history: now if the thread is idle, else before the next model call."""
        await self._port.query(ops.Compact())

    async def flush(self) -> None:
        """Outside a tool or hook, wait until the calls made so far are on disk."""
        await self._port.query(ops.Flush())


class Execution:
    """The turn that is running on a thread."""

    __slots__ = ("_port",)

    def __init__(self, port: Port) -> None:
        self._port = port

    @property
    def step_count(self) -> int:
        """How many model calls the turn has finished."""
        return self._port.step_count() or 0

    @property
    def message_history(self) -> tuple[Message, ...]:
        """The messages that the model's context is made from, silent ones included."""
        return self._port.message_history()

    def stop(self) -> None:
        """End the turn as `stopped`, after the current operation.

        Calls that have not started are denied.
        """
        self._port.send(ops.Stop())

    def force_turn(self, side: Side) -> None:
        """On a two-sided agent, let `side` speak next."""
        self._port.send(ops.ForceTurn(side))


class _Blocking:
    """The blocking twins of `ThreadState`'s coroutines."""

    def __init__(self, thread: ThreadState) -> None:
        self._thread = thread
        self.emit, self.notify, self.queue_tool = thread.emit, thread.notify, thread.queue_tool

    def _wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        return wait_on(self._thread._port.loop, coroutine, "thread.sync")

    def invoke_tool(self, name: str, args: Json = EMPTY) -> ToolResult:
        return self._wait(self._thread.invoke_tool(name, args))

    def inject_message(
        self, role: InjectedRole, content: str, silent: bool = False, metadata: Json | None = None
    ) -> Message:
        return self._wait(self._thread.inject_message(role, content, silent, metadata))

    def get_messages(
        self,
        limit: int = 100,
        offset: int = 0,
        order: Order = "desc",
        include_silent: bool = False,
        max_depth: int = 0,
    ) -> MessagePage:
        return self._wait(
            self._thread.get_messages(limit, offset, order, include_silent, max_depth)
        )

    def get_turn(self) -> TurnInfo:
        return self._wait(self._thread.get_turn())

    def update_state(self, values: Json) -> None:
        self._wait(self._thread.update_state(values))

    def schedule_effect(self, name: str, args: Json = EMPTY, delay_ms: int = 0) -> str:
        return self._wait(self._thread.schedule_effect(name, args, delay_ms))

    def list_effects(self) -> tuple[Effect, ...]:
        return self._wait(self._thread.list_effects())

    def cancel_effect(self, id: str) -> bool:
        return self._wait(self._thread.cancel_effect(id))

    def run_agent(self, agent: str, prompt: str, *, model: str | None = None) -> TurnResult:
        return self._wait(self._thread.run_agent(agent, prompt, model=model))

    def compact(self) -> None:
        self._wait(self._thread.compact())

    def flush(self) -> None:
        self._wait(self._thread.flush())
