"""A server with the rules of the newer Claude models: bound thinking, system messages, a cache.

Each reply thinks first. Its signature holds all that came before it, and the thinking before it.
"""

import hashlib
import json

from hookstead import ModelReply
from support.providers import ModelServer, anthropic_faults, block, ending, failure, sse

BOUND = "Invalid `signature` in `thinking` block. The block is bound to a different conversation."
LOOKBACK = 20


class ClaudeServer(ModelServer):
    """A reply is a string, a `ModelReply` or a list of content blocks."""

    def __init__(self):
        super().__init__(default="Done.")
        self.checks_prefix = True
        self.takes_system_messages = True
        self.accepted = []
        self._cache = set()

    def answer(self, path, body):
        self.requests.append(body)
        if fault := next(self._faults(body), None):
            self.rejected.append(fault)
            return failure(400, fault)

        self.accepted.append(body)
        is_scripted = self.replies and "tools" in body  # A request for a summary has no tools.
        blocks = self._content(self.replies.pop(0) if is_scripted else self.default, body)
        events = (event for index, start in enumerate(blocks) for event in block(index, start))
        stop_reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
        return sse(*events, *ending(stop_reason, **self._usage(body)))

    def _content(self, reply, body):
        number = len(self.accepted)
        if isinstance(reply, str):
            reply = ModelReply(reply)
        if isinstance(reply, ModelReply):
            calls = [
                {"type": "tool_use", "id": f"c{number}_{n}", "name": call.name, "input": call.args}
                for n, call in enumerate(reply.tool_calls)
            ]
            thinks = "thinking" in body or self.checks_prefix
            reply = [{"type": "thinking", "thinking": f"Thought {number}."}] * thinks + (
                calls or [{"type": "text", "text": reply.text}]
            )
        earlier, blocks = list(_flat(body)), []
        for each in reply:
            signature = {"signature": _sign(earlier)} if each["type"] == "thinking" else {}
            blocks.append(each | signature)
            earlier.append(("assistant", blocks[-1]))
        return blocks

    def _faults(self, body):
        messages = body["messages"]
        roles = [message["role"] for message in messages]
        for at in (at for at, role in enumerate(roles) if role == "system"):
            if not self.takes_system_messages:
                yield "role 'system' is not supported on this model"
            if roles[at - 1 : at + 2] not in (["user", "system"], ["user", "system", "assistant"]):
                yield "misplaced: it must follow the user, and precede the assistant or end"
        yield from anthropic_faults(
            body | {"messages": [m for m in messages if m["role"] != "system"]}
        )

        marks = [mark for mark in _marks(body) if mark]
        if len(marks) > 4 or any(mark != marks[0] for mark in marks):
            yield "there are over four cache marks, or their lifetimes differ"

        blocks = list(_flat(body))
        for at, (_, each) in enumerate(blocks):
            is_checked = self.checks_prefix and each["type"] == "thinking"
            if is_checked and each["signature"] != _sign(blocks[:at]):
                yield BOUND

        is_in_turn = messages[-1]["content"][0]["type"] == "tool_result"
        has_budget = body.get("thinking", {}).get("type") == "enabled"
        if is_in_turn and has_budget and messages[-2]["content"][0]["type"] != "thinking":
            yield "a final assistant message must start with a thinking block"

    def _usage(self, body):
        """The cache is written at each mark, and read at or shortly before one."""
        blocks = list(_flat(body))
        ends = [min(at + 1, len(blocks)) for at, mark in enumerate(_marks(body)) if mark]
        tried = (json.dumps(blocks[:n]) for end in ends for n in range(end + 1)[-LOOKBACK:])
        cached = max((len(each) for each in tried if each in self._cache), default=0) // 4
        self._cache |= {json.dumps(blocks[:end]) for end in ends}
        total = len(json.dumps(blocks)) // 4
        return {"input_tokens": total - cached, "cache_read_input_tokens": cached}


def _flat(body):
    """Each block of a prompt, with its role and without its cache mark."""
    yield "", {"type": "head", "tools": body.get("tools"), "system": body.get("system")}
    for message in body["messages"]:
        for each in message["content"]:
            yield message["role"], {k: v for k, v in each.items() if k != "cache_control"}


def _marks(body):
    """The mark of each block of `_flat`, and then the request's own."""
    blocks = (each for message in body["messages"] for each in message["content"])
    return [None, *(each.get("cache_control") for each in blocks), body.get("cache_control")]


def _sign(earlier):
    plain = [each for each in earlier if each[1]["type"] != "thinking"]
    previous = [each["thinking"] for _, each in earlier if each["type"] == "thinking"][-1:]
    return hashlib.sha256(json.dumps([plain, previous], sort_keys=True).encode()).hexdigest()


def thoughts(body):
    """The thinking that a request sends back."""
    return [each["thinking"] for _, each in _flat(body) if each["type"] == "thinking"]
