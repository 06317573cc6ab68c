"""Choosing the thinking blocks that go back to the server.

Newer models bind a block to its prefix: the system prompt, the tools and the messages before it.
They refuse it once any of those has changed. Other servers have no such check, and some refuse a
history that lacks its thinking. So every block goes back until the server refuses one, and from
then on only those whose prefix is unchanged.

A reply stores what the next request needs for that choice:

- `prefix`: the digest of the request that it answered.
- `checked`: the server has refused thinking in this thread.
- `first`: the request had no thinking, so any earlier block would now break this reply's prefix.
"""

import hashlib
import json
from collections.abc import Iterator, Sequence

from attrs import evolve

from hookstead import Message, ModelRequest

from ._reader import Json, Record, is_thinking


class _Prefix:
    """The digest of a request, up to the message that was last added."""

    def __init__(self, payload: Json) -> None:
        self._hash = hashlib.sha256()
        self._update(payload.get("system"), payload.get("tools"))

    def add(self, message: Json) -> None:
        # Cache marks move from call to call, and the server's check ignores them.
        blocks = [{**block, "cache_control": None} for block in message["content"]]
        self._update(message["role"], blocks)

    @property
    def digest(self) -> str:
        return self._hash.hexdigest()[:16]

    def _update(self, *values: object) -> None:
        self._hash.update(json.dumps(values, sort_keys=True).encode())


def is_checked(records: Sequence[Record]) -> bool:
    return any(each.get("checked") for each in records)


def to_record(payload: Json, records: Sequence[Record]) -> Json:
    """Return what the reply to `payload` stores."""
    prefix = _Prefix(payload)
    for message in payload["messages"]:
        prefix.add(message)
    if not is_checked(records):
        return {"prefix": prefix.digest}
    is_first = not any(map(_has_thinking, payload["messages"]))
    return {"prefix": prefix.digest, "checked": True, "first": is_first}


def without_stale(payload: Json, records: Sequence[Record]) -> Json:
    """Return `payload` with only the thinking that the server will take."""
    messages = list(_drop_stale(payload, records)) if is_checked(records) else payload["messages"]
    match payload.get("thinking"):
        case {"type": "enabled"} if _turn_has_lost_thinking(messages, records):
            # With a budget, the API refuses a turn that lacks thinking. With none, one that has it.
            rest = {key: value for key, value in payload.items() if key != "thinking"}
            return {**rest, "messages": [_without_thinking(message) for message in messages]}
    return {**payload, "messages": messages}


def after_refusal(request: ModelRequest) -> Iterator[ModelRequest]:
    """Yield what to try next: the request less its stale thinking, then less all thinking.

    The second is for a block that the server refuses although our digest fits, as when a hook has
    changed text that came before it in the same reply.
    """
    for changes in ({"checked": True}, {"checked": True, "prefix": None}):
        yield evolve(request, messages=tuple(_amend(each, changes) for each in request.messages))


def _amend(message: Message, changes: Json) -> Message:
    if not isinstance(own := message.provider_data.get("anthropic"), dict):
        return message
    return evolve(message, provider_data={"anthropic": {**own, **changes}})


def _drop_stale(payload: Json, records: Sequence[Record]) -> Iterator[Json]:
    first = max((number for number, each in enumerate(records) if each.get("first")), default=0)
    prefix, number = _Prefix(payload), 0
    for message in payload["messages"]:
        if message["role"] == "assistant":
            if number < first or records[number].get("prefix") != prefix.digest:
                message = _without_thinking(message)
            number += 1
        prefix.add(message)
        yield message


def _turn_has_lost_thinking(messages: list[Json], records: Sequence[Record]) -> bool:
    """Whether a reply of the open turn goes without thinking that it had."""
    replies = [message for message in messages if message["role"] == "assistant"]
    for reply, stored in zip(reversed(replies), reversed(records), strict=True):
        if not any(block["type"] == "tool_use" for block in reply["content"]):
            break
        # The journal leaves out a layout that holds a secret.
        if stored and stored.get("layout", True) and not _has_thinking(reply):
            return True
    return False


def _has_thinking(message: Json) -> bool:
    return any(map(is_thinking, message["content"]))


def _without_thinking(message: Json) -> Json:
    return {**message, "content": [block for block in message["content"] if not is_thinking(block)]}
