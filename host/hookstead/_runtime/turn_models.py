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
        self._loaded: dict[Side, Model] = {}
        self._names: dict[Side, str] = {}

    def chosen(self, side: Side) -> str | Model | None:
        request = self._live.state.last_request
        given = (self._live.models.get(request.id) or request.model) if request else None
        return self._agents.model_for(self._resolved, side, self._plugins, given)

    def loaded(self, side: Side) -> Model:
        if side not in self._loaded:
            self._loaded[side] = self._agents.load_model(self.chosen(side), self._plugins)
        return self._loaded[side]

    def name(self, side: Side) -> str:
        if side not in self._names:
            model = self.chosen(side)
            name = model if isinstance(model, str) else getattr(model, "name", type(model).__name__)
            self._names[side] = str(name)
        return self._names[side]

    def context_window(self, side: Side) -> int | None:
        return self._plugins.options.context_window or self.loaded(side).context_window
