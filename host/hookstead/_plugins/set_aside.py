"""Plugins that froze or crashed a daemon. No host loads one again until it has changed."""

from collections.abc import Iterable
from pathlib import Path

from attrs import evolve, frozen

from .._values.ids import digest
from ..files import safe_name
from .saving import fingerprint
from .state_files import read_state, write_state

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


def has_any(home: Path, name: str) -> bool:
    return any(_paths(home, name))


def find(home: Path, code: Code) -> Record | None:
    """Return the record of this very version, whatever its settings."""
    record = read_state(_path(home, code), Record)
    return record if record and record.code.version == code.version else None


def keep(home: Path, record: Record) -> None:
    code, earlier = record.code, find(home, record.code)
    if earlier and earlier.is_enforced:  # It stays set aside where it was.
        tables = tuple(dict.fromkeys(earlier.code.tables + code.tables))
        record = Record(evolve(code, tables=tables), record.cause)
    write_state(_path(home, code), record)


def lift(home: Path, name: str) -> None:
    for path in _paths(home, name):
        path.unlink(missing_ok=True)


def _path(home: Path, code: Code) -> Path:
    """Two projects may each have a plugin of one name."""
    return home / FOLDER / f"{safe_name(code.name)}.{digest(code.places[:1])}"


def _paths(home: Path, name: str) -> Iterable[Path]:
    return (home / FOLDER).glob(f"{safe_name(name)}.*")
