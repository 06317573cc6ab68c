"""The messages of a conversation."""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import field, frozen

from .calls import Status, ToolCall
from .data import EMPTY, checked_text, freeze_object
from .images import Image, checked_images

Role = Literal["user", "assistant", "system", "tool"]
Side = Literal["a", "b"]
SIDES: tuple[Side, ...] = ("a", "b")


@frozen
class Message:
    """One message. Change a copy with `attrs.evolve`."""

    role: Role
    """Whose message it is: `user`, `assistant`, `system` or `tool`."""
    content: str = field(default="", converter=checked_text)
    """Its text. Images are in `images`."""
    id: str = field(default="", kw_only=True)
    """Its id, which the host gives it."""
    tool_calls: tuple[ToolCall, ...] = field(default=(), kw_only=True)
    """On an assistant message, the calls that the model has proposed."""
    call_id: str | None = field(default=None, kw_only=True)
    """On a tool message, the call that it answers."""
    status: Status | None = field(default=None, kw_only=True)
    """On a tool message, how that call ended."""
    silent: bool = field(default=False, kw_only=True)
    """Hidden from people, but kept in the model's context."""
    side: Side = field(default="a", kw_only=True)
    """On a two-sided agent, the side that it belongs to."""
    metadata: Mapping[str, Any] = field(default=EMPTY, kw_only=True, converter=freeze_object)
    """JSON data of your own, which is stored with it."""
    provider_data: Mapping[str, Any] = field(default=EMPTY, kw_only=True, converter=freeze_object)
    """What a provider must be sent back, such as thinking signatures, under its own name."""
    depth: int = field(default=0, kw_only=True)
    """In a page of messages, how many sub-agents down this one is."""
    images: tuple[Image, ...] = field(default=(), kw_only=True, converter=checked_images)
    """On a user or a tool message. The model gets them with `content`."""


@frozen
class MessagePage:
    """One page of a thread's messages."""

    messages: tuple[Message, ...]
    """The messages on this page."""
    total: int
    """How many messages match, on all pages."""
    has_more: bool
    """Whether another page follows."""
