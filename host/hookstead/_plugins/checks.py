"""Asking each plugin whether it can do its job in a folder."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from .._hooks.workers import Workers
from .._values.errors import HooksteadError, InvalidError
from .._values.sessions import Session
from .discovery import with_timeout
from .logs import make_logger
from .plugin import Plugin
from .plugin_set import DEFAULT_AGENT, PluginSet
from .registry import offered_by

_HOOK = "plugin_check"
_SECONDS = 15.0


async def check_plugins(plugins: PluginSet, home: Path, cwd: str) -> list[tuple[str, str]]:
    """Return each problem that a plugin finds, masked, after the plugin's name."""
    with contextlib.closing(Workers()) as workers:  # A resource may need the loop meanwhile.
        return await workers.submit(lambda: list(_problems(plugins, home, cwd)))


def _problems(plugins: PluginSet, home: Path, cwd: str) -> Iterator[tuple[str, str]]:
    log = make_logger(plugins.mask)
    session = Session(
        id="doctor",
        agent=DEFAULT_AGENT,
        cwd=cwd,
        project=plugins.project,
        projects=plugins.projects,
        mask=plugins.mask,
    )
    for plugin in plugins.plugins:
        if plugin.status != "active":
            continue
        offered = {"home": home, "session": session, "log": log.bind(plugin=plugin.name)}
        for function in plugin.functions.get(_HOOK, ()):
            try:
                found = with_timeout(_SECONDS, functools.partial(_run, plugin, function, offered))
            except HooksteadError as error:
                found = [f"Its {_HOOK} failed: {error}"]
            yield from ((plugin.name, plugins.mask(problem)) for problem in found)


def _run(plugin: Plugin, function: Callable[..., Any], offered: Mapping[str, Any]) -> list[str]:
    offered = {**plugin.fixed, **offered}
    taken = plugin.arguments(function, offered_by(_HOOK), _HOOK)
    match function(**{name: offered[name] for name in taken}):
        case None:
            return []
        case str(problem):
            return [problem]
        case [*problems] if all(isinstance(each, str) for each in problems):
            return problems
    raise InvalidError("It must return a list of strings, or None.")
