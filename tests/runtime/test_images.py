"""Images reach the model, and a result that is withheld takes its images with it."""

import base64
import copy
import io
import pickle

import attrs
import pytest

from hookstead import (
    Agent,
    Amend,
    ContextOverflowError,
    Image,
    InvalidError,
    Message,
    Model,
    ModelReply,
    ToolCall,
    ToolResult,
    tool,
)
from support.hooks import plugin
from support.images import image, png, shown
from support.models import Script, calls
from support.turns import data_of, hosting, play

SHOT = image(1)
REFERENCE = Image(SHOT.id, SHOT.media_type, SHOT.size)


@tool
def screenshot():
    return ToolResult("success", "The page.", images=[SHOT])


def crash():
    raise RuntimeError("no")


@pytest.mark.parametrize(
    ("start", "media_type"),
    [
        (png(), "image/png"),
        (b"\xff\xd8\xff\xe0", "image/jpeg"),
        (b"GIF89a", "image/gif"),
        (b"RIFF\n\0\0\0WEBP", "image/webp"),
    ],
)
def test_the_bytes_say_the_type(start, media_type):
    assert Image.from_bytes(start).media_type == media_type


def test_every_way_to_make_one_gives_the_same(project):
    (project / "shot.jpg").write_bytes(SHOT.data)
    made = [
        Image.from_file("shot.jpg"),
        Image.from_base64(base64.encodebytes(SHOT.data).decode()),
        Image.from_base64(f"data:image/png;base64,{SHOT.to_base64()}"),
        copy.deepcopy(SHOT),
        pickle.loads(pickle.dumps(SHOT)),
    ]
    assert [(each, each.data) for each in made] == [(SHOT, SHOT.data)] * 5


@pytest.mark.parametrize(
    ("make", "error"),
    [
        (lambda: Image.from_bytes(b"<svg/>"), "not a PNG, JPEG, GIF or WebP"),
        (lambda: Image.from_bytes("shot.png"), "made of bytes"),
        (lambda: Image.from_bytes(png() + bytes(5_000_000)), "over 5,000,000 bytes"),
        (lambda: Image.from_file("/dev/zero"), "/dev/zero: The image is over"),
        (lambda: Image.from_file("gone.png"), "gone.png: No such file"),
        (lambda: Image.from_file(io.BytesIO(png())), "not BytesIO. Use Image.from_bytes"),
        (lambda: Image.from_file("a\0.png"), "null byte"),
        (lambda: Image.from_base64(base64.b64encode(png())), "as text, not bytes"),
        (lambda: Image.from_base64("https://example.com/ä.png"), "not base64"),
        (lambda: Message("user", images=[png()]), "not bytes. Make one with"),
        (lambda: Message("user", images=[SHOT] * 21), "the limit is 20"),
        (lambda: Message("user", images=[image(0, 1200)] * 5), "20,000,000 bytes in all"),
    ],
)
def test_what_no_provider_would_take_is_refused(make, error):
    with pytest.raises(InvalidError, match=error):
        make()


async def test_the_model_sees_those_of_prompts_and_results_and_events_only_name_them():
    @tool
    def photo():
        return image(2)

    script, events = Script(calls(("screenshot", {}), ("photo", {})), "Seen."), []
    async with hosting(Agent("a", tools=[screenshot, photo]), model=script) as host:
        with host.listen(events.append):
            await host.run("a", "Look.", images=[image(0)])

    assert shown(script.requests[-1]) == [("user", png(0)), ("tool", png(1)), ("tool", png(2))]
    assert script.results == ["The page.", ""]
    prompt = data_of(events, "message.updated")[0]["message"]
    assert prompt["content"] == "Look."
    assert prompt["images"] == [{"id": image(0).id, "mediaType": "image/png", "size": len(png())}]


@pytest.mark.parametrize(
    "value",
    [
        [SHOT, image(2)],
        ("Before and after.", SHOT, image(2)),
        {"before": SHOT, "after": [image(2)]},
        ToolResult("success", image(2), images=[SHOT]),
    ],
)
async def test_those_among_a_results_data_reach_the_model_too(value):
    agent = Agent("a", tools=[tool(lambda: value, name="pages")])
    played = await play(agent, calls(("pages", {})), "Done.")
    assert shown(played.script.requests[-1]) == [("tool", SHOT.data), ("tool", png(2))]


