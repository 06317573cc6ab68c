"""The user's own rules and exceptions. Each is checked when the config is read."""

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

    def __attrs_post_init__(self) -> None:
        import difflib

        known = [rule.name for rule in RULES]
        for index, rule in enumerate(self.rules):
            if rule.name in known:
                raise InvalidError(f"rules[{index}].name: {rule.name!r} is taken. Choose another")
        known += [rule.name for rule in self.rules]
        for index, exception in enumerate(self.exceptions):
            if exception.rule not in known:
                [nearest] = difflib.get_close_matches(exception.rule, known, n=1, cutoff=0)
                raise InvalidError(
                    f"exceptions[{index}].rule: no rule is named {exception.rule!r}. "
                    f"Did you mean {nearest!r}?"
                )
