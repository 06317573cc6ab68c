"""The plugins that govern one project, and all that they have registered."""

import math
import types
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from attrs import evolve

from .._authoring.agents import Agent, AgentTool
from .._authoring.capabilities import Capability
from .._authoring.cli_commands import CliCommand
from .._authoring.clients import ClientAdapter
from .._authoring.tools import Tool
from .._hooks.hook import Hook
from .._hooks.interrupts import HookInterrupt
from .._hooks.points import POINTS
from .._values.errors import HooksteadError, InvalidError, NotFoundError, describe, suggest
from .._values.manifests import ToolManifest
from .._values.masking import Mask, withhold
from .._values.models import Model
from .config import Config
from .plugin import Plugin
from .registry import Registry
from .resolved_agent import ResolvedAgent, resolve_agent
from .resources import Resource
from .set_aside import Code
from .surroundings import Surroundings

DEFAULT_AGENT = "default"
_DEFAULT_INSTRUCTIONS = (
    "You are a careful coding agent, working in the user's folder. Use the tools to look before "
    "you change anything. If a call is denied, do not work around it: read the reason, and take "
    "the way that it offers. End with a short account of what you did."
)

Chains = Mapping[str, Sequence[Hook]]


class PluginSet:
    """The loaded plugins of one project, with what they register by name."""

    def __init__(
        self,
        config: Config,
        plugins: list[Plugin],
        agents: Sequence[Agent],
        resource: object,
        registry: Registry,
        around: Surroundings,
        clients: Mapping[str, ClientAdapter] | None,
    ) -> None:
        self.config, self.options = config, config.options
        self.plugins, self.roots, self._around = plugins, around.roots, around
        self.project = str(around.with_hooks) if around.with_hooks else None
        self.projects = tuple(str(project.root) for project in reversed(around.trusted))
        self.untrusted = around.untrusted
        self.gone: Mapping[str, str] = {}
        """A notice for each deciding plugin that the home had, and has no more."""
        self.valid_until = math.inf
        self.refusal: str | None = None
        """Why the files as they stand were not taken in its place."""
        self.reported: dict[str, dict[str, float]] = {}
        """By point or tool, the problems that plugins have reported, each with its time."""
        self.models: dict[str, Model] = {}
        self._registry = registry
        self._resolved: dict[str, ResolvedAgent] = {}
        self._chains: weakref.WeakKeyDictionary[ResolvedAgent, Chains] = weakref.WeakKeyDictionary()

        taken = {("agents", DEFAULT_AGENT): "hookstead"}
        for plugin in plugins:
            _claim_names(plugin, taken)
        self.capabilities: dict[str, tuple[Capability, Plugin]] = self._named("capabilities")
        self.portable = {id for id, (each, _) in self.capabilities.items() if each._portable}
        """The capabilities that other runtimes are offered."""
        self.effects: dict[str, tuple[Tool, Plugin]] = self._named("effects")
        self.endpoints: dict[str, tuple[Tool, Plugin]] = self._named("endpoints")
        self.commands: dict[str, tuple[Tool, Plugin]] = self._named("commands")
        self.providers: dict[str, tuple[Callable[[str], Model], Plugin]] = self._named("models")
        self.cli_commands: dict[str, tuple[CliCommand, Plugin]] = self._named("cli_commands")
        if clients is None:  # This set is loaded to find them.
            clients = {name: each for name, (each, _) in sorted(self._named("clients").items())}
        self.clients: Mapping[str, ClientAdapter] = types.MappingProxyType(dict(clients))

        no_plugin = Plugin(
            name="", fixed={"settings": None, "clients": self.clients, "hooks": registry.hook}
        )
        if resource is not None:
            no_plugin.fixed["resource"] = resource
        default = Agent(DEFAULT_AGENT, instructions=_DEFAULT_INSTRUCTIONS).use(*self.capabilities)
        self.agents: dict[str, tuple[Agent, Plugin]] = {DEFAULT_AGENT: (default, no_plugin)}
        self.agents |= self._named("agents") | {agent.id: (agent, no_plugin) for agent in agents}
        for agent, owner in list(self.agents.values()):
            self._add_sub_agents(agent, owner)

    def finish(self, gone: Mapping[str, str], valid_until: float) -> None:
        """The last step of loading, once the failed plugins have their stand-in hooks."""
        self.gone, self.valid_until = gone, valid_until
        self._update()

    def refuse(self, reason: str) -> None:
        self.refusal = f"{reason} The last good config and plugins stay in force."
        self._update()

    def set_aside(self, code: Code, cause: str) -> None:
        for plugin in self.plugins:
            is_same = plugin.code and evolve(plugin.code, tables=code.tables) == code
            if is_same and plugin.status == "active":
                plugin.set_aside(cause)
        self._update()

    def _update(self) -> None:
        failed = [plugin for plugin in self.plugins if plugin.status == "failed"]
        self.failed = {plugin.name for plugin in failed}
        hosted = {spec for each in self.plugins if each.policy.required for spec in each.implements}
        self.required = {
            plugin.name
            for plugin in self.plugins
            if plugin.policy.required or not hosted.isdisjoint(plugin.deciding_specs)
        }
        """The required plugins, and those that answer for one, as guard does for a rule pack."""
        self.problems = [
            *filter(None, [self.refusal]),
            *self._around.problems,
            *(plugin.problem for plugin in failed),
            *self.gone.values(),
        ]
        self.notices = [*self.config.notices, *self.untrusted, *self.problems]
        """What a person should hear about before relying on this set."""

        enforcing = [plugin for plugin in self.plugins if plugin.policy.mode == "enforce"]
        self.masks: list[Mask] = [
            mask for plugin in enforcing for mask in plugin.registered.get("register_masks", ())
        ]
        self.mask_or_none: Mask | None = self.mask if self.masks else None
        """For what is stored and published. While a plugin's masks are lost, it withholds all."""
        if any(p.lacks_masks and p.policy.on_error == "closed" for p in enforcing):
            self.mask_or_none = withhold

    @property
    def active(self) -> list[str]:
        return [plugin.name for plugin in self.plugins if plugin.status == "active"]

    @property
    def resources(self) -> list[Resource]:
        return [plugin.resource for plugin in self.plugins if plugin.resource]

    def resolve(self, id: str) -> ResolvedAgent:
        if id not in self._resolved:
            if id not in self.agents:
                raise NotFoundError(f"There is no agent {id!r:.100}. {suggest(id, self.agents)}")
            self._resolved[id] = resolve_agent(*self.agents[id], self.capabilities, self._registry)
        return self._resolved[id]

    def portable_tool(self, name: str) -> ToolManifest | None:
        """Return the tool of this name, if other runtimes are offered it."""
        for capability, plugin in map(self.capabilities.__getitem__, self.portable):
            for tool in capability._tools:
                if tool.name == name:
                    return plugin.tool(tool)._manifest
        return None

    def chains(self, resolved: ResolvedAgent) -> Chains:
        """Return each point's hooks in order: the agent's own, then the host-wide ones."""
        chains = self._chains.get(resolved)
        if chains is None:
            chains = self._chains[resolved] = {}
            for name in POINTS:
                hooks = [*resolved.hooks.get(name, ()), *self.policy(name)]
                if hooks:
                    chains[name] = sorted(hooks, key=lambda hook: hook.rank)
        return chains

    def policy(self, point: str) -> list[Hook]:
        """Return the host-wide hooks at a point, in order."""
        hooks = [hook for plugin in self.plugins for hook in plugin.hooks.get(point, ())]
        return sorted(hooks, key=lambda hook: hook.rank)

    def model(self, name: str) -> Model:
        if name in self.models:
            return self.models[name]
        provider, colon, rest = name.partition(":")
        for plugin in self.plugins:
            if plugin.name == provider and plugin.status == "failed":
                raise InvalidError(f"The provider {provider!r} could not load: {plugin.error}")
        if not colon or not rest or provider not in self.providers:
            raise InvalidError(
                f"Unknown model {name!r:.100}. Write it as provider:name, with one of these "
                f"providers: {', '.join(sorted(self.providers))}."
            )
        try:
            model = self.providers[provider][0](rest)
        except HooksteadError as error:
            raise InvalidError(str(error)) from None
        except Exception as error:
            raise InvalidError(f"The provider of {name!r} failed: {describe(error)}") from None
        if not isinstance(model, Model):
            raise InvalidError(f"The provider of {name!r} must return a hookstead.Model.")
        return self.models.setdefault(name, model)

    def mask(self, text: str) -> str:
        for mask in self.masks:
            try:
                text = str.__str__(mask(text))
            except (Exception, HookInterrupt):
                return "[withheld: a mask failed]"
        return text

    def _named(self, what: str) -> dict[str, Any]:
        return {
            name: (item, plugin)
            for plugin in self.plugins
            for kind, name, item in _registered(plugin)
            if kind == what
        }

    def _add_sub_agents(self, agent: Agent, owner: Plugin) -> None:
        tools = list(agent.tools)
        for used in agent._parts.uses:
            if isinstance(used, Capability):
                tools += used._tools
            elif used in self.capabilities:
                tools += self.capabilities[used][0]._tools
        for child in (tool._agent for tool in tools if isinstance(tool, AgentTool)):
            if child.id not in self.agents:
                self.agents[child.id] = child, owner
                self._add_sub_agents(child, owner)
        if agent._parts.other:
            self._add_sub_agents(agent._parts.other, owner)


