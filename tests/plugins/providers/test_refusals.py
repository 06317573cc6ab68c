"""What the base makes of a server that refuses a request, or drops a part of it."""

import json

import pytest

from hookstead import (
    Agent,
    ContextOverflowError,
    Host,
    Image,
    Message,
    ModelError,
    ModelReply,
    ToolCall,
    ToolSpec,
    Usage,
    events,
)
from hookstead.providers import is_too_long
from support.providers import KEY, chunk, document, failure, item_events, request, sse

TOOLS = (ToolSpec("f", "", {}),)
TOO_LONG = {
    "gemini": "The input token count (1196265) exceeds the maximum number of tokens "
    "allowed (1048575).",
    "xai": "This model's maximum prompt length is 131072 but the request contains 537812 tokens.",
    "bedrock": "Input is too long for requested model.",
    "lm studio": "The number of tokens to keep from the initial prompt is greater than the "
    "context length.",
    "kimi": "Invalid request: Your request exceeded model token limit: 262144 (requested: 265424)",
    "vllm": "You passed 8193 input tokens and requested 0 output tokens. "
    "However, the model's context length is only 8192 tokens.",
    "vllm, with a fair limit": "'max_tokens' or 'max_completion_tokens' is too large: 4096. "
    "This model's maximum context length is 8192 tokens and your request has 5000 input tokens",
    "anthropic": "prompt is too long: 210000 tokens > 200000 maximum",
}


@pytest.fixture
def provider():
    return "openai"


@pytest.fixture
def notices():
    return []


@pytest.mark.parametrize(
    "response",
    [
        *(pytest.param(failure(400, words), id=name) for name, words in TOO_LONG.items()),
        document([{"error": {"message": TOO_LONG["gemini"]}}], 400),
        document({"error": {"message": "Too long.", "code": "context_length_exceeded"}}, 400),
        failure(413),
        document({"error": {"code": 500, "type": "exceed_context_size_error"}}, 500),
        sse({"object": "error", "message": "This model's maximum context length is 4096 tokens"}),
    ],
)
async def test_a_history_that_is_too_long_is_told_apart(connect, response):
    with pytest.raises(ContextOverflowError):
        await connect(response).complete(request())


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (429, "The input token count per minute exceeds the maximum."),
        (400, "ThrottlingException: Too many input tokens, please wait before trying again."),
        (500, "rate_limit_error: reduce the length of the messages, or wait."),
        (400, "max_tokens is too large: 99999. This model supports at most 16384 tokens."),
        (400, "Invalid 'tools': array too long."),
    ],
)
def test_other_limits_are_not_taken_for_a_long_history(status, words):
    assert not is_too_long(status, words)


@pytest.mark.parametrize(
    "words",
    [
        "'max_tokens' or 'max_completion_tokens' is too large: 16000. This model's maximum context "
        "length is 16384 tokens and your request has 602 input tokens",
        "This model's maximum context length is 8192 tokens. However, you requested 9020 tokens "
        "(20 in the messages, 9000 in the completion).",
        "You passed 20 input tokens and requested 9000 output tokens. However, the model's context "
        "length is only 8192 tokens.",
    ],
)
async def test_a_token_limit_that_fills_the_window_is_no_cause_to_compact(connect, words):
    with pytest.raises(ModelError, match=r"Lower max_tokens\.$") as caught:
        await connect(failure(400, words)).complete(request())
    assert type(caught.value) is ModelError


@pytest.mark.parametrize(
    ("api", "refusal"),
    [
        ("chat", failure(400, TOO_LONG["kimi"])),
        (
            "responses",
            sse(*item_events(status="failed", error={"code": "context_length_exceeded"})),
        ),
    ],
)
async def test_a_history_that_is_too_long_is_compacted(server, api, refusal):
    server.replies += ["Old answer.", refusal, "The gist.", "New answer."]
    config = {"plugins": {"openai": {"api": api}}}
    async with Host(agents=[Agent("a")], config=config, discover=False, model="openai:m") as host:
        await host.run("a", "Old words. " * 50, thread="t")
        result = await host.run("a", "More.", thread="t")

    assert result.text == "New answer."
    assert "The gist." in str(server.requests[-1])
    assert "Old words." not in str(server.requests[-1])


async def test_too_many_tools_names_the_setting(connect):
    words = "Invalid 'tools': array too long. Expected an array with maximum length 128."

    with pytest.raises(ModelError, match=r"`tools` in \[plugins.mcp.servers.NAME\]"):
        await connect(failure(400, words)).complete(request())


EMPTY = ModelReply("", usage=Usage(50, 40))
RESULT = (
    Message("user", "Go."),
    Message("assistant", tool_calls=(ToolCall("a", "f"),)),
    Message("tool", "ok", call_id="a"),
    Message("system", "A plugin's note."),
)


@pytest.mark.parametrize(
    "dropped",
    [
        sse(chunk("function_call_filter: MALFORMED_FUNCTION_CALL")),
        sse(chunk("MALFORMED_FUNCTION_CALL", content="Let me look.")),
        sse(chunk("tool_calls")),
        EMPTY,
    ],
)
async def test_a_reply_whose_call_was_dropped_is_tried_again_and_is_no_answer(connect, dropped):
    model, retries = connect(dropped, "Hi.", dropped, dropped, max_retries=1), []
    asked = request(tools=TOOLS, on_retry=lambda reason, _: retries.append(reason))

    assert (await model.complete(asked)).text == "Hi."
    with pytest.raises(ModelError, match="tool call"):
        await model.complete(asked)
    assert len(retries) == 2


