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
"""The JSON object that a client sends to its hook."""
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
"""What a client's event stands for.

`start` and `end` are a session's. `prompt` opens a turn, `call` comes before a tool runs and
`result` after it, `env` asks for the shell's variables, and `compact` comes before a summary. A
turn ends in a `stop`, which has an answer, or else in an `interrupt` or a `failure`. Only observers
get an `event`.
"""

PROBE_TOOL = "hookstead-doctor"
"""`doctor` calls this tool, which does not exist. A central daemon keeps no record of that."""


@frozen(kw_only=True)
class HookRequest:
    """What one of a client's payloads says, in the same form for every client."""

    moment: Moment
    """What the event stands for."""
    name: str
    """The client's own name for the event."""
    session: tuple[str, ...]
    """The session's id, after those of the sessions that started it."""
    cwd: str
    """The session's working folder."""
    agent: str = "default"
    """The name of the agent or the sub-agent."""
    text: str = ""
    """The prompt, the answer, the cause of a failure, or the source of a start or an end."""
    call: ToolCall | None = None
    """The tool call, at a `call` or a `result`."""
    result: ToolResult | None = None
    """The tool's result, at a `result`."""
    again: bool = False
    """At a `stop`, whether a hook has already sent the agent back in this turn."""
    is_fixed: bool = False
    """True if the client cannot rewrite this call, replace this result, or go on after this stop.
    """
    payload: Payload = EMPTY
    """What observers get as `client.event`."""
    is_passing: bool = False
    """True for an `event` that is too frequent to store. Only observers get it."""
    refusal: str | None = None
    """Why a team member's own plugins have denied the call. The host sets it for a central daemon;
    an adapter leaves it out."""


@frozen(kw_only=True)
class HookResponse:
    """What a client is to do. The defaults mean no opinion."""

    decision: Verdict = None
    """`allow`, `ask`, `retry`, `deny`, or `None` for no opinion."""
    reason: str = ""
    """The reason for the decision."""
    args: Mapping[str, Any] | None = None
    """The arguments of a rewritten call."""
    text: str | None = None
    """The text to use in place of the result or the answer."""
    context: tuple[str, ...] = ()
    """Texts to add for the model."""
    env: Mapping[str, str] | None = None
    """All the variables for the shell. `None` leaves them as they are."""
    prompt: str | None = None
    """The prompt to use for a compaction's summary, in place of the client's."""
    warnings: tuple[str, ...] = ()
    """Warnings and plugins' notices for the person. Each comes once in a session, at the next
    `start`, `prompt`, `call`, `result` or `stop`."""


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
