"""The file at `transcript_path`: the conversation as JSON Lines, in Claude Code's shape."""

import json
from pathlib import Path
from typing import Any

from hookstead import Message

from ._context import NativeContext
from ._memory import TranscriptPosition

SUFFIX = ".jsonl"


async def write(ctx: NativeContext, answer: str | None) -> Path:
    """Bring the session's transcript up to date. Only new messages are written.

    Stop hooks look there for the final `answer`, which is not stored until they have passed it.
    It is added as a last line, which the next write replaces.
    """
    path, memory = ctx.file(SUFFIX), ctx.memory
    async with memory.writing:
        start = TranscriptPosition()
        written = memory.transcripts.get(path, start) if path.exists() else start
        messages = await _messages_from(ctx, max(written.count - 1, 0))
        if written.count and [message.id for message in messages[:1]] != [written.last]:
            written, messages = start, await _messages_from(ctx, 0)  # Some were removed.
        unwritten = messages[1:] if written.count else messages
        last = messages[-1] if messages else Message("user")

        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(0o600)
        with path.open("ab") as file:
            file.seek(file.truncate(written.size))
            file.writelines(_line(message, ctx) for message in unwritten)
            count = written.count + len(unwritten)
            memory.transcripts[path] = TranscriptPosition(count, last.id, file.tell())
            if answer is not None and (last.role, last.content) != ("assistant", answer):
                file.write(_line(Message("assistant", answer), ctx))
    return path


async def _messages_from(ctx: NativeContext, offset: int) -> list[Message]:
    messages: list[Message] = []
    while True:
        page = await ctx.thread.get_messages(1000, offset + len(messages), "asc", True)
        messages += page.messages
        if not page.has_more:
            return messages


def _line(message: Message, ctx: NativeContext) -> bytes:
    role = "user" if message.role == "tool" else message.role
    entry = {
        "type": role,
        "uuid": message.id,
        "sessionId": ctx.session.id,
        "cwd": ctx.session.cwd,
        "isMeta": message.silent,
        "message": {"role": role, "content": _content(message, ctx)},
    }
    # No spaces, since hooks grep for text such as `"role":"assistant"`.
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def _content(message: Message, ctx: NativeContext) -> Any:
    if message.role == "tool":
        result = {"tool_use_id": message.call_id, "content": message.content}
        return [{"type": "tool_result", **result, "is_error": message.status != "success"}]
    if message.role != "assistant":
        return message.content
    uses = [
        {"type": "tool_use", "id": call.id, "name": translated.name, "input": translated.input}
        for call in message.tool_calls
        for translated in ctx.translate(call, "claude-code")
    ]
    return [{"type": "text", "text": message.content}, *uses] if message.content else uses
