"""What the daemon and a remote executor send each other, as JSON over one WebSocket.

The executor says `Hello` with its manifests, and so claims their work. Each `Task` comes with a
lease number. The `Result`, and every `ThreadCall` on the way, must carry that number; once the
executor has been silent for the length of a lease, the number is void and they are `Refused`.
"""

import json
import typing
from collections.abc import Mapping
from typing import Any

from attrs import asdict, frozen

from ..._hooks.points import POINTS
from ..._values import errors
from ..._values.calls import ToolCall, ToolResult
from ..._values.convert import remote, remote_replies, structure
from ..._values.data import EMPTY, freeze, parse_json
from ..._values.events import Event
from ..._values.messages import Message
from ..._values.models import Usage
from ..._values.operations import OPERATIONS, Query
from ..._values.outcomes import (
    ANSWER_NAMES,
    ANSWER_TYPES,
    Answer,
    Failure,
    Messages,
    Outcome,
    Variables,
)

Json = Mapping[str, Any]


# From the executor


@frozen
class PublishedAgent:
    manifest: Json
    points: tuple[str, ...]
    """Where it has hooks, its executor's host-wide ones included."""
    wants_thread: tuple[str, ...]
    """The points and tools that take `thread`, and so are sent the history."""


@frozen
class Hello:
    name: str
    schema_version: int
    agents: tuple[PublishedAgent, ...]


@frozen
class Renew:
    pass


@frozen
class Result:
    lease: int
    value: Any


@frozen
class TaskError:
    lease: int
    reason: str


@frozen
class ThreadCall:
    """An operation by a plugin's nth hook, or `close` at that hook's end."""

    lease: int
    plugin: str
    nth: str
    operation: str
    args: Json = EMPTY
    request: int | None = None
    """Numbers a query, for its `ThreadReply`."""
    keep: bool = False


# From the daemon


@frozen
class Welcome:
    lease: float
    shadowed: tuple[str, ...]
    """The agents that the daemon has itself."""


@frozen
class Moved:
    """The daemon has handed over, so connect again."""


@frozen
class Rejected:
    reason: str


@frozen(kw_only=True)
class Task:
    """Work under a lease, with what the sync members of `ThreadState` read."""

    lease: int = 0
    agent: str = ""
    session: Json = EMPTY
    depth: int = 0
    state: Json = EMPTY
    step_count: int | None = None
    history: tuple[Message, ...] = ()


@frozen(kw_only=True)
class HookTask(Task):
    at: str
    scope: str
    capability_ids: tuple[str, ...]
    final: bool
    args: Json


@frozen(kw_only=True)
class ToolTask(Task):
    call: ToolCall
    shell_env: Json


@frozen(kw_only=True)
class OutputTask(Task):
    data: Any


@frozen
class Cancel:
    lease: int


@frozen
class ThreadReply:
    request: int
    state: Json
    value: Any = None
    error: tuple[str, str] | None = None
    """The name of its class, and its text."""


@frozen
class Refused:
    reason: str
    request: int | None = None


_TAGS: Mapping[type, Mapping[str, str]] = {
    Hello: {"type": "hello"},
    Renew: {"type": "renew"},
    Result: {"type": "result"},
    TaskError: {"type": "error"},
    ThreadCall: {"type": "thread"},
    Welcome: {"type": "welcome"},
    Moved: {"type": "moved"},
    Rejected: {"type": "rejected"},
    HookTask: {"type": "action", "kind": "hook"},
    ToolTask: {"type": "action", "kind": "tool"},
    OutputTask: {"type": "action", "kind": "output"},
    Cancel: {"type": "cancel"},
    ThreadReply: {"type": "reply"},
    Refused: {"type": "refused"},
}
_ARGUMENT_TYPES: Mapping[str, Any] = {
    "call": ToolCall,
    "tool_calls": tuple[ToolCall, ...],
    "result": ToolResult,
    "message": Message,
    "messages": tuple[Message, ...],
    "event": Event,
    "usage": Usage,
}
_WRAPPED: Mapping[type, type] = {Mapping: Variables, Message: Messages, list: Messages}
_ERRORS = {kind.__name__: kind for kind in (errors.InvalidError, errors.NotFoundError)}


def encode(message: object) -> str:
    data = {**_TAGS[type(message)], **remote.unstructure(message)}
    if data.get("error", "") is None:  # An executor may test only whether the key is there.
        del data["error"]
    return json.dumps(data)


def decode(text: str) -> object:
    data = parse_json(text)
    for kind, tags in _TAGS.items():
        if isinstance(data, dict) and all(data.get(key) == tag for key, tag in tags.items()):
            return structure(data, kind, remote_replies)
    raise errors.InvalidError(f"Unknown message: {text:.100}")


def dump_arguments(args: Json) -> dict[str, Any]:
    return {k: remote.unstructure(v) for k, v in args.items() if k not in ("session", "home")}


def load_arguments(data: Json) -> dict[str, Any]:
    return {
        name: structure(value, _ARGUMENT_TYPES[name], remote)
        if name in _ARGUMENT_TYPES
        else freeze(value)
        for name, value in data.items()
    }


def dump_operation(operation: Any) -> tuple[str, Json]:
    return OPERATIONS[type(operation)], dump_arguments(asdict(operation, recurse=False))


def load_operation(call: ThreadCall) -> Any:
    """Building the operation runs its checks, on this side too."""
    kind = next((kind for kind, name in OPERATIONS.items() if name == call.operation), None)
    if kind is None:
        raise errors.InvalidError(f"A thread has no operation {call.operation!r:.60}.")
    try:
        return kind(**load_arguments(call.args))
    except TypeError as error:
        raise errors.InvalidError(f"Bad arguments for {call.operation}: {error}") from None


def load_reply(reply: ThreadReply, query: Query[Any]) -> Any:
    if reply.error:
        raise _ERRORS.get(reply.error[0], errors.HooksteadError)(reply.error[1])
    (kind,) = typing.get_args(query.__orig_bases__[0])  # type: ignore[attr-defined]
    return structure(reply.value, kind, remote)


def dump_outcome(outcome: Outcome) -> dict[str, Any]:
    answers = [
        [a.plugin, ANSWER_NAMES[type(a.value)], remote.unstructure(a.value), a.ms, a.enforced]
        for a in outcome.answers
    ]
    return {"answers": answers, "calls": outcome.calls}


def load_outcome(point: str, data: Json) -> Outcome:
    rows = structure(data.get("answers"), list[tuple[str, str, Any, float, bool]])
    answers = [
        Answer(plugin, structure(value, ANSWER_TYPES[name], remote), ms, enforced)
        for plugin, name, value, ms, enforced in rows
    ]
    kinds = [_WRAPPED.get(kind, kind) for kind in (*POINTS[point].answers, Failure)]
    if not all(type(answer.value) in kinds for answer in answers):
        raise errors.InvalidError("it gave an answer that this point does not have.")
    return Outcome(point, tuple(answers), structure(data.get("calls"), int))
