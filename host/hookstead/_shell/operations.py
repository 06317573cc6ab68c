"""What a script would do: its commands, its file accesses, and findings about it."""

import enum
import re
from collections.abc import Sequence

from attrs import field, frozen

# Text that cannot be known before the command runs is one private-use character, which says where
# it would come from. It then travels through variables, pipes and files like any other text.
UNKNOWN = "\ue000"
"""A private-use character that stands for text which only a run would give, such as an unset
variable. There are other such characters, so test a word with `is_known`."""
DOWNLOADED = "\ue001"
"""Text from the network."""
LOCAL = "\ue002"
"""Text from a local file or a setup tool. Running it is allowed, like any local script."""
SECRET = "\ue003"
"""A token or a password."""
ENVIRONMENT = "\ue004"
"""All the variables, as `env` prints them."""
DOTENV = "\ue005"
"""The `NAME=value` lines of a `.env` file."""
DOTENV_LINE = "\ue006"
"""Lines of a `.env` file that were picked by name."""
DOTENV_VALUE = "\ue007"
"""The value of a variable that a `.env` file may have set."""
OPAQUE = re.compile("[\ue000-\ue007]")
MADE_UP = "\ue008"
"""Ends a placeholder for a plain word or number, which is no path and no option."""

_VERSIONED = re.compile(r"(python|pypy|pip|perl|ruby|php|node)(?:js|[\d.]*)|(mkfs|newfs)[._].*")


class TooComplexError(Exception):
    """Analyzing the command would exceed the limit on time or depth."""


class Finding(enum.Enum):
    """A problem that the shell analysis detects, rather than a command or a file access."""

    BAD_SYNTAX = enum.auto()
    """A part of the command line cannot be parsed."""
    TOO_COMPLEX = enum.auto()
    """The analysis gave up at its limit on time or depth."""
    RUNS_DOWNLOAD = enum.auto()
    """Downloaded text is run as code, as in `curl URL | sh`."""
    RUNS_UNKNOWN = enum.auto()
    """Text that cannot be worked out is run as code."""
    PRINTS_SECRET = enum.auto()
    """A secret, such as a token in a variable, is printed."""
    FORK_BOMB = enum.auto()
    """A function starts copies of itself without end."""


class Verb(enum.Enum):
    """What an access does to a file."""

    READ = enum.auto()
    """Read the content."""
    WRITE = enum.auto()
    """Replace the content."""
    EDIT = enum.auto()
    """Change or add to the content."""
    DELETE = enum.auto()
    """Delete the file."""
    MOVE = enum.auto()
    """Move or rename the file."""
    CHMOD = enum.auto()
    """Change the mode or the owner."""


@frozen
class Access:
    """One use of a file."""

    verb: Verb
    """What is done to the file."""
    path: str
    """The file. The path is absolute or starts with `UNKNOWN`, and can be a glob."""
    recursive: bool = False
    """Whether the same is done to everything under the path."""
    exposes_content: bool = field(default=True, kw_only=True)
    """False for a read of a `.env` file that only loads its values, or prints only its names."""


@frozen
class Arguments:
    """A command's options and operands, as `Command.parse` returns them."""

    options: dict[str, list[str]]
    """The values of each option that is given, by its name, such as `-o` or `--out`."""
    operands: list[str]
    """The arguments that are neither options nor their values."""

    def has(self, names: str) -> bool:
        """Whether any of these options is given, as in `has("-r --recursive")`."""
        return any(name in self.options for name in names.split())

    def values(self, names: str) -> list[str]:
        """Return the values of these options, as in `values("-o --out")`."""
        return [value for name in names.split() for value in self.options.get(name, ()) if value]


