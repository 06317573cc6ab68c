"""Deciding which plugins count for a project, and loading them in their fixed order."""

import contextlib
import functools
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve, field, frozen

from .._authoring.agents import Agent
from .._hooks.dispatch import Hook
from .._values.answers import Deny
from .._values.errors import HooksteadError, suggest
from .._values.files import read_bytes, write_atomically
from . import discovery, projects
from .config import Config, Policy, own_layers, system_config
from .discovery import Candidate
from .plugin import Plugin, activate
from .plugin_set import PluginSet
from .projects import Project
from .registry import Registry

_SET_UP_SECONDS = 15.0

Fingerprint = tuple[int, int, int] | None


@frozen(kw_only=True)
class Loader:
    """What a host was made with. It loads one `PluginSet` for each project."""

    home: Path
    log: Any
    agents: Sequence[Agent] = ()
    plugins: Mapping[str, object] = field(factory=dict)
    overrides: Mapping[str, Any] | None = None
    discover: bool = True
    has_system: bool = True
    """If false, the machine's own layer is left out, as for a plugin's tests."""
    remembers: bool = True
    """Whether to note in the home which plugins decide."""

    def sources(self, root: Path | None) -> list[str]:
        """Return the files and folders whose change could make `load` give another result."""
        paths = [system_config(), self.home / "config.toml", self.home / "trust"]
        for folder in (system_config().parent / "plugins", self.home / "plugins"):
            paths += [folder, *projects.plugin_files(folder)]
        if root:
            paths += [projects.trust_record(root, self.home), *projects.project_files(root)]
            paths += [root / name for name in (projects.PLUGINS, *projects.FOREIGN_FOLDERS)]
        return [str(path) for path in paths]

    def load(self, root: Path | None) -> PluginSet:
        layers = [
            layer
            for layer in own_layers(self.home, self.overrides)
            if self.has_system or layer.level != "system"
        ]
        project = Project.read(root) if root else None
        trusted = project if project and project.is_trusted(self.home) else None
        if trusted:
            layers.append(trusted.layer())
        config = Config(layers)

        registry = Registry()
        candidates = self._candidates(config, trusted)
        names = [*config.policies, *sorted(candidates.keys() - config.policies.keys())]
        plugins = [self._plugin(name, candidates, config, registry) for name in names]
        if project and not trusted:
            plugins += _untrusted(project, config)
        loaded = PluginSet(
            config,
            plugins,
            self.agents,
            registry,
            trusted.root if trusted and trusted.is_wholly_trusted(self.home) else None,
        )
        for plugin in plugins:
            self._keep_closed(plugin, config)
        return loaded

    def _candidates(self, config: Config, project: Project | None) -> dict[str, Candidate]:
        found = {
            candidate.name: candidate
            for candidate in discovery.installed()
            if self.discover or candidate.built_in or candidate.name in config.policies
        }
        system = (
            projects.plugin_files(system_config().parent / "plugins") if self.has_system else []
        )
        for path in system:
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

    def _plugin(
        self, name: str, candidates: Mapping[str, Candidate], config: Config, registry: Registry
    ) -> Plugin:
        policy, candidate = config.policies.get(name), candidates.get(name)
        plugin = Plugin(name=name, policy=policy or Policy())
        if candidate:
            plugin.origin, plugin.version = candidate.origin, candidate.version
            plugin.source = candidate.source
        if not plugin.policy.enabled or (candidate and candidate.opt_in and not policy):
            return evolve(plugin, status="inactive")
        if candidate is None:
            error = f"It is named in config, but is not installed. {suggest(name, candidates)}"
            return evolve(plugin, status="failed", error=error)

        def set_up() -> Plugin:
            # On a copy, since a set-up that is given up on may still finish later.
            copy = evolve(plugin, hooks={}, registered={})
            return activate(copy, candidate.load(), registry, config, self.home, self.log)

        try:
            return discovery.within(max(_SET_UP_SECONDS, plugin.policy.timeout or 0), set_up)
        except HooksteadError as error:
            return evolve(plugin, status="failed", error=str(error))

    def _keep_closed(self, plugin: Plugin, config: Config) -> None:
        """Let a broken guard deny tool calls. A working one is noted, in case it breaks."""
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
