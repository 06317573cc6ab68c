"""Asks the file system which file a path means: its links, and whether case matters."""

import os
import posixpath
import re
import unicodedata
from pathlib import Path

# These lead to a different file in each process, and this process is not the caller.
_PER_PROCESS = re.compile(r"/dev/(?:std(?:in|out|err)|fd)|/proc/(?:self|thread-self|\d+/fd)")
_MAX_LINKS = 40


class Disk:
    """A cache of the file system's answers. They go stale, so use one for a single call."""

    def __init__(self) -> None:
        self._followed = {"/": "/"}
        self._folded = {"/": "/"}
        self._absent: set[str] = set()
        self._ignores_case: dict[str, bool] = {}
        self._link_depth = 0

    def real(self, path: str) -> str:
        """Return one spelling for all the paths that lead to the same file."""
        return self.fold(self._follow(path))

    def fold(self, path: str) -> str:
        """Return the path in lower case and composed form, as far as its folders ignore those."""
        if path.isascii() and path.islower():
            return path
        known, below = _split(path, self._folded)
        folded = self._folded.get(known, known)
        for each in below:
            folder, name = posixpath.split(each)
            folded = self._folded[each] = posixpath.join(folded, self._fold_name(folder, name))
        return folded

    def _follow(self, path: str) -> str:
        known, below = _split(path, self._followed)
        real = self._followed.get(known, known)
        for each in below:
            real = self._followed[each] = self._step(real, each.rpartition("/")[2])
        return real

    def _step(self, folder: str, name: str) -> str:
        if name in ("", ".", ".."):
            return posixpath.dirname(folder) if name == ".." else folder
        path = f"{folder.rstrip('/')}/{name}"
        if folder in self._absent or _PER_PROCESS.fullmatch(path) or not os.path.lexists(path):
            self._absent.add(path)
            return path
        try:
            target = os.readlink(path)  # noqa: PTH115
        except OSError:
            return path
        if self._link_depth == _MAX_LINKS:
            return path
        self._link_depth += 1
        self._followed[path] = path  # For a link that leads back to itself.
        self._followed[path] = self._follow(posixpath.join(folder, target))
        self._link_depth -= 1
        return self._followed[path]

    def _fold_name(self, folder: str, name: str) -> str:
        composed = unicodedata.normalize("NFC", name)
        folded = unicodedata.normalize("NFC", composed.casefold())
        if name == folded:
            return name
        if self._is_case_ignored(folder):
            return folded
        # APFS ignores the normal form even where case matters.
        return composed if _is_same(folder, name, composed) else name

    def _is_case_ignored(self, folder: str) -> bool:
        """A folder that is missing, or has no name to try, is taken to be like its parent."""
        unknown = []
        while (answer := self._ignores_case.get(folder)) is None:
            unknown.append(folder)
            answer = _try_other_case(folder)
            if answer is not None or folder == "/":
                break
            folder = posixpath.dirname(folder)
        self._ignores_case |= dict.fromkeys(unknown, bool(answer))
        return bool(answer)


def _split(path: str, cache: dict[str, str]) -> tuple[str, list[str]]:
    """Return the nearest folder that is in the cache, and the paths from there down to `path`."""
    below = []
    while path not in cache and path.startswith("/"):
        below.append(path)
        path = path.rpartition("/")[0] or "/"
    return path, below[::-1]


def _try_other_case(folder: str) -> bool | None:
    """Look up one of a folder's names in the other case. `None` if there is none to try."""
    if _PER_PROCESS.match(folder):
        return False
    try:
        with os.scandir(folder) as entries:
            name = next((e.name for e in entries if e.name.isascii() and _has_case(e.name)), None)
    except (OSError, ValueError):
        return None
    return None if name is None else _is_same(folder, name, name.swapcase())


def _has_case(name: str) -> bool:
    return name != name.swapcase()


def _is_same(folder: str, name: str, other: str) -> bool:
    """Whether two spellings find one entry of a folder."""
    if name == other:
        return True
    try:
        found = [Path(folder, each).lstat() for each in (name, other)]
        # Some network and FUSE file systems number each spelling by itself.
        return os.path.samestat(*found) or not {name, other} <= {*os.listdir(folder)}  # noqa: PTH208
    except (OSError, ValueError):
        return False
