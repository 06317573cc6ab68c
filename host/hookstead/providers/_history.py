"""Converting any history that the host allows into the strict form that every server accepts."""

import hashlib
import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from attrs import evolve, field, frozen

from hookstead import Image, Message, ModelRequest, ToolCall

CALL_ID_PATTERN = r"[A-Za-z0-9_-]{1,64}"

# Servers refuse blank content.
_PLACEHOLDER = "(empty)"
_ONLY_IMAGES = "(image)"


@frozen(kw_only=True)
class ChatMessage:
    """A message as it is sent: one tool result, or consecutive messages of one role, joined."""

    role: str
    """`user`, `assistant` or `tool`."""
    text: str
    """The content. It is blank only if there are `tool_calls`."""
    tool_calls: tuple[ToolCall, ...] = ()
    """On an assistant's message, the calls that it made."""
    call_id: str = ""
    """On a tool result, the call that it answers."""
    is_error: bool = False
    """On a tool result, whether the call failed or did not run."""
    provider_data: Mapping[str, Any] = field(factory=dict)
    """What this model stored with its reply. Another model's data is left out."""
    images: tuple[Image, ...] = ()
    """The images of a user's message or of a tool result."""


def chat_history(
    request: ModelRequest, provider: str, model: str, id_pattern: str = CALL_ID_PATTERN
) -> tuple[str, list[ChatMessage]]:
    """Return the system prompt and the messages, in the strict form that every server accepts.

    Consecutive `user` or `assistant` messages are joined. A call id that does not match
    `id_pattern` is replaced. `provider` and `model` choose the `provider_data` that is kept.
    """
    opening = list(itertools.takewhile(lambda m: m.role == "system", request.messages))
    system = _join([*request.instructions, *(message.content for message in opening)])
    messages = [
        ChatMessage(
            role=role,
            text=text,
            tool_calls=tuple(_safe_call(call, id_pattern) for call in last.tool_calls),
            call_id=_safe_id(last.call_id, id_pattern) if role == "tool" else "",
            is_error=last.status not in (None, "success"),
            provider_data=_own_data(last, provider, model),
            images=tuple(image for message in (*earlier, last) for image in message.images),
        )
        for role, text, (*earlier, last) in _merge(request.messages[len(opening) :])
    ]
    if not messages or messages[-1].role == "assistant":  # The last message was a blank system one.
        messages.append(ChatMessage(role="user", text=_PLACEHOLDER))
    return system, messages


def _merge(messages: Iterable[Message]) -> Iterator[tuple[str, str, list[Message]]]:
    """Yield the role, the text and the messages of each run. Only the last can have calls."""
    sendable = (m for m in messages if m.role in ("user", "tool") or m.tool_calls or _text(m))
    # Many chat templates take a system message only at the top, so later ones go as the user's.
    for role, group in itertools.groupby(sendable, lambda m: m.role.replace("system", "user")):
        run = list(group)
        if role == "tool":
            for message in run:
                yield role, _text(message) or _placeholder([message]), [message]
        else:
            text = _join(map(_text, run))
            yield role, text or ("" if run[-1].tool_calls else _placeholder(run)), run


def _placeholder(messages: Iterable[Message]) -> str:
    return _ONLY_IMAGES if any(message.images for message in messages) else _PLACEHOLDER


def _text(message: Message) -> str:
    if not message.content.strip():
        return ""
    if message.role == "system":
        return f"<system>\n{message.content}\n</system>"
    return message.content


def _join(texts: Iterable[str]) -> str:
    return "\n\n".join(text for text in texts if text.strip())


def _own_data(message: Message, provider: str, model: str) -> Mapping[str, Any]:
    data = message.provider_data.get(provider)
    return data if isinstance(data, dict) and data.get("model") == model else {}


def _safe_call(call: ToolCall, id_pattern: str) -> ToolCall:
    # A model can call a tool by a name that its own API then refuses in the history.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name[:64]) or "unnamed"
    id = _safe_id(call.id, id_pattern)
    return call if (id, name) == (call.id, call.name) else evolve(call, id=id, name=name)


def _safe_id(id: str | None, pattern: str) -> str:
    """Return the id if it fits the pattern, or else a replacement that is the same each time."""
    if id and re.fullmatch(pattern, id):
        return id
    return "call_" + hashlib.sha256(ascii(id).encode()).hexdigest()[:24]
