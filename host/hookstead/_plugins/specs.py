"""The hooks that run as a plugin is loaded, checked or unloaded.

They are all sync. The `register_` hooks run each time the plugins are loaded for a project. If one
raises, its plugin cannot load. If a plugin has several for one hook, through `specname=`, all of
them count.

Each can take `settings`, `home` and `log`. Each can also take `resource`, `clients` and `hooks`,
except for the three that provide those: `plugin_resource`, `register_clients` and
`register_hookspecs`.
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
    """Return capabilities, which give an agent tools, instructions and hooks.

    They join the `default` agent. Another agent opts in with `.use("id")`.
    """


@hookspec
def register_agents(settings: Any, home: Path) -> Iterable[Agent] | None:
    """Return agents, which can then be run by name."""


@hookspec
def register_models(settings: Any, home: Path) -> Mapping[str, Callable[[str], Model]] | None:
    """Return model providers, by name.

    A provider is a function that turns the `name` of `provider:name` into a `Model`.
    """


@hookspec
def register_effects(settings: Any, home: Path) -> Iterable[Tool] | None:
    """Return `@tool` functions that `thread.schedule_effect` can run later."""


@hookspec
def register_endpoints(settings: Any, home: Path) -> Iterable[Tool] | None:
    """Return `@tool` functions that the daemon's API serves for each thread."""


@hookspec
def register_commands(settings: Any, home: Path) -> Iterable[Tool] | None:
    """Return `@tool` functions that take one string, as `/commands` for `hookstead chat`."""


@hookspec
def register_masks(settings: Any, home: Path) -> Iterable[Callable[[str], str]] | None:
    """Return masks: functions from text to text that hide secrets.

    Free text passes through every mask on its way to the journal, events and logs, so a mask must
    be fast.
    """


@hookspec
def register_clients(settings: Any, home: Path) -> Iterable[ClientAdapter] | None:
    """Return adapters for coding clients.

    A project's plugin cannot add one, since a client's payload is parsed before its project is
    known.
    """


@hookspec
def register_cli_commands(settings: Any, home: Path) -> Iterable[CliCommand] | None:
    """Return subcommands of `hookstead`. A built-in command of the same name wins."""


@hookspec
def register_hookspecs(settings: Any, home: Path) -> Iterable[object] | None:
    """Return modules or classes of `@hookspec` functions, for other plugins to implement.

    Call them through the `hooks` argument. They are plain pluggy hooks: they are sync, get only
    their spec's arguments, and run the last plugin first. An exception in one fails the hook that
    called it. Plugins in shadow mode are not called.

    If their answers are part of your policy, set `DECIDES = True` in that module or class. A plugin
    that implements one then counts as deciding: tool calls are denied while it cannot load, and the
    person is told if it disappears.
    """


@hookspec
def plugin_resource(
    settings: Any, home: Path
) -> AbstractContextManager[Any] | AbstractAsyncContextManager[Any] | None:
    """Return a context manager, sync or async, whose value the plugin takes as `resource`.

    It is entered once for each host, and all projects share it. If this hook takes `settings`, it
    is entered once for each distinct table. `hookstead try`, `hookstead replay` and the commands
    that list plugins are hosts too. If entering fails, the plugin cannot load.

    An async one runs on the host's event loop, and a sync one on a thread of its own. Hooks and
    tools use the value from other threads and tasks, at the same time.

    It is left when the host closes. The daemon also leaves it when the plugin's file or table
    changes, or the plugin is switched off. The new resource is entered first, and the old one is
    left once the calls and turns in flight have ended. So two can be open at once: do not hold an
    exclusive lock or a fixed port.
    """


@hookspec
def plugin_check(settings: Any, home: Path, session: Session) -> Sequence[str] | None:
    """Return what keeps the plugin from doing its job in `session.cwd`, each with its fix.

    Only `hookstead doctor` calls it, and fails for each line. A check that raises or takes over 15
    seconds fails `doctor` too, but the plugin still loads.
    """


@hookspec
def plugin_unload(settings: Any, home: Path) -> None:
    """End the processes and threads that the plugin has started.

    It runs once for each time that the plugin was loaded. For a one-file plugin or a class, that is
    when a reload has replaced it. Otherwise it is when the host closes. If it raises or takes over
    10 seconds, that is logged.
    """
