"""The provider alone, against the real server."""

import pytest

import hookstead_openai
from hookstead import ContextOverflowError, Message, ToolCall, ToolSpec
from support.providers import request

pytestmark = pytest.mark.timeout(900)


@pytest.fixture
async def model(settings, model_name):
    providers = hookstead_openai.register_models(hookstead_openai.Settings(**settings))
    model = providers["openai"](model_name)
    yield model
    await model.aclose()


@pytest.mark.parametrize("tools", [(), (ToolSpec("weather", "Look up the weather.", {}),)])
async def test_a_history_with_calls_and_late_system_messages_is_accepted(model, tools):
    history = request(
        Message("user", "How is the weather in Oslo?"),
        Message("assistant", tool_calls=(ToolCall("call 1", "weather", {"city": "Oslo"}),)),
        Message("tool", "Snow.", call_id="call 1", status="success"),
        Message("system", "Answer in one sentence."),
        tools=tools,
    )
    reply = await model.complete(history)

    assert reply.text or reply.tool_calls
    assert reply.usage.output_tokens > 0


async def test_a_prompt_past_the_context_window_is_an_overflow(model):
    with pytest.raises(ContextOverflowError):
        await model.complete(request(Message("user", "word " * 20_000)))
