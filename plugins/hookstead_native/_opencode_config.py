"""Which plugins OpenCode's config lists, and where each is on disk. Nothing is downloaded."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from attrs import define, field, frozen

from hookstead import InvalidError
from hookstead.adapters import JsonFile
from hookstead.files import read_text
from hookstead.process import child_environment

from ._hook_files import read_object

USER_CONFIGS = ("config.json", "opencode.json", "opencode.jsonc")
"""In the user's folder. The last one that has a list replaces the lists before it."""

_INDEXES = ("index.ts", "index.tsx", "index.js", "index.mjs", "index.cjs")


@frozen
class OpenCodePlugin:
    """A module to import."""

    file: Path
    options: Any = None


@define
class FoundPlugins:
    """The plugins in the order in which they load, and those that cannot."""

    plugins: list[OpenCodePlugin] = field(factory=list)
    faults: list[tuple[str, str]] = field(factory=list)


@frozen
class _Entry:
    """One entry of a list, or one script."""

    spec: str
    source: Path
    options: Any = None

    @property
    def path(self) -> Path | None:
        """`None` for a package."""
        if self.spec.startswith("file://"):
            return Path(unquote(self.spec.removeprefix("file://")))
        is_path = self.spec.startswith((".", "/"))
        return Path(os.path.normpath(self.source.parent / self.spec)) if is_path else None

    @property
    def package(self) -> str:
        """`@scope/name` of `@scope/name@1.2`."""
        return self.spec[0] + self.spec[1:].partition("@")[0]


def is_config(path: Path) -> bool:
    return path.suffix in (".json", ".jsonc")


def listed(config: Path) -> list[Any] | None:
    """Return a config's `plugin`, if it has one."""
    entries = _entries(config, read_text(config))
    if not isinstance(entries, list | None):
        raise InvalidError(f'In {config}, "plugin" must be a list.')
    return entries


@functools.lru_cache(maxsize=64)
def _entries(config: Path, text: str) -> Any:
    """Parse a config, which is slow. `text` is only a cache key, so that an edit is noticed."""
    return JsonFile(config, allows_comments=True).value.get("plugin")


def find(files: Sequence[Path], user_folder: Path, environ: Mapping[str, str]) -> FoundPlugins:
    """Read some configs and scripts. Of two entries for one file or package, the later counts."""
    found = FoundPlugins()
    lists: dict[Path, list[_Entry]] = {}
    for file in sorted(files, key=_loads_with_its_folder):
        try:
            if (entries := listed(file) if is_config(file) else [str(file)]) is not None:
                key = user_folder if file.parent == user_folder else file
                lists[key] = [_read_entry(_expanded(each, environ), file) for each in entries]
        except InvalidError as error:
            found.faults.append((str(file), str(error)))

    chosen: dict[object, _Entry] = {}
    for entry in chain(*lists.values()):
        identity = entry.path or entry.package
        chosen.pop(identity, None)
        chosen[identity] = entry
    for entry in chosen.values():
        try:
            found.plugins.append(OpenCodePlugin(_module(entry, environ), entry.options))
        except InvalidError as error:
            found.faults.append((f"{entry.spec!r:.200} of {entry.source}", str(error)))
    return found


def _loads_with_its_folder(file: Path) -> bool:
    """OpenCode loads the user's list and the project root's first, and then each folder."""
    return not is_config(file) or file.parent.name == ".opencode"


def _read_entry(entry: Any, source: Path) -> _Entry:
    match entry:
        case str(spec) if spec:
            return _Entry(spec, source)
        case [str(spec), dict(options)] if spec:
            return _Entry(spec, source, options)
    raise InvalidError("an entry of its `plugin` is neither a name nor [name, options].")


def _expanded(value: Any, environ: Mapping[str, str]) -> Any:
    """Fill in each `{env:NAME}`. As in a plugin's own environment, the host's keys are empty."""

    def look_up(match: re.Match[str]) -> str:
        return os.fsdecode(child_environment(environ, {}).get(os.fsencode(match[1]), b""))

    match value:
        case str():
            return re.sub(r"\{env:(\w+)\}", look_up, value)
        case list():
            return [_expanded(each, environ) for each in value]
        case dict():
            return {key: _expanded(each, environ) for key, each in value.items()}
    return value


def _module(entry: _Entry, environ: Mapping[str, str]) -> Path:
    path, advice = entry.path, "Check its path."
    if path is None:
        cache = environ.get("XDG_CACHE_HOME") or f"{environ.get('HOME') or Path.home()}/.cache"
        folder = f"{entry.spec}@latest" if entry.spec == entry.package else entry.spec
        path = Path(cache, "opencode/packages", folder, "node_modules", entry.package)
        advice = "Start OpenCode once, so that it installs the plugin."

    # Unlike Path's methods, these two never raise.
    if os.path.isdir(path):  # noqa: PTH112
        path = _main_module(path)
    if not os.path.isfile(path):  # noqa: PTH113
        raise InvalidError(f"it is not on disk, and native downloads nothing. {advice}")
    return path


def _main_module(folder: Path) -> Path:
    match read_object(folder / "package.json"):
        case {"exports": {"./server": str(name) | {"import": str(name)} | {"default": str(name)}}}:
            names = [name]
        case {"main": str(name)} if name:
            names = [name, f"{name}.js", f"{name}/index.js"]
        case _:
            names = [*_INDEXES]
    for path in filter(os.path.isfile, (folder / name for name in names)):
        return path
    raise InvalidError(f"{folder} has no {names[0]!r:.100}. Check the `main` of its package.json.")
