"""`pydantic-ai:` models, through a real host and the real SDKs of Google and AWS."""

import asyncio
import base64
import os
import random
import subprocess
import sys
import threading

import pytest
from attrs import evolve
from model_servers import KEY, Bedrock, Gemini, frame

from hookstead import Agent, Host, Image, InvalidError, Patch, ToolResult, Usage, hookimpl, tool
from support.fake_secrets import GITHUB
from support.providers import sse

PROMPT_IMAGE, RESULT_IMAGE = (Image.from_bytes(b"\x89PNG\r\n\x1a\n" + e) for e in (b"1", b"2"))
SIGNATURE = base64.b64encode(random.Random(1).randbytes(3000)).decode()
THINKING = {"model_settings": {"thinking": True}}

gemini = pytest.mark.parametrize("server", [Gemini], indirect=True)
bedrock = pytest.mark.parametrize("server", [Bedrock], indirect=True)


@tool
def look(at: str) -> str:
    """Look."""
    return f"Saw {at}."


@tool(confirm=True)
def ship() -> str:
    """Ship."""
    return "Shipped."


@tool
def photograph() -> ToolResult:
    """Take a picture."""
    return ToolResult("success", "A picture.", images=[RESULT_IMAGE])


@pytest.fixture(params=[Gemini, Bedrock])
def server(request, monkeypatch, tmp_path):
    """The SDKs get dummy keys and this server, and have nowhere else to look for either."""
    for name in [*os.environ]:
        if name.startswith(("AWS_", "GOOGLE_", "GEMINI_")):
            monkeypatch.delenv(name)
    with request.param() as server:
        nowhere = ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG")
        variables = dict.fromkeys(nowhere, str(tmp_path / "absent")) | server.variables()
        variables |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true", "no_proxy": "*"}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        yield server


@pytest.fixture(autouse=True)
def no_waits(monkeypatch):
    monkeypatch.setattr("hookstead.providers._retries.sleep", lambda _: asyncio.sleep(0))


@pytest.fixture
def events():
    return []


@pytest.fixture
def new_host(server):
    def new_host(*, plugins=None, redact=False, **settings):
        tables = {"pydantic-ai": settings} | ({"redact": {}} if redact else {})
        agents = [Agent("a", instructions="Be brief.", tools=[look, ship, photograph])]
        options = {"agents": agents, "plugins": plugins, "discover": False}
        return Host(model=server.model, config={"plugins": tables}, **options)

    return new_host


@pytest.fixture
def run(server, new_host, events):
    """Runs a turn of one thread in a new host, so each turn comes after a restart."""

    async def run(*replies, prompt="Go.", model=None, images=(), **options):
        server.replies += replies
        async with new_host(**options) as host:
            with host.listen(events.append):
                return await host.run("a", prompt, thread="t", model=model, images=images)

    return run


def data_of(events, type, key):
    return [event.data[key] for event in events if event.type == type]


def streamed(events):
    return "".join(data_of(events, "message.part.updated", "delta"))


async def test_a_turn_streams_calls_tools_and_counts_tokens(server, run, events):
    extra = [SIGNATURE] if isinstance(server, Gemini) else []
    calls = server.call("look", {"at": "é"}, *extra), server.call("look", {"at": "b"})

    result = await run(server.reply(server.text("Wait.\n"), *calls), "One.\nTwo.", max_tokens=77)

    assert (result.status, result.text) == ("completed", "One.\nTwo.")
    assert result.usage == Usage(200, 14, cached_tokens=120)
    assert streamed(events) == "Wait.\nOne.\nTwo."
    assert all(
        each in str(server.requests[1]) for each in ("Be brief.", "Saw é.", "Saw b.", ": 77")
    )
    assert server.rejected == []


async def test_images_in_a_prompt_and_in_a_result_reach_the_model(server, run):
    await run(server.reply(server.call("photograph", {})), "Nice.", images=[PROMPT_IMAGE])

    assert PROMPT_IMAGE.to_base64() in str(server.requests[0])
    assert RESULT_IMAGE.to_base64() in str(server.requests[1])
    assert server.rejected == []


