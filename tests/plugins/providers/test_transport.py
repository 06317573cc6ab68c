"""What all three APIs do alike, over real HTTP."""

import asyncio
import itertools
import json
import socket
import subprocess
import sys
import time
import traceback
from email.utils import formatdate

import pytest

import hookstead_openai
from hookstead import InvalidError, ModelError, ModelReply, ToolCall, Usage
from support.providers import (
    KEY,
    Raw,
    anthropic_events,
    document,
    failure,
    openai_events,
    request,
    responses_events,
    sse,
)

TEXT = "Héllo, wörld 🌍, at length."


@pytest.fixture
def events(provider):
    makers = {"openai": openai_events, "responses": responses_events, "anthropic": anthropic_events}
    make = makers[provider]
    return lambda text: list(make(ModelReply(text)))


def test_loading_the_plugins_leaves_the_http_client_unloaded():
    code = (
        "import sys, hookstead_openai, hookstead_anthropic, hookstead_scripted;"
        "print([m for m in ('httpx', 'hookstead.providers._model') if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


async def test_text_calls_and_usage_arrive_over_one_connection(connect, server):
    calls = [ToolCall("a", "shell", {"command": "echo é"}), ToolCall("b", "pwd")]
    sent = ModelReply(TEXT, calls, usage=Usage(11, 7))
    model, pieces = connect(sent, "Again."), []

    assert await model.complete(request(on_text=pieces.append)) == sent
    assert "".join(pieces) == TEXT
    assert len(pieces) > 1

    await model.complete(request())
    assert len(server.connections) == 1
    assert KEY in str(server.headers[0])


async def test_settings_reach_the_request(connect, provider, server):
    model = connect("Hi.", max_tokens=9, context_window=500, extra_body={"temperature": 0})
    await model.complete(request())

    limit = "max_output_tokens" if provider == "responses" else "max_tokens"
    assert {"model": "tiny", limit: 9, "temperature": 0}.items() < server.requests[0].items()
    assert model.context_window == 500


async def test_extra_headers_replace_the_providers_own_and_are_never_quoted(connect, server):
    headers = {"Authorization": "Bearer gateway-key", "x-team": "blue"}
    model = connect(failure(401, "Who is gateway-key?"), extra_headers=headers)

    with pytest.raises(ModelError, match=r"Who is \[hidden\]"):
        await model.complete(request())
    assert server.headers[0].get_all("authorization") == ["Bearer gateway-key"]
    assert server.headers[0]["x-team"] == "blue"
    assert "gateway-key" not in repr(model.settings)


@pytest.mark.parametrize(
    "headers", [{f"x-key: {KEY}": ""}, {"x-key": f"{KEY}\n"}, {"Content-Length": KEY}, {"a": 1}]
)
def test_a_header_that_cannot_be_sent_is_refused_unquoted(headers):
    with pytest.raises(ValueError, match="extra_headers") as caught:
        hookstead_openai.Settings(extra_headers=headers)
    assert KEY not in str(caught.value)


async def test_each_wait_is_reported_in_the_words_of_the_final_error(connect, pauses):
    model, retries = connect(*[failure(503, f"No room for {KEY}")] * 3, max_retries=2), []

    with pytest.raises(ModelError) as caught:
        await model.complete(request(on_retry=lambda *retry: retries.append(retry)))
    reason = str(caught.value).removesuffix(" Tried 3 times.")
    assert retries == [(reason, pauses[0]), (reason, pauses[1])]
    assert reason.endswith("No room for [hidden].")


@pytest.mark.parametrize(("change", "sent"), [("", 1), ("More.", 6)])
async def test_recovering_from_a_refusal_is_bounded(connect, server, pauses, change, sent):
    model = connect()
    model.recover = lambda asked, _: request(instructions=[*asked.instructions, change])

    with pytest.raises(ModelError, match=r"No reply is left\.$"):
        await model.complete(request())
    assert len(server.requests) == sent
    assert pauses == []


@pytest.mark.parametrize(
    "settings", [{"max_retries": -1}, {"request_timeout": 0}, {"extra_body": {"a": object()}}]
)
def test_settings_out_of_range_are_refused(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        hookstead_openai.Settings(**settings)


async def test_only_the_official_server_needs_a_key(connect, plugin, server, monkeypatch):
    monkeypatch.delenv(f"{plugin.upper()}_API_KEY")
    assert (await connect("Hi.").complete(request())).text == "Hi."
    assert not {"authorization", "x-api-key"} & {name.lower() for name in server.headers[0]}

    monkeypatch.delenv(f"{plugin.upper()}_BASE_URL")
    with pytest.raises(InvalidError, match=f"{plugin.upper()}_API_KEY is not set"):
        connect()


@pytest.mark.parametrize("url", ["localhost:8080", "http://", "http://[", "http://127.0.0.1:x"])
def test_a_bad_base_url_is_refused_at_once(connect, plugin, url):
    with pytest.raises(InvalidError, match=rf"base_url in \[plugins.{plugin}\] is not an HTTP"):
        connect(base_url=url)


def test_a_key_that_would_break_its_header_is_refused_unquoted(connect, plugin, monkeypatch):
    monkeypatch.setenv(f"{plugin.upper()}_API_KEY", f"{KEY}\r\nx-other: 1")

    with pytest.raises(InvalidError, match="Copy it again") as caught:
        connect()
    assert KEY not in str(caught.value)


async def test_an_error_is_short_and_holds_no_key_or_control_character(connect, plugin):
    model = connect(failure(401, f"Bad key {KEY}\x1b[2J" + KEY * 500))

    with pytest.raises(ModelError, match=f"HTTP 401: Bad key.*{plugin.upper()}_API") as caught:
        await model.complete(request())
    assert "sk-" not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None
    assert str(caught.value).isprintable()
    assert len(str(caught.value)) < 800


async def test_passing_failures_are_tried_again_with_growing_pauses(connect, pauses):
    overloaded = sse({"type": "error", "error": {"type": "overloaded_error"}})
    model = connect(failure(429), failure(529), overloaded, Raw([], drop=True), "At last.")

    assert (await model.complete(request())).text == "At last."
    assert len(pauses) == 4
    assert pauses == sorted(pauses)


async def test_retry_after_is_obeyed_unless_it_is_very_long(connect, pauses):
    waits = ["7", formatdate(0, usegmt=True), "soon", formatdate(time.time() + 9000, usegmt=True)]
    model = connect(*(failure(429, retry_after=wait) for wait in waits))

    with pytest.raises(ModelError, match=r"Try again in [\d,]+ seconds. Tried 4 times"):
        await model.complete(request())
    assert pauses == [7, 0, pytest.approx(2, abs=0.4)]


async def test_a_wait_in_milliseconds_comes_before_one_in_seconds(connect, pauses):
    await connect(failure(429, retry_after_ms="250", retry_after="1"), "Hi.").complete(request())

    assert pauses == [0.25]


async def test_the_server_can_overrule_its_status_on_trying_again(connect):
    model = connect(failure(400, x_should_retry="true"), failure(500, x_should_retry="false"))

    with pytest.raises(ModelError, match=r"HTTP 500.*Tried 2 times"):
        await model.complete(request())


async def test_an_answer_cut_off_by_the_token_limit_says_so(connect, events):
    stream = json.dumps(events(TEXT)).replace('"stop"', '"length"')
    incomplete = '"incomplete_details": {"reason": "max_output_tokens"}'
    stream = stream.replace('"status": "completed"', incomplete).replace("completed", "incomplete")
    stream, pieces = json.loads(stream.replace("end_turn", "max_tokens")), []

    reply = await connect(sse(*stream)).complete(request(on_text=pieces.append))

    assert reply.text.startswith(f"{TEXT}\n\n[This answer was cut off")
    assert "".join(pieces) == reply.text


async def test_a_server_that_is_down_fails_after_the_last_try(connect):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unlistening.getsockname()[1]}"
        model = connect(base_url=f"http://me:secret@{address}/?key=secret", max_retries=2)

        with pytest.raises(ModelError, match=f"at http://{address}: .*running.*3 times") as caught:
            await model.complete(request())
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("response", "complaint"),
    [
        (failure(404, "No such model"), "No such model. Check the model's name"),
        (Raw([], 307, {"location": "/elsewhere"}), "HTTP 307.*base URL"),
        (document({"error": {"code": "insufficient_quota"}}, 429), "insufficient_quota"),
        (document({"error": "No model is loaded"}), "No model is loaded"),
        (sse({"error": {"message": "Bad grammar"}}), "Bad grammar"),
        (Raw([b"event: error\ndata: Out of memory\n\n"]), "Out of memory"),
        (Raw([b'error: {"code": 400, "message": "Bad slot"}\n\n']), "Bad slot"),
        (Raw([b"<!doctype html>\n"]), "is a web page"),
        (sse("{oops"), "not JSON"),
        (Raw(itertools.repeat(b"x" * 2**20)), "over 16,000,000 bytes"),
        (Raw(itertools.repeat(b"x" * 2**16), 400), "HTTP 400: xxx"),
    ],
)
async def test_lasting_failures_are_explained_and_not_tried_again(
    connect, pauses, response, complaint
):
    with pytest.raises(ModelError, match=complaint) as caught:
        await connect(response).complete(request())
    assert type(caught.value) is ModelError
    assert pauses == []


