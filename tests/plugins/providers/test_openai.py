import asyncio
import itertools

import pytest

from hookstead import Image, Message, ModelError, ModelReply, ToolCall, ToolSpec, Usage
from support.providers import Raw, chunk, document, failure, request, request_after, sse


@pytest.fixture
def provider():
    return "openai"


def part(name=None, arguments=None, **fields):
    return {"function": {"name": name, "arguments": arguments}, **fields}


def stream(*parts, finish="stop"):
    return sse(*(chunk(tool_calls=[each]) for each in parts), chunk(finish), "[DONE]")


ONE, TWO = '{"n": 1}', '{"n": 2}'
TWO_CALLS = {
    "no index": [part("f", ONE[:3], id="a"), part(None, ONE[3:]), part("f", TWO, id="b")],
    "no index or id": [part("f", ONE), part("f"), part(None, TWO)],
    "always index 0": [part("f", ONE, id="a", index=0), part("f", TWO, id="b", index=0)],
    "one id": [part("f", ONE, id="a", index=0), part("f", TWO, id="a", index=1)],
    "one id and one index": [part("f", ONE, id="a", index=0), part("f", TWO, id="a", index=0)],
    "objects": [part("f", {"n": 1}, index=0), part("f", {"n": 2}, index=1)],
    "interleaved by index": [
        *(part("f", index=index) for index in (0, 1)),
        *(part(None, ONE, index=0), part(None, TWO, index=1)),
    ],
    "interleaved by id": [
        *(part("f", id=id, index=0) for id in "ab"),
        *(part(None, ONE, id="a", index=0), part(None, TWO, id="b", index=0)),
    ],
    "the name in every piece": [
        *(part("f", piece, id="a", index=0) for piece in [*ONE, ""]),
        part("f", TWO, id="b", index=1),
    ],
    "a new id in every piece": [
        *(part("f", id="a", index=0), part(None, ONE, id="b", index=0)),
        part("f", TWO, id="c", index=1),
    ],
    "a placeholder": [part("f", "{}", index=0), part("", ONE, index=0), part("f", TWO, index=1)],
    "encoded twice": [part("f", r'"{\"n\": 1}"', index=0), part("f", TWO, index=1)],
}


@pytest.mark.parametrize("quirk", TWO_CALLS)
async def test_calls_are_told_apart_however_they_are_streamed(connect, quirk):
    reply = await connect(stream(*TWO_CALLS[quirk])).complete(request())

    assert [(c.name, c.args) for c in reply.tool_calls] == [("f", {"n": 1}), ("f", {"n": 2})]


async def test_a_name_can_come_in_pieces_and_arguments_not_at_all(connect):
    model = connect(stream(part("li", id="a", index=0), part("st", index=0)))
    [call] = (await model.complete(request())).tool_calls

    assert (call.id, call.name, call.args, call.fault) == ("a", "list", {}, None)


@pytest.mark.parametrize(
    ("arguments", "finish", "fault"),
    [
        ('{"command": "ls', "length", "cut off"),
        ("", "length", "cut off"),
        ("{'a': 1}", "tool_calls", "unreadable"),
        ("[1]", "tool_calls", "Expected a JSON object"),
        ('{"a": NaN}', "tool_calls", "not JSON"),
        (r'{"a": "\ud800"}', "tool_calls", "surrogates"),
        pytest.param('{"a":' * 5000, "tool_calls", "unreadable", id="deep"),
    ],
)
async def test_bad_arguments_are_a_fault_of_that_call_alone(connect, arguments, finish, fault):
    model = connect(stream(part("f", ONE), part("g", arguments), finish=finish), "Sorry.")
    reply = await model.complete(request())
    good, bad = reply.tool_calls

    assert good.fault is None
    assert fault in bad.fault
    assert (await model.complete(request_after(reply))).text == "Sorry."


async def test_plain_json_in_place_of_a_stream(connect, server):
    message = {"content": "Hi.", "tool_calls": [part("f", id="a"), part("f", TWO, id="a")]}
    body = {"choices": [{"message": message}], "usage": {"prompt_tokens": 3}}
    model, pieces = connect(document(body), extra_body={"stream": False}), []
    reply = await model.complete(request(on_text=pieces.append))

    assert [call.args for call in reply.tool_calls] == [{}, {"n": 2}]
    assert (pieces, reply.usage) == (["Hi."], Usage(3, 0))
    assert "stream_options" not in server.requests[0]


async def test_refusals_and_content_parts_are_text(connect):
    events = [chunk(content=[{"type": "text", "text": "I "}]), chunk("stop", refusal="cannot.")]

    assert (await connect(sse(*events)).complete(request())).text == "I cannot."


async def test_reasoning_and_extra_fields_go_back_to_their_model_only(connect, server):
    signed = {"google": {"thought_signature": "c2ln"}}
    detail = {"type": "reasoning.text", "index": 0}
    response = sse(
        chunk(reasoning_content="Let me ", reasoning_details=[{**detail, "text": "H"}]),
        chunk(reasoning_content="look.", reasoning_details=[{**detail, "text": "m"}]),
        chunk(reasoning_details=[{**detail, "signature": "s"}]),
        chunk("stop", tool_calls=[part("f", ONE), part("g", TWO, extra_content=signed)]),
    )
    model = connect(response, "Done.", "Done.")
    reply = await model.complete(request())
    await model.complete(request_after(reply))
    await connect(name="other").complete(request_after(reply))

    same, other = (body["messages"][1] for body in server.requests[1:])
    assert reply.text == ""
    assert same["reasoning_content"] == "Let me look."
    assert same["reasoning_details"] == [{**detail, "text": "Hm", "signature": "s"}]
    assert [call.get("extra_content") for call in same["tool_calls"]] == [None, signed]
    assert other.keys() == {"role", "content", "tool_calls"}
    assert "extra_content" not in other["tool_calls"][1]


