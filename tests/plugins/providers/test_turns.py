"""The providers as a host finds, configures and uses them."""

from hookstead import Agent, Host, ModelReply, ToolCall, Usage, capability, tool


@tool
def double(n: int) -> int:
    """Double a number."""
    return 2 * n


async def test_a_turn_calls_a_tool_through_a_configured_provider(plugin, table, server, tmp_path):
    # The two calls share an id, as they do from some servers.
    calls = (ToolCall("same", "double", {"n": 21}), ToolCall("same", "double", {"n": 500}))
    server.replies += [
        ModelReply("", calls, usage=Usage(5, 1)),
        ModelReply("Ok", usage=Usage(9, 2)),
    ]
    agent = Agent(id="sums").use(capability(id="maths", tools=[double])).build()
    config = {"plugins": {plugin: {**table, "extra_body": {"temperature": 0.5}}}}

    async with Host(agents=[agent], config=config, home=tmp_path, discover=False) as host:
        result = await host.run("sums", "Double 21 and 500.", model=f"{plugin}:tiny")

    assert (result.status, result.text, result.usage) == ("completed", "Ok", Usage(14, 3))
    assert server.rejected == []
    assert server.requests[1]["temperature"] == 0.5
    assert all(f": '{n}'" in str(server.requests[1]) for n in (42, 1000))