@frozen
class Command:
    """One program with its arguments, expanded as far as they can be known."""

    argv: tuple[str, ...]
    """The program as it is written, and its arguments, without their quotes."""
    cwd: str
    """The working folder, after any `cd`."""
    stdin: str = ""
    """The input from a pipe or a here-document, as far as it can be known."""
    _mounts: tuple[tuple[str, str], ...] | None = field(default=None, alias="_mounts")
    """The volumes of a `docker run`, as `(inside, outside)`. `None` outside such a container."""
    is_equivalent: bool = field(default=False, kw_only=True)
    """True if the command is not run, and only stands for something with the same effect, as `rm
    -r` does for `shutil.rmtree`. Such a command is in `Script.operations`, but not in
    `Script.commands`."""
    family: str = field(init=False)
    """The program in lower case and without its version: `python` for `python3.12`."""

    @family.default
    def _family(self) -> str:
        name = self.program.lower()
        versioned = _VERSIONED.fullmatch(name)
        return versioned[1] or versioned[2] if versioned else name

    @property
    def program(self) -> str:
        """The base name of the program."""
        return self.argv[0].rpartition("/")[2] if self.argv else ""

    @property
    def unknown(self) -> tuple[int, ...]:
        """The positions in `argv` of the words that could not be worked out. 0 is the program."""
        return tuple(at for at, word in enumerate(self.argv) if not is_known(word))

    @property
    def args(self) -> tuple[str, ...]:
        """The arguments after the program."""
        return self.argv[1:]

    def _with_argv(self, *argv: str) -> "Command":
        """Return another command with the same working folder, input and mounts."""
        return Command(argv, self.cwd, self.stdin, self._mounts)

    def _equivalent(self, *argv: str) -> "Command":
        return Command(argv, self.cwd, self.stdin, self._mounts, is_equivalent=True)

    def parse(self, with_value: str = "", *, leading: bool = False) -> Arguments:
        """Split the arguments into options and operands, as getopt does.

        `with_value` names the options that take a value, as in `"-o --out"`. With `leading`, the
        first operand ends the options, as it does for a program that runs another.
        """
        return parse(self.args, with_value, leading=leading)


Operation = Command | Access | Finding


@frozen
class Origin:
    """Where an operation comes from."""

    text: str
    """The part of the command line to quote for it."""
    command: Command | None = None
    """The command that performs it, if any."""


def parse(args: Sequence[str], with_value: str = "", *, leading: bool = False) -> Arguments:
    """Split arguments as getopt does.

    `with_value` names the options that take a value. With `leading`, the first operand ends the
    options, as it does for a program that runs another.
    """
    takes_value = with_value.split()
    options: dict[str, list[str]] = {}
    operands: list[str] = []
    rest = iter(args)
    for arg in rest:
        if arg == "--":
            operands += rest
        elif len(arg) < 2 or arg[0] != "-":
            operands += [arg, *rest] if leading else [arg]
        elif arg[1] == "-" or arg in takes_value:
            name, equals, value = arg.partition("=")
            if name in takes_value and not equals:
                value = next(rest, "")
            options.setdefault(name, []).append(value)
        else:
            for end, letter in enumerate(arg[1:], 2):
                if f"-{letter}" in takes_value:
                    options.setdefault(f"-{letter}", []).append(arg[end:] or next(rest, ""))
                    break
                options.setdefault(f"-{letter}", [])
    return Arguments(options, operands)


def is_known(text: str) -> bool:
    """Whether all of a word or a path could be worked out."""
    return OPAQUE.search(text) is None and MADE_UP not in text


def has_environment_dump(text: str) -> bool:
    """Whether a command's argument or input holds all the variables, as `env` prints them."""
    return ENVIRONMENT in text


def shorten(text: str, limit: int = 300) -> str:
    """Cut a text between words, since no mask would know half of a token."""
    if len(text) <= limit:
        return text
    return "".join(f"{text[:limit]}…".rsplit(maxsplit=1)[:-1]) + "…"


def names(text: str) -> frozenset[str]:
    """Return the set of names in a text, split at white space."""
    return frozenset(text.split())
