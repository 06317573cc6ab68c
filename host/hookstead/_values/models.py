"""What a model provider is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from attrs import field, frozen

from .calls import ToolCall
from .data import EMPTY, checked_text, freeze_object
from .messages import Message


def _count(tokens: int | None) -> int:
    return int(tokens or 0)


@frozen
class Usage:
    """The token counts of one model call, or of several added with `+`."""

    input_tokens: int = field(default=0, converter=_count)
    """The whole prompt, cached parts included."""
    output_tokens: int = field(default=0, converter=_count)
    """The reply."""
    cached_tokens: int = field(default=0, converter=_count)
    """The part of `input_tokens` that the server read from its cache."""

    @property
    def total_tokens(self) -> int:
        """The sum of `input_tokens` and `output_tokens`."""
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@frozen
class ToolSpec:
    """A tool as a model sees it."""

    name: str
    """The name that the model calls it by."""
    description: str
    """What it does."""
    parameters: Mapping[str, Any]
    """The JSON Schema of its arguments."""


def _ignore(*_: object) -> None:
    """Drop a report that nobody reads."""


@frozen(kw_only=True)
class ModelRequest:
    """What a `Model` is given for one call."""

    messages: tuple[Message, ...]
    """The history, which the host keeps acceptable to providers.

    Every assistant message with calls is followed at once by one tool message for each call, in
    order, and call ids are unique. A result that a hook filtered out gets a placeholder. The first
    message that is not a system message is a user message, and the last is not an assistant
    message: "Continue." is added where needed. System messages can stand anywhere else, a role can
    repeat, and any content can be empty.
    """
    instructions: tuple[str, ...] = ()
    """The parts of the system prompt."""
    tools: tuple[ToolSpec, ...] = ()
    """The tools that the model may call."""
    output_schema: Mapping[str, Any] | None = None
    """The JSON Schema that the answer must fit, if any.

    `instructions` already asks for it. A provider may enforce it too.
    """
    thread: str = ""
    """The thread's id."""
    step: int = 0
    """How many model calls the turn has finished before this one."""
    on_text: Callable[[str], None] = _ignore
    """Call this with each piece of text as it arrives."""
    on_retry: Callable[[str, float], None] = _ignore
    """Call this before another attempt, with the reason and the seconds until it starts."""
    notify: Callable[[str], None] = _ignore
    """Call this with a warning for the person. A thread's person is told each text once."""


def _calls(calls: Iterable[ToolCall]) -> tuple[ToolCall, ...]:
    return tuple(calls)


@frozen
class ModelReply:
    """A model's whole reply. The host replaces call ids that are empty or already used."""

    text: str = field(default="", converter=checked_text)
    """What the model has said."""
    tool_calls: tuple[ToolCall, ...] = field(default=(), converter=_calls)
    """The calls that it proposes. A reply without any is the turn's answer."""
    usage: Usage = field(default=Usage(), kw_only=True)
    """The call's token counts."""
    provider_data: Mapping[str, Any] = field(default=EMPTY, kw_only=True, converter=freeze_object)
    """JSON data that the provider must be sent back, under its own name. The message keeps it.

    Masks apply before it is stored. A signed block with a secret is left out, with the rest of its
    list. A block counts as signed if it has text under `data`, `sig`, or a key that contains
    `signature` or `encrypted`.
    """


class Model(ABC):
    """One model of one provider. A host shares it between threads."""

    context_window: int | None = None
    """In tokens, if known. The host compacts a history that comes near it."""

    @abstractmethod
    async def complete(self, request: ModelRequest) -> ModelReply:
        """Return the reply, or raise `ModelError` or `ContextOverflowError`."""

    async def aclose(self) -> None:  # noqa: B027
        """Release connections. The host calls this as it closes."""
