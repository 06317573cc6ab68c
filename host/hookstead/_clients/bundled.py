"""The adapters that come with hookstead."""

import functools
import types
from collections.abc import Mapping

from .._authoring.clients import ClientAdapter


@functools.cache
def bundled_clients() -> Mapping[str, ClientAdapter]:
    """Return the bundled adapters by name, to pass as `clients` to a hook that no host calls."""
    from importlib.metadata import distribution

    entries = distribution("hookstead").entry_points.select(group="hookstead")
    plugins = [entry.load() for entry in entries if entry.name.startswith("client-")]
    adapters = [adapter for plugin in plugins for adapter in plugin.register_clients()]
    return types.MappingProxyType({each.name: each for each in adapters})
