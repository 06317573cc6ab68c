"""`hookstead doctor`."""

import contextlib
import re
import shutil
import sys
from argparse import Namespace
from collections.abc import Mapping, Sequence
from pathlib import Path

from ..._authoring.clients import ClientAdapter
from ..._clients.bundled import bundled_clients
from ..._clients.install import installed_hooks, is_present
from ..._clients.json_settings import JsonSettings
from ..._clients.mcp_install import NAME_IS_TAKEN, has_sdk, is_ours, listed_servers
from ..._clients.probe import delete_old_probes, probe
from ..._plugins.checks import check_plugins
from ..._plugins.config import CentralOptions, default_home
from ..._plugins.plugin_set import PluginSet
from ..._runtime.central_connection import CentralConnection
from ..._stores.store import open_database
from ..._values.calls import ToolCall
from ..._values.entries import OWN_RUNTIME
from ..._values.errors import HooksteadError, missing_extra
from ..._values.features import Feature
from ..._values.ids import new_id
from ..._values.requests import PROBE_TOOL, HookRequest
from ..arguments import Commands, add_command
from ..console import Console
from ..daemon_view import ask_daemon
from ..home import ensure_daemon, plugins_here
from ..journal import open_store, own_options
from ..mounts import list_mounts, network_file_system

