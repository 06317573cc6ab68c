"""Python environments. One home has one daemon, but its hooks may come from several."""

import functools
import os
import sys
from importlib.metadata import distributions
from pathlib import Path

from attrs import frozen

from ..._clients.install import HTTP_HOOKS_PYTHON
from ..._plugins.saving import fingerprint
from ..._values.bounded import BoundedDict
from ...files import read_bytes


@frozen
class Environment:
    python: str
    search_path: str
    """The value of `PYTHONPATH`."""

    @classmethod
    def own(cls) -> "Environment":
        return cls(sys.executable, os.environ.get("PYTHONPATH", ""))

    @classmethod
    def of_http_hooks(cls, home: Path) -> "Environment | None":
        python = os.fsdecode(read_bytes(home / HTTP_HOOKS_PYTHON))
        return cls(python, "") if fingerprint(python) else None

    def folders(self, *, with_site: bool) -> list[str]:
        sites = Path(self.python).parent.parent.glob("lib/python*/site-packages")
        return [
            *filter(None, self.search_path.split(os.pathsep)),
            *map(str, sites if with_site else ()),
        ]


class Environments:
    """Says whether this daemon may answer for a caller's environment."""

    def __init__(self) -> None:
        self._own = Environment.own()
        self._plugins: BoundedDict[object, frozenset[object]] = BoundedDict(50)

    def has_other_plugins(self, caller: Environment) -> bool:
        if caller == self._own:
            return False
        if _interpreter(caller.python) == _interpreter(self._own.python):
            # `PYTHONPATH` often differs from shell to shell. It must not take plugins away.
            theirs, ours = (
                self._plugins_in(each.folders(with_site=False)) for each in (caller, self._own)
            )
            return not theirs <= ours
        return self._plugins_in(caller.folders(with_site=True)) != self._plugins_in(sys.path)

    def _plugins_in(self, folders: list[str]) -> frozenset[object]:
        """Return the plugins in some folders, each with the hashes of its package's code."""
        key = tuple((folder, fingerprint(folder)) for folder in folders)
        if key not in self._plugins:
            self._plugins[key] = frozenset(
                (entry.name, entry.value, package.version, _code_hash(package.read_text("RECORD")))
                for package in distributions(path=folders)
                for entry in package.entry_points.select(group="hookstead")
            )
        return self._plugins[key]


@functools.lru_cache(maxsize=50)
def _interpreter(python: str) -> tuple[Path, Path]:
    """A virtual environment's programs are links, so their folder counts too."""
    return Path(python).parent.resolve(), Path(python).resolve()


def _code_hash(record: str | None) -> int:
    lines = (record or "").splitlines()
    return hash(frozenset(line for line in lines if ".py," in line or ".pth," in line))
