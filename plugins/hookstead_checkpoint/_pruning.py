"""Keeping the stores within their age and size."""

import contextlib
import shutil
import time
from pathlib import Path

from ._history import Call, History, group_by_turn
from ._projects import DATABASE, EXPIRY, stores_in
from ._store import Store, open_folder, try_lock

_UNUSED_SECONDS = 86_400
"""How long the folder of a store that never had a snapshot stays."""


def prune(store: Store) -> None:
    """Drop the turns that are too old, and then the oldest until the store fits."""
    history, settings = store.history, store.settings
    oldest = time.time() - settings.max_seconds
    old = [call for turn in _droppable(store) if turn[-1].started < oldest for call in turn]
    is_full = store.blobs.size() > settings.max_bytes
    if history.drop_calls(old) or is_full:
        _repack(store)
    while store.blobs.size() > settings.max_bytes and (turns := _droppable(store)[:-1]):
        history.drop_calls(call for turn in turns[: len(turns) // 4 + 1] for call in turn)
        _repack(store)


def _droppable(store: Store) -> list[list[Call]]:
    """Return each turn's calls, the oldest turn first. A turn stays while a call of it is open."""
    return [
        calls
        for calls in group_by_turn(store.history.calls()).values()
        if all(call.has_ended or (call.last is not None and not call.is_undo) for call in calls)
    ]


def _repack(store: Store) -> None:
    entries = [*store.files.values()]
    for changes in store.history.changes().values():
        entries += [entry for each in changes for entry in (each.before, each.after) if entry]
    store.blobs.keep_only({entry.blob for entry in entries} - {""})


def delete_expired(home: Path) -> None:
    """Delete the stores of the projects that nobody has worked in for too long."""
    for folder in stores_in(home).iterdir():
        # Another process may be deleting it too.
        with contextlib.suppress(FileNotFoundError, NotADirectoryError):
            if _has_expired(folder):
                with open_folder(folder) as lock:
                    if try_lock(lock) and _has_expired(folder) and not _is_undoing(folder):
                        (folder / DATABASE).unlink()  # First, so that no record outlives its blobs.
                        shutil.rmtree(folder)


def _has_expired(folder: Path) -> bool:
    if (folder / EXPIRY).exists():
        return (folder / EXPIRY).stat().st_mtime < time.time()
    return folder.stat().st_mtime + _UNUSED_SECONDS < time.time()


def _is_undoing(folder: Path) -> bool:
    with contextlib.closing(History(folder / DATABASE)) as history:
        return history.unfinished_undo() is not None
