"""What is written for each event."""

import json
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from hookstead import Event, Session, events

Record = dict[str, Any]

_DEFAULT_FIELDS = dict.fromkeys(("plugin", "answer", "reason", "call"))
"""Every line has these keys, so that one query reads them all."""


def lines(event: Event, session: Session, *, results: bool) -> bytes:
    records = list(_records(event, results))
    if not records:
        return b""
    common = {
        "time": datetime.fromtimestamp(event.timestamp, UTC).isoformat(timespec="milliseconds"),
        "type": event.type,
        "runtime": session.runtime,
        "session": session.id,
        "parent": session.parent,
        "agent": session.agent,
        "cwd": session.mask(session.cwd),
        **_DEFAULT_FIELDS,
    }
    # ASCII only: no line separator or terminal escape in a command reaches whoever reads this.
    return "".join(json.dumps(common | record) + "\n" for record in records).encode()


def _records(event: Event, results: bool) -> Iterator[Record]:
    if hook := event.read(events.HOOK_ENDED):
        for answer in hook["answers"]:
            yield {"point": hook["point"], "call": hook["call"], **_decision(answer)}

    elif started := event.read(events.TOOL_STARTED):
        yield {"call": _call(started), "kind": started["kind"], "paths": started["paths"]}

    elif question := event.read(events.TOOL_ASKED):
        yield {
            "call": _call(question),
            "kind": question["kind"],
            "paths": question["paths"],
            "reason": question["prompt"],
        }

    elif ended := event.read(events.TOOL_ENDED):
        ran = ended["status"] in ("success", "error")
        yield {
            "call": {"id": ended["callId"], "name": ended["name"]},
            "status": ended["status"],
            "reason": None if ran else ended["result"],
            **({"result": ended["result"]} if results and ran else {}),
        }

    elif asked := event.read(events.PERMISSION_ASKED):
        yield {
            "call": _call(asked),
            "approval": asked["id"],
            "plugins": asked["plugins"],
            "reason": asked["prompt"],
        }

    elif replied := event.read(events.PERMISSION_REPLIED):
        yield {
            "approval": replied["id"],
            "answer": "approve" if replied["approved"] else "deny",
            "by": replied["by"],
            "reason": replied["reason"] or None,
        }

    elif allowance := event.read(events.ALLOWANCE_GIVEN) or event.read(events.TOOL_ALLOWED):
        yield {
            "call": {"id": allowance["callId"]},
            "allowance": allowance["id"],
            "scope": allowance["scope"],
            "by": allowance["by"],
        }

    elif turn := event.read(events.TURN_ENDED):
        reason = None if turn["status"] == "completed" else turn["text"]
        yield {"turn": turn["turn"], "status": turn["status"], "reason": reason}

    elif notice := event.read(events.NOTICE):
        yield {"plugin": notice["plugin"] or None, "reason": notice["text"]}


def _call(data: events.ToolStarted | events.ToolAsked | events.PermissionAsked) -> Record:
    return {"id": data["callId"], "name": data["name"], "args": data["args"]}


def _decision(answer: events.HookAnswer) -> Record:
    # The rest of an answer stays out: it can be a whole history, or a shell's variables.
    detail = answer["detail"]
    return {
        "plugin": answer["plugin"],
        "answer": answer["answer"],
        "reason": detail.get("reason") or detail.get("block") or detail.get("retry"),
        "enforced": answer["enforced"],
        "ms": round(answer["ms"], 3),
        **{key: detail[key] for key in ("args", "deny", "approve") if detail.get(key)},
    }
