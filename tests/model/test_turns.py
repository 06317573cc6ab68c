"""Whole turns with a real model. They show that the protocol works, not that it is clever."""

import pytest

from hookstead import Agent, Host, capability, events, tool

pytestmark = pytest.mark.timeout(900)


@tool
def weather(city: str) -> str:
    """Look up the weather in a city."""
    return f"It snows in {city}."


@pytest.fixture
def api():
    return "auto"


@pytest.fixture
async def host(settings, api, model_name, tmp_path):
    model = f"openai:{model_name}"
    agents = [
        Agent(id="plain", instructions="Answer briefly.", model=model).build(),
        Agent(id="equipped", model=model).use(capability(id="sky", tools=[weather])).build(),
    ]
    config = {"plugins": {"openai": {**settings, "api": api}}}
    async with Host(agents=agents, config=config, home=tmp_path, discover=False) as host:
        yield host


async def test_a_turn_streams_its_text_and_counts_its_tokens(host):
    seen = []
    with host.listen(seen.append):
        result = await host.run("plain", "What is the capital of France?")

    pieces = [part["delta"] for e in seen if (part := e.read(events.MESSAGE_PART_UPDATED))]
    assert result.status == "completed"
    assert "Paris" in result.text
    assert len(pieces) > 1
    assert "".join(pieces) == result.text
    assert result.usage.input_tokens > 0
    assert 0 < result.usage.output_tokens <= 24


@pytest.mark.parametrize("api", ["chat", "responses"])
async def test_a_second_turn_is_given_the_first(host):
    first = await host.run("plain", "The secret word is pineapple.")
    second = await host.run("plain", "What is the secret word?", thread=first.thread)

    assert second.status == "completed"
    assert "pineapple" in second.text.lower()
    assert second.usage.input_tokens > first.usage.input_tokens + first.usage.output_tokens


async def test_a_turn_with_tools_is_accepted(host):
    result = await host.run("equipped", "How is the weather in Oslo?")

    assert result.status == "completed"
    assert result.text
