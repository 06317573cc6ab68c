"""Patterns for commands."""

import re
import shlex
from fnmatch import fnmatchcase

from attrs import field, frozen

from .operations import Command
from .paths import is_glob

_SHORT_OPTIONS = re.compile("-[A-Za-z][A-Za-z0-9]*")
_ELLIPSIS = ("...",)
_Choices = tuple[str, ...]
_LETTERS_WITH_VALUE = {
    # By program, then by subcommand. In `git switch -cfix`, the `f` is no option.
    "git": {
        "branch": "u",
        "checkout": "bB",
        "clean": "e",
        "commit": "mFCc",
        "push": "o",
        "restore": "s",
        "stash": "m",
        "switch": "cC",
        "tag": "mFu",
        "worktree": "bB",
    },
    "crontab": {"": "u"},
    "kubectl": {"": "cflno"},
    "make": {"": "CfIjoW"},
    "pg_restore": {"": "dfFhIjLnNpPStTU"},
}


@frozen
class Pattern:
    """A command pattern, such as `git push -f|--force !--dry-run`.

    After the program, plain words match the operands in order, and `...` skips any number of
    them. Options match anywhere. `!` marks what must be absent. Any word can hold globs and
    `a|b` choices.
    """

    programs: frozenset[str]
    """The programs that the pattern can match, as values of `Command.family`."""
    _operands: tuple[_Choices, ...]
    _options: tuple[_Choices, ...]
    _absent: tuple[_Choices, ...]
    _keywords: frozenset[str] = field(init=False)
    """Literal operands, one of which a command must have. A fast way to reject most commands."""

    @_keywords.default
    def _find_keywords(self) -> frozenset[str]:
        plain = (c for c in self._operands if c != _ELLIPSIS and not any(map(is_glob, c)))
        return frozenset(next(plain, ()))

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        """Read a pattern, or raise `ValueError` if the text is not one."""
        try:
            program, *words = shlex.split(text) or [""]
        except ValueError as error:
            raise ValueError(f"{text!r} does not parse: {str(error).lower()}") from None
        if not all(name and name[0] not in "-!" and "*" not in name for name in program.split("|")):
            raise ValueError(f"{text!r} must start with a program's name, as 'make deploy' does")
        if any(word in (";", "&&", "&") or "" in word.lstrip("!").split("|") for word in words):
            raise ValueError(f"{text!r} must be one command, with choices written as a|b")
        return cls(
            frozenset(Command((name,), "").family for name in program.split("|")),
            tuple(tuple(word.split("|")) for word in words if word[0] not in "-!"),
            tuple(tuple(word.split("|")) for word in words if word[0] == "-"),
            tuple(tuple(word[1:].split("|")) for word in words if word[0] == "!"),
        )

    def matches(self, command: Command, *, exact: bool = False) -> bool:
        """Whether a command matches. With `exact`, it must have no further operands."""
        return (
            command.family in self.programs
            and (not self._keywords or not self._keywords.isdisjoint(command.args))
            and self._has_operands(command.args, exact=exact)
            and all(_present(choices, command) for choices in self._options)
            and not any(_present(choices, command) for choices in self._absent)
        )

    def _has_operands(self, args: tuple[str, ...], *, exact: bool) -> bool:
        # Nothing says which options take a value, so the word after one is read both ways, and
        # `reached` holds how far along the pattern each reading has come.
        wanted, end = self._operands, len(self._operands)
        reached = self._skip_ellipses({0})
        may_be_value = False
        for arg in args:
            if not reached or (end in reached and not exact):
                break
            if not arg.startswith("-"):
                moved = {at + 1 for at in reached - {end} if _matches_any(arg, wanted[at])}
                stayed = {
                    at for at in reached if may_be_value or wanted[at : at + 1] == (_ELLIPSIS,)
                }
                reached = self._skip_ellipses(moved | stayed)
            may_be_value = arg.startswith("-") and "=" not in arg
        return end in reached

    def _skip_ellipses(self, reached: set[int]) -> set[int]:
        return reached | {at + 1 for at in reached if self._operands[at : at + 1] == (_ELLIPSIS,)}


def _matches_any(arg: str, choices: _Choices) -> bool:
    return any(fnmatchcase(arg, choice) for choice in choices)


def _present(choices: _Choices, command: Command) -> bool:
    letters = {choice[1] for choice in choices if len(choice) == 2 and choice[0] == "-"}
    subcommands = _LETTERS_WITH_VALUE.get(command.family, {})
    with_value = next((subcommands[arg] for arg in ("", *command.args) if arg in subcommands), "")
    return any(
        _matches_any(arg, choices)
        or _matches_any(arg.partition("=")[0], choices)
        or not letters.isdisjoint(_short_options(arg, with_value))
        for arg in command.args
    )


def _short_options(arg: str, with_value: str) -> str:
    """Return the letters of a word such as `-fd`, up to the first one that takes a value."""
    found = _SHORT_OPTIONS.match(arg)
    for end, letter in enumerate(found[0] if found else "", 1):
        if letter in with_value:
            return arg[1:end]
    return arg[1:] if found and found[0] == arg else ""
