"""Comparing a project's files with the last snapshot of them.

Git's index cannot do this: it has two modes, no folders, and change times in whole seconds.
"""

import os
import stat
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping

from attrs import astuple, evolve

from ._entries import (
    GIT_DATA,
    HOME,
    IGNORED,
    NESTED,
    TEMP_FILE,
    UNREADABLE,
    Change,
    Entry,
    Fingerprint,
    fingerprint_of,
    is_kept_folder,
    parents,
    read_entry,
)
from ._errors import TooLargeError, check_stop
from ._ignore import IgnoreRules
from ._settings import Settings

_TICK_NS = 2_100_000_000
"""The coarsest clock of a file system, and a little more."""

_ADVICE = "Name the large folders in .gitignore, or raise {} in [plugins.checkpoint]."


class Scan:
    """One pass over a project. After `run`, `updates` holds all that differs from `known`.

    Whether a path is kept is decided when it first appears, and again only at a review. So a call
    that changes .gitignore hides nothing from the snapshot after it.

    Args:
        root: The project's folder, opened.
        home: The path of hookstead's home, which may be inside the project.
    """

    def __init__(
        self,
        root: int,
        known: Mapping[bytes, Entry],
        rules: IgnoreRules,
        settings: Settings,
        home: bytes,
        stop: threading.Event,
    ) -> None:
        self._root, self._known, self._rules = root, known, rules
        self._settings, self._home, self._stop = settings, home, stop
        self.updates: dict[bytes, Entry | None] = {}
        self._recent_ns = time.time_ns() - _TICK_NS
        self._count = len(known)
        """How many paths exist, as far as the scan has come."""
        self._levels: defaultdict[int, set[bytes]] = defaultdict(set)
        """The paths to look at, by depth: what a folder is decides what its children are."""
        self._reviewed: set[bytes] = set()
        """The known paths for which this scan decides again whether they are kept."""
        self._unread: dict[bytes, int] = {}
        """The files and links to read, with their sizes."""

    def review(self) -> None:
        """Make the coming `run` decide again what is kept, by the current rules and settings."""
        kept = [path for path, entry in self._known.items() if not entry.not_kept]
        self._reviewed = self._known.keys() - kept
        self._reviewed |= {
            path.removesuffix(b"/.git") for path in self._reviewed if path.endswith(b"/.git")
        }
        self._reviewed |= self._rules.ignored(kept)

    def run(self, add_blob: Callable[[bytes], None]) -> None:
        """Give each new content to `add_blob`. None is read before the tree is known to fit."""
        for path in (*self._stale(), *self._reviewed):
            self._levels[path.count(b"/")].add(path)
        self._list(b"")
        while self._levels:
            self._scan_level(self._levels.pop(min(self._levels)))

        if sum(self._unread.values()) > self._settings.max_bytes:
            raise TooLargeError(f"Its files are too large. {_ADVICE.format('max_bytes')}")
        for path in self._unread:
            check_stop(self._stop)
            entry, content = read_entry(self._root, path, self._settings.max_file_bytes)
            old = self._known.get(path)
            if entry and entry.blob and not (old and old.blob == entry.blob):
                add_blob(content)
            self._update(path, entry)
        if closed := self._folders(was_kept=True):
            self.updates |= {path: None for path in self._known if path.startswith(closed)}

    def changes(self) -> Iterator[Change]:
        """Yield the updates that are changes to files, and not just to what is kept of them."""
        hidden = self._folders(was_kept=False) + tuple(
            folder for folder in self._folders(was_kept=True) if folder[:-1] in self._reviewed
        )
        for path, after in self.updates.items():
            before = self._known.get(path)
            if before and after and (before.not_kept or after.not_kept):
                is_always_changing = after.not_kept in (GIT_DATA, HOME)
                is_changed = before.fingerprint != after.fingerprint and not is_always_changing
            else:
                is_changed = before != after
            if is_changed and not path.startswith(hidden):
                yield Change(path, before, after)

    def _stale(self) -> list[bytes]:
        """Return the known paths that may have changed. A snapshot spends most of its time here."""
        stale, lstat, root = [], os.lstat, self._root
        for path, entry in self._known.items():
            try:
                if fingerprint_of(lstat(path, dir_fd=root)) != entry.fingerprint or entry.is_recent:
                    stale.append(path)
            except OSError:
                stale.append(path)
                self._count -= 1
        return stale

    def _scan_level(self, paths: set[bytes]) -> None:
        check_stop(self._stop)
        found: dict[bytes, Entry] = {}
        for path in paths:
            if not all(map(self._is_kept_folder, parents(path))):
                continue
            try:
                info = os.lstat(path, dir_fd=self._root)
                found[path] = Entry(info.st_mode, fingerprint=fingerprint_of(info))
            except (FileNotFoundError, NotADirectoryError):
                self._update(path, None)
            except OSError:
                self._update(path, Entry(0, not_kept=UNREADABLE))

        undecided = {path for path, entry in found.items() if self._is_undecided(path, entry)}
        ignored = self._rules.ignored(undecided)
        for path, entry in found.items():
            if path in undecided:
                why = self._decide(path, entry, is_ignored=path in ignored)
            else:
                why = self._known[path].not_kept
            if why in (IGNORED, NESTED, GIT_DATA, HOME):
                self._update(path, evolve(entry, not_kept=why))
            elif not entry.is_folder:
                size = Fingerprint(*entry.fingerprint).size
                self._unread[path] = size if size <= self._settings.max_file_bytes else 0
            else:
                try:
                    self._list(path)
                except PermissionError:
                    entry = evolve(entry, not_kept=UNREADABLE)
                except (FileNotFoundError, NotADirectoryError):
                    self._update(path, None)
                    continue
                self._update(path, entry)

    def _is_kept_folder(self, path: bytes) -> bool:
        entry = self.updates.get(path, self._known.get(path))
        return is_kept_folder(entry) and path not in self._unread

    def _is_undecided(self, path: bytes, entry: Entry) -> bool:
        old = self._known.get(path)
        return not old or stat.S_IFMT(old.mode) != stat.S_IFMT(entry.mode) or path in self._reviewed

    def _decide(self, path: bytes, entry: Entry, *, is_ignored: bool) -> str:
        """Return why a path is not to be kept, if it is not."""
        if path.rpartition(b"/")[2] == b".git":
            return GIT_DATA
        if path == self._home:
            return HOME
        if is_ignored:
            return IGNORED
        is_nested = entry.is_folder and os.access(path + b"/.git", os.F_OK, dir_fd=self._root)
        return NESTED if is_nested else ""

    def _list(self, folder: bytes) -> None:
        """Queue a folder's new children. The others have had their fingerprints compared."""
        flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
        opened = os.open(folder or b".", flags, dir_fd=self._root)
        try:
            names = {*map(os.fsencode, os.listdir(opened))} - {TEMP_FILE}  # noqa: PTH208
        finally:
            os.close(opened)
        prefix = folder + b"/" if folder else b""
        if new := [path for name in names if (path := prefix + name) not in self._known]:
            self._levels[prefix.count(b"/")].update(new)
            self._count += len(new)
        if new and self._count > self._settings.max_files:
            limit = f"It has over {self._settings.max_files:,} files."
            raise TooLargeError(f"{limit} {_ADVICE.format('max_files')}")

    def _update(self, path: bytes, entry: Entry | None) -> None:
        old = self._known.get(path)
        if entry and not entry.not_kept:
            changed_ns = Fingerprint(*entry.fingerprint).changed_ns
            entry = evolve(entry, is_recent=changed_ns > self._recent_ns)
        # `==` would leave out the fingerprint, which has to be stored too.
        if (old and astuple(old)) != (entry and astuple(entry)):
            self.updates[path] = entry

    def _folders(self, *, was_kept: bool) -> tuple[bytes, ...]:
        """Return, as prefixes, the folders that have ceased to be kept, or else have begun."""
        return tuple(
            path + b"/"
            for path, after in self.updates.items()
            if (before := self._known.get(path))
            and before.is_folder
            and is_kept_folder(before) == was_kept != is_kept_folder(after)
        )
