"""The specs of the hooks that run as plugins load, and as they are unloaded.

They are sync, and run once each time the plugins are loaded for a project. Each can take
`settings`, `home` and `log`, and most can take `resource`, `clients` and `hooks` too. One that
raises makes its plugin fail to load. Where a plugin has several for one spec, all of them count.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, AbstractContextManager
from pathlib import Path
from typing import Any

from .._authoring.agents import Agent
from .._authoring.capabilities import Capability
from .._authoring.cli_commands import CliCommand
from .._authoring.clients import ClientAdapter
from .._authoring.tools import Tool
from .._hooks.specs import hookspec
from .._values.models import Model
from .._values.sessions import Session


@hookspec
def register_capabilities(settings: Any, home: Path) -> Iterable[Capability] | None:
    """Return capabilities. They join the default agent; others opt in with `.use("id")`."""


@hookspec
def register_agents(settings: Any, home: Path) -> Iterable[Agent] | None:
    """Return agents."""


@hookspec
def register_models(settings: Any, home: Path) -> Mapping[str, Callable[[str], Model]] | None:
    """Return providers by name. Each turns the `name` of `provider:name` into a `Model`."""


@hookspec
def register_effects(settings: Any, home: Path) -> Iterable[Tool] | None:
    """Return effects for `thread.schedule_effect`, each made with `@tool`."""


@hookspec
def register_endpoints(settings: Any, home: Path) -> Iterable[Tool] | None:
    """Return thread endpoints for the daemon's API, each made with `@tool`."""


@hookspec
def register_commands(settings: Any, home: Path) -> Iterable[Tool] | None:
    """Return `/commands` for `hookstead chat`, each made with `@tool` and taking one string."""


@hookspec
def register_masks(settings: Any, home: Path) -> Iterable[Callable[[str], str]] | None:
    """Return fast functions that free text passes on its way to the journal, events and logs."""


@hookspec
def register_clients(settings: Any, home: Path) -> Iterable[ClientAdapter] | None:
    """Return adapters for coding clients.

    A project's plugin cannot add one, since a payload is parsed before its folder is known.
    """


@hookspec
def register_cli_commands(settings: Any, home: Path) -> Iterable[CliCommand] | None:
    """Return subcommands of `hookstead`. A built-in one of the same name wins."""


@hookspec
def register_hookspecs(settings: Any, home: Path) -> Iterable[object] | None:
    """Return modules or classes of `@hookspec` functions, for other plugins to implement.

    The plugin calls them through `hooks`, by pluggy's own rules.
    """


@hookspec
def plugin_resource(
    settings: Any, home: Path
) -> AbstractContextManager[Any] | AbstractAsyncContextManager[Any] | None:
    """Return a context manager, sync or async, whose value the plugin takes as `resource`.

    It is entered once for each host; if it takes `settings`, once for each distinct table. It is
    left when the host closes, or when a reload has replaced it and the calls in flight have ended.
    """


@hookspec
def plugin_check(settings: Any, home: Path, session: Session) -> Sequence[str] | None:
    """Return what keeps the plugin from doing its job in `session.cwd`, each with its fix.

    Only `hookstead doctor` calls it, and fails for each line. One that raises is such a line, and
    the plugin still loads.
    """


@hookspec
def plugin_unload(settings: Any, home: Path) -> None:
    """End the processes and threads that the plugin started. It runs once for each load.

    That is as the host closes, or for a one-file plugin once a reload has replaced it.
    """
