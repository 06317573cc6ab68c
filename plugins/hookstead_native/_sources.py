"""Finding the user's and a project's hooks, in the places that each client's adapter names."""

import contextlib
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from hookstead import InvalidError
from hookstead.adapters import ClientAdapter

from . import _opencode_config
from ._hook_files import HookSource, handlers_in, read_object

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
