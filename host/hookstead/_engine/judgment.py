"""Gathering the objections to a call, less those that a person has allowed."""

import re
from collections.abc import Container
from typing import Literal

from attrs import define, evolve

from .. import events
from .._values.allowances import (
    CENTRAL,
    CONFIRMATION,
    HOST,
    Allowance,
    Objection,
    is_plugin,
    objection_key,
)
from .._values.answers import FAILURE_RULE, Ask, Deny
from .._values.calls import Approval, ToolCall
from .._values.entries import Emitted
from .._values.outcomes import Answer, Failure, Reason, is_failure
from .._values.permits import Opinion, Permit, tightened
from .._values.requests import HookResponse
from .actions import (
    AskCentral,
    CheckPersonOnly,
    FindAllowances,
    Flow,
    TurnContext,
    UseAllowance,
    Warn,
)
from .central import ask_central
from .hooks import run_hooks
from .state import OpenCall

_MAY_BE_PERSON_ONLY = re.compile("hookstead|allow|pause|trust|approv")
"""Most calls have none of these words, and so are not parsed."""
_QUOTES = str.maketrans("", "", "'\"\\")
_IS_CENTRAL = "the answer is the central daemon's. Ask its administrator"
_PERSON_ONLY = (
    "Only a person may allow a call, pause plugins, trust a project, answer an approval, or run a "
    "command that a plugin keeps for people. Tell the user what you need, and wait."
)


@define
class Judgment:
    """What stands against a call so far."""

    unopposed: Permit
    """What holds if nothing objects: the call's final form, a hook's `Allow`, its variables."""
    objections: tuple[Objection, ...] = ()
    lifted: tuple[tuple[Objection, Allowance], ...] = ()

    @property
    def call(self) -> ToolCall:
        return self.unopposed.call

    @property
    def permit(self) -> Permit:
        if not self.objections:
            return self.unopposed
        opinions = (Opinion(o.decision, o.reason, _named(o.source)) for o in self.objections)
        return tightened(self.unopposed, *opinions)

    def against(self, *objections: Objection) -> "Judgment":
        return evolve(self, objections=(*self.objections, *objections))

    def followed_by(self, later: "Judgment") -> "Judgment":
        objections = self.objections + later.objections
        return Judgment(later.unopposed, objections, self.lifted + later.lifted)


def _named(source: str) -> tuple[str, ...]:
    """An approval that names nobody is a tool's own confirmation, which `--yes` answers."""
    return (source,) if is_plugin(source) or source == CENTRAL else ()


def judge_first(
    context: TurnContext, proposed: OpenCall, *, confirm: bool, fixed: str | None
) -> Flow[Judgment]:
    """Apply a switch's or a step's denial, else run the hooks. Then ask the central daemon."""
    call = proposed.call
    if proposed.denial:
        denials = _earlier(context, "deny", proposed.denial)
        judged = yield from _lift(context, Judgment(Permit(call)), denials)
        if not judged.objections:
            judged = judged.followed_by((yield from judge(context, call, proposed.depth)))
    else:
        judged = yield from judge(context, call, proposed.depth)
    if proposed.question:
        judged = yield from _lift(context, judged, _earlier(context, "ask", proposed.question))
    if context.forward:
        judged = yield from _judge_centrally(context, judged)

    if fixed and judged.call.args != call.args and judged.permit.decision != "deny":
        form = judged.call.command or dict(judged.call.args)
        reason = f"A hook rewrote this call, but {fixed} Make this call in its place: {form}"
        return judged.against(Objection("deny", reason, HOST, "rewrite", "it must be rewritten"))
    if confirm and not judged.lifted and judged.permit.decision is None:
        question = Objection("ask", f"Run {call.name}?", CONFIRMATION)
        return (yield from _lift(context, judged, [question]))
    return judged


