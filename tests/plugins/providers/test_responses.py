"""The Responses API: when it is chosen, what it is sent, and how its reasoning goes back."""

import asyncio

import pytest

from hookstead import Agent, Host, Image, Message, ModelError, ToolCall, ToolSpec, tool
from support.fake_secrets import GITHUB
from support.providers import (
    called,
    document,
    failure,
    item_events,
    reasoned,
    request,
    request_after,
    said,
    sse,
)

TOOLS = (ToolSpec("f", "Does it.", {}),)
NEEDS_RESPONSES = failure(
    400,
    "Function tools with reasoning_effort are not supported for tiny in /v1/chat/completions. "
    "To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
)
ONLY_RESPONSES = failure(404, "This model is only supported in v1/responses.")


@pytest.fixture
def provider():
    return "responses"


def response(*items, **fields):
    return sse(*item_events(*items, **fields))


def refuse_tools_in_chat(body):
    return "messages" in body and "tools" in body and NEEDS_RESPONSES


def outline(body):
    """The items of a request, each by the field that tells it from the others."""
    keys = ("encrypted_content", "content", "name", "output")
    return [next(item[key] for key in keys if key in item) for item in body["input"]]


@pytest.mark.parametrize("refusal", [NEEDS_RESPONSES, ONLY_RESPONSES])
async def test_a_model_moves_to_responses_when_its_server_says_so(connect, server, pauses, refusal):
    server.default, server.rule = "Hi.", lambda body: "messages" in body and refusal
    model = connect(api="auto")

    replies = await asyncio.gather(*(model.complete(request(tools=TOOLS)) for _ in range(5)))
    server.paths.clear()
    await model.complete(request())

    assert {reply.text for reply in replies} == {"Hi."}
    assert (server.paths, pauses) == (["/v1/responses"], [])


async def test_the_setting_can_keep_a_model_on_chat_completions(connect, server):
    with pytest.raises(ModelError, match="use /v1/responses"):
        await connect(NEEDS_RESPONSES, api="chat").complete(request(tools=TOOLS))
    assert server.paths == ["/v1/chat/completions"]


async def test_a_gateway_without_responses_says_so_and_still_serves_chat(connect):
    model = connect(NEEDS_RESPONSES, failure(404, "Resource not found"), "Hi.", api="auto")

    with pytest.raises(ModelError, match="needs the Responses API, but /responses answered"):
        await model.complete(request(tools=TOOLS))
    assert (await model.complete(request())).text == "Hi."


async def test_a_request_is_stateless_and_its_tools_are_not_strict(connect, server):
    image = Image.from_bytes(b"GIF89a")
    history = (
        Message("user", "Look.", images=[image]),
        Message("assistant", tool_calls=(ToolCall("a", "f", {"n": 1}),)),
        Message("tool", "Shot.", call_id="a", images=[image]),
    )
    await connect("Hi.").complete(request(*history, instructions=("Be brief.",), tools=TOOLS))

    sent = {"type": "input_image", "image_url": "data:image/gif;base64,R0lGODlh", "detail": "auto"}
    [body] = server.requests
    assert body["input"] == [
        {"role": "user", "content": [{"type": "input_text", "text": "Look."}, sent]},
        {"type": "function_call", "call_id": "a", "name": "f", "arguments": '{"n": 1}'},
        {
            "type": "function_call_output",
            "call_id": "a",
            "output": [{"type": "input_text", "text": "Shot."}, sent],
        },
    ]
    assert (body["store"], body["include"]) == (False, ["reasoning.encrypted_content"])
    assert (body["instructions"], body["tools"][0]["strict"]) == ("Be brief.", False)


async def test_extra_body_written_for_chat_completions_keeps_its_meaning(connect, server):
    schema = {"name": "answer", "schema": {"type": "object"}}
    extra = {
        "reasoning_effort": "high",
        "reasoning": {"summary": "auto"},
        "verbosity": "low",
        "response_format": {"type": "json_schema", "json_schema": schema},
        "tool_choice": {"type": "function", "function": {"name": "f"}},
        "max_completion_tokens": 99,
        "stream_options": {"include_usage": True},
    }
    await connect("Hi.", max_tokens=9, extra_body=extra).complete(request())

    [body] = server.requests
    assert body["reasoning"] == {"effort": "high", "summary": "auto"}
    assert body["text"] == {"verbosity": "low", "format": {"type": "json_schema", **schema}}
    assert body["tool_choice"] == {"type": "function", "name": "f"}
    assert body["max_output_tokens"] == 99


async def test_a_parameter_with_no_new_form_is_not_dropped_in_silence(connect):
    with pytest.raises(ModelError, match="Unknown parameter: 'seed'"):
        await connect("Hi.", extra_body={"seed": 1}).complete(request())


async def test_a_model_that_does_not_reason_is_not_asked_for_its_reasoning(connect, server):
    error = {"message": "Encrypted content is not supported with this model.", "param": "include"}
    server.rule = lambda body: "include" in body and document({"error": error}, 400)

    assert (await connect("Hi.").complete(request())).text == "Hi."


