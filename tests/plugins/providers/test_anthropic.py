import pytest

from hookstead import ContextOverflowError, Image, Message, ModelError, ToolCall, ToolSpec, Usage
from support.providers import KEY, block, document, ending, failure, request, request_after, sse

THOUGHT = {"type": "thinking", "thinking": "Let me look.", "signature": "c2ln"}
HIDDEN = {"type": "redacted_thinking", "data": "b3BhcXVl"}
CALL = {"type": "tool_use", "id": "new_0", "name": "f", "input": {}}


@pytest.fixture
def provider():
    return "anthropic"


def text(words):
    return {"type": "text", "text": words}


def thinking_reply():
    return sse(
        *block(
            0,
            {"type": "thinking", "thinking": ""},
            {"type": "thinking_delta", "thinking": "Let me "},
            {"type": "thinking_delta", "thinking": "look."},
            {"type": "signature_delta", "signature": "c2ln"},
        ),
        *block(1, text(""), {"type": "text_delta", "text": "One. "}),
        *block(2, HIDDEN),
        {"type": "an_event_from_the_future"},
        *block(3, text("Two.")),
        *block(4, CALL),
        *ending("tool_use"),
    )


async def test_thinking_goes_back_signed_and_in_its_place(connect, server):
    model = connect(thinking_reply(), "Done.")
    reply = await model.complete(request())
    await model.complete(request_after(reply))

    assert reply.text == "One. Two."
    sent = server.requests[1]["messages"][1]["content"]
    assert sent == [THOUGHT, text("One. "), HIDDEN, text("Two."), CALL]


async def test_text_that_a_hook_replaced_does_not_come_back(connect, server):
    model = connect(thinking_reply(), "Done.")
    reply = await model.complete(request())
    await model.complete(request_after(reply, content="Redacted text."))

    sent = server.requests[1]["messages"][1]["content"]
    assert sent == [THOUGHT, text("Redacted text."), HIDDEN, CALL]
    assert "Two." not in str(reply.provider_data)


async def test_another_model_is_not_sent_the_thinking(connect, server):
    reply = await connect(thinking_reply()).complete(request())
    await connect("Done.", name="other").complete(request_after(reply))

    assert server.requests[1]["messages"][1]["content"] == [text("One. Two."), CALL]


@pytest.mark.parametrize("arguments", ["", '{"command": "l'])
async def test_a_call_cut_off_by_the_token_limit_is_a_fault(connect, arguments):
    delta = {"type": "input_json_delta", "partial_json": arguments}
    response = sse(*block(0, CALL), *block(1, CALL, delta), *ending("max_tokens"))
    whole, cut = (await connect(response).complete(request())).tool_calls

    assert whole.fault is None
    assert "cut off" in cut.fault


async def test_plain_json_in_place_of_a_stream_and_cached_tokens_count(connect):
    usage = {
        "input_tokens": 1,
        "cache_creation_input_tokens": 20,
        "cache_read_input_tokens": 300,
        "output_tokens": 4,
    }
    content = [text("Hi."), {**CALL, "input": {"n": 1}}]
    response = document({"type": "message", "content": content, "usage": usage})
    reply = await connect(response).complete(request())

    assert (reply.text, reply.usage) == ("Hi.", Usage(321, 4, cached_tokens=300))
    assert reply.tool_calls == (ToolCall("new_0", "f", {"n": 1}),)


async def test_tools_instructions_and_failed_results_are_sent(connect, server):
    history = request(
        Message("user", "Go."),
        Message("assistant", tool_calls=(ToolCall("a", "f"),)),
        Message("tool", "Not here.", call_id="a", status="denied"),
        instructions=("Be brief.",),
        tools=(ToolSpec("f", "Does it.", {"type": "object"}),),
    )
    await connect("Fine.").complete(history)

    [body] = server.requests
    assert body["system"] == "Be brief."
    assert body["tools"] == [
        {"name": "f", "description": "Does it.", "input_schema": {"type": "object"}}
    ]
    assert body["messages"][2]["content"][0]["is_error"] is True
    assert "tool_choice" not in body


async def test_tools_that_were_switched_off_cannot_be_called(connect, server):
    model = connect(thinking_reply(), "Done.")
    await model.complete(request_after(await model.complete(request())))

    assert server.requests[1]["tool_choice"] == {"type": "none"}


@pytest.mark.parametrize(
    ("stop_reason", "error", "complaint"),
    [
        ("refusal", ModelError, "declined to answer"),
        ("model_context_window_exceeded", ContextOverflowError, "context window"),
    ],
)
async def test_a_reply_with_no_answer_says_why(connect, stop_reason, error, complaint):
    with pytest.raises(error, match=complaint):
        await connect(sse(*ending(stop_reason))).complete(request())


@pytest.mark.parametrize(
    ("stop_reason", "complaint"),
    [
        ("refusal", "declined"),
        ("schema_enforcement_failed", "schema"),
        ("pause_turn", "paused"),
        ("compaction", "compact"),
        ("server_timeout", "time limit"),
    ],
)
async def test_a_reply_that_the_server_broke_off_is_not_acted_on(connect, stop_reason, complaint):
    response = sse(*block(0, text("I will")), *block(1, CALL), *ending(stop_reason))

    with pytest.raises(ModelError, match=complaint):
        await connect(response).complete(request())


