"""Which executor, hooks and model stand behind a thread's agent."""

from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

from attrs import evolve

from .._authoring.clients import locate
from .._authoring.tool_maps import normalize_declared
from .._plugins.plugin_set import DEFAULT_AGENT, Chains, PluginSet
from .._plugins.resolved_agent import ResolvedAgent
from .._values.calls import ToolCall
from .._values.errors import HooksteadError, InvalidError, NotFoundError, suggest
from .._values.manifests import Manifest
from .._values.messages import SIDES, Side
from .._values.models import Model
from .._values.sessions import Session
from .executors import Executor, LocalExecutor
from .live import LiveThread


class Agents:
    """Finds the agent behind a thread, among the plugins' and the remote executors'."""

    def __init__(self, home: Path, model: str | Model | None, skipped_points: Set[str]) -> None:
        self._home, self._model, self._skipped_points = home, model, skipped_points
        self.is_dry = "tool.execute.starting" in skipped_points
        self._absent = LocalExecutor(ResolvedAgent(Manifest(agent="")))
        self.remote: dict[str, Executor] = {}
        """The agents that remote executors serve."""
        self.remote_versions: dict[str, Executor] = {}
        """The same by manifest hash, with the old versions that an executor still serves."""

    def find(self, agent: str, plugins: PluginSet) -> ResolvedAgent:
        if agent in plugins.agents:
            return plugins.resolve(agent)
        if agent in self.remote:
            return self.remote[agent].resolved
        known = [*plugins.agents, *self.remote]
        raise NotFoundError(f"There is no agent {agent!r:.100}. {suggest(agent, known)}")

    def check_model(self, agent: str, plugins: PluginSet, given: str | Model | None) -> None:
        """Raise now what the turn's first model call would raise later."""
        resolved = self.find(agent, plugins)
        for side in SIDES[: len(resolved.manifest.sides)]:
            self.load_model(self.model_for(resolved, side, plugins, given), plugins)

    def model_for(
        self, resolved: ResolvedAgent, side: Side, plugins: PluginSet, given: str | Model | None
    ) -> str | Model | None:
        """Return the caller's choice, else the agent's, else the host's."""
        own = resolved.models.get(side) or resolved.manifest.side(side).model
        return given or own or self._model or plugins.options.model

    def load_model(self, model: str | Model | None, plugins: PluginSet) -> Model:
        if model is None:
            raise self.no_model()
        return plugins.model(model) if isinstance(model, str) else model

    def no_model(self) -> InvalidError:
        return InvalidError(
            "No model is set. Pass one with --model or `model`, such as openai:NAME, or put "
            f'model = "openai:NAME" in {self._home / "config.toml"}.'
        )

    def executor(self, live: LiveThread, *, strict: bool = False) -> Executor:
        """Return what runs a thread's agent. Unless `strict`, an unknown agent is an empty one."""
        created, plugins = live.state.created, live.plugins
        agent = created.agent if live.state.is_own else DEFAULT_AGENT
        if agent in plugins.agents:
            try:
                return LocalExecutor(plugins.resolve(agent).refreshed(live.refreshed))
            except HooksteadError:
                if strict:
                    raise
                return self._absent
        if strict:
            self.find(agent, plugins)
        pinned = self.remote_versions.get(live.state.turn.manifest) if live.state.turn else None
        return pinned or self.remote.get(agent, self._absent)

    def chains(self, live: LiveThread) -> Chains:
        # A thread that is deleted can be made again under its id, for another agent.
        source = live.plugins, live.state.created
        if live.chained[0] != source or live.state.created.agent in self.remote:
            live.chained = source, self.chains_of(live.plugins, self.executor(live).resolved)
        return live.chained[1]

    def chains_of(self, plugins: PluginSet, resolved: ResolvedAgent) -> Chains:
        chains, skipped = plugins.chains(resolved), self._skipped_points
        return (
            {name: each for name, each in chains.items() if name not in skipped}
            if skipped
            else chains
        )

    def rewritten(
        self, live: LiveThread, session: Session, call: ToolCall, args: Mapping[str, Any]
    ) -> ToolCall:
        """Return a call with new arguments, and with the `kind` and `paths` that they give it."""
        tool = self.executor(live).resolved.manifest.tools.get(call.name)
        client = live.plugins.clients.get(session.runtime)
        if client:  # Its own `read` is not ours. It calls ours only through `hookstead mcp`.
            tool = live.plugins.portable_tool(call.name)
        if tool and (live.state.is_own or tool.normalize(call, session.cwd) == call):
            call = tool.normalize(evolve(call, args=args), session.cwd)
        elif client:
            call = client._normalize(evolve(call, args=args), session.cwd)
        else:
            call = normalize_declared(call, args, session.cwd)
        locate(call, session, live.plugins.clients)
        return call
