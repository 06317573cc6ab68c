"""Carrying out an undo's steps. It can be cut off anywhere, and run again.

Each path is reached folder by folder, so nothing is written through a link. Each is read again just
before it is replaced, so nothing is overwritten that the store does not have.
"""

import contextlib
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence

from hookstead import HooksteadError

from ._entries import TEMP_FILE, Change, Entry, is_kept_folder, read_entry
from ._store import Store, open_folder

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW


def check_contents(store: Store, steps: Iterable[Change]) -> None:
    """Raise unless the store has both what the steps write and what they replace."""
    entries = (entry for step in steps for entry in (step.before, step.after) if entry)
    with store.blobs.reading() as read_blob:
        for blob in {entry.blob for entry in entries} - {""}:
            read_blob(blob)


def restore(store: Store, steps: Sequence[Change]) -> dict[Change, str]:
    """Return the steps that failed, each with its cause."""
    failed: dict[Change, str] = {}
    downwards = sorted(steps, key=lambda step: step.path)
    with open_folder(store.root) as root, store.blobs.reading() as read_blob:
        writer = _Writer(read_blob, store.settings.max_file_bytes)
        for stage, ordered in (
            (writer.unlock, downwards),
            (writer.remove, downwards[::-1]),
            (writer.create, downwards),
            (writer.set_mode, downwards[::-1]),
        ):
            for step in ordered:
                try:
                    if step not in failed:
                        stage(root, step)
                except OSError as error:
                    failed[step] = error.strerror or str(error)
                except HooksteadError as error:
                    failed[step] = str(error)
    return failed


class _Writer:
    """The stages of a step. Each does nothing where it is not needed, or was done already."""

    def __init__(self, read_blob: Callable[[str], bytes], max_bytes: int) -> None:
        self._read_blob, self._max_bytes = read_blob, max_bytes

    def unlock(self, root: int, step: Change) -> None:
        """A folder may be read-only now, and its files still have to change."""
        if step.before and step.before.is_folder and step.before.mode & 0o700 != 0o700:
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                _chmod(root, step.path, step.before.mode | 0o700)

    def remove(self, root: int, step: Change) -> None:
        """Remove what is to go, or what a rename could not replace."""
        if not _is_removed(step):
            return
        with (
            contextlib.suppress(FileNotFoundError, NotADirectoryError),
            _parent(root, step.path) as (folder, name),
        ):
            now = self._check(folder, name, step)
            if now and not (step.after and now.is_folder == step.after.is_folder):
                (os.rmdir if now.is_folder else os.unlink)(name, dir_fd=folder)

    def create(self, root: int, step: Change) -> None:
        if not step.after:
            return
        with _parent(root, step.path) as (folder, name):
            if step.after.is_folder:
                if not self._check(folder, name, step):
                    os.mkdir(name, 0o700, dir_fd=folder)
                return
            try:
                _remove_temp_file(folder)
                if self._check(folder, name, step) != step.after:
                    self._write_temp_file(folder, step.after)
                    self._check(folder, name, step)
                    os.replace(TEMP_FILE, name, src_dir_fd=folder, dst_dir_fd=folder)
            finally:
                _remove_temp_file(folder)

    def set_mode(self, root: int, step: Change) -> None:
        if step.after and step.after.is_folder:
            _chmod(root, step.path, step.after.mode)

    def _check(self, folder: int, name: bytes, step: Change) -> Entry | None:
        """Return what is at a path, and raise if anyone but this undo has changed it."""
        now, _ = read_entry(folder, name, self._max_bytes)
        is_ours = now in (step.before, step.after) or (now is None and _is_removed(step))
        if is_ours or (is_kept_folder(now) and any(map(is_kept_folder, (step.before, step.after)))):
            return now
        raise HooksteadError("it was changed again since")

    def _write_temp_file(self, folder: int, entry: Entry) -> None:
        content = self._read_blob(entry.blob)
        if stat.S_ISLNK(entry.mode):
            os.symlink(content, TEMP_FILE, dir_fd=folder)
            return
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(TEMP_FILE, flags, 0o600, dir_fd=folder), "wb") as file:
            file.write(content)
            file.flush()
            os.fchmod(file.fileno(), stat.S_IMODE(entry.mode))


def _is_removed(step: Change) -> bool:
    before, after = step.before, step.after
    return before is not None and (after is None or before.is_folder != after.is_folder)


def _remove_temp_file(folder: int) -> None:
    with contextlib.suppress(FileNotFoundError):
        os.unlink(TEMP_FILE, dir_fd=folder)


def _chmod(root: int, path: bytes, mode: int) -> None:
    with _parent(root, path + b"/") as (folder, _):
        os.fchmod(folder, stat.S_IMODE(mode))


@contextlib.contextmanager
def _parent(root: int, path: bytes) -> Iterator[tuple[int, bytes]]:
    """Open the folder that holds a path. Give it, and the path's name in it."""
    *names, last = path.split(b"/")
    with contextlib.ExitStack() as stack:
        folder = root
        for name in names:
            folder = os.open(name, _FOLDER, dir_fd=folder)
            stack.callback(os.close, folder)
        yield folder, last
