"""`hookstead doctor`."""

import re
import typing
from argparse import Namespace
from collections.abc import Mapping

from ..._authoring.client_settings import InstallScope
from ..._authoring.clients import ClientAdapter
from ..._clients.probe import probe
from ..._plugins.plugin_set import PluginSet
from ..._values.errors import HooksteadError
from ..._values.features import Feature
from ..arguments import Commands, add_command
from ..console import Console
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
    """Prove each link with a real round trip, and say what each client cannot honour."""
    report = _Report(console)
    try:
        async with plugins_here() as plugins:
            _check_plugins(report, plugins)
        await _check_daemon(report)
    except HooksteadError as error:
        report.fail(str(error))
        return 1

    for name, client in plugins.clients.items():
        try:
            if await _check_client(report, client):
                _check_answers(report, client, plugins)
            else:
                report.note(f"{name}: not installed. `hookstead install {name}` does that.")
        except HooksteadError as error:
            report.fail(f"{name}: {error}")
    return min(report.failures, 1)


def _check_plugins(report: _Report, plugins: PluginSet) -> None:
    report.ok(f"config reads, and these plugins load: {', '.join(plugins.active)}")
    for notice in plugins.config.notices:
        report.note(notice)
    for plugin in plugins.plugins:
        if plugin.status == "failed":
            report.fail(f"plugin {plugin.name}: {plugin.error}")


async def _check_daemon(report: _Report) -> None:
    from ...client import Client

    async with open_store() as store:
        await store.cursor()
        report.ok(f"the journal opens: {store.where}")
    url = ensure_daemon()["url"]
    async with Client() as client:
        for problem in (await client.status()).problems:
            report.fail(f"daemon: {problem}")
    report.ok(f"the daemon answers at {url}")


async def _check_client(report: _Report, client: ClientAdapter) -> bool:
    name, settings, installed = client.name, client.settings, []
    places = {settings.path(scope): scope for scope in typing.get_args(InstallScope)}
    for path, scope in places.items():
        if not (path and (hook := settings.find(path, client.protocol._call_event))):
            continue
        installed.append(hook)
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
