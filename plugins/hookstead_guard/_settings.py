"""The user's own rules and exceptions. Each is checked when the config is read."""

import difflib
from collections.abc import Collection, Iterator
from typing import Any, Literal

from attrs import Attribute, field, frozen

from hookstead import InvalidError
from hookstead.shell import Pattern

from ._rules import RULES


def _check_pattern(_: object, key: "Attribute[Any]", text: str | None) -> None:
    try:
        if text is not None:
            Pattern.parse(text)
    except ValueError as error:
        raise InvalidError(f"`{key.name}`: {error}") from None


def _check_not_blank(_: object, key: "Attribute[Any]", text: str | None) -> None:
    if text is not None and not text.strip():
        raise InvalidError(f"`{key.name}` is empty. Give it a value")


@frozen(kw_only=True)
class UserRule:
    """One `[[plugins.guard.rules]]`: stop a command, or the use of some files."""

    name: str = field(validator=_check_not_blank)
    """Answers show it, and exceptions refer to it. Rules may share a name, but not a built-in's."""
    command: str | None = field(default=None, validator=_check_pattern)
    """A command pattern, such as `make deploy !--dry-run`. Give either this or `path`."""
    path: str | None = field(default=None, validator=_check_not_blank)
    """A file, a folder or a glob, in which `*` crosses folders. It may start with `/` or `~`.

    In a project's file, a relative path starts at that project's root. In the user's or the
    system's file, it starts at each trusted project around the working folder, and at the
    repository's root. Where there is neither, it starts at the working folder.
    """
    access: Literal["any", "read", "change"] = "any"
    """Which use of `path` the rule stops."""
    action: Literal["deny", "ask"] = "deny"
    """Whether to deny the call, or to ask a person."""
    mode: Literal["enforce", "shadow"] = "enforce"
    """In `shadow` mode the rule stops nothing, and its answer is only recorded.

    It is not recorded for a call that an enforced rule also matches.
    """
    reason: str = "The configuration has a rule for this."
    """Why the call is stopped. The model reads it."""
    instead: str = "Ask the user how to go on."
    """A safer way. The model reads it."""
    root: str | None = field(default=None, metadata={"hookstead": "root"})
    """The project whose file has the rule. The host fills it in."""

    def __attrs_post_init__(self) -> None:
        if (self.command is None) == (self.path is None):
            raise InvalidError(f"the rule {self.name!r} needs either `command` or `path`")


@frozen(kw_only=True)
class Exemption:
    """One `[[plugins.guard.exceptions]]`: turn a rule off for a command, a path or everything."""

    rule: str
    """The name of the rule to turn off. A pack's rule is named `PLUGIN/NAME`.

    If the exception's own project has a rule of that name, only that rule is turned off. The user's
    and the system's files count as one project here. Otherwise every rule of that name is.
    """
    command: str | None = field(default=None, validator=_check_pattern)
    """Turn the rule off only for this command pattern, which must account for every operand."""
    path: str | None = field(default=None, validator=_check_not_blank)
    """Turn the rule off only for this file, folder or glob.

    A relative path starts where a rule's does, but not at the root of a repository around the
    project.
    """
    root: str | None = field(default=None, metadata={"hookstead": "root"})
    """The project whose file has the exception. The host fills it in."""

    def __attrs_post_init__(self) -> None:
        if self.command is not None and self.path is not None:
            raise InvalidError("an exception takes `command` or `path`, not both")


@frozen(kw_only=True)
class Settings:
    """The table `[plugins.guard]`."""

    rules: tuple[UserRule, ...] = field(default=(), metadata={"hookstead": "restricts"})
    """Your own rules. Those of the system, the user and each trusted project add up."""
    exceptions: tuple[Exemption, ...] = field(default=(), metadata={"hookstead": "relaxes"})
    """Each turns one rule off. They add up as `rules` do.

    If the system's file has `required = true`, those of the other files are ignored.
    """
    shadow: tuple[str, ...] = field(default=(), metadata={"hookstead": "relaxes"})
    """The names of built-in rules and packs' rules whose answers are only recorded.

    The list cannot name a rule from config, so that no file can weaken another file's rule this
    way. If the system's file has `required = true`, the other files' lists are ignored.
    """

    def __attrs_post_init__(self) -> None:
        built_in, own = [rule.name for rule in RULES], [rule.name for rule in self.rules]
        for index, name in enumerate(own):
            if name in built_in:
                raise InvalidError(f"rules[{index}].name: {name!r} is taken. Choose another")
        for index, name in enumerate(self.shadow):
            if name in own:
                raise InvalidError(
                    f'shadow[{index}]: {name!r} is a rule in config. Give it mode = "shadow" there'
                )
        for key, name in named_rules(self):
            # A name with a slash is a pack's, and is checked once the packs are loaded.
            if name not in (*built_in, *own) and "/" not in name:
                hint = "A pack's rule is written PACK/RULE."
                raise InvalidError(f"{key}: {no_such_rule(name, [*built_in, *own])} {hint}")


def named_rules(settings: Settings) -> Iterator[tuple[str, str]]:
    """Yield each key that refers to a rule, with the name that it gives."""
    for index, exception in enumerate(settings.exceptions):
        yield f"exceptions[{index}].rule", exception.rule
    for index, name in enumerate(settings.shadow):
        yield f"shadow[{index}]", name


def no_such_rule(name: str, known: Collection[str]) -> str:
    [nearest] = difflib.get_close_matches(name, known, n=1, cutoff=0)
    return f"no rule is named {name!r}. Did you mean {nearest!r}?"