async def test_images_that_the_server_refuses_are_left_out_with_a_notice(server, run, events):
    refusal = server.failure(400, "This model doesn't support the image content block.")

    assert (await run(refusal, "Done.", images=[PROMPT_IMAGE])).text == "Done."

    assert PROMPT_IMAGE.to_base64() not in str(server.requests[1])
    assert "were left out" in str(server.requests[1])
    assert "The model is asked without the images." in repr(events)


async def test_a_history_with_calls_is_accepted_when_no_tool_is_left(server, run):
    class NoTools:
        @hookimpl
        def step_before(self, step):
            return (
                Patch(tools=dict.fromkeys(("look", "ship", "photograph"), False)) if step else None
            )

    result = await run(
        server.reply(server.call("look", {"at": "a"})), "Done.", plugins={"n": NoTools()}
    )

    assert "Take a picture." not in str(server.requests[1])
    assert (result.text, server.rejected) == ("Done.", [])


@pytest.fixture
def resume(server, run, new_host, events, home):
    """Has a reply wait for approval with redact on, and approves it in a new host."""

    async def resume(*parts):
        waiting = await run(server.reply(*parts), "Done.", redact=True, **THINKING)
        async with new_host(redact=True, **THINKING) as host:
            await host.approve(waiting.approvals[0].id)
            assert (await host.resume("t")).text == "Done."
        assert not any(GITHUB.encode() in path.read_bytes() for path in home.glob("journal.db*"))
        return server.requests[-1]

    return resume


@gemini
@pytest.mark.parametrize("thought", ["Plain.", f"It is {GITHUB}."], ids=["plain", "secret"])
async def test_a_thought_signature_goes_back_after_a_restart(server, resume, thought):
    resumed = await resume(server.thought(thought), server.call("ship", {}, SIGNATURE))

    sent_thought, call = resumed["contents"][1]["parts"]
    assert sent_thought["text"] == thought.replace(GITHUB, "[REDACTED:github-token]")
    assert base64.urlsafe_b64decode(call["thoughtSignature"]) == base64.b64decode(SIGNATURE)


@bedrock
async def test_signed_thinking_goes_back_in_its_place_after_a_restart(server, resume):
    parts = (
        server.thought("Hm.", SIGNATURE),
        server.text("A."),
        server.thought("So."),
        server.text("B."),
    )
    resumed = await resume(*parts, server.call("ship", {}))

    first, a, second, b, call = resumed["messages"][1]["content"]
    assert first == {"reasoningContent": {"reasoningText": {"text": "Hm.", "signature": SIGNATURE}}}
    assert ([*second], a, b) == (["reasoningContent"], {"text": "A."}, {"text": "B."})
    assert (call["toolUse"]["name"], server.rejected) == ("ship", [])


@bedrock
async def test_a_turn_whose_signed_thinking_had_a_secret_ends_without_any(server, resume, run):
    resumed = await resume(server.thought(f"It is {GITHUB}."), server.call("ship", {}))
    await run("Again.", **THINKING)

    assert "additionalModelRequestFields" not in resumed
    assert "thinking" in server.requests[-1]["additionalModelRequestFields"]


@bedrock
async def test_thinking_that_the_server_refuses_is_left_out_from_then_on(server, run):
    stale = server.failure(400, "Invalid `signature` in `thinking` block")
    await run(server.reply(server.thought("Old."), server.text("One.")), **THINKING)
    await run(stale, server.reply(server.thought("New."), server.text("Two.")), **THINKING)
    await run("Three.", **THINKING)

    thoughts = [[each in str(body) for each in ("Old.", "New.")] for body in server.requests[1:]]
    assert thoughts == [[True, False], [False, False], [False, True]]
    assert (await run(stale, stale, "Unused.", **THINKING)).status == "failed"


