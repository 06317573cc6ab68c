"""The adapters that come with hookstead."""

import functools
import types
from collections.abc import Mapping

from .._authoring.clients import ClientAdapter


@functools.cache
def bundled_clients() -> Mapping[str, ClientAdapter]:
    """Return them by name. It stands for `clients` where a hook is called without a host."""
    from importlib.metadata import distribution

    entries = distribution("hookstead").entry_points.select(group="hookstead")
    plugins = [entry.load() for entry in entries if entry.name.startswith("client-")]
    adapters = [adapter for plugin in plugins for adapter in plugin.register_clients()]
    return types.MappingProxyType({each.name: each for each in adapters})
