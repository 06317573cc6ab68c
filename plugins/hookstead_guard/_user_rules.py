"""Matches the user's rules and exceptions against operations."""

import functools
from fnmatch import fnmatchcase

from ._operations import Access, Operation, Origin, Verb
from ._paths import covers
from ._patterns import Pattern
from ._rules.context import RuleContext
from ._rules.rule import Rule
from ._settings import Exemption, UserRule

_pattern = functools.lru_cache(maxsize=1024)(Pattern.parse)


@functools.lru_cache(maxsize=1024)
def compile_rule(rule: UserRule) -> Rule:
    def files(access: Access, context: RuleContext) -> bool:
        kind = "read" if access.verb is Verb.READ else "change"
        if rule.path is None or rule.access not in ("any", kind):
            return False
        includes_children = access.recursive and kind == "change" and access.verb is not Verb.CHMOD
        if includes_children and covers(access.path, context.resolve(rule.path, context.project)):
            return True
        return any(
            _is_in(rule.path, path, context) for path in (access.path, context.real(access.path))
        )

    commands = [rule.command] if rule.command else []
    return Rule(rule.name, rule.action, rule.reason, rule.instead, commands=commands, files=files)


def exempts(
    exception: Exemption, rule: Rule, operation: Operation, origin: Origin, context: RuleContext
) -> bool:
    if exception.rule != rule.name:
        return False
    if exception.command:
        pattern = _pattern(exception.command)
        return origin.command is not None and pattern.matches(origin.command, exact=True)
    if exception.path:
        if not isinstance(operation, Access):
            return False
        return _is_in(exception.path, context.real(operation.path), context)
    return True


def _is_in(glob: str, path: str, context: RuleContext) -> bool:
    """Whether `path` is named by a glob from the settings, or lies in a folder that is."""
    glob = context.resolve(glob, context.project)
    return any(fnmatchcase(f"{path}/", f"{form}/*") for form in {glob, context.real(glob)})