def _registered(plugin: Plugin) -> Iterator[tuple[str, str, Any]]:
    """Yield the kind, the name and the thing, for all that a plugin registers by name."""
    for hook, items in plugin.registered.items():
        kind = hook.removeprefix("register_")
        if kind == "models":
            yield from ((kind, name, item) for name, item in items.items())
        elif kind in ("capabilities", "agents"):
            yield from ((kind, item.id, item) for item in items)
        elif kind not in ("masks", "hookspecs"):
            yield from ((kind, item.name, item) for item in items)
        if kind == "clients":  # An install replaces every hook of ours that a file has.
            yield from (("settings files", item.settings.user, item) for item in items)
        if kind == "capabilities":
            yield from (("tools", tool.name, tool) for item in items for tool in item._tools)


def _claim_names(plugin: Plugin, taken: dict[tuple[str, str], str]) -> None:
    """Fail a plugin that registers a name which an earlier one has."""
    names = [(kind, name) for kind, name, _ in _registered(plugin)]
    for kind, name in names:
        if owner := taken.get((kind, name)):
            error = f"Its {kind} include {name!r}, which plugin {owner!r} has too."
            plugin.fail(f"{error} Rename it, or disable one of the two.")
            return
    taken.update(dict.fromkeys(names, plugin.name))
