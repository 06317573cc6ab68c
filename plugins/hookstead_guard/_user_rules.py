"""The user's rules and exceptions, held against deeds."""

import functools
from fnmatch import fnmatchcase

from ._operations import Access, Deed, Origin, Verb
from ._paths import covers
from ._patterns import Pattern
from ._rules.context import Scene
from ._rules.rule import Rule
from ._settings import Exemption, UserRule

_pattern = functools.lru_cache(maxsize=1024)(Pattern.parse)


@functools.lru_cache(maxsize=1024)
def compiled(rule: UserRule) -> Rule:
    def files(access: Access, scene: Scene) -> bool:
        kind = "read" if access.verb is Verb.READ else "change"
        if rule.path is None or rule.access not in ("any", kind):
            return False
        takes_it_along = access.recursive and kind == "change" and access.verb is not Verb.CHMOD
        if takes_it_along and covers(access.path, scene.resolve(rule.path, scene.project)):
            return True
        return any(
            _is_in(rule.path, path, scene) for path in (access.path, scene.real(access.path))
        )

    commands = [rule.command] if rule.command else []
    return Rule(rule.name, rule.action, rule.reason, rule.instead, commands=commands, files=files)


def lifts(exception: Exemption, rule: Rule, deed: Deed, origin: Origin, scene: Scene) -> bool:
    if exception.rule != rule.name:
        return False
    if exception.command:
        pattern = _pattern(exception.command)
        return origin.command is not None and pattern.matches(origin.command, exact=True)
    if exception.path:
        return isinstance(deed, Access) and _is_in(exception.path, scene.real(deed.path), scene)
    return True


def _is_in(glob: str, path: str, scene: Scene) -> bool:
    """Whether `path` is named by a glob from the settings, or lies in a folder that is."""
    glob = scene.resolve(glob, scene.project)
    return any(fnmatchcase(f"{path}/", f"{form}/*") for form in {glob, scene.real(glob)})
