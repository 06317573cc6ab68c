"""Deciding which plugins count for a folder, and loading them in their fixed order."""

import contextlib
import functools
import logging
import math
import os
import sys
import time
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from .._authoring.agents import Agent
from .._authoring.clients import ClientAdapter
from .._values.errors import HooksteadError, InvalidError, suggest
from .._values.ids import digest
from .._values.logger import Logger
from . import deciding, discovery, projects, set_aside
from .activation import Activation
from .config import Config, own_layers, system_config
from .deciding import Note, Notes
from .discovery import Candidate
from .plugin import Plugin
from .plugin_set import PluginSet
from .registry import Registry
from .resources import Resources
from .saving import read_saved, wait_for_return
from .set_aside import Code
from .surroundings import Roots, Surroundings
from .tables import Policy
from .trust import roots_above
from .worktrees import link_files

_SET_UP_SECONDS = 15.0


@frozen(kw_only=True)
class Loader:
    """What a host was made with. It loads one `PluginSet` for each project."""

    home: Path
    agents: Sequence[Agent] = ()
    plugins: Mapping[str, object] = field(factory=dict)
    overrides: Mapping[str, Any] | None = None
    discover: bool = True
    levels: Container[str] = ("system", "user")
    """The config files that count, besides a project's."""
    is_isolated: bool = False
    resource: object = None
    """What the hooks and tools of `agents` are given as `resource`."""
    remembers: bool = True
    """Whether to note in the home which plugins decide, and which files are in force."""
    clients: Sequence[ClientAdapter] = ()
    """Adapters besides those that plugins register."""
    for_daemon: bool = False
    """A daemon doubts a file that has just been emptied, and misses other environments' plugins."""
    on_import: Callable[[Code], None] | None = None
    """Is called, on any thread, before a plugin's code first runs for a set."""
    logger: logging.Logger | None = None
    """Gets the log, in place of the standard library's `hookstead` logger."""

    def isolated(self) -> "Loader":
        """Return a loader that takes nothing of the user's. What the system requires stays."""
        return evolve(self, is_isolated=True, levels=("system",), discover=False)

    def roots(self, folder: Path) -> Roots:
        """Return the projects around a folder."""
        return () if self.is_isolated else tuple(roots_above(folder, self.home))

    def own_files(self) -> list[str]:
        """Return the system's and the user's config and plugin files."""
        paths = [system_config(), self.home / "config.toml"]
        for folder in (system_config().parent / "plugins", self.home / "plugins"):
            paths += projects.plugin_files(folder)
        return [*map(str, paths)]

    def sources(self, roots: Roots, clients: Mapping[str, ClientAdapter]) -> list[str]:
        """Return the files and folders whose change could make `load` give another result."""
        paths = [*map(Path, self.own_files()), system_config().parent / "plugins"]
        paths += [self.home / name for name in ("plugins", "trust", set_aside.FOLDER)]
        hook_paths = projects.hook_paths(clients)
        for root in roots:
            paths += [*projects.project_files(root, hook_paths), *map(Path, link_files(root))]
            paths += [root / name for name in (projects.CONFIG, projects.PLUGINS, *hook_paths)]
        return [str(path) for path in dict.fromkeys(paths)]

    def load(
        self,
        roots: Roots,
        clients: Mapping[str, ClientAdapter],
        log: Logger,
        resources: Resources,
        only: str | None = None,
    ) -> PluginSet:
        """Load the plugins for some nested projects. With `only`, just that one hook is run."""
        notes = Notes(self.home, remembers=self.remembers and "user" in self.levels)
        if self.is_isolated:
            notes.all.clear()
        for note in notes.all.values():
            for place in note.places:
                wait_for_return(place)
        layers = own_layers(self.home, self.overrides, self.levels)
        around = Surroundings.read(roots, self.home, clients, remembers=self.remembers)
        config = Config([*layers, *around.layers()], {} if self.is_isolated else os.environ)

        registry, candidates = Registry(), self._candidates(config, around)
        names = [*config.policies, *sorted(candidates.keys() - config.policies.keys())]
        plugins = {name: self._describe(name, candidates, config) for name in names}
        activation = Activation(
            registry=registry,
            config=config,
            home=self.home,
            log=log,
            clients=clients,
            resources=resources,
        )

        def configure(plugin: Plugin) -> None:
            activation.configure(plugin, candidates[plugin.name].load())

        def collect_one(plugin: Plugin) -> None:
            candidate = candidates[plugin.name]
            if only and (candidate.is_package or only.encode() in candidate.source()):
                activation.collect_one(plugin, candidate.load(), only)

        stages = [collect_one] if only else [configure, activation.register, activation.collect_all]
        for stage in stages:
            plugins = {
                name: _run_stage(stage, plugin, registry) for name, plugin in plugins.items()
            }
        around.drop_clients(plugins.values(), config)
        specs = [name for plugin in plugins.values() for name in plugin.deciding_specs]
        for plugin in plugins.values():
            plugin.implements = _implemented(plugin, specs, notes.all.get(plugin.name))
        gone, valid_until = ({}, math.inf) if only else self._find_gone(plugins, config, notes)

        loaded = PluginSet(
            config,
            [*plugins.values(), *around.inactive],
            self.agents,
            self.resource,
            registry,
            around,
            None if only == "register_clients" else clients,
        )
        for plugin in () if only else plugins.values():
            if plugin.status == "failed":
                _add_failing_hooks(plugin, config, notes.all.get(plugin.name), specs)
            elif plugin.status == "active" and plugin.name not in (*self.plugins, *gone):
                _note(plugin, _where_active(candidates[plugin.name], config, around), notes)
        loaded.finish(gone, valid_until)
        return loaded

    def _candidates(self, config: Config, around: Surroundings) -> dict[str, Candidate]:
        def from_folder(folder: Path) -> list[Candidate]:
            return [_from_file(path, around.roots) for path in projects.plugin_files(folder)]

        found = {
            candidate.name: candidate
            for candidate in discovery.installed()
            if self.discover or candidate.built_in or candidate.name in config.policies
        }
        if "system" in self.levels:
            found |= {each.name: each for each in from_folder(system_config().parent / "plugins")}

        nearer = [] if self.is_isolated else from_folder(self.home / "plugins")
        nearer += [
            evolve(
                discovery.from_file(path, functools.partial(bytes, content), around.roots),
                name=name,
            )
            for name, (path, content) in around.plugin_files().items()
        ]
        nearer += [discovery.from_object(name, given) for name, given in self.plugins.items()]
        for candidate in nearer:
            if config.is_required(candidate.name):
                config.notices.append(
                    f"{candidate.origin} is ignored: it would shadow the required plugin "
                    f"{candidate.name!r}."
                )
            else:
                found[candidate.name] = candidate
        return found

    def _describe(self, name: str, candidates: Mapping[str, Candidate], config: Config) -> Plugin:
        """Return a plugin as it stands before its import."""
        policy, candidate = config.policies.get(name), candidates.get(name)
        plugin = Plugin(name=name, policy=policy or Policy())
        if candidate:
            plugin.origin, plugin.version = candidate.origin, candidate.version
            plugin.source, plugin.is_package = candidate.source, candidate.is_package
        if not plugin.policy.enabled or (candidate and candidate.opt_in and not policy):
            plugin.status = "inactive"
        elif candidate is None:
            advice = suggest(name, candidates)
            if not advice.startswith("Did you mean"):
                advice = "Install it with `hookstead plugins add`."
            plugin.fail(f"It is named in config, but is not installed. {advice}")
        elif name not in self.plugins and not self.is_isolated:
            self._check_code(plugin, candidate, digest(config.tables(name)))
        return plugin

    def _check_code(self, plugin: Plugin, candidate: Candidate, table: str) -> None:
        """Fail a plugin that is set aside as it stands, and announce the code of any other."""
        content = b""
        if not candidate.is_package:
            with contextlib.suppress(InvalidError):
                content = candidate.source()
        plugin.revision = digest(content, table)
        if not (self.on_import or set_aside.has_any(self.home, plugin.name)):
            return

        places = candidate.places()
        version = set_aside.package_version(places) if candidate.is_package else digest(content)
        plugin.code = Code(name=plugin.name, places=places, version=version, tables=(table,))
        record = set_aside.find(self.home, plugin.code)
        if record and record.is_enforced and table in record.code.tables:
            plugin.set_aside(record.cause)
        elif self.on_import:
            self.on_import(plugin.code)

    def _find_gone(
        self, plugins: dict[str, Plugin], config: Config, notes: Notes
    ) -> tuple[dict[str, str], float]:
        """Return a notice for each noted plugin that is gone, and when to look again.

        One whose package or file may be in the middle of a change is failed until then.
        """
        if "user" not in self.levels:
            return {}, math.inf
        gone, valid_until = dict[str, str](), math.inf
        for name, note in notes.all.items():
            plugin = plugins.get(name) or Plugin(name=name, status="inactive")
            if note.places and config.is_disabled_everywhere(name):
                notes.forget(name)
            if not (note.is_expected and plugin.policy.enabled) or plugin.status == "failed":
                continue
            is_missing = plugin.status == "inactive" or not (
                plugin.hooks or plugin.registered or plugin.implements
            )
            # A project may still switch it on, but without the user's own rules.
            is_missing |= note.is_from_config and not config.files_naming(name)
            emptied = self.for_daemon and note.emptied
            if not (is_missing or emptied) or (note.environments and not self.discover):
                continue

            if note.is_of_another_environment:
                if self.for_daemon:
                    gone[name] = note.gone_notice
                continue
            until = notes.change_ends(note) if emptied or note.environments else 0
            if time.time() < until:
                plugins[name], valid_until = plugin, min(valid_until, until)
                plugin.fail(note.changing_notice)
            elif is_missing:
                gone[name] = note.gone_notice
        return gone, valid_until


