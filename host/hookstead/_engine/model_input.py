"""What a model call is given: instructions, tools and messages."""

import json
from collections.abc import Container, Iterable

from attrs import frozen

from .._values.calls import ToolCall
from .._values.manifests import CapabilityManifest, Manifest, ToolManifest
from .._values.messages import Message, Side
from .._values.models import ToolSpec
from .._values.outcomes import PluginPatch, Reason
from .._values.sessions import Additions
from .actions import Flow, TurnContext
from .history import as_seen_by, padded, repaired
from .hooks import filtered


class Switches:
    """Which tools and capabilities some patches have switched on or off.

    Off beats on, though a plugin may switch on again what it alone switched off.
    """

    def __init__(self, patches: Iterable[PluginPatch]) -> None:
        self._votes: dict[tuple[str, str], dict[str, bool]] = {}
        for each in patches:
            for kind, switches in (
                ("capability", each.patch.capabilities),
                ("tool", each.patch.tools),
            ):
                for name, on in switches.items():
                    self._votes.setdefault((kind, name), {})[each.plugin] = on

    def has_capability(self, capability: CapabilityManifest) -> bool:
        votes = self._votes.get(("capability", capability.id))
        return all(votes.values()) if votes else capability.enabled

    def against(
        self, tool: ToolCall | ToolManifest, capabilities: Iterable[str] = ()
    ) -> Reason | None:
        """Say why a tool is off: by its name, by its kind, or by one of its capabilities."""
        if not self._votes:
            return None
        keys = [
            ("tool", tool.name),
            ("tool", tool.kind),
            *(("capability", id) for id in capabilities),
        ]
        plugins = {p: None for key in keys for p, on in self._votes.get(key, {}).items() if not on}
        return switched_off(tool.name, tuple(plugins)) if plugins else None


def instructions_of(patches: Iterable[PluginPatch]) -> tuple[str, ...]:
    return tuple(line for each in patches for line in each.patch.instructions)


def switched_off(tool: str, plugins: tuple[str, ...] = ()) -> Reason:
    return Reason(f"The tool {tool!r} is switched off.", plugins)


@frozen
class Offer:
    """The instructions and the tools for one model call."""

    instructions: tuple[str, ...]
    tools: tuple[ToolSpec, ...]
    names: Container[str]
    """Of the tools."""
    switches: Switches

    def against(self, manifest: Manifest, call: ToolCall) -> Reason | None:
        """Say why one of the agent's tools was not on offer."""
        if call.name in self.names:
            return None
        reason = self.switches.against(call, manifest.capabilities_of(call.name))
        return reason or switched_off(call.name)


def offer(manifest: Manifest, side: Side, patches: tuple[PluginPatch, ...]) -> Offer:
    switches = Switches(patches)
    instructions = [manifest.side(side).instructions]
    tools: dict[str, ToolSpec] = {}
    for capability in manifest.capabilities:
        if not (capability.tools or capability.instructions) or side not in capability.sides:
            continue
        if switches.has_capability(capability):
            instructions += capability.instructions
            tools |= {t.name: t.spec for t in capability.tools if not switches.against(t)}
    instructions += instructions_of(patches)
    if manifest.output_schema is not None:
        schema = json.dumps(manifest.output_schema)
        instructions.append(f"Give your final answer as JSON alone, to fit this schema: {schema}")
    return Offer(tuple(filter(None, instructions)), tuple(tools.values()), tools.keys(), switches)


def additions(
    manifest: Manifest, portable: Container[str], patches: tuple[PluginPatch, ...] = ()
) -> Additions:
    """Return what the `portable` capabilities and some patches give another runtime's agent."""
    capabilities = tuple(each for each in manifest.capabilities if each.id in portable)
    offered = offer(Manifest(agent=manifest.agent, capabilities=capabilities), "a", patches)
    return Additions(instructions=offered.instructions, tools=offered.tools)


def assemble(
    context: TurnContext, subject: object, side: Side | None, messages: tuple[Message, ...]
) -> Flow[tuple[Message, ...]]:
    """Return a snapshot as a model may see it. What the hooks inject waits for the next one."""
    if "messages.filter" in context.hooked:
        changed = yield from filtered(context, "messages.filter", subject, messages)
        messages = messages if changed is None else repaired(changed)
    if side and len(context.manifest.sides) > 1:
        messages = repaired(as_seen_by(side, messages))
    if "history.prefilter" in context.hooked:
        changed = yield from filtered(context, "history.prefilter", subject, messages)
        messages = messages if changed is None else repaired(changed)
    return padded(messages)
