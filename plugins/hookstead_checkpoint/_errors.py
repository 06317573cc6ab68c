"""Why files cannot be recorded."""

import sqlite3
import threading

from hookstead import HooksteadError

IF_DAMAGED = "If the store is damaged, delete it from the home's `checkpoints` folder."


class TooLargeError(HooksteadError):
    """A limit is reached, so it is no use to try again at each call."""


def check_stop(stop: threading.Event) -> None:
    """Give up work that nobody waits for any longer."""
    if stop.is_set():
        raise TimeoutError


def cause_of(error: Exception) -> str:
    """Say what went wrong and what to do. One cause has one text, so that it is told once."""
    if isinstance(error, HooksteadError):
        return str(error)
    if isinstance(error, TimeoutError):
        return "It took too long. Ignore large folders, or raise time_limit in its table."
    if isinstance(error, OSError | sqlite3.Error):
        text = str(getattr(error, "strerror", None) or error)
        return f"{text[:1].upper()}{text[1:]}. Check the disk. {IF_DAMAGED}"
    return f"It failed with {type(error).__name__}: {error}."
