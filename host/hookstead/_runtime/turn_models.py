"""Which model answers for each side of an agent, in one turn."""

from .._plugins.plugin_set import PluginSet
from .._plugins.resolved_agent import ResolvedAgent
from .._values.messages import Side
from .._values.models import Model
from .agents import Agents
from .live import LiveThread


class TurnModels:
    """The models of a thread's latest turn, under one set of plugins. Each is found once."""

    def __init__(
        self, agents: Agents, live: LiveThread, resolved: ResolvedAgent, plugins: PluginSet
    ) -> None:
        self._agents, self._live, self._resolved, self._plugins = agents, live, resolved, plugins
        self._chosen: dict[Side, str | Model | None] = {}
        self._loaded: dict[Side, Model] = {}

    def chosen(self, side: Side) -> str | Model | None:
        if side not in self._chosen:
            request = self._live.state.last_request
            given = (self._live.models.get(request.id) or request.model) if request else None
            self._chosen[side] = self._agents.model_for(self._resolved, side, self._plugins, given)
        return self._chosen[side]

    def loaded(self, side: Side) -> Model:
        if side not in self._loaded:
            self._loaded[side] = self._agents.load_model(self.chosen(side), self._plugins)
        return self._loaded[side]

    def name(self, side: Side) -> str:
        """Ask each time: a model that routes its calls may take the name of the one it used."""
        model = self.chosen(side)
        if isinstance(model, str):
            return model
        return str(getattr(model, "name", type(model).__name__))

    def context_window(self, side: Side) -> int | None:
        return self._plugins.options.context_window or self.loaded(side).context_window
