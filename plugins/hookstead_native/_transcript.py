"""The file at `transcript_path`: the conversation as JSON Lines, in Claude Code's shape."""

import json
import os
from pathlib import Path
from typing import Any

from hookstead import Message, Session

from ._caller import Caller
from ._views import views

SUFFIX = ".jsonl"


async def write(caller: Caller) -> Path:
    """Bring the session's transcript up to date. Only new messages are written."""
    path = caller.file(SUFFIX)
    async with caller.memory.writing:
        count, last = caller.memory.transcripts.get(path, (0, "")) if path.exists() else (0, "")
        messages = await _messages_from(caller, max(count - 1, 0))
        if count and [message.id for message in messages[:1]] != [last]:
            count, messages = 0, await _messages_from(caller, 0)  # Some have been removed.
        fresh = messages[1:] if count else messages

        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(path, "a" if count else "w", encoding="ascii", opener=private) as file:
            file.writelines(json.dumps(_line(each, caller.session)) + "\n" for each in fresh)
        if messages:
            caller.memory.transcripts[path] = count + len(fresh), messages[-1].id
    return path


def private(path: str | Path, flags: int) -> int:
    return os.open(path, flags, 0o600)


async def _messages_from(caller: Caller, offset: int) -> list[Message]:
    messages: list[Message] = []
    while True:
        page = await caller.thread.get_messages(1000, offset + len(messages), "asc", True)
        messages += page.messages
        if not page.has_more:
            return messages


def _line(message: Message, session: Session) -> dict[str, Any]:
    role = "user" if message.role == "tool" else message.role
    return {
        "type": role,
        "uuid": message.id,
        "sessionId": session.id,
        "cwd": session.cwd,
        "isMeta": message.silent,
        "message": {"role": role, "content": _content(message, session)},
    }


def _content(message: Message, session: Session) -> Any:
    if message.role == "tool":
        result = {"tool_use_id": message.call_id, "content": message.content}
        return [{"type": "tool_result", **result, "is_error": message.status != "success"}]
    if message.role != "assistant":
        return message.content
    uses = [
        {"type": "tool_use", "id": call.id, "name": view.name, "input": view.input}
        for call in message.tool_calls
        for view in views(call, session, "claude-code")
    ]
    return [{"type": "text", "text": message.content}, *uses] if message.content else uses
