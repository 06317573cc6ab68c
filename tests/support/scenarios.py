"""One table of scenarios, and the two plugins that act them out.

A scenario is one turn with one shell call, `echo NAME`, whose output is `raw`. The prompt is the
scenario's name, and the plugins find their answers by it. A person who is asked gives `answers`.
"""

from collections import Counter

from attrs import field, frozen

from hookstead import Allow, Amend, Ask, Deny, Patch, hookimpl

RAW = "raw"


@frozen(kw_only=True)
class Outcome:
    ran: str | None = None
    """The command that ran, with `NAME` for the scenario's name."""
    read: str = RAW
    """What the model read: the result, or the reason why there is none."""
    env: dict = field(factory=dict)
    asked: tuple = ()


@frozen
class Scenario:
    outcome: Outcome
    first: dict = field(factory=dict)
    second: dict = field(factory=dict)
    """By hook, a plugin's answer, or a function of the call and of how often it has seen it."""
    answers: tuple = ()
    needs: str | None = None
    """What only some runtimes can do."""


def crash(*_):
    raise RuntimeError("It broke.")


def longer(call, _):
    return None if call.command.endswith("-l") else call.with_command(f"{call.command} -l")


def unless_short(answer):
    return lambda call, _: answer if call.command.endswith("-l") else None


def later(answer):
    return lambda _, times: answer if times > 1 else None


def ran(command="echo NAME", **more):
    return Outcome(ran=command, **more)


SWITCHED_OFF = Outcome(read="The tool 'TOOL' is switched off.")
SURE = {"before": Ask("Sure?")}

SCENARIOS = {
    "no-opinion": Scenario(ran()),
    "deny": Scenario(Outcome(read="No."), {"before": Deny("No.")}),
    "deny-beats-allow": Scenario(Outcome(read="No."), {"before": Deny("No.")}, {"before": Allow()}),
    "deny-beats-ask": Scenario(Outcome(read="No."), SURE, {"before": Deny("No.")}),
    "ask-beats-allow": Scenario(Outcome(read="", asked=("Sure?",)), SURE, {"before": Allow()}),
    "crash-denies": Scenario(
        Outcome(read="Plugin 'first' failed in tool.execute.before: RuntimeError: It broke."),
        {"before": crash},
    ),
    "rewrite": Scenario(ran("echo NAME -l"), {"before": longer}),
    "a-rewrite-is-judged": Scenario(
        Outcome(read="Too long."), {"before": unless_short(Deny("Too long."))}, {"before": longer}
    ),
    "variables": Scenario(ran(env={"A": "1"}), {"env": {"A": "1"}}, needs="env"),
    "variables-crash": Scenario(
        Outcome(read="Plugin 'first' failed in shell.env: RuntimeError: It broke."), {"env": crash}
    ),
    "replace": Scenario(ran(read="clean"), {"after": Amend(text="clean")}),
    "context": Scenario(ran(read=f"{RAW}\n\nA note."), {"after": Amend(context="A note.")}),
    "review-crash": Scenario(
        ran(read="The result was withheld: Plugin 'first' failed in tool.execute.after."),
        {"after": crash},
    ),
    "switch-by-kind": Scenario(SWITCHED_OFF, {"turn": Patch(tools={"shell": False})}),
    "off-beats-on": Scenario(
        SWITCHED_OFF,
        {"turn": Patch(tools={"shell": False})},
        {"turn": Patch(tools={"shell": True})},
    ),
    "switch-of-another-kind": Scenario(ran(), {"turn": Patch(tools={"edit": False})}),
    "switch-a-capability": Scenario(
        SWITCHED_OFF, {"turn": Patch(capabilities={"shell": False})}, needs="capabilities"
    ),
    "approved": Scenario(ran(asked=("Sure?",)), SURE, answers=(True,), needs="approvals"),
    "refused": Scenario(
        Outcome(read="Denied by PERSON.", asked=("Sure?",)),
        SURE,
        answers=(False,),
        needs="approvals",
    ),
    "approved-as-rewritten": Scenario(
        ran("echo NAME -l", asked=("Sure?",)),
        SURE,
        {"before": longer},
        answers=(True,),
        needs="approvals",
    ),
    "denied-after-approval": Scenario(
        Outcome(read="Too late.", asked=("Sure?",)),
        SURE,
        {"before": later(Deny("Too late."))},
        answers=(True,),
        needs="approvals",
    ),
    "asked-again-after-approval": Scenario(
        Outcome(read="Denied by PERSON.", asked=("Sure?", "Sure?\nReally?")),
        SURE,
        {"before": later(Ask("Really?"))},
        answers=(True, False),
        needs="approvals",
    ),
    "approved-twice": Scenario(
        ran(asked=("Sure?", "Sure?\nReally?")),
        SURE,
        {"before": later(Ask("Really?"))},
        answers=(True, True),
        needs="approvals",
    ),
}


class Actor:
    """A plugin that gives the answers of `first` or of `second`."""

    def __init__(self, part):
        self._part, self._names, self._times = part, {}, Counter()

    def _answer(self, hook, session, call=None):
        answer = getattr(SCENARIOS[self._names[session.id]], self._part).get(hook)
        self._times[session.id, hook] += 1
        return answer(call, self._times[session.id, hook]) if callable(answer) else answer

    @hookimpl
    def turn_before(self, input, session):
        self._names[session.id] = input
        return self._answer("turn", session)

    @hookimpl
    def tool_execute_before(self, call, session):
        return self._answer("before", session, call)

    @hookimpl
    def shell_env(self, session):
        return self._answer("env", session)

    @hookimpl
    def tool_execute_after(self, call, session):
        return self._answer("after", session, call)
