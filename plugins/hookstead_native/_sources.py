"""Where the clients keep their hooks, for the user and in a project."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from attrs import define, field

from hookstead import InvalidError

from ._hook_files import HookSource, NativeHandler, handlers_in, read_object
from ._translation import Json

_CLAUDE_SETTINGS = (".claude/settings.json", ".claude/settings.local.json")
_CODEX_HOOKS = ".codex/hooks.json"

Fingerprint = tuple[tuple[Path, tuple[int, int] | None], ...]


def fingerprint(paths: Iterable[Path]) -> Fingerprint:
    """Return a value that changes when one of the files does."""
    return tuple((path, _file_fingerprint(path)) for path in paths)


def _file_fingerprint(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size


def user_home(environ: Mapping[str, str]) -> Path:
    return Path(environ.get("HOME") or Path.home())


def opencode_plugins(environ: Mapping[str, str], project: Path | None) -> list[Path]:
    config = Path(environ.get("XDG_CONFIG_HOME") or user_home(environ) / ".config")
    return _scripts(config / "opencode") + (_scripts(project / ".opencode") if project else [])


def _scripts(folder: Path) -> list[Path]:
    found = (path for name in ("plugin", "plugins") for path in (folder / name).glob("*.[jt]s"))
    return sorted(path for path in found if path.name != "hookstead.js")


def project_files(root: Path) -> list[Path]:
    """Return the files that a project's hooks are read from, whether or not they exist."""
    return [*(root / n for n in (*_CLAUDE_SETTINGS, _CODEX_HOOKS)), *_scripts(root / ".opencode")]


def clients_with_hooks(root: Path) -> set[str]:
    """Return the clients for which a project declares hooks. Nothing is run."""
    found = DeclaredHooks()
    for name in _CLAUDE_SETTINGS:
        found.add(HookSource(client="claude-code", path=root / name))
    found.add(HookSource(client="codex", path=root / _CODEX_HOOKS))
    clients = {handler.source.client for handler in found.handlers}
    return clients | ({"opencode"} if _scripts(root / ".opencode") else set())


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


def client_folders(environ: Mapping[str, str]) -> tuple[Path, Path]:
    """Return the user's folders of Claude Code and of Codex."""
    return (
        Path(environ.get("CLAUDE_CONFIG_DIR") or user_home(environ) / ".claude"),
        Path(environ.get("CODEX_HOME") or user_home(environ) / ".codex"),
    )


def load(claude: Path, codex: Path, project: Path | None, plugins: Iterable[Path]) -> DeclaredHooks:
    declared = DeclaredHooks()
    paths = [claude / "settings.json", *(project / name for name in _CLAUDE_SETTINGS if project)]
    layers = {path: declared.read(HookSource(client="claude-code", path=path)) for path in paths}

    switches = [layer["disableAllHooks"] for layer in layers.values() if "disableAllHooks" in layer]
    if switches[-1:] != [True]:
        variables = {name: str(value) for name, value in _merged(layers, "env").items()}
        for path, layer in layers.items():
            declared.add(HookSource(client="claude-code", path=path, variables=variables), layer)
        installed = _installed(declared, claude, _merged(layers, "enabledPlugins"), project)
        for name, root in [*installed, *((root.name, root) for root in plugins)]:
            data = claude / "plugins/data" / re.sub(r"[^\w-]", "-", name)
            own = {"CLAUDE_PLUGIN_ROOT": str(root), "CLAUDE_PLUGIN_DATA": str(data)}
            _add_plugin(declared, root, variables | own)

    declared.add(HookSource(client="codex", path=codex / "hooks.json"))
    if project:
        declared.add(HookSource(client="codex", path=project / _CODEX_HOOKS))
    return declared


def _merged(layers: Mapping[Path, Json], key: str) -> Json:
    tables = (layer[key] for layer in layers.values() if isinstance(layer.get(key), dict))
    return {name: value for table in tables for name, value in table.items()}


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


def _add_plugin(declared: DeclaredHooks, root: Path, variables: Mapping[str, str]) -> None:
    def source(name: str) -> HookSource:
        return HookSource(client="claude-code", path=root / name, variables=variables)

    manifest = source(".claude-plugin/plugin.json")
    if not os.path.isdir(root):  # noqa: PTH112 (this never raises)
        declared.faults.append((manifest, f"The Claude plugin {root} is missing. Install it."))
    declared.add(source("hooks/hooks.json"))
    for entry in _as_list(declared.read(manifest).get("hooks", [])):
        if isinstance(entry, dict):
            declared.add(manifest, entry if "hooks" in entry else {"hooks": entry})
        else:
            declared.add(source(str(entry)))


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
