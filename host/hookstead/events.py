"""Every event that the host sends, with the shape of its data.

Names that OpenCode also uses mean the same here. Keys are camelCase, as on the wire.
"""

from typing import Any, Literal, TypedDict

from ._values.calls import Kind, Status
from ._values.events import EventType
from ._values.sessions import TurnStatus


class Nothing(TypedDict):
    """An event that is only its type and thread."""


class SessionCreated(TypedDict):
    agent: str
    runtime: str
    cwd: str
    parent: str | None


class SessionUpdated(TypedDict):
    state: dict[str, Any]
    """The keys of the thread's state that changed."""


class SessionMoved(TypedDict):
    cwd: str
    """The folder of the calls that follow."""
    member: str | None
    """On a central daemon, the token of the team member whose session it is."""


class SessionStatus(TypedDict):
    status: Literal["running", "waiting", "idle"]


class SessionCompacted(TypedDict):
    summary: str


class SessionError(TypedDict):
    error: str


class SessionDiff(TypedDict):
    paths: list[str]
    """The files that the turn's write and edit calls changed."""


class Notice(TypedDict):
    id: str
    """The same for the same cause, in any session."""
    text: str
    plugin: str
    """Empty for the host's own."""


class MessageUpdated(TypedDict):
    message: dict[str, Any]


class MessageRef(TypedDict):
    messageId: str


class MessagePartUpdated(TypedDict):
    messageId: str
    delta: str


class PermissionAsked(TypedDict):
    id: str
    callId: str
    name: str
    args: dict[str, Any]
    prompt: str
    plugins: list[str]


class PermissionReplied(TypedDict):
    id: str
    approved: bool
    by: str
    reason: str


class CommandExecuted(TypedDict):
    name: str
    arguments: str


class FileEdited(TypedDict):
    path: str


class ServerConnected(TypedDict):
    version: str


class PauseUpdated(TypedDict):
    plugins: list[str]
    """Those that are paused now. `*` stands for all that can be."""


class TurnStarted(TypedDict):
    turn: str


class TurnEnded(TypedDict):
    turn: str
    status: TurnStatus
    text: str
    output: Any
    usage: dict[str, int]
    """Of the turn so far. A turn that waits ends again, so to add up use `model.called`."""
    hooks: dict[str, dict[str, float]]
    """For each hook point, the number of `actions`, of hook `calls`, and their total `ms`."""


class ModelCalled(TypedDict):
    model: str
    usage: dict[str, int]
    """Of this call alone, so these add up: `inputTokens`, `outputTokens` and `cachedTokens`."""
    isSummary: bool
    """The call was for a compaction, and no step."""


class ModelRetrying(TypedDict):
    model: str
    reason: str
    """Why the last attempt failed."""
    seconds: float
    """The wait before the next."""


class ToolStarted(TypedDict):
    callId: str
    name: str
    kind: Kind
    args: dict[str, Any]
    """The arguments that run, after any rewrite."""
    paths: list[str]


class ToolAsked(TypedDict):
    callId: str
    name: str
    kind: Kind
    args: dict[str, Any]
    paths: list[str]
    prompt: str


class Rule(TypedDict):
    plugin: str
    """Or `(host)`, `(central)`, or `(confirmation)` for a tool's own."""
    rule: str
    answer: Literal["deny", "ask"]


class KeyedRule(Rule):
    key: str
    """What an allowance must name to lift it. Empty if none can."""


class ToolStopped(TypedDict):
    id: str
    """As in `hookstead allow ID`. For a call that waits, it is the approval's too."""
    callId: str
    name: str
    kind: Kind
    args: dict[str, Any]
    paths: list[str]
    decision: Literal["deny", "ask"]
    reason: str
    project: str
    rules: list[KeyedRule]
    whyBinding: str
    """Why no allowance can let the call through. Empty if one can."""


