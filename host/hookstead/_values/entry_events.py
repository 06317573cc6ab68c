"""The events that each journal entry stands for."""

from collections.abc import Iterator, Mapping
from typing import Any

from .. import events as types
from . import entries
from .calls import ToolCall
from .convert import wire
from .entries import Entry, message_of
from .events import Event
from .ids import parent_of

EventData = tuple[str, Mapping[str, Any]]


def events_of(thread: str, time: float, entry: Entry) -> list[Event]:
    found = list(_announce(thread, entry))
    if message := message_of(entry):
        at = 2 if isinstance(entry, entries.TurnStart) else 0
        found.insert(at, (types.MESSAGE_UPDATED, {"message": wire.unstructure(message)}))
    return [Event(str(type), data, thread=thread, timestamp=time) for type, data in found]


def event_to_json(event: Event) -> dict[str, Any]:
    return {"type": event.type, **event.data, "thread": event.thread, "timestamp": event.timestamp}


def _announce(thread: str, entry: Entry) -> Iterator[EventData]:
    match entry:
        case entries.Created(agent, cwd, runtime):
            data = {"agent": agent, "runtime": runtime, "cwd": cwd, "parent": parent_of(thread)}
            yield types.SESSION_CREATED, data
        case entries.TurnStart(request):
            yield types.SESSION_STATUS, {"status": "running"}
            yield types.TURN_STARTED, {"turn": request.id}
        case entries.StateUpdated(values):
            yield types.SESSION_UPDATED, {"state": values}
        case entries.ModelCalled(model, usage, is_summary):
            used = {"usage": wire.unstructure(usage), "isSummary": is_summary}
            yield types.MODEL_CALLED, {"model": model, **used}
        case entries.HooksRan():
            yield hook_ended(entry)
        case entries.Asked(approval):
            asked = {"id": approval.id, "prompt": approval.prompt, "plugins": [*approval.plugins]}
            yield types.PERMISSION_ASKED, asked | _call(approval.call)
        case entries.Answered(id, approved, by, reason):
            yield (
                types.PERMISSION_REPLIED,
                {"id": id, "approved": approved, "by": by, "reason": reason},
            )
        case entries.CallStarted(call):
            yield types.TOOL_STARTED, _call(call) | {"kind": call.kind, "paths": [*call.paths]}
        case entries.CallEnded(id, name, status, message, ending, changed):
            yield from ((types.FILE_EDITED, {"path": path}) for path in changed[:500])
            text = message.content if message else ending.text if ending else ""
            yield types.TOOL_ENDED, {"callId": id, "name": name, "status": status, "result": text}
        case entries.TurnEnd():
            yield from _turn_ended(entry)
        case entries.Compacted(error=str(error)):
            yield types.SESSION_ERROR, {"error": error}
        case entries.Compacted(message) if message:
            yield types.SESSION_COMPACTED, {"summary": message.content}
        case entries.Emitted(type, payload):
            yield type, payload
        case entries.EffectScheduled(effect):
            scheduled = {"status": "scheduled", "error": None}
            yield types.EFFECT_UPDATED, {"id": effect.id, "name": effect.name, **scheduled}
        case entries.EffectUpdate(id, name, state, failure):
            yield types.EFFECT_UPDATED, {"id": id, "name": name, "status": state, "error": failure}


def hook_ended(entry: entries.HooksRan) -> EventData:
    call = entry.call
    return types.HOOK_ENDED, {
        "point": entry.point,
        "call": {"id": call.id, "name": call.name, "args": call.args} if call else None,
        "answers": [wire.unstructure(answer) for answer in entry.answers],
        "silent": entry.silent,
        "ms": entry.ms,
    }


def _call(call: ToolCall) -> dict[str, Any]:
    return {"callId": call.id, "name": call.name, "args": call.args}


def _turn_ended(entry: entries.TurnEnd) -> Iterator[EventData]:
    if entry.withdrawn:
        yield types.MESSAGE_REMOVED, {"messageId": entry.withdrawn}
    if entry.changed:
        yield types.SESSION_DIFF, {"paths": [*entry.changed]}
    if entry.status == "failed":
        yield types.SESSION_ERROR, {"error": entry.text}
    yield types.SESSION_STATUS, {"status": "waiting" if entry.status == "waiting" else "idle"}
    if entry.status != "waiting":
        yield types.SESSION_IDLE, {}
    hooks = {
        point: dict(zip(("actions", "calls", "ms"), tally, strict=True))
        for point, tally in entry.hooks.items()
    }
    ended = {"turn": entry.turn, "status": entry.status, "text": entry.text, "output": entry.output}
    yield types.TURN_ENDED, ended | {"usage": wire.unstructure(entry.usage), "hooks": hooks}
