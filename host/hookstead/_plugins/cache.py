"""Which plugins govern which folder, kept current as files change."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from pathlib import Path

from attrs import define

from .._authoring.clients import ClientAdapter
from .._hooks.workers import Workers
from .._values.bounded import BoundedDict
from .._values.errors import HooksteadError, InvalidError
from . import projects
from .loading import Fingerprint, Loader, fingerprint
from .logs import make_logger
from .plugin_set import PluginSet
from .resources import Resource, Resources

_UNLOAD_SECONDS = 10.0

_Versions = list[tuple[str, Fingerprint]]


@define
class _Loaded:
    plugins: PluginSet
    versions: _Versions
    problem: str | None = None
    """Why the files as they stand were not taken."""


@define
class _Folder:
    root: Path | None
    watched: list[str]
    fingerprints: list[Fingerprint]


class PluginCache:
    """One host's plugin sets, by project.

    If it `follows_changes`, a few `stat` calls at each use find every change, so there is no
    watcher to race or to poll.
    """

    def __init__(self, loader: Loader, *, follows_changes: bool = False) -> None:
        self.home, self.follows_changes = loader.home, follows_changes
        self.log = make_logger(self._mask, self.home)
        self.resources = Resources(self.log)
        self._loader, self._workers = loader, Workers()
        self._sets: dict[Path | None, _Loaded] = {}
        self._folders: BoundedDict[str | None, _Folder] = BoundedDict(500)
        self._adapters: _Loaded | None = None
        self._retired: list[PluginSet] = []
        self._loading = asyncio.Lock()
        self._retiring: set[asyncio.Task[None]] = set()

    def __iter__(self) -> Iterator[PluginSet]:
        return iter([*(loaded.plugins for loaded in self._sets.values()), *self._retired])

    @property
    def problems(self) -> list[str]:
        return list(dict.fromkeys(each.problem for each in self._sets.values() if each.problem))

    def _mask(self, text: str) -> str:
        for plugins in self:
            text = plugins.mask(text)
        return text

    async def get(self, cwd: str | None) -> PluginSet:
        """Return the set for a folder. `None` is outside any project."""
        folder = self._folders.get(cwd)
        if folder is None or (
            self.follows_changes and [*map(fingerprint, folder.watched)] != folder.fingerprints
        ):
            async with self._loading:
                folder = self._folders[cwd] = await self._resolve(cwd)
        return self._sets[folder.root].plugins

    async def clients(self) -> Mapping[str, ClientAdapter]:
        """Return the client adapters, with no other hook of their plugins run."""
        versions, last = self._versions(None, {}), self._adapters
        if last is None or (self.follows_changes and last.versions != versions):
            load = functools.partial(self._load, None, {}, "register_clients")
            last = self._adapters = await self._reloaded(last, versions, load)
        return {**last.plugins.clients, **{each.name: each for each in self._loader.clients}}

    async def load_once(self, cwd: str, only: str | None = None) -> PluginSet:
        """Return a folder's set for a command to inspect. Its notices are left to the caller.

        With `only`, just that one registration hook is run.
        """
        clients = await self.clients()
        root = projects.find_root(_real_folder(cwd), self.home, projects.hook_paths(clients))
        self._retired.append(plugins := await self._load(root, clients, only))
        return plugins

    async def _resolve(self, cwd: str | None) -> _Folder:
        place, clients = _real_folder(cwd) if cwd else None, await self.clients()
        hook_paths = projects.hook_paths(clients)
        # Each fingerprint is taken before its file is read, so that no change falls in between.
        watched = projects.watched_dirs(place, hook_paths) if place else []
        versions = [(path, fingerprint(path)) for path in watched]
        root = projects.find_root(place, self.home, hook_paths) if place else None
        versions += await self._refresh(root, clients)
        return _Folder(root, [path for path, _ in versions], [value for _, value in versions])

    async def _refresh(self, root: Path | None, clients: Mapping[str, ClientAdapter]) -> _Versions:
        versions, last = self._versions(root, clients), self._sets.get(root)
        if last and not (self.follows_changes and last.versions != versions):
            return versions
        load = functools.partial(self._load, root, clients)
        loaded = self._sets[root] = await self._reloaded(last, versions, load)
        if loaded.problem:
            self.log.error(loaded.problem)
        else:
            for notice in loaded.plugins.notices:
                self.log.warning(notice)
        if last and not loaded.problem:
            self.log.info("config and plugins reloaded", project=root and str(root))
            if last.plugins.needs_closing:
                self._retired.append(last.plugins)
        if last and self.resources.unused(loaded.plugins.resources):
            self._retiring.add(task := asyncio.create_task(self._leave_replaced(last.plugins)))
            task.add_done_callback(self._retiring.discard)
        return versions

    def _versions(self, root: Path | None, clients: Mapping[str, ClientAdapter]) -> _Versions:
        return [(path, fingerprint(path)) for path in self._loader.sources(root, clients)]

    async def _load(
        self, root: Path | None, clients: Mapping[str, ClientAdapter], only: str | None = None
    ) -> PluginSet:
        return await self._workers.submit(
            lambda: self._loader.load(root, clients, self.log, self.resources, only)
        )

    async def _reloaded(
        self, last: _Loaded | None, versions: _Versions, load: Callable[[], Awaitable[PluginSet]]
    ) -> _Loaded:
        try:
            plugins = await load()
            if last:
                refuse_regressions(last.plugins.active, plugins)
        except HooksteadError as error:
            if last is None:
                raise
            problem = f"{error} The last good config and plugins stay in force."
            return _Loaded(last.plugins, versions, problem)
        return _Loaded(plugins, versions)

    async def _leave_replaced(self, old: PluginSet) -> None:
        """Leave the resources that no set has any more, once the calls in flight have ended."""
        async with self._loading:
            # A project that is not in use would otherwise keep an old resource open for ever.
            for root, loaded in list(self._sets.items()):
                if {*loaded.plugins.resources} & {*old.resources}:
                    await self._refresh(root, await self.clients())
            unused = self.resources.unused(self._current_resources())
        await self.resources.wait_for_users()
        async with self._loading:
            used = self._current_resources()  # A later edit may have brought one back.
            left = self.resources.leave([each for each in unused if each not in used])
        await left

    def _current_resources(self) -> list[Resource]:
        return [each for loaded in self._sets.values() for each in loaded.plugins.resources]

    async def aclose(self) -> None:
        for task in self._retiring:
            task.cancel()
        await asyncio.gather(*self._retiring, return_exceptions=True)
        for plugins in self:
            endings: list[Callable[[], Awaitable[object]]] = [
                *(model.aclose for model in plugins.models.values()),
                *(functools.partial(self._workers.submit, unload) for unload in plugins.unloads),
            ]
            for end in endings:
                try:
                    await asyncio.wait_for(end(), _UNLOAD_SECONDS)
                except Exception as error:
                    self.log.warning("a plugin did not close cleanly", exc_info=error)
        await self.resources.leave(self.resources.unused(()))
        self._workers.close()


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
