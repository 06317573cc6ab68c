"""A plugin's answer about a result holds for its images too, in each real framework."""

import pytest
from apps import Call

from hookstead import Amend, Image, ToolResult, capability, hookimpl
from hookstead.integrations._calls import Call as FrameworkCall
from hookstead.integrations._framework import Framework
from hookstead.integrations._governor import Governor
from hookstead.integrations._run import Run

IMAGE = Image.from_bytes(b"\x89PNG\r\n\x1a\nPIXELS")
LEFT_OUT = "images of this result were left out"


def has_image(request):
    return "PIXELS" in request or IMAGE.to_base64() in request


@pytest.fixture
def last_request(example, make, bench, model):
    """Has the model call a tool that returns an image, under a hook that gives this answer."""

    def photograph():
        """Take a picture."""
        return example.result_with("A chart.", IMAGE)

    def last_request(answer):
        class Plugin:
            @hookimpl
            def tool_execute_after(self, result):
                return answer(result) if IMAGE in result.images else None

        bench.tools.append(photograph)
        model.play(Call("photograph", {}))
        assert make(host=bench.host(plugins={"plugin": Plugin()})).run().text == "Done."
        return model.requests[-1]

    return last_request


def test_a_result_that_no_plugin_changes_keeps_its_image(last_request):
    assert has_image(last_request(lambda result: None))


@pytest.mark.parametrize(
    "answer",
    [
        lambda result: Amend(text="Something else."),
        lambda result: Amend(text=result.text),
        lambda result: Amend(text=f"{result.text}\n\nNo images."),
        lambda result: 1 / 0,
    ],
    ids=["other text", "same text", "longer text", "failure"],
)
def test_a_result_that_is_replaced_or_withheld_loses_its_image(last_request, answer):
    assert not has_image(last_request(answer))


def test_after_added_context_the_image_stays_or_is_said_to_be_left_out(last_request):
    request = last_request(lambda result: Amend(context="A note."))

    assert "A chart." in request
    assert "A note." in request
    assert has_image(request) != (LEFT_OUT in request)


def test_a_plugins_tool_says_that_its_images_were_left_out(make, bench, model):
    def draw() -> ToolResult:
        """Draw a chart."""
        return ToolResult("success", "A chart.", images=[IMAGE])

    class Plugin:
        @hookimpl
        def register_capabilities(self):
            return [capability("charts", tools=[draw])]

    model.play(Call("draw", {}))

    make(host=bench.host(plugins={"plugin": Plugin()})).run()

    assert "A chart." in model.requests[-1]
    assert LEFT_OUT in model.requests[-1]


@pytest.mark.parametrize(("count", "size"), [(21, 100), (5, 4_500_000)], ids=["count", "bytes"])
async def test_more_images_than_hooks_can_take_do_not_withhold_a_result(bench, count, size):
    run = Run(Governor(Framework(name="app"), host=bench.host()), None, None)
    verdict = await run.before_tool(FrameworkCall("1", "photograph", {}))

    change = await run.review_result(verdict, "Charts.", [IMAGE.data.ljust(size)] * count)

    await run.close()
    assert change is None
