"""One JSON Lines file for each conversation."""

import datetime
import hashlib
import json
import os
import re
from pathlib import Path

from hookstead import Message, Session


def path_of(session: Session, home: Path) -> Path:
    # A client chooses its session's id, so the id must not be able to choose the folder.
    name = re.sub(r"[^A-Za-z0-9_-]", "_", session.id)[:100]
    if name != session.id:
        name += "-" + hashlib.sha256(session.id.encode(errors="replace")).hexdigest()[:12]
    return home / "memory" / f"{name}.jsonl"


def append(path: Path, message: Message) -> None:
    record = {
        "id": message.id,
        "time": datetime.datetime.now(datetime.UTC).isoformat(timespec="seconds"),
        "role": message.role,
        "content": message.content,
        "toolCalls": [{"id": c.id, "name": c.name, "args": c.args} for c in message.tool_calls],
        "callId": message.call_id,
    }
    line = json.dumps(record, ensure_ascii=False).encode(errors="replace") + b"\n"

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        # A line that a crash or a full disk cut short must not spoil the next one.
        size = file.tell()
        torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" + line if torn else line)
