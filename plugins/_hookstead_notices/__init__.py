"""Telling the user once what a plugin could not do. Private to the first-party plugins."""

import functools
from typing import Any

from hookstead import Session

__all__ = ["warn_once", "warn_untrusted"]


def warn_once(log: Any, session: Session, notice: str) -> None:
    """Log a warning, unless this session has had it. The text is what tells causes apart."""
    given = _record(hash((session.id, session.cwd, notice)))
    if not given:
        given.append(True)
        log.warning(notice)


def warn_untrusted(log: Any, session: Session, plugin: str, skipped: str) -> None:
    """Say what was skipped because it would let an untrusted project run code."""
    warn_once(
        log,
        session,
        f"{plugin} skipped {skipped}: the project is not trusted. Run `hookstead trust` beside "
        f"its hookstead.toml, or set run_untrusted = true in [plugins.{plugin}].",
    )


@functools.lru_cache(maxsize=10_000)
def _record(key: int) -> list[bool]:
    """The cache is the memory: a daemon forgets the causes that it has not met for longest."""
    return []
