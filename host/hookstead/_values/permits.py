"""Whether a call may run, and the one rule for opinions that differ: the strictest wins."""

from collections.abc import Iterable, Mapping
from typing import Literal, NamedTuple

from attrs import field, frozen

from .calls import ToolCall
from .data import EMPTY, MAX_TEXT

Verdict = Literal["allow", "ask", "retry", "deny"] | None

_STRICTNESS = (None, "allow", "ask", "retry", "deny")


class Opinion(NamedTuple):
    decision: Verdict
    reason: str = ""
    plugins: tuple[str, ...] = ()


def strictest(opinions: Iterable[Opinion]) -> Opinion:
    """Return the strictest decision, with the reasons and the plugins of all who gave it."""
    opinions = list(opinions)
    decision = max((each.decision for each in opinions), key=_STRICTNESS.index, default=None)
    winners = [each for each in opinions if each.decision == decision]
    reasons = dict.fromkeys(each.reason for each in winners if each.reason)
    plugins = dict.fromkeys(plugin for each in winners for plugin in each.plugins)
    return Opinion(decision, "\n".join(reasons)[:MAX_TEXT], tuple(plugins))


@frozen
class Permit:
    """What the plugins, and perhaps a person, have decided about one call."""

    call: ToolCall
    """The form that was judged, after any rewrite. Run this one."""
    decision: Verdict = None
    """`deny`, `ask`, `allow`, or `None` for no opinion."""
    reason: str = ""
    """Why the call is denied, for the model, or the question for a person."""
    plugins: tuple[str, ...] = ()
    """The plugins that denied or asked."""
    env: Mapping[str, str] = field(default=EMPTY, repr=False)
    """The variables to add to a shell call's environment."""

    @property
    def allowed(self) -> bool:
        """Whether the call may run now."""
        return self.decision in (None, "allow")


def tightened(permit: Permit, *others: Opinion) -> Permit:
    """Return a permit with the strictest of its own decision and some others."""
    own = Opinion(permit.decision, permit.reason, permit.plugins)
    return Permit(permit.call, *strictest([*others, own]), permit.env)