async def test_a_model_that_stays_silent_after_a_result_ends_with_a_warning(connect, notices):
    model = connect(EMPTY, EMPTY)

    assert await model.complete(request(*RESULT, tools=TOOLS, notify=notices.append)) == EMPTY
    assert "Check that the work is done" in notices[0]


@pytest.mark.parametrize(("tools", "tokens"), [(TOOLS, 2), ((), 40)])
async def test_silence_that_can_hide_no_call_is_an_answer(connect, notices, tools, tokens):
    silence = ModelReply("", usage=Usage(50, tokens))
    reply = await connect(silence).complete(request(*RESULT, tools=tools, notify=notices.append))

    assert (reply, notices) == (silence, [])


def talk(*texts):
    return [Message(("user", "assistant")[n % 2], text) for n, text in enumerate(texts)]


PAGES = "The quick brown fox jumps over the lazy dog. " * 1000  # About 10,000 tokens.


@pytest.mark.parametrize(
    ("messages", "usage", "is_cut"),
    [
        pytest.param(talk(PAGES), Usage(2050), True, id="one long prompt"),
        pytest.param(talk(PAGES, "Yes.", "And?"), Usage(4090), True, id="a long history"),
        pytest.param(talk(PAGES, "Yes.", "And?"), Usage(4090, 1, 4000), True, id="cut, and cached"),
        pytest.param(talk(PAGES), Usage(8000), False, id="a thrifty tokeniser"),
        pytest.param(talk("-" * 80_000 + " " * 80_000), Usage(2050), False, id="long tokens"),
        pytest.param(talk(PAGES), Usage(), False, id="no count"),
        pytest.param(talk(PAGES), Usage(1), False, id="all of it cached"),
        pytest.param(talk(PAGES), Usage(2000, 1, 8000), False, id="the cache counted apart"),
        pytest.param(talk(PAGES, "Yes.", PAGES[:9000]), Usage(2000), False, id="only the new part"),
    ],
)
async def test_a_prompt_that_the_server_cut_gives_a_warning(
    connect, notices, messages, usage, is_cut
):
    await connect(ModelReply("Hi.", usage=usage)).complete(
        request(*messages, notify=notices.append)
    )

    assert len(notices) == is_cut
    assert all(
        "OLLAMA_CONTEXT_LENGTH" in n and "context_window in [plugins.o" in n for n in notices
    )


BAD, GOOD = Image.from_bytes(b"GIF89a bad"), Image.from_bytes(b"GIF89a good")


def has(body, image):
    return image.to_base64() in json.dumps(body)


@pytest.mark.parametrize("provider", ["openai", "responses"])
@pytest.mark.parametrize(
    "refusal",
    [
        failure(400, f"messages[0].content must be a string, {KEY}"),
        failure(404, "No endpoints found that support image input"),
        failure(500, "image input is not supported - hint: you may need to provide the mmproj"),
    ],
)
async def test_refused_images_give_way_to_text_and_newer_ones_are_still_sent(
    connect, server, pauses, notices, refusal
):
    server.default, server.rule = "Hi.", lambda body: has(body, BAD) and refusal
    model, history = connect(), [Message("user", "Look.", images=[BAD])]

    await model.complete(request(*history, notify=notices.append))
    history += [Message("assistant", "Hi."), Message("user", "And this.", images=[GOOD])]
    await model.complete(request(*history, notify=notices.append))

    _, second, third = server.requests
    assert "Look.\\n[An image was left out" in json.dumps(second)
    assert has(third, GOOD)
    [notice] = notices
    assert f"HTTP {refusal.status}" in notice
    assert "without seeing the images" in notice
    assert KEY not in notice
    assert pauses == []


async def test_a_turn_whose_tool_returns_a_refused_image_completes_with_a_notice(server):
    def shoot() -> Image:
        """Take a screenshot."""
        return BAD

    server.rule = lambda body: has(body, BAD) and failure(400, "It is not a multimodal model")
    server.replies += [ModelReply("", [ToolCall("a", "shoot")]), "I cannot see it."]
    seen = []
    async with Host(agents=[Agent("a", tools=[shoot])], discover=False, model="openai:m") as host:
        with host.listen(seen.append):
            result = await host.run("a", "Go.")

    assert result.text == "I cannot see it."
    [notice] = [notice for event in seen if (notice := event.read(events.NOTICE))]
    assert "not a multimodal model" in notice["text"]


async def test_one_threads_refused_images_are_still_sent_in_another(connect, server):
    server.default, server.rule = "Hi.", lambda body: has(body, BAD) and failure(400)
    model = connect()

    await model.complete(request(Message("user", images=[BAD, GOOD]), thread="one"))
    await model.complete(request(Message("user", images=[GOOD]), thread="two"))

    assert has(server.requests[-1], GOOD)


@pytest.mark.parametrize("failures", [[failure(400)] * 2, [failure(401)], [failure(500)]])
async def test_a_failure_with_another_cause_costs_no_images(connect, server, notices, failures):
    model = connect(*failures, "Hi.", max_retries=0)
    asked = request(Message("user", images=[GOOD]), notify=notices.append)

    with pytest.raises(ModelError, match="Something broke"):
        await model.complete(asked)
    await model.complete(asked)

    assert has(server.requests[-1], GOOD)
    assert notices == []
