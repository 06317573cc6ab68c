"""Qwen Code's settings files."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from hookstead.adapters import Installation, InstalledHook, InstallScope, JsonFile, JsonSettings

MODES_WITHOUT_HOOKS = ("QWEN_CODE_SAFE_MODE", "QWEN_CODE_SIMPLE")
_ON = "(?i:1|true|yes|on)"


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
        for name in MODES_WITHOUT_HOOKS:
            if re.fullmatch(_ON, os.environ.get(name, "").strip()):
                yield f"{name} is set, so no hook runs."
            for file in self._env_files():
                if _switches_on(file, name):
                    yield f"{file} sets {name}, so no hook runs here. Delete that line."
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

    def _env_files(self) -> Iterable[Path]:
        """Return the files from which Qwen Code may take variables."""
        folders = (Path.cwd(), *Path.cwd().parents, Path.home())
        files = [folder / name for folder in folders for name in (".qwen/.env", ".env")]
        return dict.fromkeys([*files, Path(self.path("user") or "").with_name(".env")])


def _switches_on(env_file: Path, name: str) -> bool:
    line = rf"""(?m)^\s*(?:export\s+)?{name}\s*[=:]\s*["'`]?\s*{_ON}\b"""
    with contextlib.suppress(OSError):
        if env_file.is_file():  # A password manager may make it a pipe, and reading would block.
            return bool(re.search(line, env_file.read_text("utf-8-sig", errors="replace")))
    return False
