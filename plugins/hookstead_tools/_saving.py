"""Changing a file so that a crash or a full disk leaves the old content or the new."""

import contextlib
import errno
import os
import shutil
from pathlib import Path

from hookstead import ToolError


def save(path: Path, content: bytes) -> None:
    """Give a file new content, and keep its mode, owner and links."""
    target = Path(os.path.realpath(path))
    old = target.stat() if target.exists() else None
    if old and not os.access(target, os.W_OK):  # A rename would ignore the file's mode.
        raise PermissionError(errno.EACCES, "The file is read-only")
    target.parent.mkdir(parents=True, exist_ok=True)

    staged = target.with_name(f".hookstead-{os.urandom(6).hex()}.tmp")
    try:
        # The copy of a private file must be private from the start.
        staged.touch(0o600 if old else 0o666, exist_ok=False)
        _overwrite(staged, content)
        if old is None or old.st_nlink == 1:
            if old:
                _copy_attributes(target, old, staged)
            staged.replace(target)
            return
    except BaseException:
        staged.unlink(missing_ok=True)
        raise

    # A rename would break the hard links, so write in place. The staged copy is only a backup.
    try:
        _overwrite(target, content)
    except OSError as error:
        message = f"Cannot finish writing {path}: {error.strerror}. Its new content is in {staged}."
        raise ToolError(message) from None
    staged.unlink()


def _overwrite(path: Path, content: bytes) -> None:
    with path.open("r+b") as file:
        file.write(content)
        file.truncate()
        os.fsync(file.fileno())


def _copy_attributes(source: Path, status: os.stat_result, copy: Path) -> None:
    with contextlib.suppress(PermissionError):  # Only root can change the owner.
        os.chown(copy, status.st_uid, status.st_gid)
    shutil.copystat(source, copy)
    copy.touch()  # Build tools must see that it changed.