async def test_a_refusal_gives_the_servers_explanation(connect):
    details = {"type": "refusal", "category": "cyber", "explanation": "It asks for malware."}
    delta = {"stop_reason": "refusal", "stop_details": details}

    with pytest.raises(ModelError, match="declined to answer: It asks for malware"):
        await connect(sse({"type": "message_delta", "delta": delta})).complete(request())


async def test_images_go_in_prompts_and_results_but_never_inside_a_failed_result(connect, server):
    images = (Image.from_bytes(b"GIF89a"),)
    history = request(
        Message("user", "Look.", images=images),
        Message("assistant", tool_calls=(ToolCall("a", "f"), ToolCall("b", "f"))),
        Message("tool", "Broke.", call_id="a", status="error", images=images),
        Message("tool", "Shot.", call_id="b", images=images),
    )
    await connect("Seen.").complete(history)

    source = {"type": "base64", "media_type": "image/gif", "data": "R0lGODlh"}
    image = {"type": "image", "source": source}
    prompt, _, (failed, worked, *rest) = (m["content"] for m in server.requests[0]["messages"])
    assert prompt == [image, text("Look.")]
    assert (failed["content"], worked["content"]) == ("Broke.", [text("Shot."), image])
    assert rest == [text("The failed call a gave these images:"), image]


async def test_a_beta_header_goes_beside_the_providers_own(connect, server):
    await connect("Hi.", extra_headers={"anthropic-beta": "one,two"}).complete(request())

    [headers] = server.headers
    assert (headers["anthropic-beta"], headers["anthropic-version"]) == ("one,two", "2023-06-01")


def over_limit(limit):
    return f"max_tokens: 32000 > {limit}, which is the maximum allowed number of output tokens"


@pytest.mark.parametrize(
    ("complaint", "limit"),
    [
        (over_limit(4096), 4096),
        (over_limit(16384), 16384),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("The maximum context length is 16384 tokens, but 32000 are in the completion", 8192),
    ],
)
async def test_the_output_limit_comes_down_to_what_the_server_takes(
    connect, server, complaint, limit
):
    model = connect(failure(400, complaint), "One.", "Two.")

    assert [(await model.complete(request())).text for _ in range(2)] == ["One.", "Two."]
    assert [body["max_tokens"] for body in server.requests] == [32_000, limit, limit]


async def test_a_rate_limit_does_not_lower_the_output_limit(connect, server):
    await connect(failure(429, "Reduce the prompt or max_tokens."), "Hi.").complete(request())

    assert [body["max_tokens"] for body in server.requests] == [32_000, 32_000]


async def test_an_output_limit_that_the_user_set_is_not_changed(connect, server):
    with pytest.raises(ModelError, match="32000 > 4096"):
        await connect(failure(400, over_limit(4096)), max_tokens=32_000).complete(request())
    assert len(server.requests) == 1


@pytest.mark.parametrize(("setting", "window"), [(None, 150_000), (50_000, 50_000)])
@pytest.mark.parametrize(
    "complaint",
    [
        "prompt is too long: 150042 tokens > 150000 maximum",
        "input length and `max_tokens` exceed context limit: 119000 + 32000 > 150000, decrease…",
    ],
)
async def test_a_long_prompt_teaches_the_window_and_shortens_no_other_reply(
    connect, server, complaint, setting, window
):
    model = connect(failure(400, complaint), "Hi.", context_window=setting)

    with pytest.raises(ContextOverflowError):
        await model.complete(request())
    await model.complete(request())
    assert model.context_window == window
    assert [body["max_tokens"] for body in server.requests] == [32_000, 32_000]


def test_the_window_starts_at_a_million_only_at_anthropic(connect):
    assert connect(base_url="https://api.anthropic.com").context_window == 1_000_000  # Not called.
    assert connect().context_window == 200_000


async def test_a_token_stands_in_for_a_missing_key(connect, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", "made-up-token")
    await connect("Hi.").complete(request())
    monkeypatch.delenv("ANTHROPIC_API_KEY")

    with pytest.raises(ModelError, match=r"Bad \[hidden\]. Check ANTHROPIC_AUTH_TOKEN"):
        await connect(failure(401, "Bad made-up-token")).complete(request())
    sent = [(headers["x-api-key"], headers["authorization"]) for headers in server.headers]
    assert sent == [(KEY, None), (None, "Bearer made-up-token")]


@pytest.mark.parametrize(
    ("settings", "mark"),
    [
        ({}, None),
        ({"prompt_cache": True}, {"type": "ephemeral"}),
        ({"base_url": "https://api.anthropic.com"}, {"type": "ephemeral"}),
        ({"base_url": "https://api.anthropic.com", "prompt_cache": False}, None),
    ],
)
def test_prompts_are_cached_by_default_only_at_anthropic(connect, settings, mark):
    assert connect(**settings).body(request()).get("cache_control") == mark  # It is not sent.
