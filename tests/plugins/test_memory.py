import json
import stat

import pytest

from support.models import Script, calls
from support.workbench import bench as bench


@pytest.fixture(autouse=True)
def memory(bench):
    bench.plugins["memory"] = {}


def transcript(bench):
    [path] = (bench.home / "memory").iterdir()
    return path


def pins(bench):
    """The notes that the model was reminded of."""
    return [line[2:] for line in bench.seen.splitlines() if line.startswith("- ")]


async def test_the_tool_the_user_and_the_answer_can_each_pin_for_a_resume(bench):
    await bench.turn(
        calls(("pin", {"note": "by tool"})), "Done.\nPIN: by answer", prompt="PIN: by user\r\nGo."
    )

    await bench.turn("Resumed.")

    assert pins(bench) == ["by user", "by tool", "by answer"]


async def test_pins_outlive_a_compaction_whose_summary_drops_them(bench):
    model = Script("Noted.", "A summary.", "Still here.")
    async with bench.host() as host:
        await host.run("default", "PIN: port 8443", thread="t", model=model, cwd=bench.project)
        await (await host.thread("t")).compact()
        await host.run("default", "Go on.", thread="t", model=model)
    bench.model = model

    assert "A summary." in bench.seen
    assert pins(bench) == ["port 8443"]


async def test_notes_can_be_unpinned_and_are_not_doubled(bench):
    await bench.turn(
        calls(("unpin", {"note": "a"})), "UNPIN: b\nPIN: c", prompt="PIN: a\nPIN: b\nPIN: c"
    )

    await bench.turn("Resumed.")

    assert pins(bench) == ["c"]


async def test_quoted_text_results_and_other_threads_pin_nothing(bench):
    bench.file("a", "PIN: from a file")
    await bench.turn("Done.", prompt="PIN: elsewhere", thread="other")
    await bench.turn(calls(("read", {"path": "a"})), "Done.", prompt="```\nPIN: pasted\n```")

    await bench.turn("Resumed.")

    assert pins(bench) == []


@pytest.mark.parametrize(
    "code", ["````\n```\nPIN: pasted\n```\n````", "~~~\n```\nPIN: pasted\n~~~", "```a```"]
)
async def test_a_fence_ends_only_as_it_began(bench, code):
    await bench.turn("Done.", prompt=f"{code}\nPIN: mine")

    await bench.turn("Resumed.")

    assert pins(bench) == ["mine"]


async def test_a_pin_past_the_limit_is_refused_aloud(bench):
    bench.plugins["memory"] = {"max_pins": 1}

    await bench.turn("Done.", prompt="PIN: a\nPIN: b\nPIN: c")

    assert "Unpin one first" in await bench.fails("pin", note="d")
    assert pins(bench) == ["a"]
    assert len(bench.notices) == 1


async def test_the_conversation_is_saved_privately_and_in_order(bench):
    await bench.turn(calls(("shell", {"command": "echo hi"})), "Said it.", prompt="Say hi.")

    records = [json.loads(line) for line in transcript(bench).read_text().splitlines()]
    assert [(record["role"], record["content"]) for record in records] == [
        ("user", "Say hi."),
        ("assistant", ""),
        ("tool", "hi\n"),
        ("assistant", "Said it."),
    ]
    assert records[1]["toolCalls"][0]["args"] == {"command": "echo hi"}
    assert stat.S_IMODE(transcript(bench).stat().st_mode) == 0o600


async def test_a_transcript_goes_with_its_thread(bench):
    await bench.turn("Done.", thread="a..b:c")
    path = transcript(bench)

    async with bench.host() as host:
        await host.delete_thread("a..b:c")

    assert not path.exists()


async def test_a_torn_line_does_not_spoil_the_next(bench):
    await bench.turn("One.")
    transcript(bench).write_text('{"id": "cut sh')

    await bench.turn("Two.", prompt="Again.")

    assert json.loads(transcript(bench).read_text().splitlines()[1])["content"] == "Again."


async def test_a_transcript_that_cannot_be_saved_gives_one_notice(bench):
    bench.home.mkdir()
    (bench.home / "memory").touch()

    assert (await bench.turn("Done.")).status == "completed"
    [notice] = bench.notices
    assert "cannot save" in notice
