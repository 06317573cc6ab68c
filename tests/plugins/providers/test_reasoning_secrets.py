"""A secret in a model's reasoning is not stored, and the thread goes on in another process."""

import pytest

from hookstead import Agent, Host, tool
from support.fake_secrets import GITHUB
from support.providers import block, chunk, ending, sse

THINKING = {"type": "enabled", "budget_tokens": 2000}


@tool(confirm=True)
def look() -> str:
    """Look."""
    return "seen"


@pytest.fixture
def resume(server, home):
    """Have a reply wait for approval, approve it in a new host, then run one more turn."""

    async def resume(provider, reply, **settings):
        server.replies += [reply, "Done.", "Again."]
        options = {"config": {"plugins": {"redact": {}, provider: settings}}, "discover": False}
        options |= {"agents": [Agent("a", tools=[look])], "model": f"{provider}:tiny"}
        events = []
        async with Host(**options) as host:
            with host.listen(events.append):
                waiting = await host.run("a", "Go.", thread="t")
        async with Host(**options) as host:
            await host.approve(waiting.approvals[0].id)
            assert (await host.run("a", "More.", thread="t")).text == "Again."

        assert server.rejected == []
        assert GITHUB not in repr(events)
        assert not any(GITHUB.encode() in path.read_bytes() for path in home.glob("journal.db*"))
        return server.requests[1:]

    return resume


def thinking(*thoughts):
    starts = [{"type": "thinking", "thinking": each, "signature": "c2ln"} for each in thoughts]
    starts.append({"type": "tool_use", "id": "c", "name": "look", "input": {}})
    blocks = (event for index, start in enumerate(starts) for event in block(index, start))
    return sse(*blocks, *ending("tool_use"))


async def test_signed_thinking_with_a_secret_is_dropped_and_its_turn_ends_without_any(resume):
    reply = thinking("Plain.", f"It is {GITHUB}.")
    resumed, later = await resume("anthropic", reply, extra_body={"thinking": THINKING})

    assert [each["type"] for each in resumed["messages"][1]["content"]] == ["tool_use"]
    assert "thinking" not in resumed
    assert later["thinking"] == THINKING


async def test_signed_thinking_with_no_secret_goes_back_unchanged(resume):
    resumed, _ = await resume("anthropic", thinking("Plain."), extra_body={"thinking": THINKING})

    thought = {"type": "thinking", "thinking": "Plain.", "signature": "c2ln"}
    assert resumed["messages"][1]["content"][0] == thought
    assert resumed["thinking"] == THINKING


async def test_plain_reasoning_is_masked_and_signed_details_are_dropped(resume):
    signed = {"type": "reasoning.text", "text": f"It is {GITHUB}.", "signature": "c2ln"}
    extra = {"google": {"thought_signature": "c2ln"}}
    call = {"id": "c", "function": {"name": "look", "arguments": "{}"}, "extra_content": extra}
    reply = sse(
        chunk(reasoning_content=f"It is {GITHUB[:9]}"),
        chunk(reasoning_content=GITHUB[9:], reasoning_details=[signed]),
        chunk("tool_calls", tool_calls=[call]),
        "[DONE]",
    )
    resumed, _ = await resume("openai", reply)

    [sent] = [each for each in resumed["messages"] if each["role"] == "assistant"]
    assert sent["reasoning_content"] == "It is [REDACTED:github-token]"
    assert "reasoning_details" not in sent
    assert sent["tool_calls"][0]["extra_content"] == extra
