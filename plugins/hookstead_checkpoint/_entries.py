"""What is at a path, and how to read it without following a link.

A path is bytes, relative to the project's root, since a file's name need not be text.
"""

import hashlib
import operator
import os
import stat
from collections.abc import Callable, Iterator
from typing import NamedTuple

from attrs import field, frozen

# Why an entry is not kept. These texts are stored, and shown as they are.
IGNORED = "ignored"
TOO_LARGE = "too large"
NESTED = "a nested repository"
GIT_DATA = "git's own data"
HOME = "hookstead's home"
UNREADABLE = "unreadable"
SPECIAL = "not a regular file"
OUTSIDE = "outside the project"

TEMP_FILE = b".hookstead-undo.tmp"
"""The name of a file that an undo is still writing."""


class Fingerprint(NamedTuple):
    """What tells that a file has changed. An entry has it as a plain tuple, which is faster."""

    changed_ns: int
    modified_ns: int
    size: int
    inode: int


fingerprint_of: Callable[[os.stat_result], tuple[int, ...]] = operator.attrgetter(
    "st_ctime_ns", "st_mtime_ns", "st_size", "st_ino"
)


@frozen
class Entry:
    """A file, a link or a folder. Two are equal if their mode and content are."""

    mode: int
    blob: str = ""
    """Git's id for a file's content or a link's target."""
    not_kept: str = ""
    fingerprint: tuple[int, ...] = field(default=(), eq=False)
    is_recent: bool = field(default=False, eq=False)
    """The file changed so recently that another change might leave its fingerprint the same."""

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


@frozen
class Change:
    """What was at a path before and after. `None` means that nothing was there."""

    path: bytes
    before: Entry | None
    after: Entry | None
    id: int = 0
    reverts: int = 0
    """For a change that an undo makes: it takes back its path's changes from this id on."""

    @property
    def not_kept(self) -> str:
        return why_not_kept(self.before) or why_not_kept(self.after)

    @property
    def is_folder(self) -> bool:
        return all(each.is_folder for each in (self.before, self.after) if each)


def why_not_kept(entry: Entry | None) -> str:
    return entry.not_kept if entry else ""


def is_kept_folder(entry: Entry | None) -> bool:
    return entry is not None and entry.is_folder and not entry.not_kept


def parents(path: bytes) -> Iterator[bytes]:
    """Yield the folders above a path, the innermost first, without the root."""
    while path := path.rpartition(b"/")[0]:
        yield path


def is_within(path: bytes, folder: bytes) -> bool:
    return not folder or path == folder or path.startswith(folder + b"/")


def read_entry(folder: int, path: bytes, max_bytes: int) -> tuple[Entry | None, bytes]:
    """Return what is at a path in an open folder, and its content."""
    try:
        info = os.lstat(path, dir_fd=folder)
        mode, fingerprint = info.st_mode, fingerprint_of(info)
        if stat.S_ISDIR(mode):
            return Entry(mode, fingerprint=fingerprint), b""
        if stat.S_ISLNK(mode):  # Some systems give a link a mode, which cannot be set.
            mode, content = stat.S_IFLNK | 0o777, os.readlink(path, dir_fd=folder)
        elif not stat.S_ISREG(mode):
            return Entry(mode, "", SPECIAL, fingerprint), b""
        elif info.st_size > max_bytes:
            return Entry(mode, "", TOO_LARGE, fingerprint), b""
        else:
            try:
                content = _read_file(folder, path)
            except PermissionError:
                return Entry(mode, "", UNREADABLE, fingerprint), b""
    except (FileNotFoundError, NotADirectoryError):
        return None, b""
    blob = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    blob.update(content)
    return Entry(mode, blob.hexdigest(), fingerprint=fingerprint), content


def _read_file(folder: int, path: bytes) -> bytes:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK  # It may just have become a link or a pipe.
    with os.fdopen(os.open(path, flags, dir_fd=folder), "rb", buffering=0) as file:
        return file.read()
