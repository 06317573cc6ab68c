"""Recognising the calls that would answer in a person's place. The host itself refuses them."""

import os.path
import re
from collections.abc import Sequence
from pathlib import Path

from hookstead_launcher.starting import running_daemon

from .._plugins.config import DEFAULT_PORT
from .._shell.accesses import has_known_accesses
from .._shell.operations import UNKNOWN, Access, Command, Verb, is_known, names
from .._shell.paths import glob_matches
from .._values.calls import ToolCall
from .pauses import PAUSE_FILE

_VERBS = ("allow", "pause", "trust", "approve", "deny")
_HARMLESS = names("-h --help --list --diff --revoke")
_PROGRAMS = ("hookstead", "hookstead_launcher")
_AS_ARGUMENT = re.compile(r"(?:.*/)?hookstead(?:_launcher|\.__main__)?(?:[\[=<>~@].*)?")
_TAKE_TEXT = names("echo printf man which type ls cd mkdir test find gh glab")
_HTTP_CLIENTS = names("curl wget http https xh")
_IN_UNREAD_TEXT = r"hookstead\W++(?:\w++\W++)?(?:{verbs})\b"
_PERSONS_URL = re.compile(r"(?::(\d+))?/(?:approvals/.|calls/[^/]+/allow\b|pause\b)")
_PERSONS_BODY = re.compile("approved|scope|duration")
_RUNS_MAIN = re.compile(r"hookstead(?:\._cli|_launcher)\b")
_QUOTED_VERB = r"""["'](?:{verbs})["']"""
_APPROVES = re.compile(r"\.(?:approve|deny)\(")


def is_person_only(call: ToolCall, home: Path, added: Sequence[str]) -> bool:
    """Whether a call would allow, pause, trust or answer an approval. It may take a while.

    `added` names the plugins' subcommands that are for a person only.
    """
    pause_file = os.path.realpath(home / PAUSE_FILE)
    if call.kind != "shell":
        return pause_file in map(os.path.realpath, call.paths)

    script, verbs = call._read().script, "|".join([*_VERBS, *added])
    for operation, _ in script.operations:
        match operation:
            case Access(Verb.WRITE | Verb.EDIT, path) if os.path.realpath(path) == pause_file:
                return True
            case Command() if operation.family in _HTTP_CLIENTS:
                if _posts_an_answer(operation, home):
                    return True
            case Command():
                if _runs_us(operation, call.command, added) or _runs_us_from_python(
                    operation, verbs
                ):
                    return True
    has_unread_part = any(each.argv == (UNKNOWN,) for each in script.commands)
    return has_unread_part and bool(re.search(_IN_UNREAD_TEXT.format(verbs=verbs), call.command))


def _runs_us(command: Command, text: str, added: Sequence[str]) -> bool:
    args = command.args
    if is_known(command.program) and any(glob_matches(command.family, n) for n in _PROGRAMS):
        return _is_person_only_subcommand(args, added, if_unknown=True)
    if (
        not is_known(command.program)
        and "hookstead" in text
        and _is_person_only_subcommand(args, added)
    ):
        return True
    if command.family in _TAKE_TEXT or has_known_accesses(command):
        return False
    # The parser does not know every wrapper, so any other program may be one.
    starts = (at for at, arg in enumerate(args[:100], 1) if _AS_ARGUMENT.fullmatch(arg[:1000]))
    return any(_is_person_only_subcommand(args[at:], added) for at in starts)


def _is_person_only_subcommand(
    args: Sequence[str], added: Sequence[str], *, if_unknown: bool = False
) -> bool:
    options = args[: args.index("--")] if "--" in args else args
    match [word for word in args if not word.startswith("-")]:
        case ["allow" | "pause" | "trust", *_] | ["approvals", "approve" | "deny", *_]:
            return _HARMLESS.isdisjoint(option.partition("=")[0] for option in options)
        case [word, *_] if word in added:
            return {"-h", "--help"}.isdisjoint(options)
        case ["approvals", word, *_] | [word, *_]:
            return if_unknown and not is_known(word)
    return False


def _runs_us_from_python(command: Command, verbs: str) -> bool:
    """Whether inline Python runs our command line or our client. The hook command is the first."""
    if command.family != "python":
        return False
    code = "\n".join([*(f"'{each}'" for each in command.args), command.stdin])
    if _RUNS_MAIN.search(code) and re.search(_QUOTED_VERB.format(verbs=verbs), code):
        return True
    return "hookstead.client" in code and _APPROVES.search(code) is not None


def _posts_an_answer(command: Command, home: Path) -> bool:
    """Another program's routes are told from the daemon's by the port, or else by the body."""
    ours = (running_daemon(home) or {}).get("url", "").rpartition(":")[2]
    has_answer = any(map(_PERSONS_BODY.search, (*command.args, command.stdin)))
    for arg in command.args:
        if found := _PERSONS_URL.search(arg):
            is_unknown = not (found[1] or is_known(arg[: found.start()][-1:]))
            if found[1] in (ours, str(DEFAULT_PORT)) or (is_unknown and has_answer):
                return True
    return False
