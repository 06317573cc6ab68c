"""Cursor's hook files, of the form `{"version": 1, "hooks": {EVENT: [HANDLER]}}`."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hookstead.adapters import (
    Change,
    Installation,
    InstalledHook,
    InstallScope,
    JsonFile,
    JsonSettings,
)


class CursorSettings(JsonSettings):
    """Cursor lists an event's handlers directly, with no group around them."""

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        if not (installation.command and (group := super().group(installation, event))):
            return None
        fails_closed = installation.events[event] in ("call", "prompt", "result")
        return {**group["hooks"][0], "failClosed": fails_closed}

    def plan(self, installation: Installation) -> Iterable[Change]:
        file = JsonFile(installation.path)
        missing = {e: ours for e in installation.events if (ours := self.group(installation, e))}
        found = list(_our_places(file))
        for event, index in reversed(found):
            if ours := missing.pop(event, None):
                file.replace(["hooks", event, index], ours)
            elif len(file.value["hooks"][event]) > 1:
                file.remove(["hooks", event, index])
            else:
                file.remove(["hooks", event])

        # We put the version after the hooks, so that an uninstall can tell that both are ours.
        if missing and "hooks" not in file.value:
            file.add([], {}, "hooks")
            if "version" not in file.value:
                file.add([], 1, "version")
        for event, ours in missing.items():
            if event not in file.value["hooks"]:
                file.add(["hooks"], [], event)
            file.add(["hooks", event], ours)
        if found and not file.value["hooks"] and [*file.value][-2:] == ["hooks", "version"]:
            file.remove(["version"])
            file.remove(["hooks"])
        return [file.change()]

    def find(self, path: Path, event: str) -> InstalledHook | None:
        file = JsonFile(path)
        for found, index in _our_places(file):
            if found == event:
                command = file.value["hooks"][event][index]["command"]
                return InstalledHook(command=("sh", "-c", command))
        return None

    def advice(self, installation: Installation) -> Iterator[str]:
        if installation.scope == "project":
            yield (
                "Cursor runs a project's hooks only in a trusted workspace. Do not commit "
                f"hookstead's entries in {self.project}: they hold this machine's paths."
            )

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        file, skips = JsonFile(path), "so Cursor may skip the whole file"
        if path.is_symlink():
            yield f"{path} is a symbolic link, {skips}. Put a copy in its place."
        if "version" not in file.value:
            yield f'{path} has no version, {skips}. Add "version": 1.'
        for event, handlers in _hooks(file).items():
            if not all(isinstance(h, dict) and h.keys() & {"command", "prompt"} for h in handlers):
                yield f"{path} has a {event} hook with no command, {skips}. Fix or delete that one."


def _hooks(file: JsonFile) -> dict[str, list[Any]]:
    hooks = file.value.get("hooks", {})
    if not (isinstance(hooks, dict) and all(isinstance(each, list) for each in hooks.values())):
        raise file.error("has a `hooks` that is not an object of lists")
    return hooks


def _our_places(file: JsonFile) -> Iterator[tuple[str, int]]:
    """Yield the event and the index of each of our handlers."""
    for event, handlers in _hooks(file).items():
        for index, handler in enumerate(handlers):
            command = handler.get("command") if isinstance(handler, dict) else None
            if isinstance(command, str) and "hookstead_launcher" in command:
                yield event, index
