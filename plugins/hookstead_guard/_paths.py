"""Comparing paths and globs as text, with no look at the disk."""

from hookstead.shell import glob_matches, is_glob


def within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def covers(glob: str, path: str) -> bool:
    """Whether `glob` names `path`, or a folder above it."""
    if within(path, glob):
        return True
    deep_enough = glob.count("/") <= path.count("/")
    return (
        deep_enough and is_glob(glob) and all(map(glob_matches, glob.split("/"), path.split("/")))
    )
