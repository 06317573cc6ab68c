"""A command line, parsed."""

import os
from collections.abc import Mapping

from attrs import frozen

from .operations import LOCAL, UNKNOWN, Command, Finding, Operation, Origin
from .place import Place

_NOT_ANALYZED = (Finding.BAD_SYNTAX, Finding.TOO_COMPLEX)


@frozen
class Script:
    """What a command line would do, as far as that can be told without running it."""

    operations: tuple[tuple[Operation, Origin], ...] = ()
    """Each command, file access and finding, in order, with the text that it comes from."""
    commands: tuple[Command, ...] = ()
    """The programs that would run. A wrapper comes before what it runs, and a substitution before
    the command that uses it. A part that cannot be parsed is one command whose program is unknown.
    """


def parse(
    text: str,
    cwd: str | None = None,
    environ: Mapping[str, str] = os.environ,
    *,
    workdir: str = ".",
) -> Script:
    """Parse a command line, without running it.

    Args:
        text: The command line, in bash.
        cwd: The working folder. By default, the process's own.
        environ: The variables to expand.
        workdir: A folder to start in, relative to `cwd`, as a tool's argument may name one.
    """
    from .walker import analyze  # It loads the grammar, which few programs need.

    place = Place(os.getcwd() if cwd is None else cwd, environ)  # noqa: PTH109
    start = place.resolve(workdir, place.cwd)
    operations = tuple(analyze(text, start, place))
    commands = [
        each
        for each, _ in operations
        if isinstance(each, Command) and not each.is_equivalent and each.argv != (LOCAL,)
    ]
    if any(isinstance(each, Finding) and each in _NOT_ANALYZED for each, _ in operations):
        commands.append(Command((UNKNOWN,), start))
    return Script(operations, tuple(commands))
