"""Whatever history the host allows, a strict server accepts it and loses none of it."""

import json
import random

import httpx
import pytest

from hookstead import Image, Message, ToolCall, ToolSpec
from support.providers import request

IDS = ["call_{}", "functions.shell:{}", "é {}", "x" * 300 + "{}", "\ud800{}"]
NAMES = ["shell", "multi_tool_use.parallel", "", "n" * 100]
GIF = Image.from_bytes(b"GIF89a")
REASONING = {"type": "reasoning", "summary": [], "encrypted_content": "c2VhbGVk"}
SLOTS = [REASONING, {"type": "function_call"}, {"type": "message", "length": 0, "phase": ""}]


def history(dice):
    def words():
        return dice.choice(["", " \n", f"said{dice.getrandbits(32)}", f"said{dice.random()}"])

    def images():
        return [GIF] * dice.choice([0, 0, 1, 2])

    def data():
        """What a reply stored, before hooks changed its text and its calls."""
        return {"openai": {"model": "tiny", "layout": dice.choices(SLOTS, k=dice.randrange(5))}}

    messages = [Message("system", words()) for _ in range(dice.randrange(3))]
    messages.append(Message("user", words(), images=images()))
    for role in dice.choices(["user", "system", "assistant", "calls"], k=dice.randrange(8)):
        if role != "calls":
            messages.append(Message(role, words(), provider_data=data()))
            continue
        calls = tuple(
            ToolCall(
                dice.choice(IDS).format(len(messages) + n), dice.choice(NAMES), {"a": "\ud800"}
            )
            for n in range(dice.randint(1, 3))
        )
        messages.append(Message("assistant", words(), tool_calls=calls, provider_data=data()))
        for call in calls:
            status = dice.choice(["success", "error", "denied", "uncertain"])
            messages.append(
                Message("tool", words(), call_id=call.id, status=status, images=images())
            )
    if messages[-1].role == "assistant":
        messages.append(Message(dice.choice(["user", "system"]), words()))
    return messages


async def test_any_allowed_history_is_accepted_whole_and_in_order(connect, plugin, server):
    dice, model = random.Random(0), connect()
    server.default = "Fine."
    for _ in range(150):
        messages = history(dice)
        tools = dice.choice([(), (ToolSpec("shell", "", {}),)])
        await model.complete(request(*messages, tools=tools))

        body = server.requests[-1]
        sent = json.dumps(
            [body.get(key) for key in ("system", "instructions", "messages", "input")]
        )
        places = [sent.index(m.content) for m in messages if m.content.strip()]
        assert places == sorted(places)
        if plugin == "openai":
            assert sent.count(GIF.to_base64()) == sum(len(m.images) for m in messages)
    assert server.rejected == []


@pytest.mark.parametrize(
    ("path", "call"),
    [
        (
            "/v1/chat/completions",
            {"tool_calls": [{"id": "a", "function": {"name": "f", "arguments": "{}"}}]},
        ),
        ("/v1/messages", {"content": [{"type": "tool_use", "id": "a", "name": "f", "input": {}}]}),
    ],
)
def test_the_test_server_does_refuse_a_call_with_no_result(server, path, call):
    user = {"role": "user", "content": [{"type": "text", "text": "Go."}]}
    body = {"max_tokens": 1, "tools": [{}], "messages": [user, {"role": "assistant", **call}, user]}

    assert httpx.post(server.url + path, json=body).status_code == 400
    assert "['a']" in server.rejected[0]
