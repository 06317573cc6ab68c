"""Loading the handlers that Claude Code's settings and plugins, and Codex's files, declare."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import define, evolve, field

from hookstead import InvalidError

from ._hook_files import HookSource, NativeHandler, handlers_in, read_object
from ._sources import Fingerprint, fingerprint
from ._translation import Json


@define
class DeclaredHooks:
    """The handlers of Claude Code and Codex, in the order in which they apply."""

    handlers: list[NativeHandler] = field(factory=list)
    faults: list[tuple[HookSource, str]] = field(factory=list)
    _fingerprint: Fingerprint = ()

    @property
    def is_current(self) -> bool:
        return self._fingerprint == fingerprint(path for path, _ in self._fingerprint)

    def read(self, source: HookSource) -> Json:
        self._fingerprint += fingerprint([source.path])
        return self._record_fault(source, lambda: read_object(source.path)) or {}

    def add(self, source: HookSource, document: Json | None = None) -> None:
        data = self.read(source) if document is None else document
        self._record_fault(source, lambda: self.handlers.extend(handlers_in(data, source)))

    def _record_fault(self, source: HookSource, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except InvalidError as error:
            self.faults.append((source, str(error)))
            return None


def load(
    claude_files: Sequence[Path],
    codex_files: Sequence[Path],
    project: Path | None,
    plugins: Iterable[Path],
) -> DeclaredHooks:
    """Read each client's files, of which the first is the user's."""
    declared = DeclaredHooks()
    layers = {
        path: declared.read(HookSource(client="claude-code", path=path)) for path in claude_files
    }

    switches = [layer["disableAllHooks"] for layer in layers.values() if "disableAllHooks" in layer]
    if claude_files and switches[-1:] != [True]:
        claude, user = claude_files[0].parent, layers[claude_files[0]]
        shared = HookSource(
            client="claude-code",
            path=claude_files[0],
            variables={name: str(value) for name, value in _merged(layers, "env").items()},
            # Only the user's lists count, since trust does not cover these keys of a project.
            allowed_urls=_allowlist(user, "allowedHttpHookUrls"),
            header_variables=_allowlist(user, "httpHookAllowedEnvVars"),
        )
        for path, layer in layers.items():
            declared.add(evolve(shared, path=path), layer)
        installed = _installed(declared, claude, _merged(layers, "enabledPlugins"), project)
        for name, root in [*installed, *((root.name, root) for root in plugins)]:
            data = claude / "plugins/data" / re.sub(r"[^\w-]", "-", name)
            own = {"CLAUDE_PLUGIN_ROOT": str(root), "CLAUDE_PLUGIN_DATA": str(data)}
            _add_plugin(declared, root, evolve(shared, variables={**shared.variables, **own}))

    for path in codex_files:
        declared.add(HookSource(client="codex", path=path))
    return declared


def _merged(layers: Mapping[Path, Json], key: str) -> Json:
    tables = (layer[key] for layer in layers.values() if isinstance(layer.get(key), dict))
    return {name: value for table in tables for name, value in table.items()}


def _allowlist(settings: Json, key: str) -> list[Any] | None:
    return None if settings.get(key) is None else _as_list(settings[key])


def _installed(
    declared: DeclaredHooks, claude: Path, enabled: Json, project: Path | None
) -> Iterator[tuple[str, Path]]:
    """Yield the name and the folder of each enabled plugin."""
    record = HookSource(client="claude-code", path=claude / "plugins/installed_plugins.json")
    installs = declared.read(record).get("plugins")
    for name, entries in installs.items() if isinstance(installs, dict) else ():
        for entry in _as_list(entries) if enabled.get(name) else ():
            match entry:
                case {"projectPath": str(other)} if Path(other) != project:
                    continue
                case {"installPath": str(root)}:
                    yield name, Path(root)
                    break


def _add_plugin(declared: DeclaredHooks, root: Path, shared: HookSource) -> None:
    source = evolve(shared, path=root / ".claude-plugin/plugin.json")
    if not os.path.isdir(root):  # noqa: PTH112 (this never raises)
        declared.faults.append((source, f"The Claude plugin {root} is missing. Install it."))
    manifest = declared.read(source)
    source = evolve(source, has_user_config=bool(manifest.get("userConfig")))
    for entry in ("hooks/hooks.json", *_as_list(manifest.get("hooks", []))):
        if isinstance(entry, dict):
            declared.add(source, entry if "hooks" in entry else {"hooks": entry})
        else:
            declared.add(evolve(source, path=root / str(entry)))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
