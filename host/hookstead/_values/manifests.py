"""The manifest: all that the engine knows of an agent, as plain data."""

import functools
import hashlib
import json
from collections.abc import Mapping
from typing import Any

from attrs import evolve, frozen

from .calls import Kind, ToolCall
from .convert import compact, wire
from .edits import absolute_paths
from .messages import Side
from .models import ToolSpec

SCHEMA_VERSION = 1


@frozen(kw_only=True)
class ToolManifest:
    """One tool, without its code."""

    name: str
    description: str
    parameters: Mapping[str, Any]
    kind: Kind = "other"
    paths: tuple[str, ...] = ()
    uses: tuple[str, ...] = ()
    idempotent: bool = False
    confirm: bool = False
    parallel: bool = True

    @functools.cached_property
    def spec(self) -> ToolSpec:
        return ToolSpec(self.name, self.description, self.parameters)

    def normalize(self, call: ToolCall, cwd: str) -> ToolCall:
        """Return the call with the `kind` and `paths` that its arguments give it."""
        if not self.paths and call.kind == self.kind:
            return call
        named = [call.args.get(name) for name in self.paths]
        return evolve(call, kind=self.kind, paths=absolute_paths(named, cwd))


@frozen
class HookManifest:
    at: str
    scope: str


@frozen(kw_only=True)
class CapabilityManifest:
    id: str
    instructions: tuple[str, ...] = ()
    tools: tuple[ToolManifest, ...] = ()
    hooks: tuple[HookManifest, ...] = ()
    enabled: bool = True
    sides: tuple[Side, ...] = ("a",)


@frozen(kw_only=True)
class SideManifest:
    instructions: str = ""
    model: str | None = None


@frozen(kw_only=True)
class Manifest:
    """One agent, without its code. A turn is pinned to the one that it began with."""

    agent: str
    schema_version: int = SCHEMA_VERSION
    description: str = ""
    sides: tuple[SideManifest, ...] = (SideManifest(),)
    capabilities: tuple[CapabilityManifest, ...] = ()
    output_schema: Mapping[str, Any] | None = None
    max_steps: int | None = None
    stream: bool = True
    until: str | None = None
    max_rounds: int = 0

    @functools.cached_property
    def hash(self) -> str:
        # Without defaults, so that a field added later does not end every waiting turn.
        text = json.dumps([self.schema_version, compact.unstructure(self)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    @functools.cached_property
    def tools(self) -> Mapping[str, ToolManifest]:
        return {tool.name: tool for capability in self.capabilities for tool in capability.tools}

    def capabilities_of(self, tool: str) -> list[str]:
        return [each.id for each in self.capabilities if any(t.name == tool for t in each.tools)]

    def side(self, side: Side) -> SideManifest:
        return self.sides[side == "b"]

    def to_json(self) -> dict[str, Any]:
        return {"hash": self.hash, **wire.unstructure(self)}
