"""`uv-receipt.toml`, from which `uv tool upgrade` builds a tool's environment again.

uv has no command that adds to it. Another `uv tool install` would replace it whole, and would also
build hookstead again from a clone that may have changed or gone.
"""

from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

import tomlkit
from tomlkit.exceptions import TOMLKitError

from ..._values.errors import InvalidError
from ...files import read_text, write_atomically
from .packages import Package, PackageSpec, normalize


class Receipt:
    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._document: Any = tomlkit.parse(read_text(path))
            self._requirements = self._document["tool"]["requirements"]
        except TOMLKitError as error:
            raise InvalidError(
                f"Cannot read {path}: {error} Install hookstead again with `uv tool install`."
            ) from None

    def settings(self, spec: PackageSpec) -> str:
        """Return a `uv.toml` with the options and the limits that the tool was installed with."""
        tool = self._document["tool"].unwrap()
        options = tool.get("options", {})
        if span := options.pop("exclude-newer-span", None):
            options["exclude-newer"] = span
        others = [each for each in tool["requirements"] if _name(each) != spec.name]
        limits = {
            "constraint-dependencies": [*others, *tool.get("constraints", ())],
            "override-dependencies": tool.get("overrides", ()),
            "build-constraint-dependencies": tool.get("build-constraint-dependencies", ()),
        }
        for key, entries in limits.items():
            if versions := [_versions(each) for each in entries if "specifier" in each]:
                options[key] = versions
        return tomlkit.dumps(options)

    def add(self, spec: PackageSpec, package: Package) -> None:
        """Record a package as `--with` would have."""
        entry = tomlkit.inline_table()
        keys = {"name": package.name, "extras": [*spec.extras], **_source(spec, package)}
        entry.update({key: value for key, value in keys.items() if value})
        for earlier in [each for each in self._requirements if _name(each) == package.name]:
            self._requirements.remove(earlier)
        self._requirements.append(entry)
        write_atomically(self._path, tomlkit.dumps(self._document))


def _name(requirement: Any) -> str:
    return normalize(requirement["name"])


def _versions(requirement: dict[str, str]) -> str:
    marker = f"; {requirement['marker']}" if "marker" in requirement else ""
    return f"{requirement['name']}{requirement['specifier']}{marker}"


def _source(spec: PackageSpec, package: Package) -> dict[str, str]:
    # By where it really came from: a bare name would send the next upgrade to an index.
    source = package.source
    if not source:
        return {"specifier": spec.versions}
    url, folder = source["url"], source.get("subdirectory", "")
    if "vcs_info" in source:
        parts = {"subdirectory": folder, "rev": source["vcs_info"].get("requested_revision")}
        query = urlencode({key: value for key, value in parts.items() if value})
        return {"git": f"{url}?{query}" if query else url}
    if not url.startswith("file:"):
        return {"url": url, "subdirectory": folder}
    path = unquote(urlsplit(url).path)
    if "dir_info" in source:
        return {"editable" if source["dir_info"].get("editable") else "directory": path}
    return {"path": path}
