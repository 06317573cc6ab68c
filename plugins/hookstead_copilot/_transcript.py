"""The agent's answer, which Copilot gives its stop hook only in the session's transcript."""

import asyncio
import contextlib
import json
from pathlib import Path

from hookstead import InvalidError

_TAIL_BYTES = 4_000_000
_WAIT_SECONDS = 10


async def final_answer(transcript: Path, stopped_at: int) -> str:
    """Return the last answer before a stop, which its hook's timestamp identifies.

    Copilot writes the file a moment late. It records each hook's input there too, so once the
    stop's timestamp is in the file, so is the answer.
    """
    mark = b'"timestamp":%d' % stopped_at
    with contextlib.suppress(TimeoutError, FileNotFoundError):
        async with asyncio.timeout(_WAIT_SECONDS):
            while mark not in (tail := await asyncio.to_thread(_tail, transcript)):
                await asyncio.sleep(0.03)
        return _last_answer(tail.rpartition(mark)[0])
    raise InvalidError(
        f"Copilot has not written its answer to {transcript}, so no plugin has reviewed it. "
        "Check that the file can be written."
    )


def _tail(path: Path) -> bytes:
    if not path.exists() and path.parent.is_dir():  # It is the session's first turn.
        return b""
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - _TAIL_BYTES))
        return file.read()


def _last_answer(tail: bytes) -> str:
    for line in reversed(tail.split(b"\n")):
        with contextlib.suppress(ValueError, LookupError, TypeError):  # The ends are half lines.
            record = json.loads(line)
            # A sub-agent's messages are in its parent's transcript.
            if record["type"] == "assistant.message" and "parentToolCallId" not in record["data"]:
                return str(record["data"]["content"])
    return ""