def judge(
    context: TurnContext,
    call: ToolCall,
    depth: int,
    *,
    recheck: bool = False,
    final: bool = False,
    approved: Container[str] = (),
) -> Flow[Judgment]:
    """Run `tool.execute.before`. The questions of `approved` plugins need no allowance."""
    outcome = yield from run_hooks(
        context, "tool.execute.before", call.id, {"call": call}, depth, recheck=recheck, final=final
    )
    permit: Permit = outcome.merged or Permit(call)
    if permit.allowed:
        judged = Judgment(permit)
    else:
        found = [each for answer in outcome.answers for each in _objections(context, answer)]
        answered = [each for each in found if each.decision == "ask" and each.source in approved]
        others = [each for each in found if each not in answered]
        judged = yield from _lift(context, Judgment(Permit(permit.call), (*answered,)), others)

    # A denial skips the second pass over a rewritten call. If it is lifted, run that pass.
    is_lifted = permit.decision == "deny" and judged.permit.decision != "deny"
    if is_lifted and permit.call.args != call.args:
        return (yield from judge(context, permit.call, depth, final=True))
    if _may_be_person_only(permit.call) and (yield CheckPersonOnly(permit.call)):
        why = "no agent may run it. Run it yourself"
        return judged.against(Objection("deny", _PERSON_ONLY, HOST, "person-only", why))
    return judged


def _may_be_person_only(call: ToolCall) -> bool:
    if call.kind == "shell":
        return bool(_MAY_BE_PERSON_ONLY.search(call.command.translate(_QUOTES)))
    return call.kind not in ("read", "search") and any(map(_MAY_BE_PERSON_ONLY.search, call.paths))


def _objections(context: TurnContext, answer: Answer) -> list[Objection]:
    value, plugin = answer.value, answer.plugin
    if not answer.enforced or not isinstance(value, Deny | Ask | Failure):
        return []
    if isinstance(value, Failure) or is_failure(value):
        why = f"the plugin {plugin!r} failed. Fix it, or disable it"
        return [Objection("deny", value.reason, plugin, FAILURE_RULE, why)]
    decision: Literal["deny", "ask"] = "deny" if isinstance(value, Deny) else "ask"
    rules, why = (value.rule, *value.other_rules), _why_binding_on(context, plugin)
    return [Objection(decision, value.reason, plugin, rule, why) for rule in rules]


def _why_binding_on(context: TurnContext, source: str) -> str:
    if not is_plugin(source):
        return "no rule of a plugin on this machine stopped it"
    why = f"the system's config requires the plugin {source!r}. Ask its administrator"
    return why if context.is_required(source) else ""


def _earlier(
    context: TurnContext, decision: Literal["deny", "ask"], reason: Reason
) -> list[Objection]:
    """Return the objections of a switch or a step, which may date from before a pause."""
    return [
        Objection(decision, reason.reason, source, why_binding=_why_binding_on(context, source))
        for source in reason.plugins or [HOST]
        if not context.is_paused(source)
    ]


def _lift(context: TurnContext, judged: Judgment, objections: list[Objection]) -> Flow[Judgment]:
    """Add objections to a judgment, each as one that stands or as one that is lifted."""
    if all(each.why_binding for each in objections):
        return judged.against(*objections)
    allowances: dict[str, Allowance] = yield FindAllowances()
    folders = _folders_for(context, judged.call)
    for objection in objections:
        keys = [objection_key(folder, judged.call, objection) for folder in folders]
        if objection.why_binding:
            keys = [""]
        objection = evolve(objection, key=keys[0])
        if allowance := next(filter(None, map(allowances.get, keys)), None):
            judged = evolve(judged, lifted=(*judged.lifted, (objection, allowance)))
        else:
            judged = judged.against(objection)
    return judged


def _folders_for(context: TurnContext, call: ToolCall) -> list[str]:
    """Return the folders whose allowances count for a call. A new one would be the first's.

    A command such as `git clean` reaches more files from a folder higher up.
    """
    return context.folders() if call.kind == "shell" else context.folders()[-1:]


