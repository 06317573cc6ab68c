"""A history in OpenCode's form, and back.

OpenCode has only user and assistant messages. A call and its result are one part of a message.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from attrs import evolve

from hookstead import Message, Session, ToolCall

from ._translation import Json, TranslatedCall

_CLEARED = "[Old tool result content cleared]"
"""What OpenCode sends for a result that is marked as compacted."""


class OpenCodeHistory:
    """One history, with what OpenCode's form cannot hold of it."""

    def __init__(
        self,
        messages: Sequence[Message],
        session: Session,
        translate: Callable[[ToolCall], list[TranslatedCall]],
    ) -> None:
        self._session = session
        self._results = {each.call_id: each for each in messages if each.role == "tool"}
        self._messages = {
            message.id or f"message.{number}": message
            for number, message in enumerate(messages)
            if message.role != "tool"
        }
        calls = (call for message in messages for call in message.tool_calls)
        self._calls = {call.id: _as_one(call, translate(call)) for call in calls}

    def to_json(self) -> list[Json]:
        return [self._entry(id, message) for id, message in self._messages.items()]

    def from_json(self, entries: Sequence[Any]) -> list[Message]:
        return [message for entry in entries for message in self._read_entry(entry)]

    def _entry(self, id: str, message: Message) -> Json:
        parts: list[Json] = [{"type": "text", "text": message.content}] if message.content else []
        parts += map(self._tool_part, message.tool_calls)
        ids = {"sessionID": self._session.id, "messageID": id}
        info = {"id": id, "sessionID": self._session.id, "role": _role(message)}
        return {
            "info": {**info, "agent": self._session.agent, "model": {}, "time": {"created": 0}},
            "parts": [{"id": f"{id}.{number}", **ids, **part} for number, part in enumerate(parts)],
        }

    def _tool_part(self, call: ToolCall) -> Json:
        translated, result = self._calls[call.id], self._results.get(call.id)
        text = result.content if result else ""
        state: Json = {"status": "error", "error": text}
        if result and result.status == "success":
            state = {"status": "completed", "output": text, "title": translated.name}
        state = {**state, "input": translated.input, "metadata": {}, "time": {"start": 0, "end": 0}}
        return {"type": "tool", "callID": call.id, "tool": translated.name, "state": state}

    def _read_entry(self, entry: Any) -> Iterator[Message]:
        role, parts = entry["info"]["role"], entry["parts"]
        texts = [p["text"] for p in parts if p["type"] == "text" and not p.get("ignored")]
        tool_parts = [p for p in parts if p["type"] == "tool" and role == "assistant"]
        content, calls = "\n\n".join(texts), tuple(map(self._read_call, tool_parts))

        message = self._messages.get(entry["info"].get("id"))
        if message is None or _role(message) != role:
            message = Message("assistant" if role == "assistant" else "user")
        if (content, calls) != (message.content, message.tool_calls):
            # What a provider wanted back belongs to the old content, and may repeat it.
            message = evolve(message, content=content, tool_calls=calls, provider_data={})
            if not (content or calls):
                return
        yield message
        yield from map(self._read_result, tool_parts)

    def _read_call(self, part: Any) -> ToolCall:
        translated, input = self._calls.get(part["callID"]), part["state"]["input"]
        if translated is None or translated.name != part["tool"]:
            return ToolCall(part["callID"], part["tool"], input)
        args = translated.restore(input)
        return translated.call if args is None else evolve(translated.call, args=args)

    def _read_result(self, part: Any) -> Message:
        id, state = part["callID"], part["state"]
        has_failed = state["status"] != "completed"
        text = state.get("error", "") if has_failed else state["output"]
        if not has_failed and state.get("time", {}).get("compacted"):
            text = _CLEARED
        result = self._results.get(id)
        if result and (result.content, result.status != "success") == (text, has_failed):
            return result
        return Message("tool", text, call_id=id, status="error" if has_failed else "success")


def _role(message: Message) -> str:
    return "assistant" if message.role == "assistant" else "user"


def _as_one(call: ToolCall, translated: list[TranslatedCall]) -> TranslatedCall:
    """A patch of several files has one result, so it stays one call."""
    if len(translated) == 1:
        return translated[0]
    return TranslatedCall(call, call.name, call.args, {key: key for key in call.args})
