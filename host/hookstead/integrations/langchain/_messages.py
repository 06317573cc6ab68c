"""Reading and replacing the text in LangChain's messages."""

import dataclasses
import json
from collections.abc import Iterator, Sequence
from typing import Any
from uuid import uuid4

from .._framework import importing
from .._run import Change

with importing("langchain"):
    from langchain_core.messages import (
        AIMessage,
        BaseMessage,
        HumanMessage,
        RemoveMessage,
        SystemMessage,
        ToolMessage,
        convert_to_messages,
    )
    from langgraph.types import Command

_FEEDBACK = "hookstead-feedback-"
_MEDIA = ("image", "image_url", "audio", "input_audio", "video", "file", "media")

Block = str | dict[str, Any]


def with_instructions(system: SystemMessage | None, instructions: Sequence[str]) -> SystemMessage:
    text = "\n\n".join(instructions)
    if system is None or not system.content:
        return SystemMessage(text)
    if isinstance(system.content, str):
        return system.model_copy(update={"content": f"{system.content}\n\n{text}"})
    return system.model_copy(update={"content": [*system.content, {"type": "text", "text": text}]})


def with_text(message: BaseMessage, text: str, *others: BaseMessage) -> BaseMessage:
    """Return a message with a new text, beside its own and the `others'` blocks of other types."""
    kept = [block for each in (*others, message) for block in _blocks(each) if not _is_text(block)]
    new = [{"type": "text", "text": text}] if text else []
    # Providers want a reply's reasoning before its text, and its calls after.
    first = [block for block in kept if _type(block).endswith(("thinking", "reasoning"))]
    content = [*first, *new, *(block for block in kept if block not in first)] if kept else text
    return message.model_copy(update={"content": content})


def feedback(reason: str) -> HumanMessage:
    return HumanMessage(reason, id=f"{_FEEDBACK}{uuid4().hex}")


def is_feedback(message: BaseMessage) -> bool:
    return (message.id or "").startswith(_FEEDBACK)


class Prompt:
    """The user's latest messages. Each method returns an update for the agent's `messages`."""

    def __init__(self, history: Sequence[BaseMessage]) -> None:
        self._messages: list[BaseMessage] = []
        for message in reversed(history):
            if isinstance(message, HumanMessage) and not is_feedback(message):
                self._messages.insert(0, message)
            elif isinstance(message, AIMessage) and self._messages:
                break
        self.text = "\n\n".join(message.text for message in self._messages)

    def edited(self, text: str) -> list[BaseMessage]:
        *earlier, last = self._messages or [HumanMessage("")]
        return [*_removed(earlier), with_text(last, text, *earlier)]

    def blocked(self, reason: str) -> list[BaseMessage]:
        note = HumanMessage("[This prompt was blocked.]")  # Some providers need roles to alternate.
        return [*_removed(self._messages), note, AIMessage(reason)]


class Result:
    """What a tool has returned: a message, a command that adds messages, or a list of either."""

    def __init__(self, value: Any, call_id: str, history: Sequence[BaseMessage]) -> None:
        self._value, self._call_id = value, call_id
        # A handoff passes the whole history on, which is not this tool's output.
        self._old = set() if isinstance(value, ToolMessage) else {each.id for each in history}
        new = [each for each in _messages_in(value) if self._is_new(each)]
        self._has_answer = any(map(self._is_answer, new))
        blocks = [block for each in new for block in _blocks(each)]
        self.text = "\n".join(map(_readable, blocks))
        self.media = [*map(_data, filter(_is_media, blocks))]
        self.failed = any(isinstance(each, ToolMessage) and each.status == "error" for each in new)

    def replaced(self, change: Change) -> Any:
        return self._replace(self._value, change)

    def _is_new(self, message: BaseMessage) -> bool:
        is_old = message.id is not None and message.id in self._old
        return not (is_old or isinstance(message, RemoveMessage))

    def _is_answer(self, message: BaseMessage) -> bool:
        return isinstance(message, ToolMessage) and message.tool_call_id == self._call_id

    def _replace(self, value: Any, change: Change) -> Any:
        if isinstance(value, list):
            return [self._replace(each, change) for each in value]
        if isinstance(value, Command) and (messages := [*_messages_in(value)]):
            update = {
                **dict(value._update_as_tuples()),
                "messages": self._replace(messages, change),
            }
            return dataclasses.replace(value, update=update)
        if not (isinstance(value, BaseMessage) and self._is_new(value)):
            return value

        is_extra = self._has_answer and not self._is_answer(value)
        text = "[See the tool's result.]" if is_extra else change.text
        media = [*filter(_is_media, _blocks(value))] if change.is_addition else []
        content = [{"type": "text", "text": text}, *media] if media else text
        return value.model_copy(update={"content": content})


def _messages_in(value: Any) -> Iterator[BaseMessage]:
    if isinstance(value, list):
        for each in value:
            yield from _messages_in(each)
    elif isinstance(value, Command):
        messages = dict(value._update_as_tuples()).get("messages", [])
        yield from convert_to_messages(messages if isinstance(messages, list) else [messages])
    elif isinstance(value, BaseMessage):
        yield value


def _removed(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    return [RemoveMessage(message.id) for message in messages if message.id]


def _blocks(message: BaseMessage) -> Sequence[Block]:
    return [message.content] if isinstance(message.content, str) else message.content


def _type(block: Block) -> str:
    return "text" if isinstance(block, str) else str(block.get("type"))


def _is_text(block: Block) -> bool:
    return _type(block) == "text"


def _is_media(block: Block) -> bool:
    return _type(block) in _MEDIA and "text" not in block


def _data(block: Block) -> object:
    """Return the data of a block of media, in LangChain's form or in a provider's."""
    match block:
        case {"base64": data} | {"data": data} | {"source": {"data": data}} | {"url": data}:
            return data
        case {"image_url": {"url": data} | data}:
            return data
    return None


def _readable(block: Block) -> str:
    if isinstance(block, str):
        return block
    if _is_text(block):
        return str(block.get("text", ""))
    if _is_media(block):
        return f"[{_type(block)}]"
    return json.dumps(block, ensure_ascii=False, default=str)
