"""Where a script starts, and the paths that its words name."""

import os.path
import posixpath
import re
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from .operations import OPAQUE, UNKNOWN
from .paths import within

_MAX_PATH = 1024
_OWN_FOLDER = re.compile(r"/proc/(?:thread-)?self/(cwd|root)(?![^/])")


def resolve_path(word: str, cwd: str, home: str) -> str:
    """Return the absolute path that a word names, with `~` expanded.

    An unknown part could be anything, so it becomes `*`. If the start is unknown, the result starts
    with `UNKNOWN`.
    """
    if word.startswith("~"):
        user, slash, rest = word[1:].partition("/")
        known = {"": home, "+": cwd, "-": UNKNOWN, "root": "/root"}
        word = known.get(user, f"{posixpath.dirname(home)}/{user}") + slash + rest
    if own := _OWN_FOLDER.match(word):
        word = (cwd if own[1] == "cwd" else "/") + word[own.end() :]
    if not word.startswith("/") and not OPAQUE.match(word):
        word = f"{cwd}/{word}"
    if word.startswith("/"):
        path = posixpath.normpath("/" + OPAQUE.sub("*", word).lstrip("/"))
        if len(path) <= _MAX_PATH:
            return path
        word = f"{UNKNOWN}/{posixpath.basename(path)[-255:]}"
    return UNKNOWN + OPAQUE.sub("*", word[1:][-_MAX_PATH:])


class Place:
    """The working folder and the environment in which a script starts."""

    def __init__(self, cwd: str, environ: Mapping[str, str]) -> None:
        self.environ = environ
        self.home = posixpath.normpath(environ.get("HOME") or Path.home())
        self.cwd = posixpath.normpath(cwd)

    def resolve(self, word: str, cwd: str) -> str:
        return resolve_path(word, cwd, self.home)

    def repository(self, cwd: str) -> str:
        """Return the root of the repository around a folder, as far as it can be told."""
        if not within(cwd, self.cwd):
            return UNKNOWN
        folders = (PurePosixPath(self.cwd), *PurePosixPath(self.cwd).parents)
        return next((str(f) for f in folders if os.path.lexists(f / ".git")), self.cwd)
