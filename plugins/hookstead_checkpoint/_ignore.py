"""Which paths the project ignores. Git decides, and only reads the project's `.git`."""

import functools
import os
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from ._entries import parents
from ._git import GitError, git


class IgnoreRules:
    """The rules as they stand during one scan."""

    def __init__(self, root: Path, git_dir: Path, keep: Sequence[str]) -> None:
        self._root, self._git_dir = root, git_dir
        self._keep = [os.fsencode(pattern).rstrip(b"/") for pattern in keep]

    def ignored(self, paths: Collection[bytes]) -> set[bytes]:
        """Return the paths that are ignored, and neither tracked nor named in `keep`."""
        if not paths:
            return set()
        # With our own repository, this works in a plain folder, and where a call has broken `.git`.
        output = git(
            self._git_dir,
            *("--work-tree=.", "-c", f"core.excludesFile={self._exclude_file}"),
            *("check-ignore", "--no-index", "-z", "--stdin"),
            cwd=self._root,
            stdin=b"".join(b"./%b\0" % path for path in paths),  # A leading colon would be magic.
            ok=(0, 1),
        )
        found = (path.removeprefix(b"./") for path in output.split(b"\0")[:-1])
        return {path for path in found if not (self._is_named(path) or path in self._tracked)}

    def _is_named(self, path: bytes) -> bool:
        """Whether `keep` names a path. A pattern with a slash names its parent folders too."""
        names = path.split(b"/")
        return any(
            all(map(fnmatchcase, names, pattern.lstrip(b"/").split(b"/")))
            if b"/" in pattern
            else any(fnmatchcase(name, pattern) for name in names)
            for pattern in self._keep
        )

    @functools.cached_property
    def _exclude_file(self) -> Path:
        if not (self._root / ".git").is_file():
            return self._root / ".git/info/exclude"
        found = self._ask_project("rev-parse", "--git-path", "info/exclude")  # A linked worktree.
        return self._root / os.fsdecode(found.removesuffix(b"\n") or os.devnull)

    @functools.cached_property
    def _tracked(self) -> set[bytes]:
        """The files in the project's index, and their folders."""
        files = self._ask_project("ls-files", "-z", "--cached").split(b"\0")
        return {*files, *(folder for file in files for folder in parents(file))}

    def _ask_project(self, *args: str) -> bytes:
        try:
            return git(self._root / ".git", "--work-tree=.", *args, cwd=self._root)
        except GitError:  # It is no repository.
            return b""
