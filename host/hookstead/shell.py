"""A command line, parsed: the programs that it would run, and the files that it would touch.

Most hooks need only `call.commands`. Nothing is run, and no file is read.
"""

from ._shell.accesses import has_known_accesses
from ._shell.operations import (
    UNKNOWN,
    Access,
    Arguments,
    Command,
    Finding,
    Origin,
    Verb,
    has_environment_dump,
    is_known,
)
from ._shell.paths import glob_matches, is_glob
from ._shell.patterns import Pattern
from ._shell.place import resolve_path
from ._shell.script import Script, parse
from ._values.calls import ToolCall
from ._values.sessions import Session

__all__ = [
    "UNKNOWN",
    "Access",
    "Arguments",
    "Command",
    "Finding",
    "Origin",
    "Pattern",
    "Script",
    "Verb",
    "glob_matches",
    "has_environment_dump",
    "has_known_accesses",
    "is_glob",
    "is_known",
    "parse",
    "parse_call",
    "resolve_path",
]


def parse_call(call: ToolCall, session: Session) -> Script:
    """Parse a shell call in its session's folder. All the hooks of a call share the result."""
    return call._in(session.cwd, session.environ).script