_BEFORE, _AFTER, _STOP = ("tool.execute.before",), ("tool.execute.after",), ("turn.after",)
_PATCHES = ("session.start", "turn.before")
_FEATURE_PATTERNS: Mapping[Feature, tuple[tuple[str, ...], str]] = {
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


class Report:
    """Prints each finding as it comes.

    Args:
        expects_steps: The usual next step after an install, such as trust, is no failure.
    """

    def __init__(self, console: Console, *, expects_steps: bool = False) -> None:
        self._console, self._expects_steps = console, expects_steps
        self.failures = 0
        self.steps: dict[str, str] = {}
        """By client, what is left for the user to do."""

    def ok(self, text: str) -> None:
        self._console.print(f"ok    {text}", "green")

    def note(self, text: str) -> None:
        self._console.print(f"note  {text}")

    def warn(self, text: str) -> None:
        self._console.print(f"warn  {text}", "yellow")

    def fail(self, text: str) -> None:
        self.failures += 1
        self._console.print(f"FAIL  {text}", "red")

    def obstacle(self, client: ClientAdapter, text: str) -> None:
        if self._expects_steps and client.settings.is_expected_after_install(text):
            self.steps[client.name] = text
            self._console.print(f"next  {client.name}: {text}", "yellow")
        else:
            self.fail(f"{client.name}: {text}")


async def doctor(args: Namespace, console: Console) -> int:
    """Check the config, the plugins, the daemon and each client's hook.

    It starts the daemon, and sends a made-up call through each installed hook. It also names the
    plugins' answers that a client cannot honour. It finds those in each plugin's source, so it can
    miss one. It exits with 1 if a check fails.
    """
    report = Report(console)
    await check_all(report)
    return 1 if report.failures else 0


async def check_all(report: Report) -> None:
    plugins, daemon, errors = None, None, []
    plugin_problems: list[tuple[str, str]] = []
    try:
        async with plugins_here() as plugins:
            report.ok(f"config reads, and these plugins load: {', '.join(plugins.active)}")
            plugin_problems = await check_plugins(plugins, default_home(), str(Path.cwd()))
        _check_folders(report)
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

    for name, problem in plugin_problems:
        report.fail(f"plugin {name}: {problem}")
    daemon_problems = daemon.status.problems if daemon else ()
    listed = {problem for _, problem in plugin_problems}
    _list_problems(
        report, errors, plugins, [each for each in daemon_problems if each not in listed]
    )
    if plugins and plugins.options.central:
        await _check_central(report, plugins.options.central)
    if plugins and not errors:
        await _check_clients(report, plugins)
        await _check_disabled_clients(report, plugins)


def _check_folders(report: Report) -> None:
    home = default_home()
    journal, listing = open_database(own_options().store, home), list_mounts()
    if kind := network_file_system(home, listing):
        report.warn(
            f"the home {home} is on a network folder ({kind}), where the daemon's socket and locks "
            "may fail, and a SQLite journal can be damaged. Run `hookstead stop`, move the home to "
            "a local disk, and set HOOKSTEAD_HOME to it."
        )
    if journal.is_server or journal.is_private:
        return
    is_covered = kind and Path(journal.where).is_relative_to(home)
    if not is_covered and (kind := network_file_system(Path(journal.where), listing)):
        report.warn(
            f"the journal {journal.where} is on a network folder ({kind}), where SQLite can be "
            "damaged. Set `store` to a file on a local disk, or to a postgresql:// URL."
        )


async def _check_journal(report: Report) -> None:
    async with open_store() as store:
        await store.cursor()
        report.ok(f"the journal opens: {store.where}")
        await delete_old_probes(store)


async def _check_central(report: Report, options: CentralOptions) -> None:
    request = HookRequest(
        moment="call",
        name="",
        session=(new_id(),),
        cwd=str(Path.cwd()),
        call=ToolCall("call_1", PROBE_TOOL),
    )
    try:
        async with contextlib.aclosing(CentralConnection(default_home())) as central:
            response = await central.post(
                options, OWN_RUNTIME, request, is_client=False, is_dry=True
            )
    except HooksteadError as error:
        report.fail(str(error))
        return
    report.ok("the central daemon takes this token, and answers")
    for warning in response.warnings:
        report.note(f"the central daemon says: {warning}")
    if response.decision == "deny":
        report.note(f"the central daemon denies a call to an unknown tool: {response.reason}")


def _list_problems(
    report: Report, errors: Sequence[str], plugins: PluginSet | None, daemon_problems: Sequence[str]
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
    others = [problem for problem in daemon_problems if problem not in lines]
    for problem, line in lines.items():
        parts = causes.get(problem, [problem])
        if not any(all(part in other for part in parts) for other in others):
            report.fail(line)
    for problem in others:
        report.fail(f"daemon: {problem}")


async def _check_clients(report: Report, plugins: PluginSet) -> None:
    absent = []
    for name, client in plugins.clients.items():
        try:
            if is_installed := await _check_client(report, client):
                _check_answers(report, client, plugins)
            elif is_present(client):
                report.note(f"{name}: not installed. `hookstead install {name}` does that.")
            else:
                absent.append(name)
            _check_capabilities(report, client, plugins, is_installed=is_installed)
        except HooksteadError as error:
            report.fail(f"{name}: {error}")
    if absent:
        report.note(f"not installed, and not found on this machine: {', '.join(absent)}")


def _check_capabilities(
    report: Report, client: ClientAdapter, plugins: PluginSet, *, is_installed: bool
) -> None:
    name, listed = client.name, [*listed_servers(client)]
    install = f"Run `hookstead install {name} --mcp`."
    for path, command in listed:
        if not is_ours(command):
            report.note(f"{name}: {path} {NAME_IS_TAKEN}.")
        elif not shutil.which(command[0]):
            report.fail(f"{name}: the MCP server in {path} has no {command[0]}. {install}")
        elif command[0] == sys.executable and not has_sdk():
            report.fail(str(missing_extra(f"{name}: the MCP server in {path}", "mcp")))
        else:
            report.ok(f"{name}: {path} lists `hookstead mcp`, for the plugins' tools")

    portable = (plugins.capabilities[id][0] for id in sorted(plugins.portable))
    offering = [each for each in portable if each._tools or each._instructions]
    if any(is_ours(command) for _, command in listed):
        missed = [each.id for each in offering if not each._enabled]
        why = "A capability that starts switched off is not served over MCP."
    else:
        missed = [each.id for each in offering if is_installed]
        if not client.mcp:
            why = "Its adapter cannot list an MCP server."
        elif not has_sdk():
            why = str(missing_extra(f"`hookstead install {name} --mcp`", "mcp"))
        else:
            why = install
    if missed:
        report.note(
            f"{name}: the tools and instructions of {', '.join(missed)} do not reach it. {why}"
        )


async def _check_disabled_clients(report: Report, plugins: PluginSet) -> None:
    """Report a hook whose adapter is disabled.

    Only our own adapters are loaded for this: another author's disabled code must not run.
    """
    for plugin in plugins.plugins:
        is_adapter = plugin.origin == "hookstead" and plugin.name.startswith("client-")
        if not is_adapter or plugin.status != "inactive":
            continue
        client = bundled_clients()[plugin.name.removeprefix("client-")]
        with contextlib.suppress(HooksteadError):  # Its settings may be unreadable, and unused.
            for _, path, _ in installed_hooks(client):
                report.fail(
                    f"{client.name}: the hook in {path} is installed, but its adapter is disabled, "
                    f"so no plugin judges its calls. Run `hookstead plugins enable {plugin.name}`."
                )


async def _check_client(report: Report, client: ClientAdapter) -> bool:
    name, settings, installed = client.name, client.settings, []
    for scope, path, hook in installed_hooks(client):
        installed.append(hook)
        if isinstance(settings, JsonSettings) and hook.command and "exit 2" not in hook.command[-1]:
            report.note(
                f"{name}: the hook in {path} lets calls through while hookstead is being "
                "reinstalled. To close that gap, uninstall it and install it again."
            )
        for obstacle in settings.problems(scope, path):
            report.obstacle(client, obstacle)
        async with open_store() as store:
            problem = await probe(client, hook, store)
        if problem:
            options = "" if scope == "user" else f" --scope {scope}"
            if hook.url:
                options += " --http"
            advice = f"Run `hookstead install {name}{options}`."
            report.fail(f"{name}: the hook in {path} {problem} {advice}")
        else:
            report.ok(f"{name}: a call went through the hook in {path}, to the journal and back")
    if installed and client.caveat:
        report.note(f"{name}: {client.caveat}")
    if settings.times_run(installed) > 1:
        report.note(f"{name}: it is installed twice, so each hook runs twice. Uninstall one.")
    return bool(installed)


def _check_answers(report: Report, client: ClientAdapter, plugins: PluginSet) -> None:
    for plugin in plugins.plugins:
        if plugin.status != "active" or not plugin.points:
            continue
        source = plugin.source().decode(errors="replace")
        for feature, (points, pattern) in _FEATURE_PATTERNS.items():
            is_used = {*points} & {*plugin.points} and re.search(pattern, source)
            if is_used and feature not in client.supports:
                report.note(f"plugin {plugin.name}: {client._profile.shortfall(feature)}")
