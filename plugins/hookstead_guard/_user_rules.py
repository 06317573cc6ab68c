"""Matches the user's rules and exceptions against operations."""

import functools
import glob
from collections.abc import Iterable
from fnmatch import fnmatchcase

from hookstead.shell import Access, Origin, Pattern, Verb

from ._paths import covers, within
from ._rules.context import RuleContext
from ._rules.rule import Operation, Rule
from ._settings import Exemption, Settings, UserRule

_pattern = functools.lru_cache(maxsize=1024)(Pattern.parse)


@functools.lru_cache(maxsize=1024)
def compile_rule(rule: UserRule) -> Rule:
    def files(access: Access, context: RuleContext) -> bool:
        kind = "read" if access.verb is Verb.READ else "change"
        if rule.path is None or rule.access not in ("any", kind):
            return False
        roots = [rule.root] if rule.root else context.roots
        paths = {access.path, context.fold(access.path), context.real(access.path)}
        if access.recursive and kind == "change" and access.verb is not Verb.CHMOD:
            named = [context.resolve(rule.path, root) for root in roots]
            named += [*map(context.fold, named)]
            if any(covers(path, each) for path in paths for each in named):
                return True
        return any(_is_in(rule.path, roots, path, context) for path in paths)

    return Rule(
        rule.name,
        rule.action,
        rule.reason,
        rule.instead,
        commands=[rule.command] if rule.command else [],
        files=files,
        root=rule.root,
        shadow=rule.mode == "shadow",
    )


def exceptions_to(rule: Rule, settings: Settings) -> list[Exemption]:
    """Return a rule's exceptions. A file that has a rule of that name means only its own."""
    owners = {each.root for each in settings.rules if each.name == rule.name}
    return [
        each
        for each in settings.exceptions
        if each.rule == rule.name and (each.root == rule.root or each.root not in owners)
    ]


def exempts(
    exception: Exemption, operation: Operation, origin: Origin, context: RuleContext
) -> bool:
    if exception.command:
        pattern = _pattern(exception.command)
        return origin.command is not None and pattern.matches(origin.command, exact=True)
    if exception.path:
        if not isinstance(operation, Access):
            return False
        roots = [exception.root] if exception.root else context.projects
        return _is_in(exception.path, roots, context.real(operation.path), context)
    return True


def _is_in(wanted: str, roots: Iterable[str], path: str, context: RuleContext) -> bool:
    """Whether `path` is named by a glob from the settings, or lies in a folder that is."""
    for root in roots:
        given = context.resolve(wanted, root)
        for spelling in (str, context.fold, context.real):
            form, folder = spelling(given), spelling(root)
            if within(form, folder):  # A root such as `/srv/[old]` is no glob.
                form = glob.escape(folder) + form.removeprefix(folder)
            if fnmatchcase(f"{path}/", f"{form}/*"):
                return True
    return False
