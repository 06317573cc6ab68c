"""`hookstead doctor`."""

import contextlib
import re
import typing
from argparse import Namespace
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..._authoring.client_settings import InstalledHook, InstallScope
from ..._authoring.clients import ClientAdapter
from ..._clients.json_settings import JsonSettings
from ..._clients.probe import probe
from ..._plugins.plugin_set import PluginSet
from ..._values.errors import HooksteadError
from ..._values.features import Feature
from ..arguments import Commands, add_command
from ..console import Console
from ..daemon_view import ask_daemon
from ..home import ensure_daemon, open_store, plugins_here

_BEFORE, _AFTER, _STOP = ("tool.execute.before",), ("tool.execute.after",), ("turn.after",)
_PATCHES = ("session.start", "turn.before")
_USES: Mapping[Feature, tuple[tuple[str, ...], str]] = {
    Feature.DENY: (_BEFORE, ""),
    Feature.ASK: (_BEFORE, r"\bAsk\b"),
    Feature.ALLOW: (_BEFORE, r"\bAllow\b"),
    Feature.REWRITE: (_BEFORE, r"\bRewrite\b|with_command"),
    Feature.REPLACE: (_AFTER, r"Amend\([^)]*\btext="),
    Feature.REPLACE_ANY: (_AFTER, r"Amend\([^)]*\btext="),
    Feature.SEE_FAILURES: (_AFTER, ""),
    Feature.CONTEXT: ((*_PATCHES, *_AFTER), "instructions=|context="),
    Feature.BLOCK: (_PATCHES, "block="),
    Feature.HIDE_TOOLS: (_PATCHES, r"Patch\([^)]*tools="),
    Feature.CAPABILITIES: (_PATCHES, r"Patch\([^)]*capabilities="),
    Feature.ENV: (("shell.env",), ""),
    Feature.RETRY: (_STOP, "retry="),
    Feature.RETRY_ANY: (_STOP, "retry="),
    Feature.EDIT_ANSWER: (_STOP, r"TurnDecision\([^)]*(text|block)="),
    Feature.KEEP_CONTEXT: (("session.compacting",), ""),
    Feature.SUMMARY_PROMPT: (("session.compacting",), r"Compaction\([^)]*prompt="),
    Feature.EDIT_PROMPT: (("message.create.before",), ""),
    Feature.STEPS: (("step.before", "step.after", "messages.filter", "history.prefilter"), ""),
}
"""A plugin is taken to need a feature if it hooks one of these points and its source matches."""


def add_commands(commands: Commands) -> None:
    add_command(commands, "doctor", doctor)


class _Report:
    def __init__(self, console: Console) -> None:
        self._console, self.failures = console, 0

    def ok(self, text: str) -> None:
        self._console.print(f"ok    {text}", "green")

    def note(self, text: str) -> None:
        self._console.print(f"note  {text}")

    def fail(self, text: str) -> None:
        self.failures += 1
        self._console.print(f"FAIL  {text}", "red")


async def doctor(args: Namespace, console: Console) -> int:
    """List every problem, prove each link, and say what each client cannot honour."""
    report, plugins, daemon = _Report(console), None, None
    errors = []
    try:
        async with plugins_here() as plugins:
            report.ok(f"config reads, and these plugins load: {', '.join(plugins.active)}")
        await _check_journal(report)
        ensure_daemon()
    except HooksteadError as error:
        errors.append(str(error))
    try:  # Before any probe: a call clears the problems that hooks have reported at that point.
        daemon = await ask_daemon()
    except HooksteadError as error:
        errors.append(str(error))
    if daemon:
        report.ok(f"the daemon answers at {daemon.url}")
        if daemon.caveat:
            report.note(daemon.caveat)

    _list_problems(report, errors, plugins, daemon.status.problems if daemon else ())
    if plugins and not errors:
        await _check_clients(report, plugins)
        await _check_disabled_clients(report, plugins)
    return min(report.failures, 1)


async def _check_journal(report: _Report) -> None:
    async with open_store() as store:
        await store.cursor()
        report.ok(f"the journal opens: {store.where}")


