"""Capabilities whose tools change while the host runs."""

import pytest

from hookstead import Agent, InvalidError, capability, tool
from support.models import Script, calls
from support.turns import hosting


def saying(name, **options):
    return tool(lambda: f"{name} ran", name=name, **options)


def agent_with(refresh, *tools, declared=()):
    return Agent("a", tools=tools).use(capability("shelf", tools=declared, refresh=refresh))


def names(request):
    return [each.name for each in request.tools]


async def test_each_turn_gets_the_tools_and_instructions_of_its_start():
    stock = ["old"]

    async def refresh(session):
        return capability("shelf", instructions=f"For {session.id}.", tools=map(saying, stock))

    async def restock(request):
        stock[:] = ["new"]
        return calls(("old", {}))

    script = Script(restock, "Done.", calls(("new", {})), "Done.")
    async with hosting(agent_with(refresh), model=script) as host:
        await host.run("a", "Go.", thread="t")
        await host.run("a", "Again.", thread="t")

    assert [*map(names, script.requests)] == [["old"], ["old"], ["new"], ["new"]]
    assert script.results == ["old ran", "new ran"]
    assert "For t." in script.requests[0].instructions


async def test_a_waiting_turn_outlasts_a_change_even_in_another_host(tmp_path):
    def agent(*stock):
        tools = [saying(name, confirm=True) for name in stock]
        return agent_with(lambda: capability("shelf", tools=tools), declared=tools)

    store = str(tmp_path / "journal.db")
    script = Script(calls(("kept", {}), ("gone", {})), "Done.")
    async with hosting(agent("kept", "gone"), model=script, store=store) as host:
        waiting = await host.run("a", "Go.", thread="t")
    async with hosting(agent("kept", "new"), model=script, store=store) as host:
        for approval in waiting.approvals:
            await host.approve(approval.id)
        assert (await host.resume("t")).status == "completed"

    assert script.results[0] == "kept ran"
    assert "There is no tool 'gone'" in script.results[1]


async def test_a_new_tool_can_invoke_another():
    @tool(uses=["inner"])
    async def outer(thread) -> str:
        return (await thread.invoke_tool("inner", {})).text

    agent = agent_with(lambda: capability("shelf", tools=[outer, saying("inner")]))
    async with hosting(agent, model=(script := Script(calls(("outer", {})), "Done."))) as host:
        await host.run("a", "Go.")

    assert script.results == ["inner ran"]


@pytest.mark.parametrize(
    ("refresh", "offered", "notice"),
    [
        (lambda: 1 / 0, ["declared", "own"], "failed in refresh: ZeroDivisionError"),
        (lambda: "tools", ["declared", "own"], "Return Capability or None"),
        (lambda: capability("shelf", tools=[saying("own")]), ["own"], "'own' of 'shelf' is left"),
    ],
)
async def test_a_fault_is_told_and_the_turn_goes_on(refresh, offered, notice):
    agent = agent_with(refresh, saying("own"), declared=[saying("declared")])
    script, events = Script("Done."), []

    async with hosting(agent, model=script) as host:
        with host.listen(events.append):
            assert (await host.run("a", "Go.")).status == "completed"

    assert names(script.requests[0]) == offered
    assert [notice in each.data["text"] for each in events if each.type == "notice"] == [True]


def test_an_unknown_argument_is_refused_where_it_is_written():
    with pytest.raises(InvalidError, match="no argument 'sesion'"):
        capability("shelf", refresh=lambda sesion: None)
