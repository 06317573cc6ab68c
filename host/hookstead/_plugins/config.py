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
    return Path(os.path.expanduser(home)).absolute()


def system_config() -> Path:
    # The variable counts only where that file is missing, so a user cannot bypass the file.
    if _SYSTEM_CONFIG.exists():
        return _SYSTEM_CONFIG
    return Path(os.environ.get("HOOKSTEAD_SYSTEM_CONFIG") or _SYSTEM_CONFIG)


@frozen(kw_only=True)
class DaemonOptions:
    """The `[daemon]` table. A change to `host`, `port` or `lease` needs a restart."""

    host: str = "127.0.0.1"
    """The address to listen on. The daemon speaks plain HTTP, so on a network put TLS in front."""
    port: int | None = field(
        default=None, validator=validators.optional([validators.ge(0), validators.le(65_535)])
    )
    """The port. If it is unset or 0, the daemon takes its last one, or else a free one.

    With none set, a new home tries 7468 first.
    """
    allowed_hosts: tuple[str, ...] = ()
    """Names that a request's `Host` header may have, besides `localhost` and IP addresses."""
    allowed_origins: tuple[str, ...] = ()
    """Web pages that may call the daemon, such as `"https://app.example"`."""
    ask_timeout: float = field(default=45.0, validator=[validators.ge(0), validators.le(500)])
    """Seconds, up to 500, that a call waits for a person when its client cannot ask.

    After that the call is denied, also if the daemon has died in the meantime.
    """
    rate_limit: int = field(default=2000, validator=validators.ge(1))
    """Requests a second that each token may make. Hook calls are not counted."""
    lease: float = field(default=15.0, validator=validators.gt(0))
    """Seconds that an executor or a cluster's node may be silent before its work goes to another.
    """
    drain: float = field(default=30.0, validator=validators.ge(0))
    """Seconds that work in flight gets to finish when the daemon is stopped."""
    retention_days: float = field(default=0.0, validator=validators.ge(0))
    """Delete threads that have been idle for this many days. 0 keeps them."""
    retention_mb: float = field(default=2000.0, validator=validators.ge(0))
    """Delete the longest idle threads while the journal has more megabytes. 0 is no limit."""


@frozen(kw_only=True)
class ClusterOptions:
    """The `[cluster]` table, for several daemons on one journal. A change needs a restart."""

    temporal: str
    """The Temporal server, as `HOST:PORT`."""
    namespace: str = "default"
    """The Temporal namespace, which must exist."""
    task_queue: str = "hookstead"
    """The Temporal task queue. Use a different one for each journal."""


@frozen(kw_only=True)
class CentralOptions:
    """The `[central]` table, with which this machine also asks a team's central daemon.

    That holds for coding clients, `hookstead run` and `chat`, and an app's `Host` with its
    sessions. `hookstead try` and `doctor` ask it too, but leave no record there.

    The central journal has each session as the thread `TOKEN_NAME:SESSION_ID`, with the calls that
    local plugins denied too. A member's own agent has the runtime `hookstead-member` there. The
    central daemon is not told what a member answers to a question of their own plugins.
    """

    url: str
    """The central daemon's address. Use `https://` across a network."""
    token_file: str | None = None
    """The file with this machine's `hook` token, by default `central-token` in the home.

    `HOOKSTEAD_CENTRAL_TOKEN` overrides it.
    """


@frozen(kw_only=True)
class Options:
    """The keys at the top of a config file.

    A project's file can set only `model`, `max_steps`, `context_window` and plugin tables.
    """

    model: str | None = None
    """The model of agents that name none, as `provider:name`."""
    max_steps: int = field(default=50, validator=validators.ge(0))
    """The most model calls in one turn, for agents that set no limit themselves. 0 is no limit."""
    context_window: int | None = field(
        default=None, validator=validators.optional(validators.ge(100))
    )
    """The model's context window in tokens, 100 or more. By default it is the model's, if known.

    A thread's history is summarised when it passes 80% of this.
    """
    store: str | None = None
    """Where the journal is kept, by default `journal.db`. A change needs a restart.

    Give a SQLite file relative to the home, `":memory:"`, or a `postgresql://` URL.
    `HOOKSTEAD_STORE` overrides it.
    """
    unrecorded: Literal["allow", "deny"] = "allow"
    """`"deny"` refuses a client's or an app's call that the journal cannot record.

    Every call then waits for the disk.
    """
    daemon: DaemonOptions = DaemonOptions()
    """How the daemon listens, and how long it keeps threads."""
    cluster: ClusterOptions | None = None
    """Set this to run several daemons on one journal."""
    central: CentralOptions | None = None
    """Set this to follow a team's policy."""
    plugins: Mapping[str, Mapping[str, Any]] = field(factory=dict)
    """One table for each plugin, as `[plugins.NAME]`."""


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
