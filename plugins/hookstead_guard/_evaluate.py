"""Answers a tool call: lists its operations, and checks each against the rules."""

import functools
import re
from collections.abc import Iterator

from hookstead import Ask, Deny, ToolCall
from hookstead._shell.operations import Access, Command, Operation, Origin, Verb, names, shorten

from ._rules import RULES
from ._rules.context import RuleContext
from ._rules.rule import Rule
from ._settings import Settings
from ._user_rules import compile_rule, exceptions_to, exempts

_DRY_RUN = names("--help -help --dry-run --dryrun --dry-run=client --dry-run=server")
_WRITERS = re.compile("write|edit|creat|delet|remov|move|renam|patch|updat|append", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ue000-\ue01f]+")
_FILE_RULES = tuple(rule for rule in RULES if rule.files)


def evaluate(
    call: ToolCall, cwd: str, context: RuleContext, settings: Settings
) -> Deny | Ask | None:
    user_rules = [compile_rule(rule) for rule in settings.rules]
    ask = None
    for operation, origin in _analyze(call, context.resolve(cwd, context.cwd), context):
        for rule in (*user_rules, *_built_in_rules(operation)):
            if not rule.matches(operation, context):
                continue
            exceptions = exceptions_to(rule, settings)
            if any(exempts(each, operation, origin, context) for each in exceptions):
                continue
            if rule.action == "deny":
                return Deny(_explain(rule, origin))
            ask = ask or Ask(_explain(rule, origin))
    return ask


def _analyze(call: ToolCall, cwd: str, context: RuleContext) -> Iterator[tuple[Operation, Origin]]:
    if call.kind == "shell":
        from hookstead._shell.walker import analyze

        # OpenCode passes a call's working folder as an argument.
        folder = call.args.get("workdir")
        cwd = context.resolve(folder, cwd) if isinstance(folder, str) else cwd
        yield from analyze(call.command, cwd, context)
        return

    # A search can pick its files with a glob. It is `glob` in Claude Code, `include` in OpenCode.
    globs = [call.args.get(key) for key in ("glob", "include") if call.kind == "search"]
    for name in (*call.paths, *(glob for glob in globs if isinstance(glob, str))):
        path = context.resolve(name.replace("\0", ""), cwd)
        for verb in _verbs(call):
            yield Access(verb, path), Origin(f"{call.name} {name}")


def _verbs(call: ToolCall) -> tuple[Verb, ...]:
    if call.kind == "write":
        return (Verb.WRITE,)
    # An edit also reads: its result shows nearby text. For other tools, guess from the name.
    edits = call.kind == "edit" or (call.kind in ("mcp", "other") and _WRITERS.search(call.name))
    return (Verb.EDIT, Verb.READ) if edits else (Verb.READ,)


def _built_in_rules(operation: Operation) -> tuple[Rule, ...]:
    if isinstance(operation, Command):
        return _program_rules(operation.family) if _DRY_RUN.isdisjoint(operation.args) else ()
    return _FILE_RULES if isinstance(operation, Access) else RULES


@functools.lru_cache(maxsize=1024)
def _program_rules(program: str) -> tuple[Rule, ...]:
    return tuple(
        rule
        for rule in RULES
        if any(program in pattern.programs for pattern in rule.commands)
        or (rule.where and not rule.commands)
    )


def _explain(rule: Rule, origin: Origin) -> str:
    text = " ".join(_UNPRINTABLE.sub(" ", shorten(origin.text)).split())
    end = text.find(" ", 120)
    shown = text if end < 0 else f"{text[:end]}…"
    return f"The guard rule {rule.name!r} stops `{shown}`. {rule.reason} Safer: {rule.instead}"
