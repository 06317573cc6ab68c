"""Analyzes `find` and `fd`: which files they match, and what they run on them."""

import itertools
from collections.abc import Iterator

from .operations import MADE_UP, Command, TooComplexError, names, parse

_EXEC = names("-exec -execdir -ok -okdir -x -X --exec --exec-batch")
_BY_NAME = names("-name -iname -path -ipath -wholename")
_NARROWING = names("-empty -regex -iregex -lname -xtype -samefile -inum")
_FD_OPTIONS = "-e --extension -t --type -E --exclude -d --max-depth"
_MAX_GLOBS = 1000

DELETE = ["rm", "-r", "{}"]
"""What `-delete` amounts to."""


def matched_globs(command: Command) -> list[str]:
    """Return globs for the matched files: `root/name`, or `root/*` for all of them."""
    tests = list(itertools.takewhile(lambda arg: arg not in _EXEC, command.args))
    roots, globs = _find(tests) if command.family == "find" else _fd(tests)
    if len(roots) * len(globs) > _MAX_GLOBS:
        raise TooComplexError
    return [f"{root}/{glob}" for root in roots or ["."] for glob in globs or ["*"]]


def actions(command: Command) -> Iterator[list[str]]:
    """Yield what is run for each file, with `{}` in the file's place."""
    rest = iter(command.args)
    for arg in rest:
        if arg == "-delete":
            yield DELETE
        elif arg in _EXEC:
            argv = list(itertools.takewhile(lambda word: word not in (";", "+"), rest))
            yield argv if command.family == "find" or "{}" in argv else [*argv, "{}"]


def _find(args: list[str]) -> tuple[list[str], list[str]]:
    args = list(itertools.dropwhile(lambda arg: arg in ("-H", "-L", "-P", "-E"), args))
    roots = list(itertools.takewhile(lambda arg: not arg.startswith(("-", "(", "!")), args))
    globs: list[str] = []
    negated = False
    group = 0  # How deep inside a negated `( ... )`.
    for arg, following in itertools.pairwise([*args[len(roots) :], ""]):
        if arg == "(" and (negated or group):
            group += 1
        elif arg == ")" and group:
            group -= 1

        if (arg, following) == ("-prune", "-o"):
            # The names so far were the ones to leave out.
            globs.clear()
        elif arg in _BY_NAME and not negated and not group:
            # In a path, a leading `*` stands for the folders on the way.
            globs.append((following.removeprefix("*") if "path" in arg else following).lstrip("/"))
        elif (arg in _NARROWING or (arg, following) == ("-size", "0")) and not (negated or globs):
            globs.append(f"some{MADE_UP}")
        negated = arg in ("!", "-not")
    return roots, globs


def _fd(args: list[str]) -> tuple[list[str], list[str]]:
    arguments = parse(args, _FD_OPTIONS)
    pattern, *roots = arguments.operands or [""]
    name = pattern.replace("\\", "").strip("^$")
    extensions = [f"*.{extension}" for extension in arguments.values("-e --extension")]
    return roots, extensions or ([name] if name.strip(".*") else [])
