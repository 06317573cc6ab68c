"""Making ids, and reading a thread's family from its own."""

import hashlib
import os

CHILD_MARK = "~"
"""A child thread's id is its parent's, this mark, and a name."""


def new_id() -> str:
    return os.urandom(6).hex()


def digest(*parts: object) -> str:
    """Return an id that the same parts give again, in any process."""
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def parent_of(thread: str) -> str | None:
    return thread.rpartition(CHILD_MARK)[0] or None


def is_within(thread: str, ancestor: str) -> bool:
    """Say whether a thread is `ancestor` itself, or one of its sub-agents' at any depth."""
    return (thread + CHILD_MARK).startswith(ancestor + CHILD_MARK)
