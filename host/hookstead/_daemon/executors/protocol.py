"""What the daemon and a remote executor send each other, as JSON over one WebSocket.

The executor says `hello` with its manifests, and so claims their actions. Each `action` comes
with a lease number. The `result`, and every `thread` call on the way, must carry that number; once
the executor has been silent for the length of a lease, the number is void and they are `refused`.
"""

from collections.abc import Mapping
from typing import Any

from ..._hooks.points import POINTS
from ..._runtime.thread_state import Execution, Port, ThreadState
from ..._values import errors
from ..._values.calls import ToolCall, ToolResult
from ..._values.convert import structure, wire
from ..._values.data import freeze
from ..._values.events import Event
from ..._values.messages import Message, MessagePage
from ..._values.outcomes import (
    ANSWER_NAMES,
    ANSWER_TYPES,
    Answer,
    Failure,
    Messages,
    Outcome,
    Variables,
)
from ..._values.sessions import Effect, Session, TurnResult

Json = Mapping[str, Any]

_ARGUMENT_TYPES: Mapping[str, Any] = {
    "call": ToolCall,
    "tool_calls": tuple[ToolCall, ...],
    "result": ToolResult,
    "message": Message,
    "messages": tuple[Message, ...],
    "event": Event,
}
_WRAPPED: Mapping[type, type] = {Mapping: Variables, Message: Messages, list: Messages}
THREAD_RESULTS: Mapping[str, Any] = {
    "invoke_tool": ToolResult,
    "inject_message": Message,
    "get_messages": MessagePage,
    "list_effects": tuple[Effect, ...],
    "run_agent": TurnResult,
    **dict.fromkeys(("update_state", "schedule_effect", "cancel_effect", "compact", "flush"), Any),
}


def dump_arguments(args: Json) -> dict[str, Any]:
    return {k: wire.unstructure(v) for k, v in args.items() if k not in ("session", "home")}


def load_arguments(data: Json) -> dict[str, Any]:
    return {
        name: structure(value, _ARGUMENT_TYPES[name], wire)
        if name in _ARGUMENT_TYPES
        else freeze(value)
        for name, value in data.items()
    }


def call_thread(port: Port, operation: str, data: Json) -> Any:
    """Make an executor's call through `ThreadState`, so that its checks run on this side too."""
    if operation not in (*THREAD_RESULTS, "emit", "queue_tool", "stop", "force_turn"):
        raise errors.InvalidError(f"A thread has no operation {operation!r:.60}.")
    target = Execution(port) if operation in ("stop", "force_turn") else ThreadState(port)
    try:
        args = load_arguments(data)
        if message := args.pop("message", None):
            args = {
                name: getattr(message, name) for name in ("role", "content", "silent", "metadata")
            }
        return getattr(target, operation)(**args)
    except (TypeError, AttributeError) as error:
        raise errors.InvalidError(f"Bad arguments for {operation}: {error}") from None


def dump_session(session: Session) -> dict[str, Any]:
    """All but the environment, which is each process's own."""
    return {name: getattr(session, name) for name in ("id", "agent", "cwd", "runtime", "parent")}


def dump_outcome(outcome: Outcome) -> dict[str, Any]:
    answers = [
        [a.plugin, ANSWER_NAMES[type(a.value)], wire.unstructure(a.value), a.ms, a.enforced]
        for a in outcome.answers
    ]
    return {"answers": answers, "calls": outcome.calls}


def load_outcome(point: str, data: Json) -> Outcome:
    rows = structure(data.get("answers"), list[tuple[str, str, Any, float, bool]])
    answers = [
        Answer(plugin, structure(value, ANSWER_TYPES[name], wire), ms, enforced)
        for plugin, name, value, ms, enforced in rows
    ]
    kinds = [_WRAPPED.get(kind, kind) for kind in (*POINTS[point].answers, Failure)]
    if not all(type(answer.value) in kinds for answer in answers):
        raise errors.InvalidError("it gave an answer that this point does not have.")
    return Outcome(point, tuple(answers), structure(data.get("calls"), int))


def dump_error(error: errors.HooksteadError) -> list[str]:
    return [type(error).__name__, str(error)]


def load_error(data: Any) -> errors.HooksteadError:
    name, text = data
    kind = {"InvalidError": errors.InvalidError, "NotFoundError": errors.NotFoundError}.get(name)
    return (kind or errors.HooksteadError)(text)
