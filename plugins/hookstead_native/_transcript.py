"""The file at `transcript_path`: the conversation as JSON Lines, in Claude Code's shape."""

import json
from pathlib import Path
from typing import Any

from hookstead import Message

from ._context import NativeContext
from ._memory import TranscriptPosition

SUFFIX = ".jsonl"

_EXCERPT_CHARS = 100_000
_MESSAGE_CHARS = 8_000


async def write(ctx: NativeContext, answer: str | None) -> Path:
    """Bring the session's transcript up to date. Only new messages are written.

    Stop hooks look there for the final `answer`, which is not stored until they have passed it.
    It is added as a last line, which the next write replaces.
    """
    path, memory = ctx.file(SUFFIX), ctx.memory
    async with memory.transcript_lock:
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


async def excerpt(ctx: NativeContext) -> str:
    """Return the conversation for a model to judge. Of a long one, the newest part is kept.

    The user's messages get half of the room first, since they say what was asked for.
    """
    messages = await _messages_from(ctx, 0)
    newest_first = range(len(messages) - 1, -1, -1)
    prompts = [index for index in newest_first if messages[index].role == "user"]
    lines: dict[int, str] = {}
    size = 0
    for indexes, room in ((prompts, _EXCERPT_CHARS // 2), (newest_first, _EXCERPT_CHARS)):
        for index in indexes:
            if size < room and index not in lines:
                lines[index] = _shortened(messages[index], ctx)
                size += len(lines[index])
    note = [] if len(lines) == len(messages) else ["[Some earlier messages are left out.]"]
    return "\n".join([*note, *(lines[index] for index in sorted(lines))])


def _shortened(message: Message, ctx: NativeContext) -> str:
    line = f"{message.role}: {json.dumps(_content(message, ctx), ensure_ascii=False)}"
    half = _MESSAGE_CHARS // 2
    return line if len(line) <= _MESSAGE_CHARS else f"{line[:half]} […] {line[-half:]}"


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
