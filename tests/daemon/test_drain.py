from hookstead import Agent, Host
from support.models import Script, calls


async def test_a_turn_in_flight_can_still_start_a_sub_agent():
    async def delegate(request):
        host._runtime.driver.drain()  # As a SIGTERM or a handover does.
        return calls(("child", {"prompt": "Look."}))

    child = Agent("child", model=Script("Found it."))
    model = Script(delegate, "Done.")
    async with Host([Agent("parent", model=model, tools=[child.as_tool()])]) as host:
        result = await host.run("parent", "Go.")

    assert (result.status, model.results) == ("completed", ["Found it."])
