"""Finding the user's and a project's hooks, in the places that each client's adapter names."""

import contextlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from attrs import define, evolve, field

from hookstead import InvalidError
from hookstead.adapters import ClientAdapter

from . import _opencode_config
from ._hook_files import HookSource, NativeHandler, handlers_in, read_object
from ._translation import Json

Fingerprint = tuple[tuple[Path, tuple[int, int] | None], ...]
Versions = dict[Path, object]


def fingerprint(paths: Iterable[Path]) -> Fingerprint:
    """Return a value that changes when one of the files does."""
    return tuple((path, _file_fingerprint(path)) for path in paths)


def _file_fingerprint(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size


def user_files(adapter: ClientAdapter, environ: Mapping[str, str]) -> list[Path]:
    if not (ours := adapter.settings.path("user", environ=environ)):
        return []
    if adapter.name != "opencode":
        return [ours]
    folder = opencode_folder(adapter, environ)
    names = (*_opencode_config.USER_CONFIGS, "plugin", "plugins")
    return _opencode_files(adapter, [folder / name for name in names])


def opencode_folder(adapter: ClientAdapter, environ: Mapping[str, str]) -> Path:
    """Return the user's folder of OpenCode. Our own plugin is in its `plugins`."""
    return (adapter.settings.path("user", environ=environ) or Path()).parent.parent


def project_files(adapter: ClientAdapter, root: Path) -> list[Path]:
    """Return the files that a project's hooks are read from. Trust covers `project_hooks` alone."""
    paths = [root / name for name in adapter.settings.project_hooks]
    if adapter.name == "opencode":
        return _opencode_files(adapter, paths)
    return [path for path in paths if path.suffix == ".json"]


def _opencode_files(adapter: ClientAdapter, paths: Sequence[Path]) -> list[Path]:
    """Return the configs among some paths, and then the scripts in the others."""
    ours, configs = Path(adapter.settings.user).name, [*filter(_opencode_config.is_config, paths)]
    scripts = (path for each in paths if each not in configs for path in each.glob("*.[jt]s"))
    return [*filter(os.path.exists, configs), *sorted(p for p in scripts if p.name != ours)]


def hook_paths(adapters: Iterable[ClientAdapter], root: Path) -> list[Path]:
    """Return those of a project's files and folders for hooks that exist."""
    paths = (root / name for adapter in adapters for name in adapter.settings.project_hooks)
    return list(filter(os.path.exists, paths))


def versions(adapters: Iterable[ClientAdapter], root: Path) -> Versions:
    """Return a value for each of a project's files, which changes when its hooks may have."""
    found = {
        path: _version(path, adapter)
        for adapter in adapters
        for path in project_files(adapter, root)
    }
    return {path: version for path, version in found.items() if version}


def _version(path: Path, adapter: ClientAdapter) -> object:
    # As for trust, only some keys count: a client rewrites the others by itself.
    with contextlib.suppress(InvalidError):
        if adapter.name == "opencode":
            if _opencode_config.is_config(path):
                return _opencode_config.listed(path)
        elif hook_keys := adapter.settings.hook_keys:
            return {key: value for key, value in read_object(path).items() if key in hook_keys}
    return _file_fingerprint(path)


def with_hooks(adapters: Iterable[ClientAdapter], root: Path) -> list[Path]:
    """Return the files of a project that declare hooks. Nothing is run."""
    return [
        path
        for adapter in adapters
        for path in project_files(adapter, root)
        if _has_hooks(HookSource(client=adapter.name, path=path))
    ]


def _has_hooks(source: HookSource) -> bool:
    with contextlib.suppress(InvalidError):
        if source.client == "opencode":
            is_script = not _opencode_config.is_config(source.path)
            return is_script or bool(_opencode_config.listed(source.path))
        return any(handlers_in(read_object(source.path), source))
    return False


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
