"""Qwen Code's settings files."""

import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hookstead.adapters import Installation, InstalledHook, InstallScope, JsonFile, JsonSettings

_MODES_WITHOUT_HOOKS = ("QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE")


class QwenSettings(JsonSettings):
    """Where Qwen Code's hooks go, and the settings that keep them from running."""

    allows_comments = True

    def group(self, installation: Installation, event: str) -> dict[str, Any] | None:
        group = super().group(installation, event)
        for handler in group["hooks"] if group else ():
            handler["name"] = "hookstead"  # Or Qwen Code shows the whole command.
        return group

    def advice(self, installation: Installation) -> Iterable[str]:
        warning = "With folder trust on, Qwen Code runs a project's hooks only if you trust it."
        return [warning] if installation.scope == "project" else []

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        for name in _MODES_WITHOUT_HOOKS:
            if os.environ.get(name, "").strip().lower() in ("1", "true", "yes", "on"):
                yield f"{name} is set, so no hook runs."
        for file in self._files():
            is_off = JsonFile(file, allows_comments=True).value.get("disableAllHooks")
            if is_off:
                yield f"{file} sets disableAllHooks, so the hook does not run here."
            if is_off is not None:
                break

    def times_run(self, hooks: Sequence[InstalledHook]) -> int:
        return len({*hooks})  # Qwen Code merges handlers that are the same.

    def _files(self) -> Iterable[Path]:
        """Return the settings files. Each overrides those after it."""
        system = Path(os.environ.get("QWEN_CODE_SYSTEM_SETTINGS_PATH") or self.managed or "")
        defaults = os.environ.get("QWEN_CODE_SYSTEM_DEFAULTS_PATH")
        last = Path(defaults) if defaults else system.with_name("system-defaults.json")
        return filter(None, (system, self.path("project"), self.path("user"), last))