@gemini
async def test_a_signature_does_not_go_to_another_model(server, run):
    await run(server.reply(server.thought("Hm."), server.call("look", {"at": "a"}, "c2ln")), "One.")
    result = await run("Two.", model="pydantic-ai:google:gemini-3-flash-preview")

    assert (result.text, server.rejected) == ("Two.", [])
    assert ["c2ln" in str(body) for body in server.requests] == [False, True, False]


@bedrock
@pytest.mark.parametrize(("stop", "fault"), [("max_tokens", "cut off"), ("tool_use", "unreadable")])
async def test_a_call_with_broken_arguments_does_not_run(server, run, stop, fault):
    result = await run(server.reply(server.call("look", '{"at": "a'), stop=stop), "Sorry.")

    [told] = server.requests[1]["messages"][2]["content"]
    assert fault in str(told)
    assert (told["toolResult"]["status"], result.text) == ("error", "Sorry.")


async def test_an_answer_that_is_cut_off_says_so(server, run):
    result = await run(server.reply(server.text("Half"), stop=server.cut_off))

    assert result.text.startswith("Half\n\n[This answer was cut off")


async def test_a_filtered_reply_fails_the_turn_and_runs_no_call(server, run, events):
    result = await run(server.reply(server.call("look", {"at": "a"}), stop=server.filtered))

    assert (result.status, len(server.requests)) == ("failed", 1)
    assert "declined to answer" in result.text
    assert "Saw a." not in repr(events)


async def test_a_reply_that_lost_a_malformed_call_is_no_completed_turn(server, run):
    result = await run(*[server.reply(stop=server.malformed)] * 2, max_retries=1)

    assert result.status == "failed"
    assert result.text.endswith(f"({server.malformed}). Tried 2 times.")


@gemini
async def test_an_empty_reply_that_may_have_lost_a_call_is_no_completed_turn(server, run):
    empty = sse({"candidates": [{"finishReason": "STOP"}]})

    result = await run(empty, empty)

    assert (result.status, len(server.requests)) == ("failed", 2)
    assert "The reply is empty" in result.text


async def test_the_thread_goes_on_after_an_empty_reply(server, run):
    await run(server.reply(), max_retries=0)

    assert ((await run("Here.")).text, server.rejected) == ("Here.", [])


@pytest.mark.parametrize("drop", [False, True])
async def test_a_stream_that_ends_early_is_retried_and_shown_once(server, run, events, drop):
    broken = evolve(server.reply(server.text("One.\n"), stop=None), drop=drop)

    result = await run(broken, "One.\nTwo.")

    assert result.text == streamed(events) == "One.\nTwo."
    assert len(data_of(events, "model.retrying", "reason")) == 1


@gemini
async def test_a_rate_limit_is_retried_as_an_event(server, run, events):
    limit = server.failure(429, f"Slow down, {KEY}.")

    result = await run(evolve(limit, headers=limit.headers | {"retry-after": "7"}), "Done.")

    assert result.text == "Done."
    assert data_of(events, "model.retrying", "seconds") == [7]
    assert data_of(events, "model.retrying", "reason") == [
        f"{server.model}: HTTP 429: Slow down, [hidden]."
    ]


@gemini
async def test_an_error_inside_a_stream_is_retried(run, events):
    busy = sse({"error": {"code": 503, "message": "Overloaded.", "status": "UNAVAILABLE"}})

    assert (await run(busy, "Done.")).text == "Done."
    assert "Overloaded" in data_of(events, "model.retrying", "reason")[0]


@bedrock
async def test_only_what_boto3_does_not_retry_itself_is_retried(server, run):
    busy = frame("throttlingException", {"message": "Too many tokens."}, "exception")

    assert (await run(evolve(server.reply(), chunks=[busy]), "Done.")).text == "Done."
    assert (await run(server.failure(429, "Too many tokens."), "Unused.")).status == "failed"


async def test_a_history_that_is_too_long_is_compacted(server, run):
    await run("Long. " * 200)

    result = await run(server.failure(400, server.too_long), "The gist.", "Done.")

    assert result.text == "Done."
    assert "The gist." in str(server.requests[-1])
    assert "Long." not in str(server.requests[-1])


