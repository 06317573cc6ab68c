"""Recognising the calls that would answer in a person's place. The host itself refuses them."""

import os.path
import re
from collections.abc import Sequence
from pathlib import Path

from .._shell.operations import UNKNOWN, Access, Command, Verb, is_known
from .._shell.paths import glob_matches
from .._values.calls import ToolCall
from .pauses import PAUSE_FILE

_PROGRAMS = ("hookstead", "hookstead_launcher", "hookstead.__main__")
_HARMLESS = {"-h", "--help", "--list", "--diff", "--revoke"}
_HTTP_CLIENTS = ("curl", "wget", "http", "https", "xh")
_APPROVALS_API = re.compile(r"(?:localhost|127\.0\.0\.1|\[::1\]|\ue000)[:\d\ue000]*/approvals/.")
_VERBS = "allow|pause|trust|approve|deny"
_TYPED = re.compile(rf"hookstead\W++(?:\w++\W++)?(?:{_VERBS})\b")
_QUOTED_VERB = re.compile(rf"""["'](?:{_VERBS})["']""")


def is_person_only(call: ToolCall, home: Path) -> bool:
    """Whether a call would allow, pause, trust or answer an approval. It may take a while."""
    pause_file = os.path.realpath(home / PAUSE_FILE)
    if call.kind != "shell":
        return pause_file in map(os.path.realpath, call.paths)

    script = call._read().script
    for operation, _ in script.operations:
        if isinstance(operation, Command) and _answers_for_person(operation, call.command):
            return True
        is_written = isinstance(operation, Access) and operation.verb in (Verb.WRITE, Verb.EDIT)
        if is_written and os.path.realpath(operation.path) == pause_file:  # type: ignore[union-attr]
            return True
    has_unread_part = any(each.argv == (UNKNOWN,) for each in script.commands)
    return has_unread_part and _TYPED.search(call.command) is not None


def _answers_for_person(command: Command, text: str) -> bool:
    if command.family in _HTTP_CLIENTS:
        return any(map(_APPROVALS_API.search, command.args))
    if command.family == "python" and any("import" in a and "hookstead" in a for a in command.args):
        # The hook command starts this way too, and it takes any subcommand.
        words = "\n".join(f"'{each}'" for each in command.args)
        return _QUOTED_VERB.search(words) is not None and re.search(r"\bmain\b", words) is not None
    if not is_known(command.program):
        return "hookstead" in text and _is_person_only(command.args, if_unknown=False)
    is_ours = any(glob_matches(command.family, name) for name in _PROGRAMS)
    return is_ours and _is_person_only(command.args, if_unknown=True)


def _is_person_only(args: Sequence[str], *, if_unknown: bool) -> bool:
    options = args[: args.index("--")] if "--" in args else args
    match [word for word in args if not word.startswith("-")]:
        case ["allow" | "pause" | "trust", *_]:
            return _HARMLESS.isdisjoint(options)
        case ["approvals", "approve" | "deny", *_]:
            return True
        case ["approvals", word, *_] | [word, *_]:
            return if_unknown and not is_known(word)
    return False
