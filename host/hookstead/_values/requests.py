"""A hook call from a runtime other than our engine, and its answer, in the same form for all.

Both classes also travel to a central daemon, so their field names are fixed.
"""

from collections.abc import Mapping
from typing import Any, Literal

from attrs import frozen

from .calls import ToolCall, ToolResult
from .data import EMPTY
from .permits import Opinion, Verdict, strictest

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

PROBE_TOOL = "hookstead-doctor"
"""`doctor` calls this tool, which does not exist. A central daemon keeps no record of that."""


@frozen(kw_only=True)
class HookRequest:
    """What one of a client's payloads says."""

    moment: Moment
    """The point that the client's loop has reached."""
    name: str
    """The client's own name for the event."""
    session: tuple[str, ...]
    """The session's id, after those of the sessions that started it."""
    cwd: str
    """The client's working folder."""
    agent: str = "default"
    """The name of the agent or sub-agent."""
    text: str = ""
    """The prompt, the answer, the cause of a failure, or the source of a start or an end."""
    call: ToolCall | None = None
    """The tool call, if the payload is about one."""
    result: ToolResult | None = None
    """The call's result, at the moment `result`."""
    again: bool = False
    """At a stop: a hook has already sent the agent back in this turn."""
    is_fixed: bool = False
    """The client cannot rewrite this call, replace this result, or go on after this stop."""
    payload: Payload = EMPTY
    """What observers get as `client.event`."""
    is_passing: bool = False
    """The event is too frequent to store."""
    refusal: str | None = None
    """For a central daemon: why the member's own plugins have denied the call."""


@frozen(kw_only=True)
class HookResponse:
    """What a client is to do. The defaults mean no opinion."""

    decision: Verdict = None
    """`allow`, `ask` or `deny`, or `retry` to send the agent back. `None` is no opinion."""
    reason: str = ""
    """The reason for the decision."""
    args: Mapping[str, Any] | None = None
    """The arguments of a rewritten call."""
    text: str | None = None
    """In place of the result or the answer."""
    context: tuple[str, ...] = ()
    """Texts to add for the model."""
    env: Mapping[str, str] | None = None
    """All the variables for the shell. `None` leaves them as they are."""
    prompt: str | None = None
    """In place of the client's prompt for a summary."""
    warnings: tuple[str, ...] = ()
    """Lines for the person."""


def merged(first: HookResponse, later: HookResponse) -> HookResponse:
    """Return two responses as one. The strictest decision wins, and else the later value."""
    decision, reason, _ = strictest(Opinion(each.decision, each.reason) for each in (first, later))
    return HookResponse(
        decision=decision,
        reason=reason,
        args=first.args if later.args is None else later.args,
        text=first.text if later.text is None else later.text,
        context=first.context + later.context,
        env=first.env if later.env is None else {**(first.env or {}), **later.env},
        prompt=later.prompt or first.prompt,
        warnings=first.warnings + later.warnings,
    )


def undecided(moment: Moment, problem: str) -> HookResponse:
    """Return the response for when the plugins cannot be asked.

    It fails closed, except that a stop goes through, so that no client is trapped in a loop.
    """
    if moment in ("call", "prompt", "env"):
        return HookResponse(decision="deny", reason=problem)
    if moment == "result":
        return HookResponse(text=f"The result was withheld. {problem}")
    return HookResponse(warnings=(problem,) if moment in ("start", "stop", "compact") else ())
