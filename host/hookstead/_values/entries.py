"""The entries of a journal. Their fields are the stored format.

Each entry is whole in itself, so a journal that is cut after any entry is a valid one. Nothing
changes an entry. The classes are not frozen, since a turn makes many and frozen ones are slower.
"""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import define, frozen

from .calls import Approval, Status, ToolCall, ToolResult
from .data import EMPTY
from .images import Image
from .messages import Message, Side
from .models import Usage
from .outcomes import PluginPatch, Reason
from .sessions import Effect, TurnStatus

OWN_RUNTIME = "hookstead"


@define(kw_only=True)
class Entry:
    key: str | None = None
    """On a write by a hook or a tool: its action, plugin and sequence. A rerun finds it by this."""


@define
class Created(Entry):
    agent: str
    cwd: str
    runtime: str = OWN_RUNTIME


@define(kw_only=True)
class TurnRequest:
    id: str
    message: Message | None = None
    info: Mapping[str, Any] = EMPTY
    model: str | None = None
    confirm: bool = True
    blocked: str | None = None
    """Why the message could not be stored."""
    depth: int = 0


@define
class TurnQueued(Entry):
    request: TurnRequest


@define
class TurnStart(Entry):
    request: TurnRequest
    manifest: str = ""

    @property
    def message(self) -> Message | None:
        return self.request.message


@define
class Patched(Entry):
    scope: Literal["session", "turn"]
    patches: tuple[PluginPatch, ...] = ()


@define
class StateUpdated(Entry):
    values: Mapping[str, Any]


@define
class StoredAnswer:
    plugin: str
    answer: str
    detail: Mapping[str, Any]
    ms: float
    enforced: bool = True


@define
class HooksRan(Entry):
    """A hook point at which some hook had an opinion. For people: the fold ignores it."""

    point: str
    answers: tuple[StoredAnswer, ...]
    silent: int
    ms: float
    call: ToolCall | None = None


@define
class Retry:
    point: str
    feedback: Reason


@define
class ModelCalled(Entry):
    """What a model call has used. It counts whatever the hooks then make of the reply."""

    model: str
    usage: Usage
    is_summary: bool = False


@define(kw_only=True)
class StepCompleted(Entry):
    """One model reply, with all that the hooks decided about it."""

    message: Message
    usage: Usage = Usage()
    """Only in format 1, which has no `ModelCalled`."""
    deny: Mapping[str, Reason] = EMPTY
    approve: Mapping[str, Reason] = EMPTY
    retry: Retry | None = None
    final: TurnStatus | None = None
    """Set if this is the turn's answer."""
    output: Any = None
    next_side: Side = "a"


@define
class MessageAdded(Entry):
    message: Message
    is_feedback: bool = False


@define
class CallQueued(Entry):
    call: ToolCall
    depth: int = 0


@define
class CallDequeued(Entry):
    """The message proposes the first queued call, so that the model reads it as its own."""

    message: Message


@define
class Asked(Entry):
    approval: Approval


@define
class Answered(Entry):
    approval: str
    approved: bool
    by: str
    reason: str = ""


@define
class CallStarted(Entry):
    call: ToolCall


@define
class CallEnded(Entry):
    call_id: str
    name: str
    status: Status
    message: Message | None = None
    ending: ToolResult | None = None
    """In place of `message`, for a call that is no part of the history."""
    changed: tuple[str, ...] = ()


@define
class StopRequested(Entry):
    turn: str
    reason: str
    at_once: bool = False


@define
class SideForced(Entry):
    side: Side
    after_reply: bool = False
    """It was said of a reply that is not stored yet, so that step stays its speaker's."""


@define
class Resumed(Entry):
    """A sub-agent that the turn waits for may be able to go on."""


@define(kw_only=True)
class TurnEnd(Entry):
    """With the status `waiting`, the turn stays open and ends again later."""

    turn: str
    status: TurnStatus
    text: str = ""
    output: Any = None
    usage: Usage = Usage()
    hooks: Mapping[str, Any] = EMPTY
    changed: tuple[str, ...] = ()
    withdrawn: str | None = None
    """The id of a blocked prompt, which no later model call may see."""


@define
class CompactionRequested(Entry):
    pass


@define
class Compacted(Entry):
    """The first `count` messages of the context give way to `message`."""

    message: Message | None = None
    count: int = 0
    error: str | None = None
    usage: Usage = Usage()
    """Only in format 1, which has no `ModelCalled`."""
    skipped: str | None = None
    """Why a hook has had no summary made."""


@define
class Emitted(Entry):
    type: str
    data: Mapping[str, Any]


@define
class EffectScheduled(Entry):
    effect: Effect


@define
class EffectUpdate(Entry):
    id: str
    name: str
    status: Literal["started", "success", "error", "uncertain", "cancelled"]
    error: str | None = None


def message_of(entry: Entry) -> Message | None:
    return getattr(entry, "message", None)


def images_of(entry: Entry) -> tuple[Image, ...]:
    holder: Message | ToolResult | None
    if type(entry) is TurnQueued:
        holder = entry.request.message
    elif type(entry) is CallEnded:
        holder = entry.ending or entry.message
    else:
        holder = message_of(entry)
    return holder.images if holder else ()


@frozen
class Record:
    """A stored entry. `cursor` orders it among the entries of all threads."""

    cursor: int
    thread: str
    time: float
    entry: Entry


@frozen(kw_only=True)
class ThreadSummary:
    """A thread in a list."""

    id: str
    """The thread's id."""
    agent: str
    """Its agent's id."""
    runtime: str
    """What runs the agent: `hookstead`, a client, a framework or an app."""
    cwd: str
    """Its working folder."""
    title: str
    """The start of its first prompt."""
    status: Literal["idle", "running", "waiting"]
    """Whether it has no turn, a running one, or one that waits for a person."""
    created: float
    """When it was created, in seconds since the epoch."""
    updated: float
    """When it last changed, in seconds since the epoch."""
    messages: int
    """How many messages it has, less the silent ones."""
