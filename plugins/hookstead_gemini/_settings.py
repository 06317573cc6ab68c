"""Gemini CLI's settings files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hookstead.adapters import Installation, InstalledHook, InstallScope, JsonFile, JsonSettings

TRUSTED_FOLDERS = "trustedFolders.json"

_HOOK_NAME = "hookstead"


class GeminiSettings(JsonSettings):
    """Where Gemini CLI's hooks go, and the switches and the trust that they depend on."""

    allows_comments = True

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        group = super().group(installation, event)
        for handler in group["hooks"] if group else ():
            # Without a name, Gemini CLI shows the whole command. Its timeout is in milliseconds.
            handler |= {"name": _HOOK_NAME, "timeout": handler["timeout"] * 1000}
        return group

    def advice(self, installation: Installation) -> Iterable[str]:
        return ["Start it in a folder that you trust. In any other, Gemini CLI runs no hooks."]

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        files = self._files()
        file, is_on = _last(files, "hooksConfig", "enabled")
        if is_on is False:
            yield f"{file} sets hooksConfig.enabled to false, so the hook does not run here."
        for file in files:
            disabled = _setting(file, "hooksConfig", "disabled")
            if isinstance(disabled, list) and _HOOK_NAME in disabled:
                yield f"{file} lists the hook in hooksConfig.disabled, so it does not run here."
        if cause := self._distrust(files):
            yield f"{cause}, so it does not trust this folder and runs no hooks here."

    def times_run(self, hooks: Sequence[InstalledHook]) -> int:
        return len({*hooks})  # Gemini CLI merges handlers that are the same.

    def _files(self) -> list[Path]:
        """Return the settings files. Each overrides those before it."""
        system = Path(os.environ.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH") or self.managed or "")
        defaults = os.environ.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")
        first = Path(defaults) if defaults else system.with_name("system-defaults.json")
        files = (first, self.path("user"), self.path("project"), system)
        return [*dict.fromkeys(filter(None, files))]

    def _distrust(self, files: Sequence[Path]) -> str | None:
        """Say what marks this folder as untrusted. About a new one, Gemini CLI asks or exits."""
        if os.environ.get("GEMINI_RESTRICTED_MODE") == "true":
            return "GEMINI_RESTRICTED_MODE is true"
        if (trust := os.environ.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
            return "GEMINI_CLI_TRUST_WORKSPACE is false" if trust == "false" else None
        outside = [file for file in files if file != self.path("project")]
        if _last(outside, "security", "folderTrust", "enabled")[1] is False:
            return None

        usual = Path(self.path("user") or "").with_name(TRUSTED_FOLDERS)
        file = Path(os.environ.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or usual)
        rules = JsonFile(file, allows_comments=True).value
        covering = [rule for rule, level in rules.items() if _covers(Path(rule), level)]
        closest = max(covering, key=len, default=None)
        return f"{file} has DO_NOT_TRUST" if rules.get(closest) == "DO_NOT_TRUST" else None


def _covers(rule: Path, level: object) -> bool:
    folder = rule.parent if level == "TRUST_PARENT" else rule
    return Path.cwd().is_relative_to(folder.resolve())


def _setting(file: Path, *keys: str) -> Any:
    value = JsonFile(file, allows_comments=True).value
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def _last(files: Sequence[Path], *keys: str) -> tuple[Path | None, Any]:
    """Return the last file that has a setting, and its value."""
    found = ((file, _setting(file, *keys)) for file in reversed(files))
    return next((each for each in found if each[1] is not None), (None, None))
