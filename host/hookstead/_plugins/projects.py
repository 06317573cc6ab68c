"""A project's files: its own config and plugins, and its clients' hooks."""

from collections.abc import Callable, Mapping, Sequence
from os.path import isdir
from pathlib import Path

from attrs import frozen

from .._authoring.clients import ClientAdapter
from ..files import read_bytes
from .config import parse_toml
from .tables import Layer

CONFIG = "hookstead.toml"
PLUGINS = ".hookstead/plugins"


def hook_paths(clients: Mapping[str, ClientAdapter]) -> list[str]:
    """Return where a project keeps clients' hooks. They are code too, and a plugin can run them."""
    return sorted({path for each in clients.values() for path in each.settings.project_hooks})


def watched_dirs(cwd: Path, hook_paths: Sequence[str]) -> list[str]:
    """Return the folders that change when a project appears around `cwd`."""
    holders = {name.partition("/")[0] for name in (PLUGINS, *hook_paths)}
    folders = [cwd, *cwd.parents]
    inner = [folder / name for folder in folders for name in holders]
    return [*map(str, folders), *filter(isdir, map(str, inner))]


def plugin_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.py") if not path.name.startswith(("_", ".")))


def project_files(root: Path, hook_paths: Sequence[str]) -> list[Path]:
    paths = [root / CONFIG, *plugin_files(root / PLUGINS)]
    for name in hook_paths if root != Path.home() else ():
        found = sorted((root / name).rglob("*"))
        paths += [
            root / name,
            *(p for p in found if not {"node_modules", "__pycache__"} & {*p.parts}),
        ]
    return [path for path in dict.fromkeys(paths) if path.is_file()]


def is_own(name: str) -> bool:
    """Tell hookstead's files from the clients'."""
    return name == CONFIG or name.startswith(f"{PLUGINS}/")


@frozen
class Project:
    """The files as read once, so that what is run is what was checked."""

    root: Path
    files: Mapping[str, bytes]
    """By their paths from the root."""

    @classmethod
    def read(
        cls, root: Path, hook_paths: Sequence[str], read: Callable[[Path], bytes] = read_bytes
    ) -> "Project":
        paths = project_files(root, hook_paths)
        return cls(root, {str(path.relative_to(root)): read(path) for path in paths})

    @property
    def plugins(self) -> dict[Path, bytes]:
        names = (name for name in self.files if is_own(name) and name != CONFIG)
        return {self.root / name: self.files[name] for name in names}

    def layer(self) -> Layer:
        path = self.root / CONFIG
        return Layer(str(path), parse_toml(self.files.get(CONFIG, b""), path), "project", self.root)
