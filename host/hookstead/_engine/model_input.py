"""What a model call is given: instructions, tools and messages."""

import json
from collections.abc import Container, Iterable

from attrs import frozen

from .._values.manifests import Manifest
from .._values.messages import Message, Side
from .._values.models import ToolSpec
from .._values.outcomes import PluginPatch
from .actions import Flow, TurnContext
from .history import as_seen_by, padded, repaired
from .hooks import filtered


class Switches:
    """Off beats on, though a plugin may switch on again what it alone switched off."""

    def __init__(self, patches: Iterable[PluginPatch]) -> None:
        self._votes: dict[tuple[str, str], dict[str, bool]] = {}
        for signed in patches:
            for kind in ("capabilities", "tools"):
                for name, on in getattr(signed.patch, kind).items():
                    self._votes.setdefault((kind, name), {})[signed.plugin] = on

    def is_on(self, kind: str, name: str, default: bool = True) -> bool:
        votes = self._votes.get((kind, name))
        return all(votes.values()) if votes else default

    def against(self, manifest: Manifest, tool: str) -> tuple[str, ...]:
        """Return the plugins that have switched off a tool, or its capability."""
        if not self._votes:
            return ()
        owners = [c.id for c in manifest.capabilities if any(t.name == tool for t in c.tools)]
        keys = [("tools", tool), *(("capabilities", id) for id in owners)]
        return tuple(p for key in keys for p, on in self._votes.get(key, {}).items() if not on)


@frozen
class Offer:
    instructions: tuple[str, ...]
    tools: tuple[ToolSpec, ...]
    names: Container[str]
    """Of the tools."""
    switches: Switches


def offer(manifest: Manifest, side: Side, patches: tuple[PluginPatch, ...]) -> Offer:
    switches = Switches(patches)
    instructions = [manifest.side(side).instructions]
    tools: dict[str, ToolSpec] = {}
    for capability in manifest.capabilities:
        if not (capability.tools or capability.instructions) or side not in capability.sides:
            continue
        if switches.is_on("capabilities", capability.id, capability.enabled):
            instructions += capability.instructions
            tools |= {t.name: t.spec for t in capability.tools if switches.is_on("tools", t.name)}
    for signed in patches:
        instructions += signed.patch.instructions
    if manifest.output_schema is not None:
        schema = json.dumps(manifest.output_schema)
        instructions.append(f"Give your final answer as JSON alone, to fit this schema: {schema}")
    return Offer(tuple(filter(None, instructions)), tuple(tools.values()), tools.keys(), switches)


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
