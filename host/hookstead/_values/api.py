"""The bodies of the HTTP API, shared by the daemon and the Python client."""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import frozen

from ..events import Rule
from .calls import Approval
from .data import EMPTY


@frozen
class Health:
    status: Literal["ok"] = "ok"


@frozen(kw_only=True)
class DaemonStatus:
    """What a daemon reports about itself."""

    version: str
    """Its version of hookstead."""
    pid: int
    """Its process id."""
    started: float
    """When it started, in seconds since the epoch."""
    running: int
    """Threads with a turn or an effect in flight here."""
    executors: tuple[str, ...]
    """The names of the executors that are connected."""
    problems: tuple[str, ...]
    """All that weakens the policy now, each with what to do about it."""
    environment: str = ""
    """The Python environment that it runs from."""


@frozen(kw_only=True)
class AgentInfo:
    """An agent that a daemon can run."""

    id: str
    """The agent's id."""
    description: str
    """What it is for."""
    remote: bool
    """Whether an executor serves it from another process."""


@frozen(kw_only=True)
class PluginInfo:
    """A plugin that a daemon knows."""

    name: str
    """Its name, as in config."""
    version: str | None
    """Its package's version, if it has one."""
    status: Literal["active", "inactive", "failed"]
    """Whether it is loaded, is switched off, or could not load."""
    hooks: tuple[str, ...]
    """The hooks that it has."""
    error: str | None
    """Why it could not load."""
    mode: Literal["enforce", "shadow"]
    """`shadow` if its answers are only recorded, as during a pause."""
    latency_ms: tuple[float, ...]
    """The durations of its latest hook calls, the oldest first."""
    offers: tuple[str, ...] = ()
    """The kinds of things that it registers, such as `capabilities`."""


@frozen(kw_only=True)
class ClientInfo:
    name: str
    title: str
    asks: bool
    """Whether the client asks its user itself. If not, its questions wait among the approvals."""


@frozen(kw_only=True)
class NewThread:
    agent: str = "default"
    id: str | None = None
    cwd: str | None = None


@frozen(kw_only=True)
class NewMessage:
    content: str
    info: Mapping[str, Any] = EMPTY
    model: str | None = None
    confirm: bool = True
    idempotency_key: str | None = None
    images: tuple[str, ...] = ()
    """The ids of images that were uploaded to this thread."""


@frozen
class Sent:
    turn: str


@frozen
class Done:
    done: bool = True
    """False if there was nothing to do."""


@frozen(kw_only=True)
class NewEffect:
    name: str
    args: Mapping[str, Any] = EMPTY
    delay_ms: int = 0


@frozen
class Scheduled:
    id: str


@frozen(kw_only=True)
class WaitingCall(Approval):
    runtime: str
    cwd: str
    project: str
    member: str | None
    asked: float
    deadline: float | None
    """When its client stops waiting, if it ever does."""
    rules: tuple[Rule, ...]
    why_binding: str
    """Why an approval of it cannot be remembered. Empty if one can."""


@frozen(kw_only=True)
class Reply:
    approved: bool
    reason: str = ""
    remember: Literal["session", "always"] | None = None
    """Do not ask about the same call again."""


@frozen
class EventPage:
    events: tuple[Mapping[str, Any], ...]
    cursor: int
    """Where to go on from, here or on the WebSocket."""
    has_more: bool
