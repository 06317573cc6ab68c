"""`ThreadState`: all that a tool, a hook or an endpoint can do to a conversation."""

import asyncio
from collections.abc import Coroutine, Mapping
from typing import Any, Literal, Protocol, TypeVar

from .._values.calls import ToolResult
from .._values.data import EMPTY, checked_text, freeze, freeze_object
from .._values.errors import HooksteadError, InvalidError
from .._values.messages import Message, MessagePage, Side
from .._values.sessions import Effect, TurnResult

T = TypeVar("T")
Json = Mapping[str, Any]
InjectedRole = Literal["user", "assistant", "system"]
Order = Literal["asc", "desc"]

MAX_PAGE = 1000
_MAX_DELAY_MS = 10 * 365 * 86_400_000


class Port(Protocol):
    """How a `ThreadState` reaches its thread: in this process, or from a remote executor."""

    id: str
    loop: asyncio.AbstractEventLoop

    def state(self) -> Json: ...

    def step_count(self) -> int | None:
        """`None` at rest."""

    def message_history(self) -> tuple[Message, ...]: ...

    def tell(self, operation: str, /, **args: Any) -> None:
        """Make a plain call, from any OS thread."""

    async def ask(self, operation: str, /, **args: Any) -> Any:
        """Make a call that has a result, on the loop."""


class ThreadState:
    """One thread. It is the same during a turn and at rest, and all of it is durable.

    `emit`, `queue_tool` and the methods of `execution` are plain calls, durable when the tool or
    hook that makes them ends. The rest are coroutines, with blocking twins on `sync`.
    """

    __slots__ = ("_port",)

    def __init__(self, port: Port) -> None:
        self._port = port

    @property
    def id(self) -> str:
        return self._port.id

    @property
    def state(self) -> Json:
        """The thread's key-value state, read-only."""
        return self._port.state()

    @property
    def execution(self) -> "Execution | None":
        """The turn that is running; `None` at rest."""
        return None if self._port.step_count() is None else Execution(self._port)

    @property
    def sync(self) -> "_Blocking":
        """The coroutines of this class as blocking calls, for sync tools and hooks."""
        return _Blocking(self)

    def emit(self, type: str, data: Any = None) -> None:
        """Send a custom event to listeners."""
        if not isinstance(type, str) or not 0 < len(type) <= 200:
            raise InvalidError("An event's type is a string of 1 to 200 characters.")
        self._port.tell("emit", type=checked_text(type), data=freeze(data))

    def queue_tool(self, name: str, args: Json = EMPTY) -> None:
        """Run a tool after those already queued. On an idle thread this starts a turn."""
        self._port.tell("queue_tool", name=checked_text(name), args=freeze_object(args))

    async def invoke_tool(self, name: str, args: Json = EMPTY) -> ToolResult:
        """Run a tool now. A call that would have to wait for a person is denied."""
        name, args = checked_text(name), freeze_object(args)
        result: ToolResult = await self._port.ask("invoke_tool", name=name, args=args)
        return result

    async def inject_message(
        self, role: InjectedRole, content: str, silent: bool = False, metadata: Json | None = None
    ) -> Message:
        """Store a message and return it. A silent one is for the model, and hidden from people."""
        if role not in ("user", "assistant", "system"):
            raise InvalidError(f"Unknown role {role!r:.60}. Use 'user', 'assistant' or 'system'.")
        draft = Message(role, content, silent=bool(silent), metadata=metadata or EMPTY)
        message: Message = await self._port.ask("inject_message", message=draft)
        return message

    async def get_messages(
        self,
        limit: int = 100,
        offset: int = 0,
        order: Order = "desc",
        include_silent: bool = False,
        max_depth: int = 0,
    ) -> MessagePage:
        """Return a page of stored messages. `max_depth` reaches into sub-agents' threads."""
        _check_range("limit", limit, MAX_PAGE)
        _check_range("offset", offset, 2**31)
        _check_range("max_depth", max_depth, 100)
        if order not in ("asc", "desc"):
            raise InvalidError(f"Unknown order {order!r:.60}. Use 'asc' or 'desc'.")
        page: MessagePage = await self._port.ask(
            "get_messages",
            limit=limit,
            offset=offset,
            order=order,
            include_silent=bool(include_silent),
            max_depth=max_depth,
        )
        return page

    async def update_state(self, values: Json) -> None:
        """Merge `values` into the thread's state, as a `Patch` does."""
        await self._port.ask("update_state", values=freeze_object(values))

    async def schedule_effect(self, name: str, args: Json = EMPTY, delay_ms: int = 0) -> str:
        """Run a registered effect later, even after a restart. Return its UUID."""
        _check_range("delay_ms", delay_ms, _MAX_DELAY_MS)
        name, args = checked_text(name), freeze_object(args)
        return str(await self._port.ask("schedule_effect", name=name, args=args, delay_ms=delay_ms))

    async def list_effects(self) -> tuple[Effect, ...]:
        """Return the effects that have not ended, the soonest first."""
        return tuple(await self._port.ask("list_effects"))

    async def cancel_effect(self, id: str) -> bool:
        """Cancel an effect. Return false if it has started or ended."""
        return bool(await self._port.ask("cancel_effect", id=str(id)))

    async def run_agent(self, agent: str, prompt: str, *, model: str | None = None) -> TurnResult:
        """Run one turn of an agent on a child thread."""
        result: TurnResult = await self._port.ask(
            "run_agent",
            agent=checked_text(agent),
            prompt=checked_text(prompt),
            model=model and checked_text(model),
        )
        return result

    async def compact(self) -> None:
        """Summarise the history: now if at rest, else before the turn's next model call."""
        await self._port.ask("compact")

    async def flush(self) -> None:
        """At rest, wait until the plain calls made so far are on disk."""
        await self._port.ask("flush")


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
        """End the turn after the current operation. Calls that have not started do not run."""
        self._port.tell("stop")

    def force_turn(self, side: Side) -> None:
        """On a two-sided agent, let `side` speak next."""
        if side not in ("a", "b"):
            raise InvalidError(f"Unknown side {side!r:.60}. Use 'a' or 'b'.")
        self._port.tell("force_turn", side=side)


class _Blocking:
    def __init__(self, thread: ThreadState) -> None:
        self._thread = thread
        self.emit, self.queue_tool = thread.emit, thread.queue_tool

    def _wait(self, coroutine: Coroutine[Any, Any, T]) -> T:
        loop = self._thread._port.loop
        if asyncio._get_running_loop() is loop:
            coroutine.close()
            raise HooksteadError("thread.sync would block the event loop. Await the call instead.")
        return asyncio.run_coroutine_threadsafe(coroutine, loop).result()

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


def _check_range(name: str, value: int, most: int) -> None:
    if type(value) is not int or not 0 <= value <= most:
        raise InvalidError(f"{name} must be a whole number from 0 to {most:,}, not {value!r:.60}.")
