"""Plugins that froze or crashed a daemon. No host loads one again until it has changed."""

import contextlib
import json
from collections.abc import Iterable
from pathlib import Path

from attrs import frozen

from .._values.convert import compact, structure
from .._values.errors import HooksteadError
from .._values.ids import digest
from ..files import read_bytes, safe_name, write_atomically
from .saving import fingerprint

FOLDER = "set-aside"


@frozen(kw_only=True)
class Code:
    """One version of a plugin, and where its functions are."""

    name: str
    places: tuple[str, ...]
    """Its file, or its package's folders."""
    version: str
    tables: tuple[str, ...]
    """Digests of the settings that it has run with. A bad pattern may be among those."""


@frozen
class Record:
    code: Code
    cause: str
    is_enforced: bool = True
    """False after a first crash, which may have been chance."""


def package_files(places: Iterable[str]) -> list[str]:
    found = (Path(place).rglob("*.py") if Path(place).is_dir() else [place] for place in places)
    return sorted({str(file) for files in found for file in files})


def package_version(places: Iterable[str]) -> str:
    return digest(*map(fingerprint, package_files(places)))


def find(home: Path, name: str) -> Record | None:
    with contextlib.suppress(HooksteadError, ValueError):
        return structure(json.loads(read_bytes(_path(home, name))), Record, compact)
    return None


def keep(home: Path, record: Record) -> None:
    with contextlib.suppress(HooksteadError):
        write_atomically(_path(home, record.code.name), json.dumps(compact.unstructure(record)))


def lift(home: Path, name: str) -> None:
    _path(home, name).unlink(missing_ok=True)


def _path(home: Path, name: str) -> Path:
    return home / FOLDER / safe_name(name)
