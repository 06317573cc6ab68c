"""What a rule is."""

from collections.abc import Callable, Iterable
from typing import Literal

from attrs import field, frozen

from .._operations import Access, Command, Sign
from .._patterns import Pattern
from .context import Scene

Action = Literal["deny", "ask"]


def _patterns(texts: Iterable[str]) -> tuple[Pattern, ...]:
    return tuple(map(Pattern.parse, texts))


@frozen
class Rule:
    name: str
    action: Action
    reason: str
    instead: str
    """A safer way, which the model is told."""

    commands: tuple[Pattern, ...] = field(default=(), converter=_patterns, kw_only=True)
    where: Callable[[Command, Scene], bool] | None = field(default=None, kw_only=True)
    """Narrows `commands`. Alone, it sees every command."""
    files: Callable[[Access, Scene], bool] | None = field(default=None, kw_only=True)
    sign: Sign | None = field(default=None, kw_only=True)

    def stops(self, deed: Command | Access | Sign, scene: Scene) -> bool:
        if isinstance(deed, Sign):
            return deed is self.sign
        if isinstance(deed, Access):
            return self.files is not None and self.files(deed, scene)
        if self.commands and not any(pattern.matches(deed) for pattern in self.commands):
            return False
        return self.where(deed, scene) if self.where else bool(self.commands)
