"""Whether a hook applies: names, regular expressions, and rules such as `Edit(src/**)`."""

import glob
import re
from fnmatch import fnmatchcase
from pathlib import Path

from attrs import frozen

from hookstead import Session, ToolCall
from hookstead.shell import Command, parse_call

from . import _regex
from ._translation import TranslatedCall

_NAMES = re.compile(r"[\w\s|,-]+")
_RULE = r"([\w-]+)(?:\((.*?)\))?"
_RULES = re.compile(rf"{_RULE}(?:\|(?=[\w-]+(?:\(|\||$))|$)")
# Quotes, variables, redirections and the shell's own words, none of which a parsed command shows.
_SHELL_SYNTAX = re.compile(
    r"""["'$<>]|^(?:declare|eval|export|local|readonly|time|typeset|unset)\b"""
)


@frozen
class MatchSubject:
    """What a matcher is tested against."""

    names: tuple[str, ...]
    root: Path
    user_home: Path
    session: Session
    translated: TranslatedCall | None = None


def is_valid(matcher: str) -> bool:
    return matcher == "*" or bool(_rules(matcher) or _regex.try_compile(matcher))


def matches(matcher: str, subject: MatchSubject) -> bool:
    """Raises `HooksteadError` for a regular expression that takes too long."""
    if matcher in ("", "*"):
        return True
    if _NAMES.fullmatch(matcher):
        return any(name.strip() in subject.names for name in re.split("[|,]", matcher))
    # `Notebook(Edit|Read)` can be read both ways, so either reading counts.
    if any(_matches_rule(tool, pattern, subject) for tool, pattern in _rules(matcher)):
        return True
    expression = _regex.try_compile(matcher)
    return expression is not None and _regex.search(expression, subject.names)


def case_mismatch(matcher: str, names: tuple[str, ...]) -> str | None:
    """Return a name that the matcher would match if case were ignored."""
    words = [tool for tool, _ in _rules(matcher)] or re.findall(r"[\w-]+", matcher)
    folded = {word.lower() for word in words}
    return next((name for name in names if name not in words and name.lower() in folded), None)


def _rules(matcher: str) -> list[tuple[str, str]]:
    rules, position = [], 0
    while position < len(matcher):
        if not (rule := _RULES.match(matcher, position)):
            return []
        rules.append((rule[1], rule[2] or "*"))
        position = rule.end()
    return rules


def _matches_rule(tool: str, pattern: str, subject: MatchSubject) -> bool:
    if (translated := subject.translated) is None:
        return False
    name, input = translated.name, translated.input
    # As in Claude Code's permissions, a rule for Edit covers every tool that changes a file.
    if tool not in translated.names and (tool, name) != ("Edit", "Write"):
        return False
    if pattern == "*":
        return True
    if name == "Bash":
        return _matches_shell(pattern, translated.call, subject.session)
    if pattern.startswith("domain:"):
        host = re.match(r"\w+://(?:[^/@]*@)?([^/:?#]*)", str(input.get("url")))
        return host is not None and glob_match(pattern.removeprefix("domain:"), host[1].lower())
    if translated.call.kind == "agent":
        return glob_match(pattern, str(input.get("subagent_type")))
    paths = [input["file_path"]] if "file_path" in input else translated.call.paths
    return any(_matches_path(pattern, str(path), subject) for path in paths)


def glob_match(pattern: str, text: str) -> bool:
    # Use fnmatch: a naive regular expression with many stars would backtrack for hours.
    return fnmatchcase(text, "*".join(map(glob.escape, pattern.split("*"))))


def _matches_shell(pattern: str, call: ToolCall, session: Session) -> bool:
    """Match the whole line, or any command in it. In doubt the hook runs, as in Claude Code."""
    pattern = re.sub(r":\*$", " *", pattern)
    in_line = f"*{pattern}*" if _SHELL_SYNTAX.search(pattern) else pattern
    return glob_match(in_line, call.command) or any(
        _matches_command(pattern, command) for command in parse_call(call, session).commands
    )


def _matches_command(pattern: str, command: Command) -> bool:
    if command.unknown:  # From that word on it could be anything, so compare only the starts.
        known = "".join(f"{word} " for word in command.argv[: command.unknown[0]])
        fixed = pattern.partition("*")[0]
        return fixed.startswith(known) or known.startswith(fixed)
    text = " ".join(command.argv)
    return glob_match(pattern, text) or glob_match(pattern, f"{text} ")


def _matches_path(pattern: str, path: str, subject: MatchSubject) -> bool:
    """Match as .gitignore does, from the root. `//` starts an absolute path, `~/` one at home."""
    if pattern.startswith("//"):
        base, pattern = "", pattern[2:]
    elif pattern.startswith("~/"):
        base, pattern = str(subject.user_home), pattern[2:]
    elif "/" in pattern.rstrip("/"):
        base, pattern = str(subject.root), pattern.removeprefix("./")
    else:
        base, pattern = "", f"**/{pattern}"

    folder = f"{base.rstrip('/')}/"
    return path.startswith(folder) and _starts_with(pattern, path.removeprefix(folder).split("/"))


def _starts_with(pattern: str, parts: list[str]) -> bool:
    """Whether a glob names a path or a folder above it. It never backtracks."""
    reached = {0}
    for piece in pattern.strip("/").split("/"):
        inside = {at for at in reached if at < len(parts)}
        if piece == "**" and inside:
            reached = set(range(min(inside), len(parts)))
        else:
            reached = {at + 1 for at in inside if fnmatchcase(parts[at], piece.replace("[", "[[]"))}
    return bool(reached)