def _from_file(path: Path, roots: Roots) -> Candidate:
    read = functools.cache(functools.partial(read_saved, path))
    with contextlib.suppress(InvalidError):  # A half-written file ends the whole load here.
        read()
    return discovery.from_file(path, read, roots)


def _run_stage(stage: Callable[[Plugin], None], plugin: Plugin, registry: Registry) -> Plugin:
    """Return a plugin as one stage of its set-up leaves it: further on, or failed."""
    if plugin.status != "active":
        return plugin
    # On a copy, since a stage that is given up on may still finish later.
    copy = evolve(plugin, hooks=dict(plugin.hooks), registered=dict(plugin.registered))
    try:
        discovery.with_timeout(
            max(_SET_UP_SECONDS, plugin.policy.timeout or 0), lambda: stage(copy)
        )
    except HooksteadError as error:
        if registry.has_plugin(plugin.name):
            registry.unregister(name=plugin.name)
        plugin.fail(str(error))
        return plugin
    return copy


def _implemented(plugin: Plugin, specs: Sequence[str], note: Note | None) -> tuple[str, ...]:
    """Return which of some specs a plugin implements. A noted one counts with its owner off too."""
    names = {*specs, *(note.duties if note else ())} if plugin.status == "active" else ()
    return tuple(name for name in sorted(names) if name in plugin.functions)