@pytest.mark.parametrize("drop", [False, True])
async def test_a_stream_that_just_ends_is_tried_again_and_shown_once(connect, events, drop):
    model, pieces = connect(sse(*events(TEXT)[:5], drop=drop), TEXT), []

    assert (await model.complete(request(on_text=pieces.append))).text == TEXT
    assert "".join(pieces) == TEXT


async def test_a_second_try_in_other_words_is_shown_whole(connect, provider, events):
    model, pieces = (
        connect(
            sse(*events("It is hot.")[: -2 if provider == "responses" else -3]), "It is cold today."
        ),
        [],
    )

    assert (await model.complete(request(on_text=pieces.append))).text == "It is cold today."
    assert "".join(pieces) == "It is hot.\n\nIt is cold today."


async def test_a_finished_reply_is_kept_though_its_connection_breaks(connect, events):
    assert (await connect(sse(*events(TEXT), drop=True)).complete(request())).text == TEXT


@pytest.mark.parametrize(
    "frame",
    [
        lambda event: f": ping\r\nid: 1\r\ndata:{json.dumps(event, ensure_ascii=False)}\r\n\r\n",
        lambda event: f"data: {json.dumps(event)}\r\r",
        lambda event: f"data: {json.dumps(event)}\n",
        lambda event: "data: " + json.dumps(event, indent=1).replace("\n", "\r\ndata: ") + "\n\n",
    ],
    ids=["crlf", "cr", "no blank lines", "many data lines"],
)
async def test_any_framing_reads_the_same_byte_by_byte(connect, events, frame):
    body = "".join(frame(event) for event in events("é🌍\u2028") if event != "[DONE]")
    response = Raw([bytes([byte]) for byte in body.encode("utf-8-sig")])

    assert (await connect(response).complete(request())).text == "é🌍\u2028"


