"""Deciding which plugins count for a project, and loading them in their fixed order."""

import contextlib
import functools
import os
from collections.abc import Callable, Container, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from .._authoring.agents import Agent
from .._authoring.clients import ClientAdapter
from .._hooks.hook import Hook
from .._values.answers import Deny
from .._values.errors import HooksteadError, suggest
from .._values.logger import Logger
from ..files import read_bytes, write_atomically
from . import discovery, projects
from .activation import Activation
from .config import Config, Policy, own_layers, system_config
from .discovery import Candidate
from .plugin import Plugin
from .plugin_set import PluginSet
from .projects import Project
from .registry import Registry
from .resources import Resources

_SET_UP_SECONDS = 15.0

Fingerprint = tuple[int, int, int] | None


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
    remembers: bool = True
    """Whether to note in the home which plugins decide."""
    clients: Sequence[ClientAdapter] = ()
    """Adapters besides those that plugins register."""
    skipped_points: Container[str] = ()
    """The points whose hooks are never to be called."""

    def sources(self, root: Path | None, clients: Mapping[str, ClientAdapter]) -> list[str]:
        """Return the files and folders whose change could make `load` give another result."""
        paths = [system_config(), self.home / "config.toml", self.home / "trust"]
        for folder in (system_config().parent / "plugins", self.home / "plugins"):
            paths += [folder, *projects.plugin_files(folder)]
        if root:
            hook_paths = projects.hook_paths(clients)
            paths += [projects.trust_record(root, self.home)]
            paths += projects.project_files(root, hook_paths)
            paths += [root / name for name in (projects.PLUGINS, *hook_paths)]
        return [str(path) for path in dict.fromkeys(paths)]

    def load(
        self,
        root: Path | None,
        clients: Mapping[str, ClientAdapter],
        log: Logger,
        resources: Resources,
        only: str | None = None,
    ) -> PluginSet:
        """Load a project's plugins. With `only`, just that one registration hook is run."""
        layers = own_layers(self.home, self.overrides, self.levels)
        project = Project.read(root, projects.hook_paths(clients)) if root else None
        trusted = project if project and project.is_trusted(self.home) else None
        config = Config([*layers, trusted.layer()] if trusted else layers)

        registry, candidates = Registry(), self._candidates(config, trusted)
        names = [*config.policies, *sorted(candidates.keys() - config.policies.keys())]
        plugins = [_described(name, candidates, config) for name in names]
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
            plugins = [_after(stage, plugin, registry) for plugin in plugins]
        if project and not trusted:
            plugins += _untrusted(project, config)
        for plugin in plugins:
            if trusted and Path(plugin.origin) in trusted.plugins:
                _drop_clients(plugin, config)

        loaded = PluginSet(
            config,
            plugins,
            self.agents,
            registry,
            trusted.root if trusted and trusted.is_wholly_trusted(self.home) else None,
            None if only == "register_clients" else clients,
            self.skipped_points,
        )
        for plugin in () if only else plugins:
            self._keep_closed(plugin, config)
        return loaded

    def _candidates(self, config: Config, project: Project | None) -> dict[str, Candidate]:
        found = {
            candidate.name: candidate
            for candidate in discovery.installed()
            if self.discover or candidate.built_in or candidate.name in config.policies
        }
        system = system_config().parent / "plugins"
        for path in projects.plugin_files(system) if "system" in self.levels else ():
            found[path.stem] = discovery.from_file(path, functools.partial(read_bytes, path))

        nearer = [
            discovery.from_file(path, functools.partial(read_bytes, path))
            for path in projects.plugin_files(self.home / "plugins")
        ]
        if project:
            nearer += [
                discovery.from_file(path, functools.partial(project.files.__getitem__, path))
                for path in project.plugins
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

    def _keep_closed(self, plugin: Plugin, config: Config) -> None:
        """Make a failed deciding plugin deny every call. Note a working one, in case it fails."""
        note = self.home / "deciding" / plugin.name.replace("/", "_")
        if plugin.status == "active":
            if (
                self.remembers
                and plugin.name not in self.plugins
                and plugin.decides != note.exists()
            ):
                with contextlib.suppress(HooksteadError, OSError):
                    write_atomically(note, "") if plugin.decides else note.unlink()
            return
        if plugin.status != "failed" or plugin.policy.on_error == "open":
            return
        is_known = plugin.name in config.policies or plugin.was_deciding
        if is_known or note.exists() or discovery.looks_deciding(plugin.source):
            advice = f"Fix it, or run `hookstead plugins disable {plugin.name}`."
            if plugin.policy.required:
                advice = f"{system_config()} requires it, so ask an administrator to fix it."
            denial = Deny(
                f"Plugin {plugin.name!r} could not load, so tool calls are denied.\n"
                f"{plugin.error}\n{advice}"
            )

            async def deny() -> Deny:
                return denial

            shadow = plugin.policy.mode == "shadow"
            plugin.hooks = {
                "tool.execute.before": [Hook(plugin=plugin.name, function=deny, shadow=shadow)]
            }


def _described(name: str, candidates: Mapping[str, Candidate], config: Config) -> Plugin:
    """Return a plugin as it stands before its import."""
    policy, candidate = config.policies.get(name), candidates.get(name)
    plugin = Plugin(name=name, policy=policy or Policy())
    if candidate:
        plugin.origin, plugin.version = candidate.origin, candidate.version
        plugin.source = candidate.source
    if not plugin.policy.enabled or (candidate and candidate.opt_in and not policy):
        plugin.status = "inactive"
    elif candidate is None:
        plugin.status = "failed"
        plugin.error = f"It is named in config, but is not installed. {suggest(name, candidates)}"
    return plugin


def _after(stage: Callable[[Plugin], None], plugin: Plugin, registry: Registry) -> Plugin:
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


def _drop_clients(plugin: Plugin, config: Config) -> None:
    if plugin.registered.pop("register_clients", None):
        config.notices.append(
            f"The clients of {plugin.origin} are ignored: a project cannot add one. "
            "Install the plugin, or move it to your own plugins folder."
        )


def _untrusted(project: Project, config: Config) -> list[Plugin]:
    advice = "is not trusted as it stands. Read its files, then run `hookstead trust`."
    if project.plugins or project.root / projects.CONFIG in project.files:
        config.notices.append(f"The project {project.root} {advice}")
    return [
        Plugin(name=path.stem, origin=str(path), status="inactive", error=f"Its project {advice}")
        for path in project.plugins
    ]


def fingerprint(path: str) -> Fingerprint:
    try:
        status = os.stat(path)  # noqa: PTH116 (this runs many times for each hook call)
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino
