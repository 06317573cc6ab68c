"""What a person names as a package, and which installed package that turns out to be."""

import importlib
import importlib.metadata
import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import parse_qs, unquote, urlsplit

from attrs import frozen

from ..._values.errors import InvalidError

_URL = r"[a-z][a-z0-9+]*://\S+"
_EXTRAS = r"(?:\[(?P<extras>[\w., -]*)\])?"
_PATH = re.compile(rf"(?P<path>.+?){_EXTRAS}")
_NAMED = re.compile(
    rf"(?P<name>[A-Za-z0-9][\w.-]*) *{_EXTRAS} *(?:@ *{_URL}|(?P<versions>[<>=!~][\w<>=!~*+., ]+))?"
)
_ARCHIVES = (".whl", ".tar.gz", ".zip")


def normalize(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


@frozen(kw_only=True)
class Package:
    """An installed distribution."""

    name: str
    version: str
    plugins: tuple[str, ...]
    source: Mapping[str, Any]
    """Its `direct_url.json`. Empty if it came from an index."""


def installed_packages() -> dict[str, Package]:
    importlib.invalidate_caches()
    found: dict[str, Package] = {}
    for each in importlib.metadata.distributions():
        if each.read_text("METADATA") or each.read_text("PKG-INFO"):  # An install may leave none.
            package = Package(
                name=normalize(each.name),
                version=each.version,
                plugins=tuple(entry.name for entry in each.entry_points.select(group="hookstead")),
                source=json.loads(each.read_text("direct_url.json") or "{}"),
            )
            found.setdefault(package.name, package)
    return found


@frozen(kw_only=True)
class PackageSpec:
    """A name, a path or a URL."""

    text: str
    """As an installer takes it, in any folder. It never starts with a dash."""
    name: str = ""
    url: str = ""
    extras: tuple[str, ...] = ()
    versions: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        if re.fullmatch(_URL, text):
            return cls(text=text, url=text)
        if (found := _PATH.fullmatch(text)) and _is_package(found["path"]):
            path = Path(found["path"]).resolve()
            rest = text[found.end("path") :]
            name = normalize(path.name.partition("-")[0]) if path.suffix == ".whl" else ""
            return cls(text=f"{path}{rest}", name=name, url=path.as_uri(), extras=_extras(found))
        if (found := _NAMED.fullmatch(text)) and not found["name"].endswith(_ARCHIVES):
            name, versions = normalize(found["name"]), found["versions"] or ""
            return cls(text=text, name=name, extras=_extras(found), versions=versions)
        raise InvalidError(
            f"{text!r:.200} is not a package. Give a name, a URL, a wheel, or a folder that has a "
            "pyproject.toml."
        )

    def matches(self, package: Package) -> bool:
        if self.name or not package.source:
            return package.name == self.name
        wanted, found = urlsplit(self.url), urlsplit(package.source["url"])
        path = wanted.path
        if "vcs_info" in package.source and "@" in path:
            path = path.rpartition("@")[0]  # Without the revision.
        [folder, *_] = parse_qs(wanted.fragment).get("subdirectory", [""])
        return (
            wanted.hostname == found.hostname
            and Path(unquote(path)) == Path(unquote(found.path))
            and Path(folder) == Path(package.source.get("subdirectory", ""))
        )


def _is_package(path: str) -> bool:
    places = [f"{path}/pyproject.toml", f"{path}/setup.py"]
    return any(map(os.path.isfile, [path] if path.endswith(_ARCHIVES) else places))


def _extras(found: re.Match[str]) -> tuple[str, ...]:
    return tuple((found["extras"] or "").replace(",", " ").split())
