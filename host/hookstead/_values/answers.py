"""What hooks answer with. Each answer checks its own fields, so a mistake fails in the hook."""

from collections.abc import Iterable, Mapping
from typing import Any

from attrs import field, frozen
from attrs.converters import optional

from .data import EMPTY, checked_text, freeze_object
from .errors import InvalidError

FAILURE_RULE = "(failure)"


def _reason(value: str) -> str:
    # A client may drop a denial that has no reason, and an empty `block` would not block.
    return checked_text(value) if value != "" else "No reason was given."


def _optional_reason(value: str | None) -> str | None:
    return None if value is None else _reason(value)


def _lines(value: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(map(checked_text, [value] if isinstance(value, str) else value))


def _mapping_to(kind: type, value: Mapping[str, Any], example: str) -> Mapping[str, Any]:
    if not isinstance(value, Mapping) or not all(isinstance(v, kind) for v in value.values()):
        raise InvalidError(f"Expected a dict such as {example}, not {value!r:.100}.")
    return freeze_object(value)


def _switches(value: Mapping[str, bool]) -> Mapping[str, bool]:
    return _mapping_to(bool, value, "{'name': False}")


def _by_call(value: Mapping[str, str]) -> Mapping[str, str]:
    reasons = _mapping_to(str, value, "{call.id: 'reason'}")
    return freeze_object({id: _reason(reason) for id, reason in reasons.items()})


@frozen
class Deny:
    """Do not run the call. An answer of `tool_execute_before`."""

    reason: str = field(converter=_reason)
    """The model reads this as the call's result, so say what to do instead."""
    rule: str = field(default="", converter=checked_text, kw_only=True, eq=False)
    """Names the plugin's rule, for `hookstead log` and `hookstead allow`.

    Use `"(failure)"` if the plugin denies because it could not decide. As with a crash, no
    allowance or pause then lifts the denial.
    """
    other_rules: tuple[str, ...] = field(default=(), converter=_lines, kw_only=True, eq=False)
    """Other rules that object to the call, so that an allowance for one does not hide the rest."""
    shadow: bool = field(default=False, converter=bool, kw_only=True)
    """Record this answer without obeying it, to try a new rule while the plugin's others hold."""


@frozen
class Ask:
    """Run the call only if a person approves. An answer of `tool_execute_before`.

    `--yes` does not answer it.
    """

    reason: str = field(converter=_reason)
    """The question that the person is shown."""
    rule: str = field(default="", converter=checked_text, kw_only=True, eq=False)
    """Names the plugin's rule, as in `Deny`."""
    other_rules: tuple[str, ...] = field(default=(), converter=_lines, kw_only=True, eq=False)
    """Other rules that object to the call, as in `Deny`."""
    shadow: bool = field(default=False, converter=bool, kw_only=True)
    """Record this answer without obeying it."""


@frozen
class Rewrite:
    """Run the call with other arguments. An answer of `tool_execute_before`.

    For a shell call, `ToolCall.with_command` makes one.
    """

    args: Mapping[str, Any] = field(converter=freeze_object)
    """The new arguments, which replace all of the old ones."""


@frozen
class Allow:
    """Skip the confirmation that the call would otherwise need. An answer of `tool_execute_before`.

    It overrules no other hook. To have no opinion, return `None`.
    """


@frozen(kw_only=True)
class Amend:
    """Change what the model is told about a call that ran. The answer of `tool_execute_after`."""

    text: str | None = field(default=None, converter=optional(checked_text))
    """Replaces the result, and drops its images."""
    context: str | None = field(default=None, converter=optional(checked_text))
    """Text to add after the result."""


@frozen(kw_only=True)
class Patch:
    """Change what the model is given.

    It is the answer of `session_start`, `turn_before` and `step_before`. Its instructions and
    switches hold for that session, turn or step.

    Among switches, off beats on, though a plugin may switch on again what it alone switched off.
    """

    instructions: tuple[str, ...] = field(default=(), converter=_lines)
    """One text or several, to add. The session's come first, then the turn's, then the step's."""
    capabilities: Mapping[str, bool] = field(default=EMPTY, converter=_switches)
    """Switches capabilities on or off, by id.

    Switching one off hides its tools and instructions. Its hooks still run.
    """
    tools: Mapping[str, bool] = field(default=EMPTY, converter=_switches)
    """Switches tools on or off, by name or by kind. `{"shell": False}` holds in every runtime."""
    state: Mapping[str, Any] = field(default=EMPTY, converter=freeze_object)
    """Keys to set in the thread's state. Each value is replaced whole, and the later hook wins."""
    block: str | None = field(default=None, converter=_optional_reason)
    """A reason to stop the model call."""


@frozen(kw_only=True)
class Decision:
    """Judge one model reply before its tools run. The answer of `step_after`."""

    text: str | None = field(default=None, converter=optional(checked_text))
    """Replaces the reply's text."""
    deny: Mapping[str, str] = field(default=EMPTY, converter=_by_call)
    """Calls to deny, as `{call.id: reason}`. An id that was not proposed fails the hook."""
    approve: Mapping[str, str] = field(default=EMPTY, converter=_by_call)
    """Calls that need a person's approval, as `{call.id: question}`."""
    retry: str | None = field(default=None, converter=_optional_reason)
    """Feedback that sends the model back to try again.

    Proposed calls are denied, with this as their result. After a reply with no calls, the model
    gets it as a message.
    """
    block: str | None = field(default=None, converter=_optional_reason)
    """A reason to end the turn as `blocked`. The reply is not stored."""


@frozen(kw_only=True)
class TurnDecision:
    """Judge a turn's final answer. The answer of `turn_after`.

    If the agent has an output type, `text` and `output` change together, and must fit that type.
    """

    text: str | None = field(default=None, converter=optional(checked_text))
    """Replaces the answer's text."""
    output: Any = None
    """Replaces the answer's output. If the agent has no output type, this fails the hook."""
    retry: str | None = field(default=None, converter=_optional_reason)
    """Feedback that sends the model back to try again."""
    block: str | None = field(default=None, converter=_optional_reason)
    """A reason to withhold the answer, and end the turn as `blocked`."""


@frozen(kw_only=True)
class Compaction:
    """Steer the summary that replaces older messages. The answer of `session_compacting`."""

    context: tuple[str, ...] = field(default=(), converter=_lines)
    """One text or several, to keep word for word."""
    prompt: str | None = field(default=None, converter=optional(checked_text))
    """Replaces the default prompt that asks for the summary."""
    skip: str | None = field(default=None, converter=_optional_reason)
    """A reason to make no summary. The turn goes on with its whole history."""