def censor(message):
    return attrs.evolve(message, content="Hidden.") if message.role == "tool" else None


WITHHOLDING = [
    {"tool_execute_after": lambda: Amend(text="Hidden.")},
    {"tool_execute_after": lambda: Amend(text="Hidden.", context="More.")},
    {"tool_execute_after": crash},
    {"before_create_message": censor},
    {"before_create_message": lambda message: crash() if message.role == "tool" else None},
    {"before_create_message": lambda message: attrs.evolve(message, images=())},
]


@pytest.mark.parametrize("hooks", WITHHOLDING)
async def test_a_withheld_result_withholds_its_images(hooks):
    agent, plugins = Agent("a", tools=[screenshot]), {"p": plugin(**hooks)}
    played = await play(agent, calls(("screenshot", {})), "Done.", plugins=plugins)
    assert shown(played.script.requests[-1]) == []
    assert not any(message.images for message in played.messages)


@pytest.mark.parametrize("hooks", [*WITHHOLDING, {}])
async def test_so_it_does_in_an_apps_session(hooks):
    async with hosting(plugins={"p": plugin(**hooks)}) as host, host.session("app") as session:
        result = await session.after_tool(ToolCall("1", "screenshot"), screenshot())
    assert result.images == (() if hooks else (SHOT,))


async def test_added_context_keeps_them_and_the_hook_can_read_them():
    agent = Agent("a", tools=[screenshot]).after(
        "tool.execute", lambda result: Amend(context=f"{len(result.images[0].data)} bytes")
    )
    played = await play(agent, calls(("screenshot", {})), "Done.")
    assert played.script.results == [f"The page.\n\n{SHOT.size} bytes"]
    assert shown(played.script.requests[-1]) == [("tool", SHOT.data)]


async def test_one_without_its_bytes_never_enters_a_history():
    agent = Agent("a", tools=[tool(lambda: REFERENCE, name="old")])
    played = await play(agent, calls(("old", {})), "Done.")
    assert "without its bytes" in played.script.results[0]

    adding = agent.before("message.create", lambda message: attrs.evolve(message, images=REFERENCE))
    status, text = (await play(adding, "Done.")).ending
    assert (status, "without its bytes" in text) == ("blocked", True)

    async with hosting(agent, model=Script()) as host:
        with pytest.raises(InvalidError, match="without its bytes"):
            await host.run("a", "Look.", images=[REFERENCE])
        assert await host.threads() == []


async def test_they_count_toward_the_window_and_leave_with_a_summary():
    script = Script("One.", "Gist.", "Two.")
    async with hosting(Agent("a"), model=script, config={"context_window": 5000}) as host:
        await host.run("a", "Look.", thread="t", images=[image(0), image(1)])
        assert (await host.run("a", "And.", thread="t", images=[image(2)])).text == "Two."
    assert script.requests[1].messages[0].content.count("[an image]") == 2
    assert shown(script.requests[-1]) == [("user", png(2))]


async def test_a_summary_spares_those_of_a_result_that_the_model_is_yet_to_see():
    script = Script(calls(("screenshot", {})), "Gist.", "Seen.")
    agent, config = Agent("a", tools=[screenshot]), {"context_window": 5000}
    async with hosting(agent, model=script, config=config) as host:
        assert (await host.run("a", "Look.", images=[image(0), image(2)])).text == "Seen."
    assert shown(script.requests[-1]) == [("tool", SHOT.data)]


async def test_a_prompt_whose_images_cannot_fit_fails_and_the_thread_goes_on():
    class Small(Model):
        async def complete(self, request):
            if shown(request):
                raise ContextOverflowError("Too large.")
            return ModelReply("Done.")

    async with hosting(Agent("a"), model=Small()) as host:
        failed = await host.run("a", "Look.", thread="t", images=[SHOT])
        assert (failed.status, failed.text[:10]) == ("failed", "Too large.")
        assert (await host.run("a", "Never mind.", thread="t")).text == "Done."
