"""From a call to an answer: find its deeds, and hold each against the rules."""

import functools
import re
from collections.abc import Iterator

from hookstead import Ask, Deny, ToolCall

from ._operations import Access, Command, Deed, Origin, Verb, names
from ._rules import RULES
from ._rules.context import Scene
from ._rules.rule import Rule
from ._settings import Settings
from ._user_rules import compiled, lifts

_REHEARSALS = names("--help -help --dry-run --dryrun --dry-run=client --dry-run=server")
_CHANGES = re.compile("write|edit|creat|delet|remov|move|renam|patch|updat|append", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ue000-\ue01f]+")
_FOR_FILES = tuple(rule for rule in RULES if rule.files)


def judge(call: ToolCall, cwd: str, scene: Scene, settings: Settings) -> Deny | Ask | None:
    own_rules = [compiled(rule) for rule in settings.rules]
    question = None
    for deed, origin in _deeds(call, scene.resolve(cwd, scene.cwd), scene):
        for rule in (*own_rules, *_built_in(deed)):
            if not rule.stops(deed, scene):
                continue
            if any(lifts(each, rule, deed, origin, scene) for each in settings.exceptions):
                continue
            if rule.action == "deny":
                return Deny(_explain(rule, origin))
            question = question or Ask(_explain(rule, origin))
    return question


def _deeds(call: ToolCall, cwd: str, scene: Scene) -> Iterator[tuple[Deed, Origin]]:
    if call.kind == "shell":
        from ._shell.walker import follow

        # OpenCode names a call's own folder among its arguments.
        folder = call.args.get("workdir")
        cwd = scene.resolve(folder, cwd) if isinstance(folder, str) else cwd
        yield from follow(call.command, cwd, scene)
        return

    # A search can pick its files with a glob. It is `glob` in Claude Code, `include` in OpenCode.
    globs = [call.args.get(key) for key in ("glob", "include") if call.kind == "search"]
    for name in (*call.paths, *(glob for glob in globs if isinstance(glob, str))):
        path = scene.resolve(name.replace("\0", ""), cwd)
        for verb in _verbs(call):
            yield Access(verb, path), Origin(f"{call.name} {name}")


def _verbs(call: ToolCall) -> tuple[Verb, ...]:
    if call.kind == "write":
        return (Verb.WRITE,)
    # An edit's result shows the text around it. Of other tools, only the name says what they do.
    edits = call.kind == "edit" or (call.kind in ("mcp", "other") and _CHANGES.search(call.name))
    return (Verb.EDIT, Verb.READ) if edits else (Verb.READ,)


def _built_in(deed: Deed) -> tuple[Rule, ...]:
    if isinstance(deed, Command):
        return _for_program(deed.program) if _REHEARSALS.isdisjoint(deed.args) else ()
    return _FOR_FILES if isinstance(deed, Access) else RULES


@functools.lru_cache(maxsize=1024)
def _for_program(program: str) -> tuple[Rule, ...]:
    return tuple(
        rule
        for rule in RULES
        if any(program in pattern.programs for pattern in rule.commands)
        or (rule.where and not rule.commands)
    )


def _explain(rule: Rule, origin: Origin) -> str:
    text = " ".join(_UNPRINTABLE.sub(" ", origin.text[:200]).split())
    shown = text if len(text) <= 120 else f"{text[:119]}…"
    return f"The guard rule {rule.name!r} stops `{shown}`. {rule.reason} Safer: {rule.instead}"
