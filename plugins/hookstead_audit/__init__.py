"""Writes every call and every decision to a JSON Lines file."""

import asyncio
import os
from pathlib import Path

from attrs import frozen

from hookstead import Event, InvalidError, Logger, Session, ThreadState, hookimpl

from . import _file, _records

__all__ = ["Settings"]

_ADVICE = "Fix that, or change `path` in [plugins.audit]."


@frozen(kw_only=True)
class Settings:
    """The table `[plugins.audit]`."""

    path: str = "audit/audit.jsonl"
    """The file to write. A relative path starts at hookstead's home."""
    max_bytes: int = 10_000_000
    """The file is rotated before it would grow past this size. A line is never split."""
    keep: int = 5
    """How many rotated files are kept. The one that ends in `.1` is the newest."""
    results: bool = False
    """Also record what each tool returned."""

    def __attrs_post_init__(self) -> None:
        if not Path(self.path).name or "\0" in self.path:
            raise InvalidError("path: expected the name of a file")
        for key, value in (("max_bytes", self.max_bytes), ("keep", self.keep)):
            if value < 1:
                raise InvalidError(f"{key}: expected 1 or more, not {value}")


@hookimpl
def plugin_check(settings: Settings, home: Path) -> list[str]:
    path = home / Path(os.path.expanduser(settings.path))
    return [] if _file.is_writable(path) else [f"audit cannot write {path}. {_ADVICE}"]


@hookimpl
async def event(
    event: Event,
    session: Session,
    settings: Settings,
    home: Path,
    log: Logger,
    thread: ThreadState | None = None,
) -> None:
    # Async, so that the many events which make no record need no worker thread.
    lines = _records.lines(event, session, results=settings.results)
    if not lines:
        return
    path = home / Path(os.path.expanduser(settings.path))
    try:
        await asyncio.to_thread(_file.append, path, lines, settings.max_bytes, settings.keep)
    except OSError as error:
        text = f"Calls are not being audited: cannot write {path}: {error.strerror}. {_ADVICE}"
        if thread is None:  # A program calls the hook itself, without a host.
            log.warning(text)
        else:
            thread.notify(text, problem=True)
