"""Reading a config or plugin file only once the program that saves it has finished."""

import fcntl
import os
import signal
import time
from pathlib import Path

from .._values.errors import HooksteadError, InvalidError

Fingerprint = tuple[int, int, int] | None

CHANGE_SECONDS = 30.0
"""How long after its last write a save or an install may still be under way."""

_WAIT_SECONDS = 2.0
_QUIET_SECONDS = 0.25


class StillSavingError(HooksteadError):
    """A file is half written, so the load must be tried again."""


def fingerprint(path: str) -> Fingerprint:
    try:
        status = os.stat(path)  # noqa: PTH116 (this runs many times for each hook call)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


def seconds_since_change(path: str | Path) -> float:
    """For a path that is gone, go by the nearest folder above it. A link stands for its target."""
    real = Path(os.path.realpath(path))
    found = next(filter(None, (fingerprint(str(each)) for each in (real, *real.parents))))
    return abs(time.time() - found[0] / 1e9)


def read_saved(path: Path) -> bytes:
    """Return a file's content, after a short wait if it is being saved. A missing file is empty."""
    deadline = time.monotonic() + _WAIT_SECONDS
    while (content := _read_unless_saving(path)) is None:
        if time.monotonic() > deadline or seconds_since_change(path) > _WAIT_SECONDS:
            raise StillSavingError(f"Another program is still writing {path}. Let it finish.")
        time.sleep(0.02)
    return content


def _read_unless_saving(path: Path) -> bytes | None:
    try:
        with path.open("rb") as file:
            age = abs(time.time() - os.fstat(file.fileno()).st_ctime)
            is_saving = age < CHANGE_SECONDS and _has_writer(file.fileno(), age)
            return None if is_saving else file.read()
    except (FileNotFoundError, NotADirectoryError):
        return b""
    except OSError as error:
        raise InvalidError(f"Cannot read {path}: {error.strerror}.") from None


def _has_writer(descriptor: int, age: float) -> bool:
    """Linux refuses a read lease on a file that is open for writing. Closing the file ends it.

    Elsewhere, and for another user's file, go by how long the file has been left alone.
    """
    try:
        # A writer that comes now waits for us, and we are signalled. SIGURG does no harm.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except BlockingIOError:
        return True
    except (AttributeError, OSError):
        return age < _QUIET_SECONDS
    return False


def wait_for_return(path: str) -> None:
    """Give a file that has just gone a second to come back: some editors move it away first."""
    deadline = time.monotonic() + 1
    while not fingerprint(path) and seconds_since_change(path) < 1 and time.monotonic() < deadline:
        time.sleep(0.02)
