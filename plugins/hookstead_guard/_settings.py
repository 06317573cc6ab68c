"""The user's own rules and exceptions. Each is checked when the config is read."""

import difflib
from collections.abc import Collection, Iterator
from typing import Any, Literal

from attrs import Attribute, field, frozen

from hookstead import InvalidError
from hookstead.shell import Pattern

from ._rules import RULES


def _parses(_: object, key: "Attribute[Any]", text: str | None) -> None:
    try:
        if text is not None:
            Pattern.parse(text)
    except ValueError as error:
        raise InvalidError(f"`{key.name}`: {error}") from None


def _not_blank(_: object, key: "Attribute[Any]", text: str | None) -> None:
    if text is not None and not text.strip():
        raise InvalidError(f"`{key.name}` is empty. Give it a value")


@frozen(kw_only=True)
class UserRule:
    """One `[[plugins.guard.rules]]`: stop a command, or the use of some files."""

    name: str = field(validator=_not_blank)
    command: str | None = field(default=None, validator=_parses)
    path: str | None = field(default=None, validator=_not_blank)
    access: Literal["any", "read", "change"] = "any"
    action: Literal["deny", "ask"] = "deny"
    mode: Literal["enforce", "shadow"] = "enforce"
    reason: str = "The user's configuration has a rule for this."
    instead: str = "Ask the user how to go on."
    root: str | None = field(default=None, metadata={"hookstead": "root"})
    """The project whose file has the rule. The host fills it in."""

    def __attrs_post_init__(self) -> None:
        if (self.command is None) == (self.path is None):
            raise InvalidError(f"the rule {self.name!r} needs either `command` or `path`")


@frozen(kw_only=True)
class Exemption:
    """One `[[plugins.guard.exceptions]]`: turn a rule off for a command, a path or everything."""

    rule: str
    command: str | None = field(default=None, validator=_parses)
    path: str | None = field(default=None, validator=_not_blank)
    root: str | None = field(default=None, metadata={"hookstead": "root"})
    """The project whose file has the exception. The host fills it in."""

    def __attrs_post_init__(self) -> None:
        if self.command is not None and self.path is not None:
            raise InvalidError("an exception takes `command` or `path`, not both")


@frozen(kw_only=True)
class Settings:
    """The table `[plugins.guard]`."""

    rules: tuple[UserRule, ...] = field(default=(), metadata={"hookstead": "restricts"})
    exceptions: tuple[Exemption, ...] = field(default=(), metadata={"hookstead": "relaxes"})
    shadow: tuple[str, ...] = field(default=(), metadata={"hookstead": "relaxes"})
    """The built-in rules and the packs' rules whose answers are only recorded."""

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
