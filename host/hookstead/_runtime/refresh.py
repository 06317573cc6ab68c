"""Asking the capabilities that can change for their tools, before a turn starts or resumes."""

from attrs import evolve

from .._authoring.capabilities import REFRESH, Capability
from .._hooks.dispatch import dispatch
from .._plugins.resolved_agent import ResolvedAgent
from .._values.errors import InvalidError
from .._values.outcomes import Failure
from .invocations import Invocation, Invoker
from .live import LiveThread


async def refresh(
    invoker: Invoker, live: LiveThread, resolved: ResolvedAgent
) -> dict[str, Capability]:
    """Return the new forms, by id. A capability whose `refresh` fails stays as it was declared."""
    invoker.notices.withdraw(live, REFRESH.name)
    forms = {}
    for id, (hook, _) in resolved.refreshers.items():
        caller = Invocation(invoker, live, live.session, None, source=REFRESH.name)
        outcome = await dispatch(REFRESH, [hook], {**caller.given()}, caller)
        caller.commit()
        for answer in outcome.answers:
            if isinstance(answer.value, Failure):
                invoker.notices.tell_problem(live, answer.value.reason, 0)
            else:
                forms[id] = answer.value

    forms, problems = _with_usable_tools(resolved, forms)
    for problem in problems:
        invoker.notices.tell(live, problem, is_problem=True)
        invoker.notices.report(live, REFRESH.name, problem)
    return forms


def _with_usable_tools(
    resolved: ResolvedAgent, forms: dict[str, Capability]
) -> tuple[dict[str, Capability], list[str]]:
    """A new tool must not take the place of another, such as `shell`."""
    others = (each for each in resolved.manifest.capabilities if each.id not in forms)
    taken = {tool.name for each in others for tool in each.tools}
    usable, problems = {}, []
    for id, form in forms.items():
        tools, (_, plugin) = [], resolved.refreshers[id]
        for tool in form._tools:
            try:
                if tool.name in taken:
                    raise InvalidError("Another tool has that name. Rename it.")
                tools.append(plugin.tool(tool))
                taken.add(tool.name)
            except InvalidError as error:
                problems.append(f"The tool {tool.name!r} of {id!r} is left out. {error}")
        usable[id] = evolve(form, tools=tuple(tools))
    return usable, problems
