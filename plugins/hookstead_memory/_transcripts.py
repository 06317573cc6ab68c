"""One JSON Lines file for each conversation."""

import datetime
import json
from pathlib import Path

from hookstead import Message, Session
from hookstead.files import append_lines, safe_name


def path_of(session: Session, home: Path) -> Path:
    return home / "memory" / f"{safe_name(session.id)}.jsonl"


def append(path: Path, message: Message) -> None:
    record = {
        "id": message.id,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "role": message.role,
        "content": message.content,
        "toolCalls": [{"id": c.id, "name": c.name, "args": c.args} for c in message.tool_calls],
        "callId": message.call_id,
    }
    append_lines(path, json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n")