def _judge_centrally(context: TurnContext, judged: Judgment) -> Flow[Judgment]:
    # A call that is denied here is sent too, for the team's record.
    permit = judged.permit
    refusal = permit.reason if permit.decision == "deny" else None
    theirs = yield from ask_central(context, moment="call", call=judged.call, refusal=refusal)
    if refusal is not None:
        return judged
    if theirs.args is not None:
        # An allow held only for the earlier form; a question stands.
        final = context.rewritten(judged.call, theirs.args)
        judged = judged.followed_by((yield from judge(context, final, 0, recheck=True)))

    unopposed = evolve(judged.unopposed, env=theirs.env or judged.unopposed.env)
    if theirs.decision == "allow":
        unopposed = evolve(unopposed, decision="allow")
    judged = evolve(judged, unopposed=unopposed)
    if theirs.decision in ("deny", "ask"):
        return judged.against(Objection(theirs.decision, theirs.reason, CENTRAL, "", _IS_CENTRAL))
    return judged


def judge_again(context: TurnContext, approval: Approval, depth: int) -> Flow[Judgment]:
    """An answer may take days, so the host-wide plugins and the central daemon look once more."""
    call = approval.call
    judged = yield from judge(context, call, depth, recheck=True, approved=approval.plugins)
    if context.forward and judged.permit.decision != "deny":
        request = evolve(context.forward, moment="call", call=call)
        theirs: HookResponse = yield AskCentral(request, recheck=True)
        if theirs.decision == "deny":
            return judged.against(Objection("deny", theirs.reason, CENTRAL, "", _IS_CENTRAL))
    return judged


def use_allowances(context: TurnContext, judged: Judgment) -> Flow[Judgment]:
    """Use up the allowances that let a call go on, and record that. Another call may be first."""
    for allowance in dict.fromkeys(allowance for _, allowance in judged.lifted):
        objections = [objection for objection, each in judged.lifted if each == allowance]
        if not (yield UseAllowance(allowance)):
            return judged.against(*(evolve(each, decision="deny") for each in objections))
        data = {"callId": judged.call.id, "id": allowance.id, "by": allowance.by}
        rules = [_rule(each) for each in objections]
        yield Emitted(str(events.TOOL_ALLOWED), data | {"scope": allowance.scope, "rules": rules})
    return judged


def record_stop(context: TurnContext, judged: Judgment, id: str) -> Flow[None]:
    """Store why a call was denied or asked about, with all that `hookstead allow` needs."""
    call, permit = judged.call, judged.permit
    rules = [events.KeyedRule(**_rule(each), key=each.key) for each in judged.objections]
    stop = events.ToolStopped(
        id=id,
        callId=call.id,
        name=call.name,
        kind=call.kind,
        args=dict(call.args),
        paths=[*call.paths],
        decision="deny" if permit.decision == "deny" else "ask",
        reason=permit.reason,
        project=_folders_for(context, call)[0],
        rules=rules,
        whyBinding=_why_binding(judged),
    )
    yield Emitted(str(events.TOOL_STOPPED), stop)


def _rule(objection: Objection) -> events.Rule:
    return {"plugin": objection.source, "rule": objection.rule, "answer": objection.decision}


def _why_binding(judged: Judgment) -> str:
    """Say why an allowance would not change the decision, if it would not."""
    decision = judged.permit.decision
    causes = (each.why_binding for each in judged.objections if each.decision == decision)
    return next(filter(None, causes), "")


def tell_remedy(
    context: TurnContext, judged: Judgment, id: str, *, has_waited: bool = False
) -> Flow[None]:
    """Tell the person how to let a stopped call through. The model must not learn it."""
    if not context.tells_remedy or _why_binding(judged):
        return
    rules: dict[str, list[str]] = {each.source: [] for each in judged.objections}
    for each in judged.objections:
        rules[each.source] += filter(None, [each.rule])
    names = (f"{name} ({', '.join(own[:10])})" if own else name for name, own in rules.items())
    who, allow = ", ".join(names), f"hookstead allow {id[:8]}"
    if judged.permit.decision == "ask" and not has_waited:
        text = (
            f"{who} asks about a call. To let it pass from now on, run `{allow} --always` in "
            "another terminal, or use --session."
        )
    else:
        what = f"Nobody answered {who} in time" if has_waited else f"{who} stopped a call"
        text = (
            f"{what}. To let it through once, run `{allow}` in another terminal, and have the "
            "agent retry. Add --session or --always to keep that."
        )
    yield Warn(text, judged.call)