async def test_tools_and_instructions_are_sent(connect, server):
    schema = {"type": "object", "properties": {"n": {"type": "integer"}}}
    tools = (ToolSpec("f", "Does it.", schema),)
    await connect("Hi.").complete(request(instructions=("One.", "Two."), tools=tools))

    [body] = server.requests
    assert body["messages"][0] == {"role": "system", "content": "One.\n\nTwo."}
    assert body["tools"][0]["function"] == {
        "name": "f",
        "description": "Does it.",
        "parameters": schema,
    }


@pytest.mark.parametrize(
    ("response", "complaint"),
    [
        (sse(chunk("length", reasoning_content="Hm")), "Raise max_tokens"),
        (sse(chunk("content_filter")), "declined to answer"),
        (sse(chunk(content="Half of"), chunk("content_filter")), "declined to answer"),
        (stream(part("f", ONE), finish="content_filter"), "declined to answer"),
        (sse(chunk("error", content="Hal")), "broke off"),
        (sse("[DONE]"), "ended before"),
        (sse(chunk(content=5)), "'content' has the wrong type"),
        (Raw(itertools.cycle(stream(part("f", "{}" + " " * 999)).chunks[:1])), "over 4,000,000"),
    ],
)
async def test_a_reply_with_no_answer_says_why(connect, response, complaint):
    with pytest.raises(ModelError, match=complaint):
        await connect(response, max_retries=0).complete(request())


async def test_the_account_is_named_only_as_far_as_it_is_set(connect, server, monkeypatch):
    monkeypatch.setenv("OPENAI_PROJECT_ID", "proj_1")
    await connect("Hi.").complete(request())

    assert server.headers[0]["openai-project"] == "proj_1"
    assert "openai-organization" not in server.headers[0]


@pytest.mark.parametrize(
    ("host", "name"),
    [
        ("api.openai.com", "max_completion_tokens"),
        ("eu.api.openai.com", "max_completion_tokens"),
        ("localhost", "max_tokens"),
    ],
)
def test_the_token_limit_has_the_name_that_its_server_knows(connect, host, name):
    body = connect(base_url=f"https://{host}/v1", max_tokens=9).body(request())  # It is not sent.

    assert {key: body[key] for key in body if key.startswith("max_")} == {name: 9}


UNSUPPORTED = (
    "Unsupported parameter: 'max_tokens' is not supported with this model. "
    "Use 'max_completion_tokens' instead."
)


@pytest.mark.parametrize(
    ("settings", "name", "words", "left"),
    [
        ({"max_tokens": 9}, "max_tokens", UNSUPPORTED, {"max_completion_tokens": 9}),
        (
            {"extra_body": {"max_tokens": 9}},
            "max_tokens",
            UNSUPPORTED,
            {"max_completion_tokens": 9},
        ),
        (
            {"extra_body": {"max_completion_tokens": 9}},
            "max_completion_tokens",
            "Unrecognized request argument supplied: max_completion_tokens",
            {"max_tokens": 9},
        ),
        ({}, "stream_options", "Unknown parameter: 'stream_options'.", {}),
    ],
)
async def test_a_parameter_refused_by_name_goes_in_its_other_form_from_then_on(
    connect, server, pauses, settings, name, words, left
):
    server.default, server.rule = "Hi.", lambda body: name in body and failure(400, words)
    model = connect(**settings)

    replies = await asyncio.gather(*(model.complete(request()) for _ in range(5)))
    before = len(server.requests)
    await model.complete(request())

    [body] = server.requests[before:]
    assert {key: body[key] for key in body if key.startswith("max_")} == left
    assert {reply.text for reply in replies} == {"Hi."}
    assert pauses == []


@pytest.mark.parametrize(
    ("words", "sent"),
    [
        ("'max_tokens' or 'max_completion_tokens' is too large: 9.", 1),
        ("Unsupported parameter: 'temperature'.", 1),
        ("'max_tokens' and 'max_completion_tokens' are not supported.", 2),
    ],
)
async def test_a_refusal_that_no_other_name_fixes_is_the_error(connect, server, words, sent):
    server.default = failure(400, words)

    with pytest.raises(ModelError, match=words):
        await connect(max_tokens=9).complete(request())
    assert len(server.requests) == sent


async def test_the_images_of_results_follow_them_in_a_user_message(connect, server):
    image = Image.from_bytes(b"GIF89a")
    history = request(
        Message("user", images=[image]),
        Message("assistant", tool_calls=(ToolCall("a", "f"), ToolCall("b", "f"))),
        Message("tool", "Shot.", call_id="a", images=[image]),
        Message("tool", "Plain.", call_id="b"),
        Message("user", "And?"),
    )
    await connect("Hi.").complete(history)

    sent = {"type": "image_url", "image_url": {"url": "data:image/gif;base64,R0lGODlh"}}
    assert [message["content"] for message in server.requests[0]["messages"]] == [
        [{"type": "text", "text": "(image)"}, sent],
        "",
        "Shot.",
        "Plain.",
        [
            {"type": "text", "text": "The images in the result of a:"},
            sent,
            {"type": "text", "text": "And?"},
        ],
    ]


@pytest.mark.parametrize("provider", ["openai", "responses"])
@pytest.mark.parametrize("reported", [100, 20])
async def test_cached_tokens_are_a_part_of_the_input(connect, reported):
    model = connect(ModelReply("Hi.", usage=Usage(reported, 3, 80)))

    assert (await model.complete(request())).usage == Usage(100, 3, 80)
