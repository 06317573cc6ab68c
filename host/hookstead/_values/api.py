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
    version: str
    pid: int
    started: float
    running: int
    """Threads with a turn or an effect in flight here."""
    executors: tuple[str, ...]
    problems: tuple[str, ...]
    """All that weakens the policy now, each with what to do about it."""
    environment: str = ""
    """The Python environment that it runs from."""


@frozen(kw_only=True)
class AgentInfo:
    id: str
    description: str
    remote: bool


@frozen(kw_only=True)
class PluginInfo:
    name: str
    version: str | None
    status: Literal["active", "inactive", "failed"]
    hooks: tuple[str, ...]
    error: str | None
    mode: Literal["enforce", "shadow"]
    latency_ms: tuple[float, ...]
    """Of its latest hook calls, the oldest first."""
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
