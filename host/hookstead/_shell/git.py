"""Git's other spellings of a command: settings that act as options, and shortened options."""

import re
from collections.abc import Sequence

GLOBAL_OPTIONS = "-C -c --git-dir --work-tree --namespace --config-env"

_NOW = r"(?:now|all|0[. ]\w+[. ]ago)"
_SETTINGS = (
    # The subcommands, the setting in lower case, and what the two amount to.
    ("clean", r"clean\.requireforce=(?:false|off|no|0|)", "clean --force"),
    ("gc maintenance", rf"gc\.pruneexpire={_NOW}", "gc --prune=now"),
    ("gc maintenance", rf"gc\.(?:.+\.)?reflogexpire(?:unreachable)?={_NOW}", "reflog expire"),
    ("push", r"remote\..+\.mirror(?:=(?:true|on|yes|1))?", "push --mirror"),
    ("push", r"remote\..+\.push=\+.*", "push --force"),
)
_LONG_OPTIONS = {
    "branch": "--delete --force",
    "checkout": "--force",
    "clean": "--force --dry-run",
    "gc": "--prune",
    "push": "--mirror --delete --prune --dry-run",
    "reset": "--hard",
    "restore": "--worktree --staged",
    "switch": "--discard-changes",
}


def plain_form(args: Sequence[str], settings: Sequence[str]) -> list[str]:
    """Return a subcommand with its arguments as they are usually written."""
    subcommand, *rest = args
    options = _LONG_OPTIONS.get(subcommand, "").split()
    end = rest.index("--") if "--" in rest else len(rest)
    rest[:end] = (_in_full(arg, options) for arg in rest[:end])
    for subcommands, pattern, meaning in _SETTINGS:
        is_set = any(re.fullmatch(pattern, setting[:200].lower()) for setting in settings)
        if is_set and subcommand in subcommands.split():
            return [*meaning.split(), *rest]
    return [subcommand, *rest]


def _in_full(arg: str, options: list[str]) -> str:
    """Git takes any start of a long option for the option."""
    name, equals, value = arg.partition("=")
    found = [option for option in options if len(name) > 2 and option.startswith(name)]
    return found[0] + equals + value if len(found) == 1 else arg
