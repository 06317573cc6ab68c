"""An agent with its capabilities resolved: the manifest, and the code behind it."""

from collections.abc import Mapping
from typing import Any

from attrs import Factory, define, evolve, field

from .._authoring.agents import Agent
from .._authoring.capabilities import REFRESH, Capability
from .._authoring.tools import Tool
from .._hooks.hook import Hook
from .._values.errors import InvalidError, NotFoundError, suggest
from .._values.manifests import Manifest, SideManifest
from .._values.messages import Side
from .._values.models import Model
from .._values.schema import schema_of
from .plugin import Plugin
from .registry import Registry


@define(eq=False)
class ResolvedAgent:
    """An agent's manifest, and the hooks, tools and models behind it."""

    manifest: Manifest
    hooks: dict[str, list[Hook]] = field(factory=dict)
    tools: dict[str, tuple[Tool, Plugin]] = field(factory=dict)
    models: Mapping[Side, Model] = field(factory=dict)
    """The sides whose model was given as an object, not by name."""
    output: Any = None
    refreshers: dict[str, tuple[Hook, Plugin]] = field(factory=dict)
    """By capability, its `refresh`."""
    pin: str = Factory(lambda self: self.manifest.hash, takes_self=True)
    """What a turn is pinned to: the manifest's hash, without the capabilities that can change."""
    offers: dict[Side, Any] = field(factory=dict, init=False)
    """For `TurnContext.offers`, so that all of the agent's turns share them."""

    def refreshed(self, forms: Mapping[str, Capability]) -> "ResolvedAgent":
        """Return the agent with the tools and instructions that its capabilities have now."""
        if not forms:
            return self
        capabilities, tools = [], dict(self.tools)
        for declared in self.manifest.capabilities:
            if declared.id not in forms or declared.id not in self.refreshers:
                capabilities.append(declared)
                continue
            form, (_, plugin) = forms[declared.id], self.refreshers[declared.id]
            tools |= {tool.name: (tool, plugin) for tool in form._tools}
            manifests = tuple(tool._manifest for tool in form._tools)
            capabilities.append(evolve(declared, instructions=form._instructions, tools=manifests))
        manifest = evolve(self.manifest, capabilities=tuple(capabilities))
        return evolve(self, manifest=manifest, tools=tools)


def resolve_agent(
    agent: Agent,
    owner: Plugin,
    shared: Mapping[str, tuple[Capability, Plugin]],
    registry: Registry,
) -> ResolvedAgent:
    """Resolve an agent. `shared` holds the capabilities that plugins have registered."""
    sides: dict[Side, Agent] = {"a": agent.build()}
    if agent._parts.other:
        sides["b"] = agent._parts.other

    used: dict[str, tuple[Capability, Plugin, list[Side]]] = {}
    for side, definition in sides.items():
        for capability, plugin in _capabilities(definition, owner, shared):
            first, _, on_sides = used.setdefault(capability.id, (capability, plugin, []))
            if first is not capability:
                raise InvalidError(
                    f"Agent {agent.id!r} has two capabilities named {capability.id!r}. Rename one."
                )
            if side not in on_sides:
                on_sides.append(side)

    resolved = ResolvedAgent(
        Manifest(
            agent=agent.id,
            description=agent.description,
            sides=tuple(_side(definition) for definition in sides.values()),
            capabilities=tuple(
                c._manifest(tuple(on), map(plugin.tool, c._tools))
                for c, plugin, on in used.values()
            ),
            output_schema=None if agent.output is None else schema_of(agent.output),
            max_steps=agent.max_steps,
            stream=agent.stream,
            until=agent._parts.until,
            max_rounds=agent._parts.max_rounds,
        ),
        models={side: a.model for side, a in sides.items() if isinstance(a.model, Model)},
        output=agent.output,
    )
    for capability, plugin, _ in used.values():
        _add(resolved, capability, plugin, registry)
    if resolved.refreshers:
        fixed = (c for c in resolved.manifest.capabilities if c.id not in resolved.refreshers)
        resolved.pin = evolve(resolved.manifest, capabilities=tuple(fixed)).hash
    return resolved


def _side(agent: Agent) -> SideManifest:
    if not isinstance(agent.model, str | Model | None):
        raise InvalidError(f"The model of {agent.id!r} must be 'provider:name' or a Model.")
    name = agent.model if isinstance(agent.model, str) else None
    return SideManifest(instructions=agent.instructions, model=name)


def _capabilities(
    agent: Agent, owner: Plugin, shared: Mapping[str, tuple[Capability, Plugin]]
) -> list[tuple[Capability, Plugin]]:
    found = []
    for each in agent._parts.uses:
        if isinstance(each, Capability):
            found.append((each, owner))
        elif each in shared:
            found.append(shared[each])
        else:
            raise NotFoundError(
                f"Agent {agent.id!r} uses the capability {each!r}, which no active plugin has. "
                + suggest(each, shared)
            )
    if agent.tools or agent._parts.hooks:
        found.append((Capability(agent.id, (), agent.tools, agent._parts.hooks), owner))
    return found


def _add(
    resolved: ResolvedAgent, capability: Capability, plugin: Plugin, registry: Registry
) -> None:
    for tool in map(plugin.tool, capability._tools):
        if resolved.tools.setdefault(tool.name, (tool, plugin))[0] is not tool:
            raise InvalidError(
                f"Agent {resolved.manifest.agent!r} has two tools named {tool.name!r}. Rename one."
            )
    label = "/".join(dict.fromkeys(filter(None, (plugin.name, capability.id))))
    for point, function in capability._hooks:
        marks = registry.add_function(point, function)
        hook = plugin.hook(point, function, marks, label=label, timeout=capability._timeout)
        resolved.hooks.setdefault(point.name, []).append(hook)
    if capability._refresh:
        # Under its plugin's name, so that a notice which that plugin's hooks give too is told once.
        name = plugin.name or capability.id
        hook = plugin.hook(REFRESH, capability._refresh, label=name, timeout=capability._timeout)
        resolved.refreshers[capability.id] = hook, plugin
