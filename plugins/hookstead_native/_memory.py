"""What the plugin keeps from call to call, and across reloads of the config."""

import asyncio
import contextlib
from collections.abc import Hashable
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

from attrs import define, field, frozen

from ._replies import Reply
from ._settings import Settings
from ._sources import Declared, Stamps
from ._views import Json
from ._worker import Worker

K = TypeVar("K")
V = TypeVar("V")


class Recent(dict[K, V]):
    """A dict that forgets its oldest keys, since a daemon never hears of some endings."""

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > 4096:
            del self[next(iter(self))]


@frozen
class Judged:
    """A call as it was proposed, and what the hooks said of it."""

    args: Json
    replies: tuple[Reply, ...]


@frozen
class Written:
    """The stored messages that a transcript holds: how many, the last one's id, and their bytes."""

    count: int = 0
    last: str = ""
    size: int = 0


@define
class Memory:
    declared: Recent[Hashable, Declared] = field(factory=Recent)
    trusted: WeakKeyDictionary[Settings, Stamps] = field(factory=WeakKeyDictionary)
    """For each load of the plugin, its project's files as they were when first used."""
    done: Recent[tuple[str, str], None] = field(factory=Recent)
    """By session, what is done only once: a `once` hook, or the look for untrusted hooks."""
    calls: Recent[tuple[str, str], Judged] = field(factory=Recent)
    transcripts: Recent[Path, Written] = field(factory=Recent)
    writing: asyncio.Lock = field(factory=asyncio.Lock)
    background: dict[asyncio.Task[None], str] = field(factory=dict)
    """The `async` hooks that are running, with their sessions."""
    workers: dict[Hashable, Worker] = field(factory=dict)

    def close(self) -> None:
        for task in list(self.background):
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
        while self.workers:
            self.workers.popitem()[1].close()


# One module serves every host in a process, and a hook can tell them apart only by their homes.
_memories: dict[Path, Memory] = {}


def memory_of(home: Path) -> Memory:
    return _memories.get(home) or _memories.setdefault(home, Memory())


def forget(home: Path) -> None:
    if memory := _memories.pop(home, None):
        memory.close()
