"""Rule packs: other plugins that give guard more rules."""

import contextlib
import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Literal

from attrs import field, frozen, validators

from hookstead import InvalidError, hookspec
from hookstead.shell import Command, Pattern

from ._rules.rule import Rule
from ._settings import Settings, UserRule, named_rules, no_such_rule
from ._user_rules import compile_rule

_TEXT = validators.instance_of(str)


def _texts(given: str | Iterable[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


@frozen
class PackRule:
    """One rule of a pack. Its fields mean what the keys of `[[plugins.guard.rules]]` do."""

    name: str = field(validator=_TEXT)
    reason: str = field(kw_only=True, validator=_TEXT)
    instead: str = field(default="Ask the user how to go on.", kw_only=True, validator=_TEXT)
    command: tuple[str, ...] = field(
        default=(), kw_only=True, converter=_texts, validator=validators.deep_iterable(_TEXT)
    )
    """One command pattern, or several."""
    where: Callable[[Command], bool] | None = field(
        default=None, kw_only=True, validator=validators.optional(validators.is_callable())
    )
    """A further condition on a command that `command` matches."""
    path: str | None = field(default=None, kw_only=True, validator=validators.optional(_TEXT))
    access: Literal["any", "read", "change"] = field(
        default="any", kw_only=True, validator=validators.in_(("any", "read", "change"))
    )
    action: Literal["deny", "ask"] = field(
        default="deny", kw_only=True, validator=validators.in_(("deny", "ask"))
    )

    def __attrs_post_init__(self) -> None:
        if not re.fullmatch(r"[\w.-]+", self.name):
            raise InvalidError(f"Write the name {self.name!r} in letters, digits and hyphens.")
        if bool(self.command) == bool(self.path) or (self.where and self.path):
            raise InvalidError(f"The rule {self.name!r} needs either `command` or `path`.")
        for text in self.command:
            Pattern.parse(text)


class Packs:
    """The spec of `guard_rules`. Each load of guard has an instance, which caches the rules."""

    DECIDES = True

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._rules: list[Rule] | None = None

    @hookspec
    def guard_rules(self) -> Iterable[PackRule] | None:
        """Return rules, which guard names `PLUGIN/NAME`.

        It is called at the first tool call after each load. While it raises, or returns anything
        else, tool calls are denied.
        """

    def rules(self, hooks: Any) -> list[Rule]:
        """Return the rules of all the packs. After a failure, the next call tries again."""
        if self._rules is None:
            _check_spelling(hooks)
            rules: dict[str, Rule] = {}
            # One by one and not through pluggy, which would not tell whose rules or error it has.
            for pack in hooks.guard_rules.get_hookimpls():
                with _naming_pack_in_errors(pack.plugin_name):
                    self._add(pack.plugin_name, pack.function(), rules)
            self._check_config(rules)
            self._rules = [*rules.values()]
        return self._rules

    def _add(self, pack: str, given: object, rules: dict[str, Rule]) -> None:
        listed = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        for each in () if given is None else listed:
            if not isinstance(each, PackRule):
                raise InvalidError(f"guard_rules must return a list of PackRule, not {each!r:.60}.")
            name = f"{pack}/{each.name}"
            if name in rules or any(rule.name == name for rule in self._settings.rules):
                raise InvalidError(f"Two rules are named {name!r}. Rename one.")
            rules[name] = _compile(pack, name, each)

    def _check_config(self, rules: dict[str, Rule]) -> None:
        """Config may name a pack that is off here, unless that looks like a misspelling."""
        packs = {name.rpartition("/")[0] for name in rules}
        known = {*rules, *(rule.name for rule in self._settings.rules)}
        for key, name in named_rules(self._settings):
            if "/" not in name or name in known:
                continue
            if name.rpartition("/")[0] in packs or difflib.get_close_matches(name, rules, 1, 0.9):
                where = f"[plugins.guard] {key.partition('[')[0]}"
                raise InvalidError(f"{where}: {no_such_rule(name, rules)}")


def _check_spelling(hooks: Any) -> None:
    """The host lets an optional hook have any name, so a misspelt one would never be missed."""
    others = [name for name, caller in vars(hooks).items() if not caller.has_spec()]
    for name in difflib.get_close_matches("guard_rules", others, cutoff=0.85):
        for pack in getattr(hooks, name).get_hookimpls():
            with _naming_pack_in_errors(pack.plugin_name):
                raise InvalidError(f"There is no hook named {name!r}. Did you mean 'guard_rules'?")


def _compile(pack: str, name: str, rule: PackRule) -> Rule:
    def where(command: Command, _: object) -> bool:
        with _naming_pack_in_errors(pack):
            return rule.where is None or bool(rule.where(command))

    texts = name, rule.action, rule.reason, rule.instead
    if rule.command:
        return Rule(*texts, commands=rule.command, where=where)
    by_path = compile_rule(UserRule(name=name, path=rule.path, access=rule.access))
    return Rule(*texts, files=by_path.files)


@contextlib.contextmanager
def _naming_pack_in_errors(pack: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        cause = str(error) if isinstance(error, InvalidError) else repr(error) + "."
        raise InvalidError(
            f"The rule pack {pack!r} failed: {cause[:300]} "
            f"To go on without it, run `hookstead plugins disable {pack}`."
        ) from error
