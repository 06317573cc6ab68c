"""Which plugins govern which folder, kept current as files change."""

import asyncio
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from attrs import define

from .._hooks.workers import Workers
from .._values.errors import HooksteadError, InvalidError
from . import projects
from .loading import Fingerprint, Loader, fingerprint
from .plugin_set import PluginSet

_FOLDERS_KEPT = 500


@define
class _Scope:
    plugins: PluginSet
    versions: object
    problem: str | None = None
    """Why the files as they stand were not taken."""


@define
class _Folder:
    root: Path | None
    watched: list[str]
    fingerprints: list[Fingerprint]


class PluginCache:
    """A few `stat` calls at each use find every change, with no watcher to race or to poll."""

    def __init__(self, loader: Loader, workers: Workers) -> None:
        self._loader, self._workers = loader, workers
        self._scopes: dict[Path | None, _Scope] = {}
        self._folders: dict[str | None, _Folder] = {}
        self._loading = asyncio.Lock()
        self.follows_changes = False
        self.retired: list[PluginSet] = []

    def __iter__(self) -> Iterator[PluginSet]:
        return iter([*(scope.plugins for scope in self._scopes.values()), *self.retired])

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(s.problem for s in self._scopes.values() if s.problem))

    async def plugins(self, cwd: str | None) -> PluginSet:
        """Return the set for a folder. `None` is outside any project."""
        folder = self._folders.get(cwd)
        if folder is None or (
            self.follows_changes and [*map(fingerprint, folder.watched)] != folder.fingerprints
        ):
            async with self._loading:
                folder = await self._look(cwd)
        return self._scopes[folder.root].plugins

    async def _look(self, cwd: str | None) -> _Folder:
        place = _real_folder(cwd) if cwd else None
        # Stamps are taken before what they stand for is read, so no change falls in between.
        watched = projects.watched_dirs(place) if place else []
        fingerprints = [*map(fingerprint, watched)]
        root = projects.find_root(place, self._loader.home) if place else None
        sources = self._loader.sources(root)
        versions = [(path, fingerprint(path)) for path in sources]

        scope = self._scopes.get(root)
        if scope is None or (self.follows_changes and scope.versions != versions):
            self._scopes[root] = await self._load(root, versions, scope)
        if len(self._folders) >= _FOLDERS_KEPT:
            del self._folders[next(iter(self._folders))]
        fingerprints += [value for _, value in versions]
        folder = self._folders[cwd] = _Folder(root, watched + sources, fingerprints)
        return folder

    async def _load(self, root: Path | None, versions: object, last: _Scope | None) -> _Scope:
        log = self._loader.log
        try:
            plugins = await self._workers.submit(lambda: self._loader.load(root))
            if last:
                refuse_regressions(last.plugins.active, plugins)
        except HooksteadError as error:
            if last is None:
                raise
            problem = f"{error} The last good config and plugins stay in force."
            log.error(problem)
            return _Scope(last.plugins, versions, problem)

        for notice in plugins.notices:
            log.warning(notice)
        if last:
            log.info("config and plugins reloaded", project=root and str(root))
            if last.plugins.holds_resources:
                self.retired.append(last.plugins)
        return _Scope(plugins, versions)


def _real_folder(cwd: str) -> Path:
    # Each folder above it is watched, so a made-up path could cost the square of its length.
    if len(cwd) <= 4096 and cwd.count("/") <= 256:
        with contextlib.suppress(ValueError):
            return Path(os.path.realpath(cwd))
    raise InvalidError(f"{cwd!r:.100} cannot be a folder's name.")


def refuse_regressions(active: list[str], plugins: PluginSet) -> None:
    """Raise if a plugin that works today would fail to load."""
    for plugin in plugins.plugins:
        if plugin.status == "failed" and plugin.name in active:
            raise HooksteadError(f"Plugin {plugin.name!r} no longer loads: {plugin.error}")
