"""A project's own config and plugins, which count only while the user trusts them."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from attrs import frozen

from .._authoring.clients import ClientAdapter
from ..files import read_bytes, write_atomically
from .config import Layer, parse_toml

CONFIG = "hookstead.toml"
PLUGINS = ".hookstead/plugins"


def hook_paths(clients: Mapping[str, ClientAdapter]) -> list[str]:
    """Return where a project keeps clients' hooks. They are code too, and a plugin can run them."""
    return sorted({path for each in clients.values() for path in each.settings.project_hooks})


def find_root(cwd: Path, home: Path, hook_paths: Sequence[str]) -> Path | None:
    """Return the project that governs a folder.

    A file in a subfolder, which anyone could put there, does not hide a trusted project above it.
    """
    roots = roots_above(cwd, home, hook_paths)
    trusted = (root for root in roots if trust_record(root, home).exists())
    return next(trusted, roots[0] if roots else None)


def roots_above(cwd: Path, home: Path, hook_paths: Sequence[str]) -> list[Path]:
    """Return the folders, from `cwd` up, that have files to trust."""
    roots = []
    for folder in (cwd, *cwd.parents):
        names = [CONFIG] if folder / ".hookstead" == home else [CONFIG, PLUGINS]
        if folder != Path.home():  # In the home folder, they are the user's own settings.
            names += hook_paths
        if any(os.path.exists(folder / name) for name in names):  # noqa: PTH110 (it never raises)
            roots.append(folder)
    return roots


def watched_dirs(cwd: Path, hook_paths: Sequence[str]) -> list[str]:
    """Return the folders that change when `find_root` could give another answer."""
    holders = {name.partition("/")[0] for name in (PLUGINS, *hook_paths)}
    folders = [cwd, *cwd.parents]
    inner = [folder / name for folder in folders for name in holders]
    return [*map(str, folders), *filter(os.path.isdir, map(str, inner))]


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


@frozen
class Project:
    """The files as read once, so that what is run is what was checked."""

    root: Path
    files: Mapping[Path, bytes]

    @classmethod
    def read(cls, root: Path, hook_paths: Sequence[str]) -> "Project":
        return cls(root, {path: read_bytes(path) for path in project_files(root, hook_paths)})

    @property
    def plugins(self) -> list[Path]:
        return [path for path in self.files if path.parent == self.root / PLUGINS]

    def layer(self) -> Layer:
        path = self.root / CONFIG
        return Layer(str(path), parse_toml(self.files.get(path, b""), path), "project")

    def record(self, home: Path) -> Path:
        return trust_record(self.root, home)

    def is_trusted(self, home: Path) -> bool:
        """Go by hookstead's files alone. A client rewrites its own, which must not end a guard."""
        return read_bytes(self.record(home)).startswith(self._listing(own=True))

    def is_wholly_trusted(self, home: Path) -> bool:
        """Go by the clients' files too, in any order."""
        listing = self._listing(own=True) + self._listing(own=False)
        return sorted(read_bytes(self.record(home)).splitlines()) == sorted(listing.splitlines())

    def trust(self, home: Path) -> None:
        write_atomically(self.record(home), self._listing(own=True) + self._listing(own=False))

    def _listing(self, *, own: bool) -> bytes:
        ours = {self.root / CONFIG, *self.plugins}
        paths = [path for path in self.files if (path in ours) == own]
        lines = [f"{hashlib.sha256(self.files[path]).hexdigest()} {str(path)!a}" for path in paths]
        return "\n".join([ascii(str(self.root)), *lines, "\n"]).encode()


def trust_record(root: Path, home: Path) -> Path:
    return home / "trust" / hashlib.sha256(bytes(root)).hexdigest()[:32]
