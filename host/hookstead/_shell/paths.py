"""Comparing paths and globs as text, with no look at the disk."""

import re
from fnmatch import fnmatchcase

_GLOB = re.compile(r"[*?[]")


def is_glob(path: str) -> bool:
    """Whether a path has any of `*`, `?` and `[`."""
    return _GLOB.search(path) is not None


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def glob_matches(glob: str, name: str) -> bool:
    """Match one name as a shell does, where only a dot matches a leading dot."""
    if glob == name or not is_glob(glob):  # A folder may really be named `[slug]`.
        return glob == name
    # Compiling a glob is slow, and its literal prefix rules out nearly every name.
    start = _GLOB.split(glob, maxsplit=1)[0]
    hidden = name.startswith(".") and not start
    return name.startswith(start) and not hidden and fnmatchcase(name, glob)
