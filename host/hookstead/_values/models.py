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
    """Token counts. `input_tokens` is the whole prompt, cached parts included."""

    input_tokens: int = field(default=0, converter=_count)
    output_tokens: int = field(default=0, converter=_count)
    cached_tokens: int = field(default=0, converter=_count)
    """The part of `input_tokens` that the server read from its cache."""

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@frozen
class ToolSpec:
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str
    parameters: Mapping[str, Any]


def _ignore(*_: object) -> None:
    """Drop a report that nobody reads."""


@frozen(kw_only=True)
class ModelRequest:
    """One model call.

    In `messages`, every assistant message with calls is followed at once by one tool message for
    each call, in order, and call ids are unique. The first message that is not a system message
    is a user message, and the last is not an assistant message. System messages can stand
    anywhere else, a role can repeat, and any content can be empty.
    """

    messages: tuple[Message, ...]
    instructions: tuple[str, ...] = ()
    tools: tuple[ToolSpec, ...] = ()
    output_schema: Mapping[str, Any] | None = None
    """Already asked for in `instructions`. A provider may enforce it too."""
    thread: str = ""
    step: int = 0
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
    tool_calls: tuple[ToolCall, ...] = field(default=(), converter=_calls)
    usage: Usage = field(default=Usage(), kw_only=True)
    provider_data: Mapping[str, Any] = field(default=EMPTY, kw_only=True, converter=freeze_object)


class Model(ABC):
    """One model of one provider. A host shares it between threads."""

    context_window: int | None = None
    """In tokens, if known. The host compacts a history that comes near it."""

    @abstractmethod
    async def complete(self, request: ModelRequest) -> ModelReply:
        """Return the reply, or raise `ModelError` or `ContextOverflowError`."""

    async def aclose(self) -> None:  # noqa: B027
        """Release connections. The host calls this as it closes."""
