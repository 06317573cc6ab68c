"""Claude Code's settings files."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from attrs import evolve

from hookstead.adapters import Installation, InstalledHook, InstallScope, JsonFile, JsonSettings

from ._protocol import WORKTREE_COMMAND


class ClaudeCodeSettings(JsonSettings):
    """Where Claude Code's hooks go, and the settings that keep them from running."""

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        # This hook replaces git's worktrees by its mere presence, so a plugin must take that job.
        if event == "WorktreeCreate" and not installation.has_plugin_command(WORKTREE_COMMAND):
            return None
        # Claude Code never sends these over HTTP, and the start's command also starts the daemon.
        if event in ("SessionStart", "WorktreeCreate"):
            installation = evolve(installation, http=None)
        group = super().group(installation, event)
        if group and installation.watch and event == "FileChanged":
            return {"matcher": "|".join(installation.watch), **group}
        return group

    def advice(self, installation: Installation) -> Iterable[str]:
        warning = "Over HTTP, Claude Code lets every call run while the daemon is down."
        return [warning] if installation.http else []

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        local, managed = self.path("project"), self.path("managed")
        if scope == "managed" or not (local and managed):
            return
        for file in dict.fromkeys((path, local.with_name("settings.json"), local)):
            if JsonFile(file).value.get("disableAllHooks"):
                yield f"{file} sets disableAllHooks, so the hook does not run here."

        drop_ins, merged = managed.parent, {}
        for file in (drop_ins.with_suffix(".json"), *sorted(drop_ins.glob("*.json"))):
            merged.update(JsonFile(file).value)
        if merged.get("allowManagedHooksOnly"):
            yield (
                f"the settings in {drop_ins.parent} set allowManagedHooksOnly, so the hook in "
                f"{path} does not run. An administrator can install it with --scope managed."
            )

    def times_run(self, hooks: Sequence[InstalledHook]) -> int:
        return len({*hooks})  # Claude Code merges handlers that are the same.
