"""What comes of one hook point: each plugin's answer, and the merged one."""

from collections.abc import Mapping
from typing import Any

from attrs import define, frozen

from .allowances import HOST
from .answers import (
    FAILURE_RULE,
    Allow,
    Amend,
    Ask,
    Compaction,
    Decision,
    Deny,
    Patch,
    Rewrite,
    TurnDecision,
)
from .messages import Message


@frozen
class Failure:
    """Stands for the answer of a hook that crashed, timed out, or returned the wrong type."""

    reason: str


def is_failure(value: object) -> bool:
    """Whether a hook has failed, or has denied a call because it could not decide."""
    return type(value) is Failure or (type(value) is Deny and value.rule == FAILURE_RULE)


@frozen
class Variables:
    """A `shell.env` answer."""

    values: Mapping[str, str]


@frozen
class Messages:
    """An answer at a message point."""

    messages: tuple[Message, ...]


ANSWER_TYPES: Mapping[str, type] = {
    "deny": Deny,
    "ask": Ask,
    "rewrite": Rewrite,
    "allow": Allow,
    "amend": Amend,
    "patch": Patch,
    "decision": Decision,
    "turn-decision": TurnDecision,
    "env": Variables,
    "compaction": Compaction,
    "messages": Messages,
    "failure": Failure,
}
ANSWER_NAMES: Mapping[type, str] = {kind: name for name, kind in ANSWER_TYPES.items()}


@frozen
class Answer:
    """What one plugin's hook returned."""

    plugin: str
    value: Any
    ms: float = 0.0
    enforced: bool = True


@define  # One is made at every hook point, and a frozen class takes three times as long.
class Outcome:
    """`merged` is `None` if no hook had an opinion. `failure` is the first that fails closed."""

    point: str
    answers: tuple[Answer, ...] = ()
    calls: int = 0
    ms: float = 0.0
    merged: Any = None
    failure: str | None = None


@frozen
class PluginPatch:
    """Switches are kept apart by plugin, since each may undo only its own."""

    plugin: str
    patch: Patch


@frozen
class Patches:
    """Merged at `session.start`, `turn.before` and `step.before`."""

    patches: tuple[PluginPatch, ...]
    block: str | None


@frozen
class Reason:
    """Why a call or a reply was stopped, and by which plugins."""

    reason: str
    plugins: tuple[str, ...]


def overruled(earlier: Reason | None, later: Reason | None) -> Reason | None:
    """Return the later denial with the sources of both, so that no allowance lifts just one."""
    if earlier is None or later is None:
        return later or earlier
    sources = [*(later.plugins or [HOST]), *(earlier.plugins or [HOST])]
    return Reason(later.reason, tuple(dict.fromkeys(sources)))


@frozen(kw_only=True)
class MergedDecision:
    """Merged at `step.after` and `turn.after`."""

    text: str | None
    output: Any
    deny: Mapping[str, Reason]
    approve: Mapping[str, Reason]
    retry: Reason | None
    block: str | None