async def test_an_error_is_one_line_that_quotes_no_secret(server, run, events):
    secrets = KEY, "header-secret", SIGNATURE[:100], "ann:sesame"
    echo = "Refused\n\x1b[2J{} {} token:{} https://{}@proxy ".format(*secrets) + "word " * 999
    settings = {"extra_headers": {"x-team": "Bearer header-secret"}}

    result = await run(server.failure(403, echo), model_settings=settings)

    assert result.status == "failed"
    assert f"{server.model}: HTTP 403: Refused" in result.text
    assert any(each in result.text for each in ("Check GOOGLE_API_KEY", "your AWS credentials"))
    assert result.text.isprintable()
    assert len(result.text) < 1000
    assert [each for each in secrets if each in repr(events)] == []


def stalling(server, reply):
    """Return a reply that stops after its first text, and an event for when the client hangs up."""
    hung_up = threading.Event()

    def chunks():
        yield from reply.chunks[:2]
        server.connections[-1].recv(1)
        hung_up.set()

    return evolve(reply, chunks=chunks(), drop=True), hung_up


async def test_a_cancel_closes_the_stream_and_the_model_goes_on(server, new_host):
    reply, hung_up = stalling(server, server.reply(server.text("One.\n"), stop=None))
    server.replies += reply, "Again."
    has_begun = asyncio.Event()

    async with new_host() as host:
        with host.listen(lambda event: event.type == "message.part.updated" and has_begun.set()):
            turn = asyncio.create_task(host.run("a", "Go.", thread="t"))
            await has_begun.wait()
        turn.cancel()
        await asyncio.wait([turn])

        assert await asyncio.to_thread(hung_up.wait, 60)
        assert (await host.run("a", "More.", thread="t")).text == "Again."


async def test_a_reply_that_stalls_times_out(server, run):
    reply, _ = stalling(server, server.reply(server.text("One.\n"), stop=None))

    result = await run(reply, request_timeout=0.2, max_retries=0)

    assert "raise request_timeout" in result.text


async def test_closing_the_host_closes_its_connections(server, run):
    await run("Done.")

    while any(each.fileno() != -1 for each in server.connections):
        await asyncio.sleep(0.01)
    assert len(server.connections) == 1


@pytest.mark.parametrize(
    ("server", "variable", "fix"),
    [
        (
            Gemini,
            "GOOGLE_API_KEY",
            ": Set the `GOOGLE_API_KEY` environment variable to use the Gemini API.",
        ),
        (Bedrock, "AWS_DEFAULT_REGION", "Check AWS_DEFAULT_REGION and your AWS credentials."),
        (Bedrock, "AWS_SECRET_ACCESS_KEY", "Check AWS_DEFAULT_REGION and your AWS credentials."),
    ],
    indirect=["server"],
)
async def test_a_missing_variable_is_named(server, run, monkeypatch, variable, fix):
    monkeypatch.delenv(variable)

    assert (await run()).text.endswith(fix)
    assert server.requests == []


@gemini
@pytest.mark.parametrize("name", ["gemini-3-pro-preview", "gogle:gemini-3-pro-preview"])
async def test_a_name_without_a_known_provider_is_explained(run, name):
    assert "Write it as pydantic-ai:PROVIDER:NAME" in (await run(model=f"pydantic-ai:{name}")).text


@gemini
async def test_a_missing_sdk_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "groq", None)

    assert 'pip install "pydantic-ai-slim[groq]"' in (await run(model="pydantic-ai:groq:any")).text


@gemini
async def test_a_missing_library_is_named(run, monkeypatch):
    monkeypatch.setitem(sys.modules, "pydantic_ai", None)

    with pytest.raises(InvalidError, match=r"pip install '\.\[pydantic-ai\]'"):
        await run()


def test_the_library_is_not_imported_until_a_model_is_called():
    program = """
import sys, hookstead
with hookstead.Host():
    print([name for name in sys.modules if "pydantic_ai" in name])
"""
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True)

    assert loaded == "['hookstead_pydantic_ai._settings', 'hookstead_pydantic_ai']\n"