def _list_problems(
    report: _Report, errors: Sequence[str], plugins: PluginSet | None, of_daemon: Sequence[str]
) -> None:
    """List each problem once, though this command and the daemon may both have found it."""
    lines = {error: error for error in errors}
    causes = {error: [error] for error in errors}
    if plugins:
        for notice in plugins.config.notices:
            report.note(notice)
        lines |= {text: text for text in map(plugins.mask, (*plugins.untrusted, *plugins.problems))}
        for plugin in (each for each in plugins.plugins if each.status == "failed"):
            problem, error = plugins.mask(plugin.problem), plugins.mask(plugin.error or "")
            lines[problem] = f"plugin {plugin.name}: {error}"
            causes[problem] = [repr(plugin.name), error]

    # A daemon that refuses a change quotes its cause, and adds what stays in force.
    others = [problem for problem in of_daemon if problem not in lines]
    for problem, line in lines.items():
        parts = causes.get(problem, [problem])
        if not any(all(part in other for part in parts) for other in others):
            report.fail(line)
    for problem in others:
        report.fail(f"daemon: {problem}")


async def _check_clients(report: _Report, plugins: PluginSet) -> None:
    for name, client in plugins.clients.items():
        try:
            if await _check_client(report, client):
                _check_answers(report, client, plugins)
            else:
                report.note(f"{name}: not installed. `hookstead install {name}` does that.")
        except HooksteadError as error:
            report.fail(f"{name}: {error}")


async def _check_disabled_clients(report: _Report, plugins: PluginSet) -> None:
    """Only our own adapters are loaded for this. Another author's disabled code must not run."""
    from ...adapters import bundled_clients

    for plugin in plugins.plugins:
        is_adapter = plugin.origin == "hookstead" and plugin.name.startswith("client-")
        if not is_adapter or plugin.status != "inactive":
            continue
        client = bundled_clients()[plugin.name.removeprefix("client-")]
        with contextlib.suppress(HooksteadError):  # Its settings may be unreadable, and unused.
            for _, path, _ in _installed_hooks(client):
                report.fail(
                    f"{client.name}: the hook in {path} is installed, but its adapter is disabled, "
                    f"so no plugin judges its calls. Run `hookstead plugins enable {plugin.name}`."
                )


def _installed_hooks(client: ClientAdapter) -> Iterator[tuple[InstallScope, Path, InstalledHook]]:
    places = {client.settings.path(scope): scope for scope in typing.get_args(InstallScope)}
    for path, scope in places.items():
        if path and (hook := client.settings.find(path, client.protocol._call_event)):
            yield scope, path, hook


async def _check_client(report: _Report, client: ClientAdapter) -> bool:
    name, settings, installed = client.name, client.settings, []
    for scope, path, hook in _installed_hooks(client):
        installed.append(hook)
        if isinstance(settings, JsonSettings) and hook.command and "exit 2" not in hook.command[-1]:
            report.note(
                f"{name}: the hook in {path} lets calls through while hookstead is being "
                "reinstalled. To close that gap, uninstall it and install it again."
            )
        for obstacle in settings.problems(scope, path):
            report.fail(f"{name}: {obstacle}")
        async with open_store() as store:
            problem = await probe(client, hook, store)
        if problem:
            report.fail(f"{name}: the hook in {path} {problem} Run `hookstead install {name}`.")
        else:
            report.ok(f"{name}: a call went through the hook in {path}, to the journal and back")
    if settings.times_run(installed) > 1:
        report.note(f"{name}: it is installed twice, so each hook runs twice. Uninstall one.")
    return bool(installed)


def _check_answers(report: _Report, client: ClientAdapter, plugins: PluginSet) -> None:
    for plugin in plugins.plugins:
        if plugin.status != "active" or not plugin.points:
            continue
        source = plugin.source().decode(errors="replace")
        for feature, (points, pattern) in _USES.items():
            is_used = {*points} & {*plugin.points} and re.search(pattern, source)
            if is_used and feature not in client.supports:
                report.note(f"plugin {plugin.name}: {client._profile.shortfall(feature)}")
