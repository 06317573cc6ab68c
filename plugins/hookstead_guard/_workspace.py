"""Resolves paths, and classifies them: in the project, temporary, outside or critical."""

import enum
import functools
import os.path
import posixpath
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from hookstead.adapters import ClientAdapter
from hookstead.shell import glob_matches, is_glob, resolve_path

from ._disk import Disk
from ._paths import covers, within

_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/var/folders")
_ANY_HOME = re.compile(r"(?:/home|/[Uu]sers)/[^/]+|/root(?![^/])")
SYSTEM = re.compile(
    r"/(?:private/)?(?:etc|boot|bin|sbin|lib\d*|usr(?!/local|/src)|sys|proc/sys\S*|var/(?:lib|spool)"
    r"|[Ss]ystem)(?:/|$)"
)
# General-purpose folders. Working in one does not make it a project.
_SHARED = re.compile(r"/(?:home|Users|Volumes|dev|media|mnt|opt|srv|usr/local|var(?:/log|/www)?)")
_SHARED_IN_HOME = re.compile(
    r"/(?:\.[^/]+|\.local/\w+|Desktop|Documents|Downloads|Library|Pictures)"
)
_MATCH_ALL = re.compile(r"(?:[*?.]|\[[^\]]*+\])++")
_HISTORY = ("objects", "refs", "logs", "HEAD", "head", "index", "packed-refs", "config", "modules")
_MEMBER = "/"
"""The key that marks a node of a `PathSet` as a member. No file can have this name."""
_Tree = dict[str, "_Tree"]


class Zone(enum.Enum):
    """The class of a path, by what deleting it would destroy."""

    UNKNOWN = enum.auto()
    CRITICAL = enum.auto()
    """The whole of the project or the home, or a folder above them."""
    HISTORY = enum.auto()
    """A `.git` folder, or a part that git cannot rebuild."""
    PROJECT = enum.auto()
    TEMPORARY = enum.auto()
    OUTSIDE = enum.auto()


class Workspace:
    """The project, home and temporary folders of a call. It caches disk reads: use it once."""

    def __init__(
        self,
        cwd: str,
        project: str | None,
        projects: Iterable[str],
        environ: Mapping[str, str],
        hookstead_home: Path,
        clients: Mapping[str, ClientAdapter],
    ) -> None:
        self.clients = clients.values()
        self.client_names = (*clients, *(client.program for client in self.clients))
        self.environ = environ
        self.cwd = posixpath.normpath(cwd)
        self.home = posixpath.normpath(environ.get("HOME") or Path.home())
        repository = self._repository()
        known = project or repository
        self.project = known or self.cwd
        """The innermost project. Only its files are "inside the project"."""
        self.projects = {self.project, *projects}
        self.roots = {*self.projects, repository or self.project}
        """What is protected in a project is protected in each of these, so nesting loses none."""
        self.hookstead_home = str(hookstead_home)
        disk = Disk()
        self.real, self.fold = disk.real, disk.fold
        self.zone = functools.cache(self._zone)

        self._critical = [self.real(path) for path in (self.home, self.project, self.cwd)]
        home, root, _ = self._critical
        self.has_project = not within(home, root) and bool(known or not self._is_shared(self.cwd))

    @functools.cached_property
    def _zones(self) -> dict[str, Zone]:
        """The zone of each folder's content, the deepest folder first."""
        home, project, _ = self._critical
        tmpdir = self.environ.get("TMPDIR") or "/tmp"
        temporary = {self.real(path) for path in (*_TEMPORARY, tmpdir)}
        zones = dict.fromkeys(temporary - {"/"}, Zone.TEMPORARY)
        for folder in temporary:
            # Where a project or a home lives under /tmp, its neighbours are not scratch files.
            for path in (home, project):
                if path.startswith(f"{folder}/"):
                    top = path.removeprefix(f"{folder}/").partition("/")[0]
                    zones.setdefault(f"{folder}/{top}", Zone.OUTSIDE)

        zones[home] = Zone.OUTSIDE
        if self.has_project:
            zones[project] = Zone.PROJECT
        return {folder: zones[folder] for folder in sorted(zones, key=len, reverse=True)}

    def _repository(self) -> str | None:
        for folder in (Path(self.cwd), *Path(self.cwd).parents):
            if within(self.home, str(folder)) or str(folder) in _TEMPORARY:
                break
            if os.path.lexists(f"{folder}/.git"):
                return str(folder)
        return None

    def _is_shared(self, folder: str) -> bool:
        in_home = self.in_current_home(folder).removeprefix(self.home)
        if in_home != folder:
            return not in_home or _SHARED_IN_HOME.fullmatch(in_home) is not None
        return bool(SYSTEM.match(folder) or _SHARED.fullmatch(folder))

    def in_current_home(self, path: str) -> str:
        """Map a path in any user's home to the same path under `HOME`, which can be overridden."""
        found = None if within(path, self.home) else _ANY_HOME.match(path)
        return self.home + path[found.end() :] if found else path

    def resolve(self, word: str, cwd: str) -> str:
        return resolve_path(word, cwd, self.home)

    def _zone(self, path: str) -> Zone:
        """Classify `path` for deletion. A symbolic link at its end is not followed."""
        if not path.startswith("/"):
            return Zone.UNKNOWN
        folder, name = posixpath.split(path)
        path = self.fold(posixpath.join(self.real(folder), name))
        while is_glob(name) and _MATCH_ALL.fullmatch(name):
            path = posixpath.dirname(path)
            name = posixpath.basename(path)

        if any(covers(path, critical) for critical in self._critical):
            return Zone.CRITICAL
        root = next((root for root in self._zones if within(path, root)), None)
        zone = Zone.OUTSIDE if root in (None, path) else self._zones[root or ""]
        is_ours = zone is Zone.PROJECT or (zone is Zone.OUTSIDE and self._is_in_root(path))
        return Zone.HISTORY if is_ours and _is_history(path) else zone

    def _is_in_root(self, path: str) -> bool:
        return self.has_project and any(within(path, self.real(root)) for root in self.roots)


class PathSet:
    """A set of files and folders, each stored as given, folded, and as it really is."""

    def __init__(self, paths: Iterable[str], workspace: Workspace) -> None:
        self._tree: _Tree = {}
        forms = (str, workspace.fold, workspace.real)
        for path in {form(given) for given in paths for form in forms}:
            folder = self._tree
            for name in path.split("/"):
                folder = folder.setdefault(name, {})
            folder[_MEMBER] = {}

    def contains(self, path: str) -> bool:
        """Whether `path` is a member or lies in one. A glob counts if it could match one."""
        return any(_MEMBER in folder for level in self._descend(path) for folder in level)

    def has_member_under(self, path: str) -> bool:
        """Whether a member lies in `path`."""
        return bool(self._descend(path.rstrip("/"))[-1])

    def _descend(self, path: str) -> list[list[_Tree]]:
        """Return, for each part of `path` in turn, the branches that it reaches."""
        levels = [[self._tree]]
        for part in path.split("/"):
            if is_glob(part):
                reached = [f[name] for f in levels[-1] for name in f if glob_matches(part, name)]
            else:
                reached = [folder[part] for folder in levels[-1] if part in folder]
            levels.append(reached)
            if not reached:
                break
        return levels


def _is_history(path: str) -> bool:
    folder, name = posixpath.split(path)
    inside = path.partition("/.git/")[2]
    if inside and not name.endswith(".lock"):
        return any(glob_matches(inside.partition("/")[0], part) for part in _HISTORY)
    return glob_matches(name, ".git") and "/node_modules/" not in f"{folder}/"
