"""A thread's context, kept in an order that every provider accepts."""

from collections.abc import Iterable, Sequence

from attrs import evolve

from .._values.calls import ToolCall
from .._values.messages import Message, Side

_GO_ON = Message("user", "Continue.", silent=True)
_IMAGE_SIZE = 6000
"""An image takes about as many tokens as so many characters do."""


class History:
    """Holds back whatever arrives between an assistant's calls and their last result."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self.messages: list[Message] = []
        self.size = 0
        """In characters."""
        self._results: dict[str, Message | None] = {}
        self._held: list[Message] = []
        for message in messages:
            self.add(message)

    def add(self, message: Message) -> None:
        self.size += size_of(message)
        if message.role == "tool":
            if message.call_id in self._results:
                self._results[message.call_id] = message
                if all(self._results.values()):
                    self._release()
        elif self._results and not message.tool_calls:
            self._held.append(message)
        else:
            self.close()
            self.messages.append(message)
            for call in message.tool_calls:
                self._results[call.id] = None

    def close(self) -> None:
        """Give a result to each call that has none."""
        if self._results:
            for id, result in self._results.items():
                missing = Message(
                    "tool", "The result is not available.", call_id=id, status="error"
                )
                self._results[id] = result or missing
            self._release()

    def _release(self) -> None:
        self.messages += filter(None, self._results.values())
        self.messages += self._held
        self._results, self._held = {}, []

    def snapshot(self) -> tuple[Message, ...]:
        if not self._results:
            return tuple(self.messages)
        return (*self.messages, *filter(None, self._results.values()), *self._held)


def size_of(message: Message) -> int:
    size = len(message.content) + 16 + len(message.images) * _IMAGE_SIZE
    for call in message.tool_calls:
        size += len(repr(call.args)) + 16
    return size


def repaired(messages: Iterable[Message]) -> tuple[Message, ...]:
    """Return any list of messages as a valid history: calls are unique, and have their results."""
    history, seen = History(), set[str]()

    def is_new(call: ToolCall) -> bool:
        fresh = bool(call.id) and call.id not in seen
        seen.add(call.id)
        return fresh

    for message in messages:
        if message.tool_calls:
            calls = tuple(filter(is_new, message.tool_calls)) if message.role == "assistant" else ()
            if calls != message.tool_calls:
                message = evolve(message, tool_calls=calls, provider_data={})
        history.add(message)
    history.close()
    return tuple(history.messages)


def padded(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """Add user messages, so that a history starts with one and does not end with the model's."""
    first = 0
    while first < len(messages) and messages[first].role == "system":
        first += 1
    if first == len(messages) or messages[first].role != "user":
        messages = (_GO_ON, *messages)
    return (*messages, _GO_ON) if messages[-1].role == "assistant" else messages


def as_seen_by(side: Side, messages: Sequence[Message]) -> tuple[Message, ...]:
    """Return one side's view: the other side is the user, and its tool calls are left out."""
    seen = []
    for message in messages:
        if message.side == side or message.role in ("user", "system"):
            seen.append(message)
        elif message.role == "assistant" and message.content:
            seen.append(Message("user", message.content, id=message.id, side=message.side))
    return tuple(seen)
