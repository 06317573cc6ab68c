"""Writing the files that a crash must not leave half written."""

import contextlib
import os
import stat
from pathlib import Path

from .._values.errors import HooksteadError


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
