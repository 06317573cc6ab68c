"""What the plugin keeps from call to call, and across reloads of the config."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Hashable
from pathlib import Path
from typing import TypeVar
from weakref import WeakKeyDictionary

from attrs import define, field, frozen

from ._declared import DeclaredHooks
from ._replies import HookReply
from ._settings import Settings
from ._sources import Versions
from ._translation import Json
from ._worker import OpenCodeWorker

K = TypeVar("K")
V = TypeVar("V")

_MAX_KEYS = 4096


class CappedDict(dict[K, V]):
    """A dict that drops its oldest keys: some sessions and calls never report their end."""

    def __setitem__(self, key: K, value: V) -> None:
        super().__setitem__(key, value)
        if len(self) > _MAX_KEYS:
            del self[next(iter(self))]


@frozen
class PreToolReplies:
    """A call's original arguments, and the hooks' replies before it ran."""

    args: Json
    replies: tuple[HookReply, ...]


@frozen
class TranscriptPosition:
    """The stored messages that a transcript holds: how many, the last one's id, and their bytes."""

    count: int = 0
    last: str = ""
    size: int = 0


@define
class Memory:
    """The plugin's caches and running work, for one host."""

    declared: CappedDict[Hashable, DeclaredHooks] = field(factory=CappedDict)
    trusted: WeakKeyDictionary[Settings, Versions] = field(factory=WeakKeyDictionary)
    """For each load of the plugin, its project's files as they were when first used."""
    ran_once: CappedDict[tuple[str, str], None] = field(factory=CappedDict)
    """By session, the `once` hooks that have run."""
    calls: CappedDict[tuple[str, str], PreToolReplies] = field(factory=CappedDict)
    transcripts: CappedDict[Path, TranscriptPosition] = field(factory=CappedDict)
    transcript_lock: asyncio.Lock = field(factory=asyncio.Lock)
    background: dict[asyncio.Task[None], str] = field(factory=dict)
    """The `async` hooks that are running, with their sessions."""
    late: CappedDict[str, deque[HookReply]] = field(factory=CappedDict)
    """By session, the context from `async` hooks that has not reached the model yet."""
    workers: dict[Hashable, OpenCodeWorker] = field(factory=dict)

    def close(self) -> None:
        for task in list(self.background):
            with contextlib.suppress(RuntimeError):  # Its loop has closed.
                task.get_loop().call_soon_threadsafe(task.cancel)
        while self.workers:
            self.workers.popitem()[1].close()
