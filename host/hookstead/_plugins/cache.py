"""Which plugins govern which folder, kept current as files change."""

import asyncio
import contextlib
import math
import os
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from attrs import define, evolve

from .._authoring.clients import ClientAdapter
from .._hooks.workers import Workers
from .._values.bounded import BoundedDict
from .._values.errors import HooksteadError, InvalidError
from . import deciding, projects, set_aside
from .loading import Loader
from .logs import make_logger
from .plugin_set import PluginSet
from .resources import Resource, Resources
from .saving import Fingerprint, StillSavingError, fingerprint
from .surroundings import Roots
from .trust import Trust
from .unloading import Unloader, free_memory
from .worktrees import link_files

_Versions = list[tuple[str, Fingerprint]]
_Clients = Mapping[str, ClientAdapter]

_MAX_LOADS = 4
_SETTLE_SECONDS = 0.05
"""A change counts once no file has changed for this long. A branch switch writes several."""


@define
class _Loaded:
    plugins: PluginSet
    versions: _Versions
    valid_until: float
    """When to load again even if no file has changed. It is 0 after a file was half saved."""
    own_files: _Versions
    """The system's and the user's, as they were when `plugins` was loaded."""
    logged: Sequence[str] = ()

    def is_current(self) -> bool:
        is_unchanged = all(fingerprint(path) == value for path, value in self.versions)
        return is_unchanged and time.time() < self.valid_until


@define
class _Folder:
    roots: Roots
    watched: list[str]
    fingerprints: list[Fingerprint]
    valid_until: float