def _where_active(candidate: Candidate, config: Config, around: Surroundings) -> Note:
    """Return where a plugin is made active for every folder, if it is."""
    if candidate.opt_in:
        return Note(places=tuple(config.files_naming(candidate.name)))
    if candidate.built_in or around.owns(candidate.origin):
        return Note()
    if candidate.is_package:
        return Note(places=(candidate.site,), environments=(sys.prefix,))
    return Note(places=(candidate.origin,))


def _note(plugin: Plugin, where: Note, notes: Notes) -> None:
    """Note a working plugin that decides, in case it fails or goes."""
    earlier = notes.all.get(plugin.name)
    if earlier and earlier.places and not where.places:
        return  # A project's plugin of the same name does not replace the user's.
    if earlier and where.environments and earlier.environments:
        where = earlier.also_in(where.places[0])
    if plugin.duties:
        notes.keep(evolve(where, name=plugin.name, duties=plugin.duties))
    else:
        notes.forget(plugin.name)


def _add_failing_hooks(
    plugin: Plugin, config: Config, note: Note | None, specs: Sequence[str]
) -> None:
    """Give a failed plugin hooks that fail in place of its own."""
    known = {*plugin.lost_duties, *(note.duties if note else ())}
    if plugin.is_set_aside:
        deciding.fail_set_aside(plugin, known or discovery.likely_duties(plugin.source, specs))
    elif plugin.policy.on_error == "closed":
        duties = known | discovery.likely_duties(plugin.source, specs)
        if duties or note or plugin.name in config.policies:
            deciding.fail_closed(plugin, duties)
