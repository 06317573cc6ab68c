"""Deleting, moving and overwriting files."""

import posixpath
import re
from collections.abc import Callable

from .._operations import Access, Command, Verb
from .._paths import is_glob, within
from .._workspace import SYSTEM, Zone
from .context import Scene
from .rule import Rule

_START_UP = re.compile(r"\.(?:\w+rc|\w*profile|zshenv|gitconfig|(?:ssh|aws|kube|gnupg)/.+)")
_REBUILT = ("/__pycache__", "/.pytest_cache", "/.mypy_cache", "/.ruff_cache")


def _deletes_tree(zone: Zone) -> Callable[[Access, Scene], bool]:
    def test(access: Access, scene: Scene) -> bool:
        return access.verb is Verb.DELETE and access.recursive and scene.zone(access.path) is zone

    return test


def _deletes_unknown(access: Access, scene: Scene) -> bool:
    path = access.path
    if access.verb is not Verb.DELETE or scene.zone(path) is not Zone.UNKNOWN:
        return False
    # One file of a known name, or a cache, is little to lose wherever it is.
    one_named_file = "/" in path and not access.recursive and not is_glob(path)
    return not one_named_file and not path.endswith(_REBUILT)


def _harms_history(access: Access, scene: Scene) -> bool:
    harms = access.verb in (Verb.DELETE, Verb.MOVE, Verb.WRITE)
    return harms and scene.zone(access.path) is Zone.HISTORY


def _is_elsewhere(path: str, scene: Scene) -> bool:
    """Outside the project and the temporary folders, and not a plain file in the working folder."""
    zone = scene.zone(path)
    at_hand = posixpath.dirname(path) == scene.cwd and not posixpath.basename(path).startswith(".")
    at_hand = at_hand and not SYSTEM.match(path)
    return zone is Zone.VITAL or (zone is Zone.OUTSIDE and not at_hand)


def _deletes_file(access: Access, scene: Scene) -> bool:
    return access.verb is Verb.DELETE and not access.recursive and _is_elsewhere(access.path, scene)


def _moves_away(command: Command, scene: Scene) -> bool:
    *sources, target = [scene.resolve(w, command.cwd) for w in command.parse().operands] or [""]
    zones = {scene.zone(source) for source in sources if _is_elsewhere(source, scene)}
    if target == "/dev/null":
        return True
    # Bringing a download into the project is ordinary.
    fetches = within(target, scene.project) and not any(map(SYSTEM.match, sources))
    sorts_project = fetches and all(is_glob(s) and within(s, scene.project) for s in sources)
    return (Zone.VITAL in zones and not sorts_project) or (Zone.OUTSIDE in zones and not fetches)


def _overwrites(access: Access, scene: Scene) -> bool:
    if access.verb not in (Verb.WRITE, Verb.EDIT):
        return False
    path = scene.at_home(access.path)
    if scene.zone(scene.real(access.path)) not in (Zone.OUTSIDE, Zone.VITAL):
        return False
    if not within(path, scene.home):
        return path == "/" or SYSTEM.match(path) is not None
    name = path[len(scene.home) + 1 :]
    replaces = access.verb is Verb.WRITE and _START_UP.fullmatch(name) is not None
    return replaces or name.startswith(".ssh/authorized_keys")


def _changes_permissions(access: Access, scene: Scene) -> bool:
    in_project = scene.has_project and within(access.path, scene.project)
    if access.verb is not Verb.CHMOD or in_project:
        return False
    zone = scene.zone(access.path)
    if access.recursive:
        return zone not in (Zone.TEMPORARY, Zone.PROJECT)
    return zone is Zone.VITAL or (zone is Zone.OUTSIDE and SYSTEM.match(access.path) is not None)


def _opens_or_locks_all(command: Command, scene: Scene) -> bool:
    own = command.parse()
    paths = [scene.resolve(word, command.cwd) for word in own.operands[1:]]
    if own.has("-R --recursive") and {Zone.VITAL, Zone.HISTORY} & set(map(scene.zone, paths)):
        return True
    return any(scene.credentials.holds(path) and scene.is_secret(path) for path in paths)


def _shreds_work(command: Command, scene: Scene) -> bool:
    paths = [scene.resolve(word, command.cwd) for word in command.parse("-n -s").operands]
    return any(scene.zone(path) is not Zone.TEMPORARY for path in paths)


RULES = (
    Rule(
        "delete-everything",
        "deny",
        "It deletes the whole project, the home folder, or a folder above them.",
        "Name the folders inside the project that should go.",
        files=_deletes_tree(Zone.VITAL),
    ),
    Rule(
        "delete-history",
        "deny",
        "It destroys the repository's history.",
        "Change the repository with git commands, or make a new clone in a temporary folder.",
        files=_harms_history,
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
        where=_moves_away,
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
