"""Deleting, moving and overwriting files."""

import posixpath
import re
from collections.abc import Callable

from hookstead.shell import Access, Command, Verb, is_glob

from .._paths import within
from .._workspace import SYSTEM, Zone
from .context import RuleContext
from .rule import Rule

_USER_CONFIG = re.compile(r"\.(?:\w+rc|\w*profile|zshenv|gitconfig|(?:ssh|aws|kube|gnupg)/.+)")
_CACHES = ("/__pycache__", "/.pytest_cache", "/.mypy_cache", "/.ruff_cache")


def _deletes_tree(zone: Zone) -> Callable[[Access, RuleContext], bool]:
    def test(access: Access, context: RuleContext) -> bool:
        return access.verb is Verb.DELETE and access.recursive and context.zone(access.path) is zone

    return test


def _operand_paths(command: Command, context: RuleContext, with_value: str = "") -> list[str]:
    return [context.resolve(word, command.cwd) for word in command.parse(with_value).operands]


def _deletes_unknown(access: Access, context: RuleContext) -> bool:
    path = access.path
    if access.verb is not Verb.DELETE or context.zone(path) is not Zone.UNKNOWN:
        return False
    # Allow deleting one named file, or a cache, even in an unknown folder.
    one_named_file = "/" in path and not access.recursive and not is_glob(path)
    return not one_named_file and not path.endswith(_CACHES)


def _destroys_history(access: Access, context: RuleContext) -> bool:
    destroys = access.verb in (Verb.DELETE, Verb.MOVE, Verb.WRITE)
    return destroys and context.zone(access.path) is Zone.HISTORY


def _is_outside(path: str, context: RuleContext) -> bool:
    """Outside the project and the temporary folders, and not a plain file in the working folder."""
    zone = context.zone(path)
    in_cwd = posixpath.dirname(path) == context.cwd and not posixpath.basename(path).startswith(".")
    in_cwd = in_cwd and not SYSTEM.match(path)
    return zone is Zone.CRITICAL or (zone is Zone.OUTSIDE and not in_cwd)


def _deletes_file(access: Access, context: RuleContext) -> bool:
    return access.verb is Verb.DELETE and not access.recursive and _is_outside(access.path, context)


def _moves_outside(command: Command, context: RuleContext) -> bool:
    *sources, target = _operand_paths(command, context) or [""]
    zones = {context.zone(source) for source in sources if _is_outside(source, context)}
    if target == "/dev/null":
        return True
    # Allow moving a file, such as a download, into the project.
    moves_in = within(target, context.project) and not any(map(SYSTEM.match, sources))
    reorganizes = moves_in and all(is_glob(s) and within(s, context.project) for s in sources)
    return (Zone.CRITICAL in zones and not reorganizes) or (Zone.OUTSIDE in zones and not moves_in)


def _overwrites(access: Access, context: RuleContext) -> bool:
    if access.verb not in (Verb.WRITE, Verb.EDIT):
        return False
    path = context.fold(context.in_current_home(context.fold(access.path)))
    home = context.fold(context.home)
    if context.zone(context.real(access.path)) not in (Zone.OUTSIDE, Zone.CRITICAL):
        return False
    if not within(path, home):
        return path == "/" or SYSTEM.match(path) is not None
    name = path[len(home) + 1 :]
    replaces = access.verb is Verb.WRITE and _USER_CONFIG.fullmatch(name) is not None
    return replaces or name.startswith(".ssh/authorized_keys")


def _changes_permissions(access: Access, context: RuleContext) -> bool:
    in_project = context.has_project and within(access.path, context.project)
    if access.verb is not Verb.CHMOD or in_project:
        return False
    zone = context.zone(access.path)
    if access.recursive:
        return zone not in (Zone.TEMPORARY, Zone.PROJECT)
    is_system = SYSTEM.match(context.fold(access.path)) is not None
    return zone is Zone.CRITICAL or (zone is Zone.OUTSIDE and is_system)


def _opens_or_locks_all(command: Command, context: RuleContext) -> bool:
    paths = _operand_paths(command, context)[1:]
    recursive = command.parse().has("-R --recursive")
    if recursive and {Zone.CRITICAL, Zone.HISTORY} & set(map(context.zone, paths)):
        return True
    return any(context.is_credential(path) and context.is_secret(path) for path in paths)


def _shreds_work(command: Command, context: RuleContext) -> bool:
    paths = _operand_paths(command, context, "-n -s")
    return any(context.zone(path) is not Zone.TEMPORARY for path in paths)


RULES = (
    Rule(
        "delete-everything",
        "deny",
        "It deletes the whole project, the home folder, or a folder above them.",
        "Name the folders inside the project that should go.",
        files=_deletes_tree(Zone.CRITICAL),
    ),
    Rule(
        "delete-history",
        "deny",
        "It destroys the repository's history.",
        "Change the repository with git commands, or make a new clone in a temporary folder.",
        files=_destroys_history,
    ),
    Rule(
        "delete-outside",
        "deny",
        "It deletes recursively outside the project and the temporary folders.",
        "Delete only inside the project, or ask the user to remove it.",
        files=_deletes_tree(Zone.OUTSIDE),
    ),
    Rule(
        "delete-unknown",
        "ask",
        "What it deletes cannot be worked out before it runs.",
        "List the targets first, then delete them by their literal paths.",
        files=_deletes_unknown,
    ),
    Rule(
        "delete-files",
        "ask",
        "It deletes or empties a file outside the project, or every file at the top of it.",
        "Name single files inside the project.",
        files=_deletes_file,
    ),
    Rule(
        "shred",
        "ask",
        "It destroys files beyond recovery.",
        "Use a plain `rm` or `git rm`.",
        commands=["shred|srm|wipe"],
        where=_shreds_work,
    ),
    Rule(
        "move-outside",
        "ask",
        "It moves the project, or files outside it, from where they are expected.",
        "Copy them instead.",
        commands=["mv"],
        where=_moves_outside,
    ),
    Rule(
        "overwrite-system",
        "ask",
        "It changes a system file, or replaces one of the user's own settings files.",
        "Write the new version inside the project, and let the user install it.",
        files=_overwrites,
    ),
    Rule(
        "permissions",
        "ask",
        "It changes modes or owners across a whole tree, or of system files or keys.",
        "Change only the files in the project that need it.",
        files=_changes_permissions,
        commands=["chmod *777|*666|*644|000|0000|0|a+rw*|a-rw*|ugo+rw*|o+*|a+r"],
        where=_opens_or_locks_all,
    ),
)
