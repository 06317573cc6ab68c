"""Any history that the host allows, in the strict form that every server accepts."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import frozen

from hookstead import Message, ModelRequest

# Servers refuse blank content.
_PLACEHOLDER = "(empty)"


@frozen
class ChatMessage:
    """A tool result, or a run of messages from one side. Only the last can have calls."""

    role: str
    text: str
    last: Message

    def kept_by(self, provider: str, model: str) -> Mapping[str, Any]:
        """What this very model asked to be sent back. Another would refuse it."""
        data = self.last.provider_data.get(provider)
        return data if isinstance(data, dict) and data.get("model") == model else {}


def normalize_history(request: ModelRequest) -> tuple[str, list[ChatMessage]]:
    """Return the system prompt, and entries in which user and assistant never repeat."""
    opening = list(itertools.takewhile(lambda m: m.role == "system", request.messages))
    system = _join([*request.instructions, *(message.content for message in opening)])
    entries = list(_entries(request.messages[len(opening) :]))
    if not entries or entries[-1].role == "assistant":  # The last message was a blank system one.
        entries.append(ChatMessage("user", _PLACEHOLDER, Message("user")))
    return system, entries


def _entries(messages: Iterable[Message]) -> Iterator[ChatMessage]:
    sendable = (m for m in messages if m.role in ("user", "tool") or m.tool_calls or _text(m))
    # Many chat templates take a system message only at the top, so later ones go as the user's.
    for role, group in itertools.groupby(sendable, lambda m: m.role.replace("system", "user")):
        run = list(group)
        if role == "tool":
            yield from (
                ChatMessage(role, _text(message) or _PLACEHOLDER, message) for message in run
            )
        else:
            text = _join(map(_text, run))
            yield ChatMessage(role, text or ("" if run[-1].tool_calls else _PLACEHOLDER), run[-1])


def _text(message: Message) -> str:
    if not message.content.strip():
        return ""
    if message.role == "system":
        return f"<system>\n{message.content}\n</system>"
    return message.content


def _join(texts: Iterable[str]) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def call_id(id: str | None, accepted: str) -> str:
    """Return the id if it fits the pattern, or else a stand-in that is the same each time."""
    if id and re.fullmatch(accepted, id):
        return id
    return "call_" + hashlib.sha256(ascii(id).encode()).hexdigest()[:24]


def _safe_name(name: str) -> str:
    """A model can call a tool by a name that its own API then refuses in the history."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"
