"""`hookstead doctor`."""

import json
import re
import shlex
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hookstead_launcher import CLIENTS

from ..._dialects import codex_trust, install
from ..._dialects.abilities import ABILITIES, shortfall
from ..._plugins.plugin_set import PluginSet
from ..._values.errors import HooksteadError
from ..._values.files import decode, read_bytes
from ..arguments import Commands, add_command
from ..console import Console
from ..home import ensure_daemon, open_store, plugins_here
from ..probe import probe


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
        plugins = plugins_here()
        _check_plugins(report, plugins)
        await _check_daemon(report)
    except HooksteadError as error:
        report.fail(str(error))
        return 1

    for client in CLIENTS:
        try:
            if await _check_client(report, client):
                _check_answers(report, client, plugins)
            else:
                report.note(f"{client}: not installed. `hookstead install {client}` does that.")
        except HooksteadError as error:
            report.fail(f"{client}: {error}")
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
        report.ok(f"the journal opens: {store.database.where}")
    url = ensure_daemon()["url"]
    async with Client() as client:
        for problem in (await client.status()).problems:
            report.fail(f"daemon: {problem}")
    report.ok(f"the daemon answers at {url}")


async def _check_client(report: _Report, client: str) -> bool:
    installed = []
    for path in dict.fromkeys(install.settings_path(client, scope) for scope in install.SCOPES):
        handler = _handler(report, client, path)
        if handler is None:
            continue
        installed.append(handler)
        if problem := await probe(client, handler):
            report.fail(f"{client}: the hook in {path} {problem} Run `hookstead install {client}`.")
        else:
            report.ok(f"{client}: a call went through the hook in {path}, to the journal and back")
    # Claude Code merges handlers that are the same, and our OpenCode plugin loads only once.
    runs = {"codex": installed, "claude-code": {*map(json.dumps, installed)}}.get(client, ())
    if len(runs) > 1:
        report.note(f"{client}: it is installed twice, so each hook runs twice. Uninstall one.")
    return bool(installed)


def _handler(report: _Report, client: str, path: Path) -> dict[str, Any] | None:
    """Return the installed handler for tool calls, and report what would keep it from running."""
    if client == "opencode":
        source = decode(read_bytes(path), path)
        command = re.search(r"^const COMMAND = (.*);$", source, re.MULTILINE)
        return command and {"source": source, "command": shlex.join(json.loads(command[1]))}

    settings = install.read_settings(path)[1].value
    ours = {found[0]: found[1:] for found in install.our_handlers(settings)}
    if "PreToolUse" not in ours:
        return None
    group, index, handler = ours["PreToolUse"]
    is_own = path != install.settings_path(client, "managed")
    if client == "claude-code" and is_own:
        for switch in claude_switches(path):
            report.fail(f"{client}: {switch}")
    if client == "codex" and is_own and (obstacle := codex_trust.obstacle(path, group, index)):
        report.fail(f"{client}: {obstacle}")
    return dict(handler)


def claude_switches(path: Path, root: Path = Path("/")) -> Iterator[str]:
    """Yield each setting that keeps Claude Code from running the user's or a project's hook."""
    local = install.settings_path("claude-code", "project")
    for file in dict.fromkeys((path, local.with_name("settings.json"), local)):
        if install.read_settings(file)[1].value.get("disableAllHooks"):
            yield f"{file} sets disableAllHooks, so the hook does not run here."

    drop_ins = install.settings_path("claude-code", "managed", root).parent
    managed: dict[str, Any] = {}
    for file in (drop_ins.with_suffix(".json"), *sorted(drop_ins.glob("*.json"))):
        managed |= install.read_settings(file)[1].value
    if managed.get("allowManagedHooksOnly"):
        yield (
            f"the settings in {drop_ins.parent} set allowManagedHooksOnly, so the hook in {path} "
            "does not run. An administrator can install it with --scope managed."
        )


def _check_answers(report: _Report, client: str, plugins: PluginSet) -> None:
    for plugin in plugins.plugins:
        if plugin.status != "active" or not plugin.points:
            continue
        source = plugin.source().decode(errors="replace")
        for name, ability in ABILITIES.items():
            is_used = {*ability.points} & {*plugin.points} and re.search(ability.clue, source)
            if is_used and client in ability.lacking:
                report.note(f"plugin {plugin.name}: {shortfall(client, name)}")
