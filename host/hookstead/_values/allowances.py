"""Why a call is stopped, and a person's leave for it to run all the same."""

import hashlib
import json
from typing import Literal

from attrs import frozen

from .calls import ToolCall
from .ids import is_within

Scope = Literal["once", "session", "always"]

HOST, CENTRAL, CONFIRMATION = "(host)", "(central)", "(confirmation)"
"""The sources of an objection that are no plugin."""
MEMBER = "(local)"
"""On a central daemon, the source of a denial by a member's own plugins."""

_WORDING = ("description", "justification", "timeout", "timeout_ms")
"""A model varies these arguments of a shell call when it tries the same command again."""


@frozen
class Objection:
    """One denial of a call, or one question about it."""

    decision: Literal["deny", "ask"]
    reason: str
    source: str
    """A plugin, or `HOST`, `CENTRAL` or `CONFIRMATION`."""
    rule: str = ""
    why_binding: str = ""
    """Why no allowance lifts it, if none does."""
    key: str = ""
    """From `objection_key`, for the form of the call that it was raised against."""


@frozen(kw_only=True)
class Allowance:
    """Lifts the objections that stopped one exact call in one project."""

    id: str
    keys: tuple[str, ...]
    """One from `objection_key` for each objection."""
    scope: Scope
    by: str
    created: float
    expires: float | None = None
    call: str
    """The id of the stopped call, as `hookstead log` shows it."""
    summary: str
    thread: str
    """The session in which the call was stopped, and not one of its sub-agents."""
    project: str

    def holds(self, thread: str, now: float) -> bool:
        has_expired = self.expires is not None and now > self.expires
        return not has_expired and (self.scope != "session" or is_within(thread, self.thread))


def objection_key(folder: str, call: ToolCall, objection: Objection) -> str:
    """Return what an allowance must name to lift an objection.

    The stored call may be masked, so the key is made from the call itself. It names the rule, so
    that an old allowance does not lift a new rule.
    """
    name, args = call.name, call.args
    if call.kind == "shell":  # The same command is the same call in every runtime.
        name, args = "", {k: v for k, v in args.items() if v and k not in _WORDING}
    parts = [folder, name, args, call.paths, objection.source, objection.rule, objection.decision]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def plugin_of(source: str) -> str:
    """A capability's hooks answer as `plugin/capability`."""
    return source.partition("/")[0]


def is_plugin(source: str) -> bool:
    return not source.startswith("(")
