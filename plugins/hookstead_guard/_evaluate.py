"""Answers a tool call: lists its operations, and checks each against the rules."""

import functools
import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath

from hookstead import Ask, Deny, Session, ToolCall
from hookstead.shell import Access, Command, Finding, Origin, Verb, parse_call

from ._rules import RULES
from ._rules.context import RuleContext
from ._rules.dry_runs import is_dry_run
from ._rules.rule import Operation, Rule
from ._settings import Settings
from ._user_rules import compile_rule, exceptions_to, exempts

_WRITERS = re.compile("write|edit|creat|delet|remov|move|renam|patch|updat|append", re.IGNORECASE)
_UNPRINTABLE = re.compile("[\0-\x1f\x7f-\x9f\ue000-\ue01f]+")
_DANGEROUS_WORD = re.compile(
    r"\b(?:rm|shred|dd|mkfs|chmod|chown|mv|delete|destroy|drop|truncate|reset|clean|push|restore"
    r"|checkout|prune|eval|sudo|(?:ba|z)?sh|hookstead|credentials)\b|\.(?:env|ssh)\b",
    re.IGNORECASE,
)
_GLOB_ARGUMENTS = ("glob", "include", "include_pattern")
"""The clients' names for the glob with which a search picks its files."""
_MAX_QUOTED = 300
_FILE_RULES = tuple(rule for rule in RULES if rule.files)


def evaluate(
    call: ToolCall,
    session: Session,
    context: RuleContext,
    settings: Settings,
    pack_rules: Sequence[Rule],
) -> Deny | Ask | None:
    """Return the first of the strictest answers. Any enforced answer beats one in shadow mode."""
    added = [*map(compile_rule, settings.rules), *pack_rules]
    matches = [*_matches(call, session, context, settings, added)]
    if not matches:
        return None

    enforced = [
        (rule, origin)
        for rule, origin in matches
        if not rule.shadow and rule.name not in settings.shadow
    ]
    candidates = enforced or matches
    denials = ((rule, origin) for rule, origin in candidates if rule.action == "deny")
    rule, origin = next(denials, candidates[0])

    answer = Deny if rule.action == "deny" else Ask
    others = dict.fromkeys(each.name for each, _ in enforced if each.name != rule.name)
    return answer(
        _explain(rule, origin), rule=rule.name, other_rules=[*others], shadow=not enforced
    )


def _matches(
    call: ToolCall, session: Session, context: RuleContext, settings: Settings, added: list[Rule]
) -> Iterator[tuple[Rule, Origin]]:
    for operation, origin in _analyze(call, session, context):
        for rule in (*added, *_built_in_rules(operation)):
            if rule.matches(operation, context) and not any(
                exempts(each, operation, origin, context) for each in exceptions_to(rule, settings)
            ):
                yield rule, origin


def _analyze(
    call: ToolCall, session: Session, context: RuleContext
) -> Iterator[tuple[Operation, Origin]]:
    yield from _hook_switches(call, session, context)
    if call.kind == "shell":
        for operation, origin in parse_call(call, session).operations:
            if operation is not Finding.BAD_SYNTAX or _looks_dangerous(origin.text, context):
                yield operation, origin
        return

    cwd = context.resolve(session.cwd, context.cwd)
    globs = [call.args.get(key) for key in _GLOB_ARGUMENTS if call.kind == "search"]
    for name in (*call.paths, *(glob for glob in globs if isinstance(glob, str))):
        path = context.resolve(name.replace("\0", ""), cwd)
        for verb in _verbs(call):
            yield Access(verb, path), Origin(f"{call.name} {name}")


def _hook_switches(
    call: ToolCall, session: Session, context: RuleContext
) -> Iterator[tuple[Operation, Origin]]:
    """Count setting a variable that turns a client's hooks off as a write to its settings."""
    dotenvs = (edit.new for edit in call.edits if PurePath(edit.path).name.startswith(".env"))
    text = "\n".join([call.command, *dotenvs])
    for client in context.clients:
        for name in client.settings.bypass_variables:
            if name in text and re.search(rf"(?<![$\w{{]){re.escape(name)}\s*[=:]", text):
                path = str(client.settings.path("user", environ=session.environ))
                yield Access(Verb.WRITE, context.resolve(path, context.cwd)), Origin(f"{name}=…")


def _looks_dangerous(script: str, context: RuleContext) -> bool:
    text = re.sub(r"""['"\\]""", "", script)
    folders = (rf"(?i)\B\.{re.escape(name)}\b" for name in context.client_names)
    return bool(_DANGEROUS_WORD.search(text)) or any(re.search(f, text) for f in folders)


def _verbs(call: ToolCall) -> tuple[Verb, ...]:
    if call.kind == "write":
        return (Verb.WRITE,)
    # An edit also reads: its result shows nearby text. For other tools, guess from the name.
    edits = call.kind == "edit" or (call.kind in ("mcp", "other") and _WRITERS.search(call.name))
    return (Verb.EDIT, Verb.READ) if edits else (Verb.READ,)


def _built_in_rules(operation: Operation) -> tuple[Rule, ...]:
    if isinstance(operation, Command):
        return () if is_dry_run(operation) else _program_rules(operation.family)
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
    # Cut between words, since no mask would know half of a token.
    words = _UNPRINTABLE.sub(" ", origin.text[:_MAX_QUOTED]).split()
    is_cut = len(origin.text) > _MAX_QUOTED
    text = " ".join(words[:-1] if is_cut else words)
    end = text.find(" ", 120)
    if end >= 0:
        text, is_cut = text[:end], True
    shown = f"{text}…" if is_cut else text
    return f"The guard rule {rule.name!r} stops `{shown}`. {rule.reason} Safer: {rule.instead}"
