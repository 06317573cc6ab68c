"""Codex's settings files."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from hookstead import InvalidError
from hookstead.adapters import Change, Installation, InstallScope, JsonFile, JsonSettings
from hookstead.files import read_text

_FLAGS = ("hooks", "codex_hooks")


class CodexSettings(JsonSettings):
    """Where Codex's hooks go, and the switch and the trust that they depend on."""

    def plan(self, installation: Installation) -> Iterator[Change]:
        yield from super().plan(installation)
        if installation.command and installation.scope != "managed":
            path, before, config = self._config()
            # Hooks are on by default, so a flag is touched only where it has been switched off.
            features = config.get("features")
            for flag in _FLAGS if isinstance(features, dict) else ():
                if features.get(flag) is False:
                    features[flag] = True
            after = config.as_string()
            if after != before and b"\r\n" in path.read_bytes():
                after = after.replace("\n", "\r\n")
            yield Change(path, before, after)

    def advice(self, installation: Installation) -> Iterable[str]:
        warning = (
            "Start `codex`, and trust the new hooks when it asks, or with /hooks. Until then no "
            "plugin judges its calls, and `codex exec` does not say so."
        )
        return [] if installation.scope == "managed" else [warning]

    def problems(self, scope: InstallScope, path: Path) -> Iterator[str]:
        from ._trust import obstacle, table_at

        if scope == "managed":
            return
        for event, group, index, _ in self.handlers(JsonFile(path)):
            if event == "PreToolUse":
                config_path, _, config = self._config()
                if any(table_at(config, "features").get(flag) is False for flag in _FLAGS):
                    yield f"{config_path} switches hooks off."
                elif problem := obstacle(config, path, f"{path}:pre_tool_use:{group}:{index}"):
                    yield problem

    def is_expected_after_install(self, problem: str) -> bool:
        from ._trust import UNTRUSTED

        return problem == UNTRUSTED

    def _config(self) -> tuple[Path, str, Any]:
        import tomlkit

        path = Path(self.path("user") or "").with_name("config.toml")
        try:
            return path, (text := read_text(path)), tomlkit.parse(text)
        except ValueError as error:
            raise InvalidError(
                f"{path} is not valid TOML: {error}. It was left untouched; fix it, and try again."
            ) from None
