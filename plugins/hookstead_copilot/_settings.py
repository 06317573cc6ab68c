"""Copilot's hook files, and the settings that keep a hook from running."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead.adapters import (
    Change,
    Installation,
    InstalledHook,
    InstallScope,
    JsonFile,
    JsonSettings,
)

PROJECT_SETTINGS = (".github/copilot/settings.json", ".github/copilot/settings.local.json")
_CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")


class CopilotSettings(JsonSettings):
    """Our own file, of the form `{"version": 1, "hooks": {EVENT: [HANDLER]}}`.

    Copilot also takes Claude Code's groups of handlers, but skips a policy file that has them.
    """

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        command = [*(installation.command or ()), "--event", event]  # No payload names its event.
        group = super().group(evolve(installation, command=command), event)
        return group and dict(group["hooks"][0])

    def plan(self, installation: Installation) -> Iterator[Change]:
        path, file = installation.path, JsonFile(installation.path)
        if file.value and not _our_handlers(file):
            if installation.command:
                raise file.error("has settings that are not hookstead's, under hookstead's name")
            return
        hooks = {event: [self.group(installation, event)] for event in installation.events}
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
        yield Change(path, file.change().before, text if installation.command else "")

    def find(self, path: Path, event: str) -> InstalledHook | None:
        handler = _our_handlers(JsonFile(path)).get(event)
        return InstalledHook(command=("sh", "-c", handler["command"])) if handler else None

    def advice(self, installation: Installation) -> Iterator[str]:
        if installation.scope == "project":
            yield (
                "Copilot runs a project's hooks only in a folder that you have told it to trust. "
                f"Keep {self.project} out of version control: it holds this machine's paths."
            )

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        if scope == "managed":  # No setting switches a policy's hooks off.
            return
        hooks_folder = (path if scope == "user" else Path(self.path("user") or "")).parent
        user = hooks_folder.with_name("settings.json")
        project = path.parents[2] if scope == "project" else Path.cwd()
        for file in (path, user, *(project / n for n in (*PROJECT_SETTINGS, *_CLAUDE_SETTINGS))):
            if _read(file).get("disableAllHooks"):
                yield f"{file} sets disableAllHooks, so the hook does not run here."

        disabled = _read(user).get("disabledHooks")
        for event, handler in _our_handlers(JsonFile(path)).items():
            if isinstance(disabled, list) and (key := _disable_key(event, handler)) in disabled:
                yield f"{user} switches off the hook for {event}. Take {key} out of disabledHooks."

        managed = Path(self.path("managed") or "").parent.with_name("managed-settings.json")
        if _read(managed).get("allowManagedHooksOnly"):
            yield (
                f"{managed} sets allowManagedHooksOnly, so the hook in {path} does not run. An "
                "administrator can install it with --scope managed."
            )


def _our_handlers(file: JsonFile) -> dict[str, Mapping[str, Any]]:
    hooks = file.value.get("hooks")
    return {
        event: handler
        for event, handlers in (hooks.items() if isinstance(hooks, dict) else ())
        for handler in (handlers if isinstance(handlers, list) else ())
        if isinstance(handler, dict) and "hookstead_launcher" in str(handler.get("command"))
    }


def _read(path: Path) -> Mapping[str, Any]:
    settings: Mapping[str, Any] = JsonFile(path, allows_comments=True).value
    return settings


def _disable_key(event: str, handler: Mapping[str, Any]) -> str:
    """Return the hash by which `disabledHooks` names one of our hooks."""
    command = handler.get("command")
    entry = {"type": "command", "bash": command, "powershell": command}
    entry["timeoutSec"] = handler.get("timeout")
    text = json.dumps(entry, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(f"{event}\0{text}".encode(errors="replace")).hexdigest()
