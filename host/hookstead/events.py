"""Every event that the host sends, with the shape of its data.

Pass a constant to `Event.read` to get the data, typed. Keys are camelCase, as on the wire. Names
that OpenCode also uses mean the same here.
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
    """`hookstead`, the name of a client, or the name that an app gave to `Host.session`."""
    cwd: str
    parent: str | None
    """For a sub-agent, the thread that started it."""


class SessionUpdated(TypedDict):
    state: dict[str, Any]
    """The keys that were set, with their new values."""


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
    """Empty if the notice is the host's own."""


class MessageUpdated(TypedDict):
    message: dict[str, Any]


class MessageRef(TypedDict):
    messageId: str


class MessagePartUpdated(TypedDict):
    messageId: str
    delta: str


class PermissionAsked(TypedDict):
    id: str
    """The approval's id."""
    callId: str
    name: str
    args: dict[str, Any]
    prompt: str
    plugins: list[str]
    """The plugins that asked. Empty for a tool's own confirmation."""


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
    """The plugins that are paused now. `*` stands for all that can be paused."""


class TurnStarted(TypedDict):
    turn: str


class TurnEnded(TypedDict):
    turn: str
    status: TurnStatus
    text: str
    output: Any
    usage: dict[str, int]
    """The tokens of the turn so far. To add up usage, use `model.called`, which counts once."""
    hooks: dict[str, dict[str, float]]
    """For each hook point, the number of `actions`, of hook `calls`, and their total `ms`."""


class ModelCalled(TypedDict):
    model: str
    usage: dict[str, int]
    """The `inputTokens`, `outputTokens` and `cachedTokens` of this call alone."""
    isSummary: bool
    """Whether the call made a summary for a compaction."""


class ModelRetrying(TypedDict):
    model: str
    reason: str
    """Why the last attempt failed."""
    seconds: float
    """The wait before the next attempt."""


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
    """A plugin's name, `(host)`, `(central)`, or `(confirmation)` for a tool's own."""
    rule: str
    answer: Literal["deny", "ask"]


class KeyedRule(Rule):
    key: str
    """What an allowance must name to lift this rule. Empty if no allowance can."""


class ToolStopped(TypedDict):
    id: str
    """The id for `hookstead allow ID`. For a call that waits, it is the approval's id too."""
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
    """The rules that the allowance lifted."""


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
    """False for an answer in shadow mode or during a pause, and for a failure that fails open."""


class HookEnded(TypedDict):
    point: str
    """The hook point's dotted name, such as `tool.execute.before`."""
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
"""A thread was created."""
SESSION_UPDATED = EventType[SessionUpdated]("session.updated")
"""The thread's state changed."""
SESSION_MOVED = EventType[SessionMoved]("session.moved")
"""A client's or an app's calls now come from another folder, or a team member's session began."""
SESSION_STATUS = EventType[SessionStatus]("session.status")
"""A turn started, began to wait, or ended."""
SESSION_IDLE = EventType[Nothing]("session.idle")
"""A turn ended, and is not waiting for anything."""
SESSION_COMPACTED = EventType[SessionCompacted]("session.compacted")
"""A summary replaced older messages."""
SESSION_DELETED = EventType[Nothing]("session.deleted")
"""The thread was deleted. This event is not stored."""
SESSION_ERROR = EventType[SessionError]("session.error")
"""A turn failed, or a compaction between turns did."""
SESSION_DIFF = EventType[SessionDiff]("session.diff")
"""A turn that changed files ended."""
MESSAGE_UPDATED = EventType[MessageUpdated]("message.updated")
"""A message was stored. Silent messages count too."""
MESSAGE_REMOVED = EventType[MessageRef]("message.removed")
"""A blocked prompt was taken out of the model's context."""
MESSAGE_PART_UPDATED = EventType[MessagePartUpdated]("message.part.updated")
"""The model streamed some text. Hooks have not judged it yet, and it is not stored."""
MESSAGE_PART_REMOVED = EventType[MessageRef]("message.part.removed")
"""Discard the streamed text: a hook replaced or blocked it, or the model call failed."""
PERMISSION_ASKED = EventType[PermissionAsked]("permission.asked")
"""A call is waiting for a person's approval."""
PERMISSION_REPLIED = EventType[PermissionReplied]("permission.replied")
"""A person approved or refused a waiting call."""
COMMAND_EXECUTED = EventType[CommandExecuted]("command.executed")
"""A `/command` ran."""
FILE_EDITED = EventType[FileEdited]("file.edited")
"""A write or edit call succeeded."""
SERVER_CONNECTED = EventType[ServerConnected]("server.connected")
"""A client connected to the daemon's stream of events."""
PAUSE_UPDATED = EventType[PauseUpdated]("pause.updated")
"""A pause began or ended. It is not stored, and only the WebSocket for all threads has it."""
QUEUE_UPDATED = EventType[Nothing]("queue.updated")
"""A message was queued, or a queued message was withdrawn."""
TURN_STARTED = EventType[TurnStarted]("turn.started")
"""A turn started."""
TURN_ENDED = EventType[TurnEnded]("turn.ended")
"""A turn ended. One whose status is `waiting` ends again later."""
MODEL_CALLED = EventType[ModelCalled]("model.called")
"""A model call reported its usage."""
MODEL_RETRYING = EventType[ModelRetrying]("model.retrying")
"""A model call failed, and will be tried again."""
TOOL_ASKED = EventType[ToolAsked]("tool.asked")
"""A client is to ask its own user about a call.

If the call then runs, `tool.started` comes together with its result.
"""
TOOL_STOPPED = EventType[ToolStopped]("tool.stopped")
"""A call was denied or asked about."""
TOOL_ALLOWED = EventType[ToolAllowed]("tool.allowed")
"""An allowance let a call through."""
ALLOWANCE_GIVEN = EventType[AllowanceRef]("allowance.given")
"""A person allowed a stopped call, as with `hookstead allow`."""
TOOL_STARTED = EventType[ToolStarted]("tool.started")
"""A tool is about to run."""
TOOL_ENDED = EventType[ToolEnded]("tool.ended")
"""A call has its result, whether or not it ran."""
HOOK_ENDED = EventType[HookEnded]("hook.ended")
"""The hooks at a deciding point have answered. It is stored only if one had an opinion."""
EFFECT_UPDATED = EventType[EffectUpdated]("effect.updated")
"""An effect was scheduled, started or ended."""
NOTICE = EventType[Notice]("notice")
"""The host or a plugin has something to tell the person, as from `thread.notify`."""
CUSTOM = EventType[Custom]("event")
"""A plugin or a tool called `thread.emit(type, data)`."""
CLIENT = EventType[ClientEvent]("client.event")
"""A coding client sent an event for which hookstead has no name."""
