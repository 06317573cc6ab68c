"""What `ThreadState` can ask of a thread. Each operation checks its own fields.

They travel from remote executors too, so the names in `OPERATIONS` and their fields are fixed.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Generic, Literal, TypeVar

from attrs import field, frozen
from attrs.converters import optional

from .calls import ToolResult
from .data import checked_text, freeze, freeze_object
from .errors import InvalidError
from .messages import Message, MessagePage, Side
from .sessions import Effect, TurnInfo, TurnResult

T = TypeVar("T")
Json = Mapping[str, Any]
Order = Literal["asc", "desc"]

MAX_PAGE = 1000
_MAX_DELAY_MS = 10 * 365 * 86_400_000


def check_number(name: str, value: object, most: int) -> None:
    if type(value) is not int or not 0 <= value <= most:
        raise InvalidError(f"{name} must be a whole number from 0 to {most:,}, not {value!r:.60}.")


def _up_to(most: int) -> Callable[[Any, Any, Any], None]:
    return lambda _, attribute, value: check_number(attribute.name, value, most)


def check_choice(name: str, value: object, *choices: str) -> None:
    if value not in choices:
        listed = f"{', '.join(map(repr, choices[:-1]))} or {choices[-1]!r}"
        raise InvalidError(f"Unknown {name} {value!r:.60}. Use {listed}.")


def _event_type(value: str) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= 200:
        raise InvalidError("An event's type is a string of 1 to 200 characters.")
    return checked_text(value)


def _injectable(message: Message) -> Message:
    check_choice("role", message.role, "user", "assistant", "system")
    return Message(
        message.role, message.content, silent=bool(message.silent), metadata=message.metadata
    )


@frozen(eq=False, repr=False)
class Emit:
    type: str = field(converter=_event_type)
    data: Any = field(converter=freeze)


@frozen(eq=False, repr=False)
class Notify:
    text: str = field(converter=checked_text)
    problem: bool = field(converter=bool)


@frozen(eq=False, repr=False)
class QueueTool:
    name: str = field(converter=checked_text)
    args: Json = field(converter=freeze_object)


@frozen(eq=False, repr=False)
class Stop:
    pass


@frozen(eq=False, repr=False)
class ForceTurn:
    side: Side = field(validator=lambda _, __, side: check_choice("side", side, "a", "b"))


PlainCall = Emit | Notify | QueueTool | Stop | ForceTurn
"""The operations that have no result, and so need no waiting."""


class Query(Generic[T]):
    """An operation whose result is a `T`."""


@frozen(eq=False, repr=False)
class InvokeTool(Query[ToolResult]):
    name: str = field(converter=checked_text)
    args: Json = field(converter=freeze_object)


@frozen(eq=False, repr=False)
class InjectMessage(Query[Message]):
    message: Message = field(converter=_injectable)


@frozen(eq=False, repr=False)
class GetMessages(Query[MessagePage]):
    limit: int = field(validator=_up_to(MAX_PAGE))
    offset: int = field(validator=_up_to(2**31))
    order: Order = field(validator=lambda _, __, order: check_choice("order", order, "asc", "desc"))
    include_silent: bool = field(converter=bool)
    max_depth: int = field(validator=_up_to(100))


@frozen(eq=False, repr=False)
class GetTurn(Query[TurnInfo]):
    pass


@frozen(eq=False, repr=False)
class UpdateState(Query[Any]):
    values: Json = field(converter=freeze_object)


@frozen(eq=False, repr=False)
class ScheduleEffect(Query[str]):
    name: str = field(converter=checked_text)
    args: Json = field(converter=freeze_object)
    delay_ms: int = field(validator=_up_to(_MAX_DELAY_MS))


@frozen(eq=False, repr=False)
class ListEffects(Query[Sequence[Effect]]):
    pass


@frozen(eq=False, repr=False)
class CancelEffect(Query[bool]):
    id: str = field(converter=str)


@frozen(eq=False, repr=False)
class RunAgent(Query[TurnResult]):
    agent: str = field(converter=checked_text)
    prompt: str = field(converter=checked_text)
    model: str | None = field(converter=optional(checked_text))


@frozen(eq=False, repr=False)
class Compact(Query[Any]):
    pass


@frozen(eq=False, repr=False)
class Flush(Query[Any]):
    pass


OPERATIONS: Mapping[type, str] = {
    Emit: "emit",
    Notify: "notify",
    QueueTool: "queue_tool",
    Stop: "stop",
    ForceTurn: "force_turn",
    InvokeTool: "invoke_tool",
    InjectMessage: "inject_message",
    GetMessages: "get_messages",
    GetTurn: "get_turn",
    UpdateState: "update_state",
    ScheduleEffect: "schedule_effect",
    ListEffects: "list_effects",
    CancelEffect: "cancel_effect",
    RunAgent: "run_agent",
    Compact: "compact",
    Flush: "flush",
}
"""Each operation's name, on the wire and in the keys of stored entries."""
