"""Judging a past call again, with each plugin's own answer kept beside the decision."""

from collections.abc import Iterator, Mapping
from typing import Any

from attrs import frozen

from .._engine.actions import Flow, TurnContext
from .._engine.pipeline import authorize
from .._engine.state import OpenCall
from .._values.allowances import HOST
from .._values.calls import ToolCall
from .._values.entries import Entry, HooksRan, StoredAnswer
from .._values.errors import HooksteadError
from .._values.permits import Opinion, Permit, Verdict, tightened

POINT = "tool.execute.before"
VERDICTS: Mapping[str, Verdict] = {"deny": "deny", "failure": "deny", "ask": "ask"}
"""What each answer that stops a call decides."""


@frozen
class RuleAnswer:
    """One plugin's denial of a call, or its question."""

    decision: Verdict
    plugin: str
    rule: str
    reason: str
    enforced: bool
    failed: bool = False
    """The hook did not answer, and fails closed."""


@frozen
class ReplayedCall:
    """A call's permit, and the answers that led to it."""

    permit: Permit
    answers: tuple[StoredAnswer, ...]

    @property
    def objections(self) -> list[RuleAnswer]:
        """One answer for each rule: the enforced ones first, and denials before questions."""
        permit, found = self.permit, list(self._answered())
        if permit.allowed:
            found = [each for each in found if not each.enforced]
        elif not any(each.enforced and each.decision == permit.decision for each in found):
            by = ", ".join(permit.plugins) or HOST  # No hook gave this decision.
            found.append(RuleAnswer(permit.decision, by, "", permit.reason, enforced=True))
        found.sort(key=lambda each: (not each.enforced, each.decision != "deny"))
        return [*{(o.plugin, o.rule, o.decision, o.enforced): o for o in found}.values()]

    def _answered(self) -> Iterator[RuleAnswer]:
        for each in self.answers:
            failed = each.answer == "failure"
            if each.answer in VERDICTS and (each.enforced or not failed):
                rule, reason = each.detail.get("rule", ""), each.detail["reason"]
                decision = VERDICTS[each.answer]
                yield RuleAnswer(decision, each.plugin, rule, reason, each.enforced, failed)

    @property
    def permit_if_enforced(self) -> Permit:
        """The permit, had the denials and questions in shadow mode counted."""
        shadow = (each for each in self.objections if not each.enforced)
        return tightened(self.permit, *(Opinion(o.decision, o.reason, (o.plugin,)) for o in shadow))


def replay_call(context: TurnContext, call: ToolCall) -> Flow[ReplayedCall]:
    """Authorize a call without asking anybody. The hooks' answers are returned, not recorded."""
    flow = authorize(context, OpenCall(call), host_asks=False)
    answers: list[StoredAnswer] = []
    try:
        step = next(flow)
        while True:
            if isinstance(step, Entry):
                answers += step.answers if isinstance(step, HooksRan) else ()
                step = next(flow)
                continue
            try:
                result: Any = yield step
            except HooksteadError as error:
                step = flow.throw(error)
            else:
                step = flow.send(result)
    except StopIteration as stop:
        return ReplayedCall(stop.value, tuple(answers))
