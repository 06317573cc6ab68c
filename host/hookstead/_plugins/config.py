"""Configuration: the system's, the user's and the project's files, read as one."""

import os
import tomllib
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from attrs import evolve, field, fields_dict, frozen, validators

import hookstead_launcher

from .._values.convert import structure
from .._values.errors import InvalidError
from ..files import decode
from .saving import read_saved
from .tables import Layer, Level, Policy, marked, read_tables

T = TypeVar("T")

DEFAULT_PORT = 7468
_SYSTEM_CONFIG = Path("/etc/hookstead/config.toml")
_OVERRIDES = "the Host's config"
_PROJECT_KEYS = ("model", "max_steps", "context_window", "plugins")


def default_home() -> Path:
    home = os.environ.get("HOOKSTEAD_HOME") or hookstead_launcher.default_home()
    return Path(home).expanduser().absolute()


def system_config() -> Path:
    # The variable counts only where that file is missing, so a user cannot bypass the file.
    if _SYSTEM_CONFIG.exists():
        return _SYSTEM_CONFIG
    return Path(os.environ.get("HOOKSTEAD_SYSTEM_CONFIG") or _SYSTEM_CONFIG)


@frozen(kw_only=True)
class DaemonOptions:
    host: str = "127.0.0.1"
    port: int | None = field(
        default=None, validator=validators.optional([validators.ge(0), validators.le(65_535)])
    )
    allowed_hosts: tuple[str, ...] = ()
    allowed_origins: tuple[str, ...] = ()
    ask_timeout: float = field(default=45.0, validator=[validators.ge(0), validators.le(500)])
    rate_limit: int = field(default=2000, validator=validators.ge(1))
    lease: float = field(default=15.0, validator=validators.gt(0))
    drain: float = field(default=30.0, validator=validators.ge(0))
    retention_days: float = field(default=0.0, validator=validators.ge(0))
    retention_mb: float = field(default=2000.0, validator=validators.ge(0))


@frozen(kw_only=True)
class ClusterOptions:
    temporal: str
    namespace: str = "default"
    task_queue: str = "hookstead"


@frozen(kw_only=True)
class CentralOptions:
    url: str
    token_file: str | None = None


@frozen(kw_only=True)
class Options:
    """Everything in a config file."""

    model: str | None = None
    max_steps: int = field(default=50, validator=validators.ge(0))
    context_window: int | None = field(
        default=None, validator=validators.optional(validators.ge(100))
    )
    store: str | None = None
    unrecorded: Literal["allow", "deny"] = "allow"
    daemon: DaemonOptions = DaemonOptions()
    cluster: ClusterOptions | None = None
    central: CentralOptions | None = None
    plugins: Mapping[str, Mapping[str, Any]] = field(factory=dict)


def parse_toml(content: bytes, source: object) -> dict[str, Any]:
    text = decode(content, source)
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidError(f"{source} is not valid TOML: {error}. Fix that line.") from None


def own_layers(
    home: Path,
    overrides: Mapping[str, Any] | None = None,
    levels: Container[str] = ("system", "user"),
) -> list[Layer]:
    """Return the layers that do not depend on a project."""
    files: dict[Level, Path] = {"system": system_config(), "user": home / "config.toml"}
    layers = [
        Layer(str(path), parse_toml(read_saved(path), path), level)
        for level, path in files.items()
        if level in levels
    ]
    return [*layers, Layer(_OVERRIDES, overrides or {})]


class Config:
    """The layers merged. A later layer wins key by key; `tables` has the exceptions."""

    def __init__(self, layers: Sequence[Layer], environ: Mapping[str, str] = os.environ) -> None:
        self.notices: list[str] = []
        self.policies: dict[str, Policy] = {}
        """By plugin, in the order in which config first names them."""
        self._tables: dict[str, list[Layer]] = {}

        merged: dict[str, Any] = {}
        for layer in layers:
            _check(layer)
            for key, value in layer.data.items():
                merged[key] = merged.get(key, {}) | value if isinstance(value, dict) else value
            for name, table in layer.data.get("plugins", {}).items():
                self._add(name, evolve(layer, data=table))
        if store := environ.get("HOOKSTEAD_STORE"):  # For a URL with a password in it.
            merged["store"] = store
        self.options = structure(merged, Options)

    def _add(self, name: str, table: Layer) -> None:
        is_bound = self.is_required(name)
        self._tables.setdefault(name, []).append(table)
        if is_bound:
            self._ignore(name, table, [key for key in table.data if key in fields_dict(Policy)])
            return
        if "required" in table.data and table.level != "system":
            raise InvalidError(f"{table.source}: only {system_config()} can set `required`.")
        tables = [_only(each, fields_dict(Policy)) for each in self._tables[name]]
        self.policies[name] = read_tables(name, tables, Policy)

    def is_required(self, name: str) -> bool:
        return name in self.policies and self.policies[name].required

    def is_disabled_everywhere(self, name: str) -> bool:
        switches = [each.data["enabled"] for each in self._files(name) if "enabled" in each.data]
        return switches[-1:] == [False] and not self.is_required(name)

    def files_naming(self, name: str) -> list[str]:
        """Return the system's and the user's files that have a plugin's table."""
        return [table.source for table in self._files(name)]

    def _files(self, name: str) -> list[Layer]:
        tables = self._tables.get(name, [])
        return [each for each in tables if each.level != "project" and each.source != _OVERRIDES]

    def tables(self, name: str) -> list[Layer]:
        """Return the tables that have any of a plugin's own keys, with only those keys."""
        tables = self._tables.get(name, [])
        own = (_only(each, each.data.keys() - fields_dict(Policy).keys()) for each in tables)
        return [each for each in own if each.data]

    def settings(self, name: str, kind: type[T]) -> T:
        tables, restricting = self.tables(name), marked(kind, "restricts")
        for index, table in enumerate(tables):
            if self.is_required(name) and table.level != "system":
                self._ignore(name, table, [key for key in table.data if key not in restricting])
                tables[index] = _only(table, restricting)
        named_in = [evolve(each, data={}) for each in self._tables.get(name, [])[-1:]]
        try:
            return read_tables(name, tables or named_in, kind)
        except InvalidError as error:
            if not (self.is_required(name) and self.policies[name].on_error == "open"):
                raise
            # To fail would switch it off, which a lower layer must not be able to do.
            settings = read_tables(name, [each for each in tables if each.level == "system"], kind)
            self.notices.append(f"{error}. Until that is fixed, only the system's settings count.")
            return settings

    def _ignore(self, name: str, table: Layer, keys: Sequence[str]) -> None:
        if keys:
            self.notices.append(
                f"[plugins.{name}] in {table.source} is ignored: the system requires it. "
                f"Remove these keys: {', '.join(keys)}."
                if len(keys) == len(table.data)
                else f"[plugins.{name}] in {table.source} can only add rules, as the system "
                f"requires it. These keys are ignored: {', '.join(keys)}."
            )


def _only(table: Layer, keys: Container[str]) -> Layer:
    return evolve(table, data={key: value for key, value in table.data.items() if key in keys})


def _check(layer: Layer) -> None:
    try:
        structure(layer.data, Options)
    except InvalidError as error:
        raise InvalidError(f"{layer.source}: {error}") from None
    if layer.level == "project" and (keys := layer.data.keys() - _PROJECT_KEYS):
        raise InvalidError(
            f"{layer.source}: a project cannot set {min(keys)!r}. Move it to your config.toml."
        )
