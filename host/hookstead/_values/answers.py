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
    """Do not run the call. The model gets the reason as the call's result.

    Args:
        rule: Names the plugin's rule, for `hookstead log` and `allow`. `"(failure)"` says that the
            plugin could not decide, which no allowance or pause lifts.
        other_rules: Those that object to the call too. An allowance must lift each.
        shadow: The answer is only recorded.
    """

    reason: str = field(converter=_reason)
    rule: str = field(default="", converter=checked_text, kw_only=True, eq=False)
    other_rules: tuple[str, ...] = field(default=(), converter=_lines, kw_only=True, eq=False)
    shadow: bool = field(default=False, converter=bool, kw_only=True)


@frozen
class Ask:
    """Run the call only if a person approves. The person is shown the reason.

    The other arguments are as for `Deny`.
    """

    reason: str = field(converter=_reason)
    rule: str = field(default="", converter=checked_text, kw_only=True, eq=False)
    other_rules: tuple[str, ...] = field(default=(), converter=_lines, kw_only=True, eq=False)
    shadow: bool = field(default=False, converter=bool, kw_only=True)


@frozen
class Rewrite:
    """Run the call with these arguments, which replace all of the old ones."""

    args: Mapping[str, Any] = field(converter=freeze_object)


@frozen
class Allow:
    """Skip the confirmation that the call would otherwise need. It overrules no other hook."""


@frozen(kw_only=True)
class Amend:
    """Change what the model is told about a call that ran.

    `text` replaces the result. `context` is added after it.
    """

    text: str | None = field(default=None, converter=optional(checked_text))
    context: str | None = field(default=None, converter=optional(checked_text))


@frozen(kw_only=True)
class Patch:
    """Change what the model is given, for a session, a turn or a step.

    `instructions` are added. `capabilities` and `tools` switch those named on or off. `state` is
    merged into the thread's state. `block` stops the model call, with a reason.
    """

    instructions: tuple[str, ...] = field(default=(), converter=_lines)
    capabilities: Mapping[str, bool] = field(default=EMPTY, converter=_switches)
    tools: Mapping[str, bool] = field(default=EMPTY, converter=_switches)
    state: Mapping[str, Any] = field(default=EMPTY, converter=freeze_object)
    block: str | None = field(default=None, converter=_optional_reason)


@frozen(kw_only=True)
class Decision:
    """Judge one model reply before its tools run.

    `text` replaces the reply's text. `deny` maps call ids to reasons, and `approve` maps the ids
    of calls that need a person's approval to the prompt for that person. `retry` sends the model
    back with feedback. `block` ends the turn, with a reason.
    """

    text: str | None = field(default=None, converter=optional(checked_text))
    deny: Mapping[str, str] = field(default=EMPTY, converter=_by_call)
    approve: Mapping[str, str] = field(default=EMPTY, converter=_by_call)
    retry: str | None = field(default=None, converter=_optional_reason)
    block: str | None = field(default=None, converter=_optional_reason)


@frozen(kw_only=True)
class TurnDecision:
    """Judge a turn's final answer.

    `text` replaces it, or `output` does where the agent has an output schema. `retry` sends the
    model back with feedback. `block` withholds the answer, with a reason.
    """

    text: str | None = field(default=None, converter=optional(checked_text))
    output: Any = None
    retry: str | None = field(default=None, converter=_optional_reason)
    block: str | None = field(default=None, converter=_optional_reason)


@frozen(kw_only=True)
class Compaction:
    """Steer a summary.

    `context` is kept word for word, and `prompt` replaces the default one. With a reason in `skip`,
    no summary is made, and the turn goes on with its whole history.
    """

    context: tuple[str, ...] = field(default=(), converter=_lines)
    prompt: str | None = field(default=None, converter=optional(checked_text))
    skip: str | None = field(default=None, converter=_optional_reason)
