"""Reading the files that people type, and writing those that must never be half written."""

import contextlib
import os
import stat
from pathlib import Path

from ._values.errors import HooksteadError, InvalidError

__all__ = ["read_text", "write_atomically"]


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
    """Replace a file whole. One that exists keeps its mode, and a link to one stays a link."""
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