async def test_an_emoji_split_between_events_is_made_whole(connect, events):
    stream = (
        json.dumps(events("AAAAABBBBB")).replace("AAAAA", r"\ud83c").replace("BBBBB", r"\udf0d")
    )
    pieces = []
    await connect(sse(*json.loads(stream))).complete(request(on_text=pieces.append))

    assert pieces == ["🌍"]


async def test_endless_text_is_cut_off(connect, events):
    chunks = sse(*events("x" * 2_000_000)).chunks
    endless = Raw(itertools.chain(chunks[:5], itertools.repeat(chunks[5])))

    with pytest.raises(ModelError, match="over 4,000,000 characters"):
        await connect(endless).complete(request())


async def test_endless_pings_are_no_progress(connect):
    model = connect(Raw(itertools.repeat(b": ping\n\n")), request_timeout=0.05, max_retries=0)

    with pytest.raises(ModelError, match="raise request_timeout"):
        await model.complete(request())


async def test_a_cancelled_call_leaves_the_model_usable(connect, events):
    endless = Raw(itertools.chain(sse(*events(TEXT)[:5]).chunks, itertools.repeat(b": ping\n\n")))
    model, begun = connect(endless, "Next."), asyncio.Event()
    call = asyncio.create_task(model.complete(request(on_text=lambda _: begun.set())))
    await begun.wait()

    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert (await model.complete(request())).text == "Next."
