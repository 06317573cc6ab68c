"""A client's hook call and its answer, in words that are the same for every client."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

from attrs import define, frozen

from .._values.calls import ToolCall, ToolResult
from .._values.data import EMPTY
from .._values.errors import InvalidError

Payload = Mapping[str, Any]
Moment = Literal[
    "start",
    "prompt",
    "call",
    "env",
    "result",
    "compact",
    "stop",
    "interrupt",
    "failure",
    "end",
    "event",
]
"""A turn ends in a `stop`, which has an answer, or else in an `interrupt` or a `failure`."""


@frozen(kw_only=True)
class HookRequest:
    moment: Moment
    name: str
    """The client's own name for the event."""
    session: tuple[str, ...]
    """The session's id, after those of the sessions that started it."""
    cwd: str
    agent: str = "default"
    text: str = ""
    """The prompt, the answer, the cause of a failure, or the source of a start or an end."""
    call: ToolCall | None = None
    result: ToolResult | None = None
    again: bool = False
    """At a stop: a hook has already sent the agent back in this turn."""
    is_fixed: bool = False
    """This particular call cannot be rewritten, or this result replaced, or this stop put off."""
    payload: Payload = EMPTY
    """What observers get as `client.event`."""
    is_passing: bool = False
    """An event too frequent to store."""
    refusal: str | None = None
    """For a central daemon: why the call has been denied already."""


@define(kw_only=True)
class HookResponse:
    decision: Literal["allow", "ask", "retry", "deny"] | None = None
    reason: str = ""
    args: Mapping[str, Any] | None = None
    text: str | None = None
    """In place of the result or the answer."""
    context: tuple[str, ...] = ()
    env: Mapping[str, str] | None = None
    prompt: str | None = None
    warnings: tuple[str, ...] = ()

    def absorb(self, later: "HookResponse") -> None:
        """Merge another daemon's ruling into this one. The strictest wins."""
        strictness = (None, "allow", "ask", "retry", "deny").index
        if strictness(later.decision) > strictness(self.decision):
            self.decision, self.reason = later.decision, later.reason
        elif later.decision == self.decision and later.reason != self.reason:
            self.reason = "\n".join(filter(None, (self.reason, later.reason)))
        self.args = self.args if later.args is None else later.args
        self.text = self.text if later.text is None else later.text
        self.env = self.env if later.env is None else {**(self.env or {}), **later.env}
        self.prompt = later.prompt or self.prompt
        self.context += later.context
        self.warnings += later.warnings


@frozen
class Dialect:
    read: Callable[[Payload], HookRequest]
    reply: Callable[[HookRequest, HookResponse, Payload], Mapping[str, Any] | str]
    view: Callable[[ToolCall, str], ToolCall]


def text_at(data: Any, key: str, default: str | None = "") -> str:
    """Return a string field. With a `default` of `None` it is required."""
    value = data.get(key) if isinstance(data, dict) else None
    if isinstance(value, str) and (value or default is not None):
        return value or default or ""
    if value is None and default is not None:
        return default
    raise InvalidError(f"The payload has no text at {key!r}. Run `hookstead doctor`.")


def table_at(data: Any, key: str) -> Payload:
    value = data.get(key) if isinstance(data, dict) else None
    return value if isinstance(value, dict) else EMPTY
