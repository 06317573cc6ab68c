"""Reading files that people edit, and writing files that must never be half written."""

import contextlib
import hashlib
import os
import re
import stat
from pathlib import Path

from ._values.errors import HooksteadError, InvalidError

__all__ = ["append_lines", "read_text", "safe_name", "write_atomically"]


def decode(content: bytes, source: object) -> str:
    """Return a typed file's text, however its editor saved it."""
    utf16 = content.startswith((b"\xff\xfe", b"\xfe\xff"))
    try:
        text = content.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeError:
        raise InvalidError(f"{source} is not UTF-8 text. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: Path) -> bytes:
    """Return a file's content; a missing file is empty."""
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """Return the text of a file that a person may have edited; a missing file is empty."""
    return decode(read_bytes(path), path)


def write_atomically(path: Path, content: str | bytes, mode: int = 0o600) -> None:
    """Replace a file's content in one step, so that it is never half written.

    A new file gets `mode`, by default private. One that exists keeps its mode, and a link to one
    stays a link. Raises `HooksteadError` if the file cannot be written.
    """
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    try:
        target.parent.mkdir(mode=0o700 if mode == 0o600 else 0o777, parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):
            mode = stat.S_IMODE(target.stat().st_mode)
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise HooksteadError(f"Cannot write {path}: {error.strerror}. It is unchanged.") from None


def append_lines(path: Path, lines: bytes) -> None:
    """Add whole lines to a file, or raise `OSError`. Only its owner can read a new file.

    If a crash or a full disk has left half a line, the new lines start after a line break.
    """
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(path, "a+b", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        size = file.tell()
        is_torn = size > 0 and os.pread(file.fileno(), 1, size - 1) != b"\n"
        file.write(b"\n" + lines if is_torn else lines)


def safe_name(text: str) -> str:
    """Return a file name for untrusted text, such as a session's id. It cannot leave its folder."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", text)[:100]
    if name != text:
        name += "-" + hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
    return name