class PluginCache:
    """One host's plugin sets, by project.

    If it `follows_changes`, a few `stat` calls at each use find every change, so there is no
    watcher to race or to poll.
    """

    def __init__(self, loader: Loader, *, follows_changes: bool = False) -> None:
        self.home, self.follows_changes = loader.home, follows_changes
        self.is_isolated = loader.is_isolated
        self.log = make_logger(self.mask, loader.logger)
        self.resources = Resources(self.log)
        self.on_replaced: Callable[[], None] = lambda: None
        """Is called when whoever still has a replaced set should take the `current` one."""
        self.set_aside_files: dict[str, Fingerprint] = {}
        """Those of the packages that are set aside. A change to one needs a new process."""
        self._loader, self._workers = loader, Workers()
        self._unloader = Unloader(self._workers, self.log)
        self._sets: dict[Roots, _Loaded] = {}
        self._folders: BoundedDict[str | None, _Folder] = BoundedDict(500)
        self._adapters: _Loaded | None = None
        self._own_files: _Versions = []
        """As they were at the last load that was taken."""
        self._inspected: list[PluginSet] = []
        # A lock for each set, so that one project's slow load holds up no other.
        self._locks: defaultdict[Roots | None, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._retiring: set[asyncio.Task[None]] = set()

    def __iter__(self) -> Iterator[PluginSet]:
        return iter([*(loaded.plugins for loaded in list(self._sets.values())), *self._inspected])

    @property
    def is_loading(self) -> bool:
        return any(lock.locked() for lock in self._locks.values())

    def mask(self, text: str) -> str:
        """Apply the masks of every project."""
        for plugins in self:
            text = plugins.mask(text)
        return text

    async def get(self, cwd: str | None) -> PluginSet:
        """Return the set for a folder. `None` is outside any project."""
        folder = self._folders.get(cwd)
        if folder is None or (
            self.follows_changes
            and (
                [*map(fingerprint, folder.watched)] != folder.fingerprints
                or time.time() > folder.valid_until
            )
        ):
            folder = self._folders[cwd] = await self._resolve(cwd)
        return self._sets[folder.roots].plugins

    def current(self, plugins: PluginSet) -> PluginSet:
        """Return the set that has replaced this one, or else this one."""
        return self._sets[plugins.roots].plugins

    async def with_problems(self) -> list[PluginSet]:
        """Return the sets that have a problem, after another look at their files."""
        for roots, loaded in list(self._sets.items()):
            is_due = not roots or loaded.plugins.problems or loaded.plugins.reported
            if is_due and not self._locks[roots].locked():
                await self._refresh_idle(roots)
        existing = (each for each in self if all(map(os.path.isdir, each.roots)))
        return [each for each in existing if each.problems or each.reported]

    async def clients(self) -> _Clients:
        """Return the client adapters, with no other hook of their plugins run."""
        async with self._locks[None]:
            last = self._adapters
            if last is None or (self.follows_changes and not last.is_current()):
                last = self._adapters = await self._reloaded(last, (), {}, "register_clients")
        return {**last.plugins.clients, **{each.name: each for each in self._loader.clients}}

    async def load_once(self, cwd: str, only: str | None = None) -> PluginSet:
        """Return a folder's set for a command to inspect. Its notices are left to the caller.

        With `only`, just that one registration hook is run.
        """
        roots = self._loader.roots(_real_folder(cwd))
        self._inspected.append(plugins := await self._load(roots, await self.clients(), only))
        return plugins

    def set_aside(self, code: set_aside.Code, cause: str) -> None:
        """Fail a plugin's hooks from now on, in the calls that are under way too."""
        for plugins in self:
            plugins.set_aside(code, cause)
            self._watch_set_aside(plugins)
        set_aside.keep(self.home, set_aside.Record(code, cause))

    def _watch_set_aside(self, plugins: PluginSet) -> None:
        for plugin in plugins.plugins:
            if plugin.is_set_aside and plugin.is_package and plugin.code:
                for file in set_aside.package_files(plugin.code.places):
                    self.set_aside_files.setdefault(file, fingerprint(file))

    async def _resolve(self, cwd: str | None) -> _Folder:
        place, clients = _real_folder(cwd) if cwd else None, await self.clients()
        # Each fingerprint is taken before its file is read, so that no change falls in between.
        watched = projects.watched_dirs(place, projects.hook_paths(clients)) if place else []
        watched += link_files(place) if place else []
        versions = _fingerprints([*watched, str(self.home / "trust")])
        roots = self._loader.roots(place) if place else ()
        loaded = await self._refresh(roots, clients)
        paths, values = zip(*dict.fromkeys([*versions, *loaded.versions]), strict=True)
        return _Folder(roots, [*paths], [*values], loaded.valid_until)

    async def _refresh_idle(self, roots: Roots) -> None:
        with contextlib.suppress(HooksteadError):  # That project's next call gets the error.
            await self._refresh(roots, await self.clients())

    async def _refresh(self, roots: Roots, clients: _Clients) -> _Loaded:
        async with self._locks[roots]:
            last = self._sets.get(roots)
            if last and (not self.follows_changes or last.is_current()):
                return last
            loaded = self._sets[roots] = await self._reloaded(last, roots, clients)

        self._watch_set_aside(loaded.plugins)
        for notice in loaded.plugins.notices:
            if notice not in (last.logged if last else ()):
                (self.log.error if notice == loaded.plugins.refusal else self.log.warning)(notice)
        loaded.logged = loaded.plugins.notices
        if last and last.plugins is not loaded.plugins:
            self.log.info("config and plugins reloaded", project=str(roots[0]) if roots else None)
            self._retire(last.plugins)
        return loaded

    async def _reloaded(
        self, last: _Loaded | None, roots: Roots, clients: _Clients, only: str | None = None
    ) -> _Loaded:
        """Load a set. If its files as they stand would shrink the policy, keep the last one."""
        if last and last.valid_until:
            versions = await self._settled_versions(roots, clients)
        else:
            versions = self._versions(roots, clients)
        last = last if last and self._may_stay(last) else None
        try:
            plugins, own_files = await self._load_unchanged(roots, clients, only)
        except HooksteadError as error:
            if last is None:
                raise
            last.plugins.refuse(str(error))
            is_transient = isinstance(error, StillSavingError)
            return evolve(last, versions=versions, valid_until=0 if is_transient else math.inf)

        if plugins.gone or plugins.valid_until < math.inf:  # `plugins forget` changes a note.
            notes = (
                deciding.note_path(self.home, name) for name in (*plugins.gone, *plugins.failed)
            )
            versions += _fingerprints(map(str, notes))
        if last and (regression := find_regression(last.plugins.active, plugins)):
            last.plugins.refuse(regression)
            self._retire(plugins)
            return evolve(last, versions=versions, valid_until=plugins.valid_until)
        # A project with no last good set takes even broken files. Those outdate no other set.
        if not only and not (roots and plugins.failed):
            self._own_files = own_files
        return _Loaded(plugins, versions, plugins.valid_until, own_files)

    async def _load_unchanged(
        self, roots: Roots, clients: _Clients, only: str | None
    ) -> tuple[PluginSet, _Versions]:
        """Load again if a file has changed meanwhile. It may have been read while it was away."""
        for _ in range(_MAX_LOADS):
            before = _fingerprints(self._loader.own_files())
            plugins = await self._load(roots, clients, only)
            if _fingerprints(self._loader.own_files()) == before:
                return plugins, before
            self._retire(plugins)
        raise StillSavingError("Config or plugin files keep changing. Let that finish.")

    def _may_stay(self, last: _Loaded) -> bool:
        """An idle project's set may lack rules that the others have had, or be trusted no more."""
        is_trusted = all(Trust(Path(root), self.home).exists for root in last.plugins.projects)
        return not last.plugins.roots or (is_trusted and last.own_files == self._own_files)

    def _versions(self, roots: Roots, clients: _Clients) -> _Versions:
        return _fingerprints(self._loader.sources(roots, clients))

    async def _settled_versions(self, roots: Roots, clients: _Clients) -> _Versions:
        """Wait, for a second at most, until the files have stopped changing."""
        versions = self._versions(roots, clients)
        for _ in range(20):
            await asyncio.sleep(_SETTLE_SECONDS)
            versions, earlier = self._versions(roots, clients), versions
            if versions == earlier:
                break
        return versions

    async def _load(self, roots: Roots, clients: _Clients, only: str | None) -> PluginSet:
        return await self._workers.submit(
            lambda: self._loader.load(roots, clients, self.log, self.resources, only)
        )

    def _retire(self, old: PluginSet) -> None:
        task = asyncio.create_task(self._end_replaced(old, self._unloader.prepare(old)))
        self._retiring.add(task)
        task.add_done_callback(self._retired)

    async def _end_replaced(self, old: PluginSet, unload: Callable[[], Awaitable[None]]) -> None:
        """End what a replaced set had started, once the calls in flight have ended."""
        # A project that is not in use would otherwise keep an old resource open for ever.
        for roots, loaded in list(self._sets.items()):
            if {*loaded.plugins.resources} & {*old.resources}:
                await self._refresh_idle(roots)
        unused = self.resources.unused(self._current_resources())
        await self.resources.wait_for_users(lambda plugins: plugins is old)
        self.on_replaced()
        await unload()
        if unused:
            await self.resources.wait_for_users(
                lambda plugins: bool({*plugins.resources} & {*unused})
            )
        while unused and self.is_loading:  # A later edit may be bringing one back.
            await asyncio.sleep(_SETTLE_SECONDS)
        used = self._current_resources()
        await self.resources.leave([each for each in unused if each not in used])

    def _retired(self, task: asyncio.Task[None]) -> None:
        self._retiring.discard(task)
        if not task.cancelled():
            free_memory()

    def _current_resources(self) -> list[Resource]:
        return [each for loaded in self._sets.values() for each in loaded.plugins.resources]

    async def aclose(self) -> None:
        for task in self._retiring:
            task.cancel()
        await asyncio.gather(*self._retiring, return_exceptions=True)
        for plugins in self:
            self._unloader.prepare(plugins)
        await self._unloader.aclose()
        await self.resources.leave(self.resources.unused(()))
        self._workers.close()


def _fingerprints(paths: Iterable[str]) -> _Versions:
    return [(path, fingerprint(path)) for path in paths]


def _real_folder(cwd: str) -> Path:
    # Each folder above it is watched, so a made-up path could cost the square of its length.
    if len(cwd) <= 4096 and cwd.count("/") <= 256:
        with contextlib.suppress(ValueError):
            return Path(os.path.realpath(cwd))
    raise InvalidError(f"{cwd!r:.100} cannot be a folder's name.")


def find_regression(active: list[str], plugins: PluginSet) -> str | None:
    """Say why, if a plugin that works today would fail to load."""
    for plugin in plugins.plugins:
        if plugin.status == "failed" and plugin.name in active and not plugin.is_set_aside:
            return f"Plugin {plugin.name!r} no longer loads: {plugin.error}"
    return None
