"""Copilot's hook files, and the settings that keep a hook from running."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead.adapters import Change, Installation, InstallScope, JsonFile, JsonSettings

PROJECT_SETTINGS = (".github/copilot/settings.json", ".github/copilot/settings.local.json")
_CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")


class CopilotSettings(JsonSettings):
    """Copilot takes Claude Code's form of a hook file under its own event names."""

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        command = [*(installation.command or ()), "--event", event]  # No payload names its event.
        return super().group(evolve(installation, command=command), event)

    def plan(self, installation: Installation) -> Iterator[Change]:
        """The whole file is ours. Copilot rejects a policy file that has no version."""
        path, file = installation.path, JsonFile(installation.path)
        if file.value and not any(self.handlers(file)):
            if installation.command:
                raise file.refusal("has settings that are not hookstead's, under hookstead's name")
            return
        hooks = {event: [self.group(installation, event)] for event in installation.events}
        text = json.dumps({"version": 1, "hooks": hooks}, indent=2) + "\n"
        yield Change(path, file.change().before, text if installation.command else "")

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
        for event, _, _, handler in self.handlers(JsonFile(path)):
            if isinstance(disabled, list) and (key := _disable_key(event, handler)) in disabled:
                yield f"{user} switches off the hook for {event}. Take {key} out of disabledHooks."

        managed = Path(self.path("managed") or "").parent.with_name("managed-settings.json")
        if _read(managed).get("allowManagedHooksOnly"):
            yield (
                f"{managed} sets allowManagedHooksOnly, so the hook in {path} does not run. An "
                "administrator can install it with --scope managed."
            )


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
