"""The names that the plugins' tools go by in a client."""

from .._plugins.plugin_set import PluginSet
from .._values.ids import digest
from .._values.manifests import ToolManifest

_MAX_LENGTH = 47
"""With a client's prefix, a longer name could make a provider refuse every request."""


def served_name(name: str) -> str:
    """Return the name under which a tool is listed."""
    return name if len(name) <= _MAX_LENGTH else f"{name[: _MAX_LENGTH - 7]}_{digest(name)[:6]}"


def find_tool(plugins: PluginSet, name: str) -> ToolManifest | None:
    """Return the tool that is listed under a name, or the only one that a client may spell so."""
    if tool := plugins.portable_tool(name):
        return tool
    names = {tool.name for id in plugins.portable for tool in plugins.capabilities[id][0]._tools}
    alike = [each for each in names if _plain(served_name(each)) == _plain(name)]
    return plugins.portable_tool(alike[0]) if len(alike) == 1 else None


def _plain(name: str) -> str:
    return name.replace("-", "_").lstrip("_")
