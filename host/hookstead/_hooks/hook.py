"""One hook implementation, and what a dispatch needs from whoever calls it."""

from collections.abc import Callable, Mapping
from typing import Any, Literal, Protocol

from attrs import define, field

from .._values.calls import ToolCall
from .._values.logger import Logger
from .._values.outcomes import Failure
from .._values.sessions import Session
from .signatures import Pick
from .workers import Workers

DEFAULT_TIMEOUT = 30.0

Meter = Callable[["Hook", str, float, str | None], None]
"""Is called with the hook, the point and the seconds of every call, and why it failed if it did."""


@define(kw_only=True, eq=False)
class Hook:
    """One implementation, with its plugin's policy."""

    plugin: str
    revision: str = ""
    """Tells a changed plugin from the one whose calls hang."""
    function: Callable[..., Any]
    arguments: tuple[str, ...] = ()
    """The arguments that it takes, of those that are the same for every hook at a point."""
    fixed: Mapping[str, Any] = field(factory=dict, repr=False)
    """The arguments that it takes from its plugin, such as `settings`."""
    takes_thread: bool = False
    takes_log: bool = False
    pick: Pick | None = None
    """Picks its arguments, if it takes only `arguments` and can take them by position."""
    kind: Literal["async", "sync", "group"] = "async"
    """A group stands for all of a remote executor's hooks, and returns their `Outcome`."""
    rank: int = 0
    timeout: float = DEFAULT_TIMEOUT
    fail_open: bool = False
    shadow: bool = False
    slow_until: float = 0.0
    """Until this reading of `perf_counter`, a sync hook is not expected to return at once."""

    def fail_with(self, reason: str) -> None:
        """Replace the function with one of the same kind, so that any thread may be calling."""

        def fail(*_: object, **__: object) -> Failure:
            return Failure(reason)

        async def fail_async(*_: object, **__: object) -> Failure:
            return Failure(reason)

        self.function = fail_async if self.kind == "async" else fail


class Writes(Protocol):
    """The writes that one hook makes through its `thread`."""

    def close(self, *, keep: bool) -> None:
        """Refuse later writes. Those not yet committed are kept or dropped."""


class Caller(Protocol):
    """Whoever runs a point's hooks: this host, or a remote executor."""

    @property
    def workers(self) -> Workers: ...

    @property
    def session(self) -> Session: ...

    @property
    def meter(self) -> Meter | None: ...

    def open(self, plugin: str, nth: str) -> tuple[Any, Writes]:
        """Return the `thread` for a plugin's nth hook at this point, and the handle on it."""

    def log(self, plugin: str) -> Logger: ...

    def is_paused(self, plugin: str) -> bool: ...

    def typed_output(self, data: Any) -> Any:
        """Return JSON data as the agent's output type."""

    def rewritten(self, call: ToolCall, args: Mapping[str, Any]) -> ToolCall:
        """Return a call with new arguments, and with the `kind` and `paths` that they give it."""