class AllowanceRef(TypedDict):
    id: str
    callId: str
    scope: Literal["once", "session", "always"]
    by: str


class ToolAllowed(AllowanceRef):
    rules: list[Rule]
    """Those that the allowance has lifted."""


class ToolEnded(TypedDict):
    callId: str
    name: str
    status: Status
    result: str


class HookAnswer(TypedDict):
    plugin: str
    answer: str
    """`deny`, `ask`, `rewrite`, `allow`, `amend`, `patch`, `decision`, `turn-decision`, `env`,
    `compaction`, `messages` or `failure`."""
    detail: dict[str, Any]
    ms: float
    enforced: bool
    """False for a plugin in shadow mode, and for a failure that was set to fail open."""


class HookEnded(TypedDict):
    point: str
    call: dict[str, Any] | None
    """At a tool point, the `id`, `name` and `args` of the call as it was proposed."""
    answers: list[HookAnswer]
    silent: int
    """How many hooks had no opinion."""
    ms: float


class EffectUpdated(TypedDict):
    id: str
    name: str
    status: Literal["scheduled", "started", "success", "error", "uncertain", "cancelled"]
    error: str | None


class Custom(TypedDict):
    eventType: str
    data: Any


class ClientEvent(TypedDict):
    name: str
    """The client's own name for the event."""
    payload: dict[str, Any]


SESSION_CREATED = EventType[SessionCreated]("session.created")
SESSION_UPDATED = EventType[SessionUpdated]("session.updated")
SESSION_MOVED = EventType[SessionMoved]("session.moved")
SESSION_STATUS = EventType[SessionStatus]("session.status")
SESSION_IDLE = EventType[Nothing]("session.idle")
SESSION_COMPACTED = EventType[SessionCompacted]("session.compacted")
SESSION_DELETED = EventType[Nothing]("session.deleted")
SESSION_ERROR = EventType[SessionError]("session.error")
SESSION_DIFF = EventType[SessionDiff]("session.diff")
MESSAGE_UPDATED = EventType[MessageUpdated]("message.updated")
MESSAGE_REMOVED = EventType[MessageRef]("message.removed")
MESSAGE_PART_UPDATED = EventType[MessagePartUpdated]("message.part.updated")
MESSAGE_PART_REMOVED = EventType[MessageRef]("message.part.removed")
PERMISSION_ASKED = EventType[PermissionAsked]("permission.asked")
PERMISSION_REPLIED = EventType[PermissionReplied]("permission.replied")
COMMAND_EXECUTED = EventType[CommandExecuted]("command.executed")
FILE_EDITED = EventType[FileEdited]("file.edited")
SERVER_CONNECTED = EventType[ServerConnected]("server.connected")
PAUSE_UPDATED = EventType[PauseUpdated]("pause.updated")
QUEUE_UPDATED = EventType[Nothing]("queue.updated")
TURN_STARTED = EventType[TurnStarted]("turn.started")
TURN_ENDED = EventType[TurnEnded]("turn.ended")
MODEL_CALLED = EventType[ModelCalled]("model.called")
MODEL_RETRYING = EventType[ModelRetrying]("model.retrying")
TOOL_ASKED = EventType[ToolAsked]("tool.asked")
TOOL_STOPPED = EventType[ToolStopped]("tool.stopped")
TOOL_ALLOWED = EventType[ToolAllowed]("tool.allowed")
ALLOWANCE_GIVEN = EventType[AllowanceRef]("allowance.given")
TOOL_STARTED = EventType[ToolStarted]("tool.started")
TOOL_ENDED = EventType[ToolEnded]("tool.ended")
HOOK_ENDED = EventType[HookEnded]("hook.ended")
EFFECT_UPDATED = EventType[EffectUpdated]("effect.updated")
NOTICE = EventType[Notice]("notice")
CUSTOM = EventType[Custom]("event")
CLIENT = EventType[ClientEvent]("client.event")