ITEMS = [
    reasoned("one", "Hm."),
    said("I will look.", phase="commentary"),
    called("f"),
    reasoned("two"),
    said("Here.", phase="final_answer"),
    reasoned("unfollowed"),
]


@pytest.mark.parametrize("answer", [response(*ITEMS), document({"output": ITEMS})])
async def test_reasoning_and_phases_go_back_in_order_to_their_model_only(connect, server, answer):
    model, pieces = connect(answer, "Done.", "Done."), []
    reply = await model.complete(request(on_text=pieces.append))
    await model.complete(request_after(reply))
    await connect(name="other").complete(request_after(reply))

    same, other = server.requests[1:]
    assert "".join(pieces) == reply.text == "I will look.\n\nHere."
    assert outline(same) == ["Hello.", "one", "I will look.", "f", "two", "Here.", "ok"]
    assert same["input"][1]["summary"] == [{"type": "summary_text", "text": "Hm."}]
    assert [same["input"][n]["phase"] for n in (2, 5)] == ["commentary", "final_answer"]
    assert outline(other) == ["Hello.", reply.text, "f", "ok"]


async def test_text_that_a_hook_changed_goes_back_whole(connect, server):
    model = connect(response(*ITEMS), "Done.")
    await model.complete(request_after(await model.complete(request()), content="Changed."))

    assert outline(server.requests[1]) == ["Hello.", "one", "f", "two", "Changed.", "ok"]


async def test_reasoning_that_the_server_refuses_stays_out_and_newer_goes_back(connect, server):
    refusal = failure(400, "The encrypted content for item rs_1 could not be verified.")
    server.rule = lambda body: "old" in outline(body) and refusal
    model = connect(*(response(reasoned(each), said("Hi.")) for each in ("old", "new", "last")))

    history = [Message("user", "Go.")]
    for _ in range(3):
        reply = await model.complete(request(*history))
        history += [Message("assistant", "Hi.", provider_data=reply.provider_data), history[0]]

    assert len(server.requests) == 4
    assert outline(server.requests[-1]) == ["Go.", "Hi.", "Go.", "new", "Hi.", "Go."]


@tool(confirm=True)
def look() -> str:
    """Look."""
    return "seen"


SEALED = "gAAAAABp" + "Zk3_x9Qw-Lm0Tt7Rr2Yy5Uu8Ii1Oo4Pp" * 20 + "=="


@pytest.mark.parametrize(
    ("summary", "kept"), [("Plain.", [SEALED]), (f"It is {GITHUB}.", [])], ids=["plain", "secret"]
)
async def test_a_new_process_sends_back_the_reasoning_that_redact_let_it_store(
    server, home, summary, kept
):
    server.rule = refuse_tools_in_chat
    server.replies += [response(reasoned(SEALED, summary), called("look")), "Done.", "Again."]
    options = {"config": {"plugins": {"redact": {}}}, "discover": False, "model": "openai:tiny"}
    options["agents"] = [Agent("a", tools=[look])]
    async with Host(**options) as host:
        waiting = await host.run("a", "Go.", thread="t")
    async with Host(**options) as host:
        await host.approve(waiting.approvals[0].id)
        result = await host.run("a", "More.", thread="t")

    assert (result.text, server.rejected) == ("Again.", [])
    assert outline(server.requests[-1]) == ["Go.", *kept, "look", "seen", "Done.", "More."]
    assert not any(GITHUB.encode() in path.read_bytes() for path in home.glob("journal.db*"))


def stopped(reason, *items):
    return response(*items, status="incomplete", incomplete_details={"reason": reason})


async def test_a_call_cut_off_by_the_token_limit_does_not_run(connect):
    model = connect(stopped("max_output_tokens", called("f"), called("g", '{"a": "b')))
    whole, cut = (await model.complete(request())).tool_calls

    assert whole.fault is None
    assert "cut off" in cut.fault


@pytest.mark.parametrize(
    ("answer", "complaint"),
    [
        (stopped("max_output_tokens", reasoned("e")), "Raise max_tokens"),
        (stopped("content_filter", said("Half of")), "declined to answer"),
        (stopped("max_messages", said("Half of")), r"did not finish the response \(max_messages"),
        (document({"status": "queued", "output": []}), r"did not finish the response \(queued"),
        (response(status="failed", error={"message": "Bad prompt"}), "Bad prompt.$"),
        (sse({"type": "error", "code": "invalid_prompt", "message": "Bad prompt"}), "Bad prompt.$"),
    ],
)
async def test_a_response_with_no_answer_says_why(connect, answer, complaint):
    with pytest.raises(ModelError, match=complaint):
        await connect(answer).complete(request())


@pytest.mark.parametrize(
    "answer",
    [
        response(status="failed", error={"code": "server_error", "message": "Oops"}),
        sse({"type": "error", "code": "rate_limit_exceeded", "message": "Slow down"}),
        sse(*list(item_events(called("f")))[:-1], "[DONE]"),
    ],
)
async def test_a_response_that_breaks_off_is_tried_again(connect, answer):
    assert (await connect(answer, "Hi.").complete(request())).text == "Hi."
