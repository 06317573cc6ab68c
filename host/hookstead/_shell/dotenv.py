"""Follows the values of `.env` files, to tell loading such a file from showing it.

Such a file's content is the marker `DOTENV`. A read counts as showing the file unless the marker
goes only where it can be followed, and never reaches the output.
"""

import re
from collections.abc import Sequence

from .operations import (
    DOTENV,
    DOTENV_LINE,
    DOTENV_VALUE,
    ENVIRONMENT,
    UNKNOWN,
    Command,
    names,
    parse,
)
from .patterns import Pattern
from .scope import ShellScope
from .secrets import is_filter

_FILE = re.compile(r"\.env(?:[.*_-].*)?|.+\.env|\.envrc|\.dev\.vars|\.secrets?")
_ONLY_LINES = re.compile(rf"^(?:export )?[{DOTENV}{DOTENV_LINE}][ \ue000-\ue007]*+$", re.MULTILINE)
_BUILTINS = names("""
    source . eval env sudo xargs read mapfile readarray echo printf test : true continue break
""")
_LOADERS = [
    Pattern.parse(text)
    for text in ("dotenv", "dotenvx run", "direnv exec", "uv|uvx|node|bun|deno --env-file")
]


def is_file(path: str) -> bool:
    return _FILE.fullmatch(path.rpartition("/")[2]) is not None


def is_private_copy(word: str) -> bool:
    """Whether a file of this name, in the working folder, is as secret as the original."""
    return re.fullmatch(r"\.env(?:\.(?:local|tmp|new|bak|backup|test))?", word) is not None


def has_lines(text: str) -> bool:
    return DOTENV in text or DOTENV_LINE in text


def has_values(text: str) -> bool:
    return has_lines(text) or DOTENV_VALUE in text


def without_lines(script: str) -> str:
    """Return a script without the assignments that it has from a `.env` file."""
    return _ONLY_LINES.sub("", script)


def is_followed(command: Command) -> bool:
    """Whether the analysis knows where the text that this command is given ends up."""
    return not command.argv or command.argv[0] in _BUILTINS or is_filter(command)


def loads_for_child(command: Command) -> bool:
    """Whether the command gives a `.env` file's variables to the program that it runs."""
    if command.family in ("env", "sudo"):
        return any(map(has_lines, command.args))
    return any(pattern.matches(command) for pattern in _LOADERS)


def printed_variables(program: str, args: Sequence[str], scope: ShellScope) -> str:
    """Return what `env`, `printenv`, `export -p` and the like print. Other commands give ""."""
    options = "".join(arg for arg in args if arg.startswith("-"))
    operands = [arg for arg in args if not arg.startswith("-")]
    match program:
        case "printenv" | "declare" | "typeset" if operands:
            prints = program == "printenv" or "p" in options
            return "\n".join(scope.get(name) or UNKNOWN for name in operands if prints)
        case "printenv" | "env":
            operands = parse(args, "-u --unset", leading=True).operands
            prints = all("=" in each or has_lines(each) for each in operands)
        case "jq":
            prints = "-n" in args and operands in (["env"], ["$ENV"])
        case "export" | "declare" | "typeset":
            prints = not operands and "f" not in options.lower()
        case _:
            prints = program == "set" and not args
    if not prints:
        return ""
    return ENVIRONMENT + DOTENV if scope.is_loaded else ENVIRONMENT
