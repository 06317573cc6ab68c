"""The type of built-in rules and of compiled user rules."""

from collections.abc import Callable, Iterable
from typing import Literal

from attrs import field, frozen

from hookstead.shell import Access, Command, Finding, Pattern

from .context import RuleContext

Operation = Command | Access | Finding


def _patterns(texts: Iterable[str]) -> tuple[Pattern, ...]:
    return tuple(map(Pattern.parse, texts))


@frozen
class Rule:
    """Which operations to deny or ask about, and what to tell the model."""

    name: str
    action: Literal["deny", "ask"]
    reason: str
    instead: str
    """A safer way, which the model is told."""

    commands: tuple[Pattern, ...] = field(default=(), converter=_patterns, kw_only=True)
    where: Callable[[Command, RuleContext], bool] | None = field(default=None, kw_only=True)
    """A further condition on `commands`. Without `commands`, it is tested on every command."""
    files: Callable[[Access, RuleContext], bool] | None = field(default=None, kw_only=True)
    finding: Finding | None = field(default=None, kw_only=True)
    root: str | None = field(default=None, kw_only=True)
    """The project whose file has the rule."""
    shadow: bool = field(default=False, kw_only=True)

    def matches(self, operation: Operation, context: RuleContext) -> bool:
        if isinstance(operation, Finding):
            return operation is self.finding
        if isinstance(operation, Access):
            return self.files is not None and self.files(operation, context)
        if self.commands and not any(pattern.matches(operation) for pattern in self.commands):
            return False
        return self.where(operation, context) if self.where else bool(self.commands)
