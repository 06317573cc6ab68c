"""Records that only their owner may read. Private to the first-party plugins."""

import hashlib
import os
import re
from pathlib import Path

from hookstead import Session

__all__ = ["append_lines", "file_stem", "private"]


def private(path: str, flags: int) -> int:
    """An `opener` for `open`."""
    return os.open(path, flags, 0o600)


def append_lines(path: Path, lines: bytes) -> None:
    """Add whole lines. Half a line, left by a crash or a full disk, does not spoil the first."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a+b", opener=private) as file:
        size = file.tell()
        is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" + lines if is_torn else lines)


def file_stem(session: Session) -> str:
    """Name a session's files. A client chooses the id, so it must not choose the folder."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", session.id)[:100]
    if name != session.id:
        name += "-" + hashlib.sha256(session.id.encode(errors="replace")).hexdigest()[:12]
    return name
