"""Configuration: the system's, the user's and the project's files, read as one."""

import os
import re
import tomllib
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, TypeVar

from attrs import field, fields_dict, frozen, validators

import hookstead_launcher

from .._values.convert import structure
from .._values.errors import InvalidError
from ..files import decode, read_bytes

T = TypeVar("T")
Level = Literal["system", "user", "project"]

_SYSTEM_CONFIG = Path("/etc/hookstead/config.toml")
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
class Policy:
    """The keys of a plugin's table that are the host's own."""

    enabled: bool = True
    required: bool = False
    on_error: Literal["closed", "open"] = "closed"
    mode: Literal["enforce", "shadow"] = "enforce"
    timeout: float | None = field(
        default=None, validator=validators.optional([validators.gt(0), validators.le(86_400)])
    )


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
    daemon: DaemonOptions = DaemonOptions()
    cluster: ClusterOptions | None = None
    central: CentralOptions | None = None
    plugins: Mapping[str, Mapping[str, Any]] = field(factory=dict)


@frozen
class Layer:
    """One config file's data, or one plugin's table in it."""

    source: str
    data: Mapping[str, Any]
    level: Level = "user"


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
        Layer(str(path), parse_toml(read_bytes(path), path), level)
        for level, path in files.items()
        if level in levels
    ]
    return [*layers, Layer("the Host's config", overrides or {})]


class Config:
    """The layers merged. A later layer wins key by key, except over a required plugin."""

    def __init__(self, layers: Sequence[Layer]) -> None:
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
                self._add(name, Layer(layer.source, table, layer.level))
        if store := os.environ.get("HOOKSTEAD_STORE"):  # For a URL with a password in it.
            merged["store"] = store
        self.options = structure(merged, Options)

    def _add(self, name: str, table: Layer) -> None:
        if self.is_required(name):
            if table.data:
                self.notices.append(
                    f"[plugins.{name}] in {table.source} is ignored: the system requires it."
                )
            return
        if "required" in table.data and table.level != "system":
            raise InvalidError(f"{table.source}: only {system_config()} can set `required`.")
        self._tables.setdefault(name, []).append(table)
        self.policies[name] = self._read(name, Policy, host_keys=True)

    def is_required(self, name: str) -> bool:
        return name in self.policies and self.policies[name].required

    def settings(self, name: str, kind: type[T]) -> T:
        return self._read(name, kind, host_keys=False)

    def table(self, name: str) -> dict[str, Any]:
        """Return a plugin's own keys, as written."""
        merged = {
            key: value for each in self._tables.get(name, []) for key, value in each.data.items()
        }
        return {key: value for key, value in merged.items() if key not in fields_dict(Policy)}

    def _read(self, name: str, kind: type[T], *, host_keys: bool) -> T:
        data, sources = {}, {}
        for table in self._tables.get(name, []):
            for key, value in table.data.items():
                if (key in fields_dict(Policy)) == host_keys:
                    data[key], sources[key] = value, table.source
        try:
            return structure(data, kind)
        except InvalidError as error:
            raise self._located(name, str(error), sources) from None

    def _located(self, name: str, fault: str, sources: Mapping[str, str]) -> InvalidError:
        import difflib

        # A converter's fault starts with its key, and a validator's with its key in quotes.
        key = re.split(r"\W", fault.lstrip("'"), maxsplit=1)[0]
        if fault.startswith(f"{key}: unknown key"):
            for nearest in difflib.get_close_matches(key, fields_dict(Policy), n=1, cutoff=0.75):
                fault = f"{key}: unknown key. Did you mean {nearest!r}?"
        files = [table.source for table in self._tables.get(name, [])] or ["config.toml"]
        return InvalidError(f"{sources.get(key, files[-1])}: [plugins.{name}] {fault}")


def _check(layer: Layer) -> None:
    try:
        structure(layer.data, Options)
    except InvalidError as error:
        raise InvalidError(f"{layer.source}: {error}") from None
    if layer.level == "project" and (keys := layer.data.keys() - _PROJECT_KEYS):
        raise InvalidError(
            f"{layer.source}: a project cannot set {min(keys)!r}. Move it to your config.toml."
        )
