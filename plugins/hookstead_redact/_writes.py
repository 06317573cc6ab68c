"""Keeps a placeholder from being written where the secret was."""

import json
import re
import shlex
from pathlib import Path

from hookstead import Deny, ToolCall

from ._redactor import KINDS, Redactor

# Matches a placeholder without its brackets, which a `sed` script would escape.
_MENTION = re.compile(rf"REDACTED:({'|'.join(sorted(KINDS))})(?![\w-])")
_UNCHECKED_KINDS = ("read", "search", "fetch", "agent")
_READERS = frozenset({"grep", "egrep", "fgrep", "rg", "head", "tail", "wc"})
_MAX_FILE_SIZE = 4_000_000
_MAX_COMMAND_LENGTH = 2000


def check(call: ToolCall, redactor: Redactor) -> Deny | None:
    if any("[REDACTED:" in path for path in call.paths):
        # As for a call that was read back from the journal. Rules would judge the wrong file.
        return Deny(
            "A path of this call has a placeholder where a secret was, so it names no real file. "
            "Make the call again with a path that leaves that part out, or ask the user."
        )
    if call.kind in _UNCHECKED_KINDS or (call.kind == "other" and not call.paths):
        return None
    kinds = set(_MENTION.findall(call.command or json.dumps(call.args)))
    if not kinds:
        return None
    if call.kind == "shell":
        if _only_searches(call.command):
            return None
    elif call.paths:
        kinds -= set.intersection(*(_literal_kinds(Path(path), redactor) for path in call.paths))
        if not kinds:
            return None
    return Deny(
        f"[REDACTED:{min(kinds)}] stands for a secret that is hidden from you. It is not the real "
        "value, and writing it would put a dummy in the secret's place. Edit only the text around "
        "it, without quoting it, or refer to the secret by an environment variable, or ask the "
        "user to make the change. To describe the placeholder itself, write [REDACTED:<kind>]."
    )


def _literal_kinds(path: Path, redactor: Redactor) -> set[str]:
    """Return the kinds for which the file holds a literal placeholder and no real secret."""
    try:
        if not path.is_file() or path.stat().st_size > _MAX_FILE_SIZE:
            return set()
        text = path.read_text(encoding="utf-8", errors="replace")
    except (OSError, ValueError):
        return set()
    return set(_MENTION.findall(text)) - redactor.kinds(text)


def _only_searches(command: str) -> bool:
    """Whether this is plainly a pipeline that looks for placeholders, and can write nothing."""
    if len(command) > _MAX_COMMAND_LENGTH or re.search(r"[<>;&`\n]|\$\(|--pre", command):
        return False
    lexer = shlex.shlex(command, posix=True, punctuation_chars="|")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return False
    pairs = zip(["|", *words], words, strict=False)
    return all(word in _READERS for before, word in pairs if before in ("|", "||"))
