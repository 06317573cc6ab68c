import pytest

from support.models import calls
from support.workbench import bench as bench

FIX = calls(("write", {"path": "fixed", "content": ""}))


@pytest.fixture(autouse=True)
def check(bench):
    command = "test -e fixed || { echo 2 tests failed; exit 1; }"
    bench.plugins["gate"] = {"command": command, "run_untrusted": True}


async def test_the_agent_is_sent_back_until_the_check_passes(bench):
    result = await bench.turn("Done?", FIX, "Done.")

    assert (result.status, result.text) == ("completed", "Done.")
    assert "failed with exit status 1.\n2 tests failed" in bench.seen


async def test_retries_are_bounded_and_the_answer_admits_the_failure(bench):
    result = await bench.turn("One.", "Two.", "Three.", "Never asked for.")

    assert result.status == "completed"
    assert result.text.startswith("Three.")
    assert "still fails" in result.text
    [notice] = bench.notices
    assert "still fails" in notice


async def test_a_failing_check_can_block_the_answer(bench):
    bench.plugins["gate"] |= {"retries": 0, "block": True}

    result = await bench.turn("Done.")

    assert result.status == "blocked"
    assert "2 tests failed" in result.text


async def test_a_check_that_hangs_has_failed(bench):
    bench.plugins["gate"] |= {"command": "sleep 600", "time_limit": 0.1, "retries": 1}

    await bench.turn("One.", "Two.")

    assert "was stopped after 0.1 s" in bench.seen


async def test_turns_that_change_nothing_can_go_unchecked(bench):
    bench.plugins["gate"] |= {"command": "echo >> runs", "only_after_changes": True}

    await bench.turn(calls(("read", {"path": "a"})), "Read.")
    await bench.turn(FIX, "Changed.")
    await bench.turn("Talked.")

    assert (bench.project / "runs").read_text() == "\n"


async def test_a_sub_agent_is_not_held_to_the_check(bench):
    bench.plugins["gate"]["command"] = "echo >> runs"

    await bench.delegate()

    assert (bench.project / "runs").read_text() == "\n"


async def test_the_check_runs_only_in_a_trusted_project_and_at_its_root(bench):
    bench.plugins["gate"] = {"command": "touch ran"}
    below = bench.file("src/a", "").parent

    await bench.turn("Done.", cwd=below)
    assert not list(bench.project.rglob("ran"))
    assert "run_untrusted" in bench.notices[0]

    bench.trust()
    await bench.turn("Done.", cwd=below)
    assert (bench.project / "ran").exists()


@pytest.mark.parametrize("command", ["no-such-check", ["no-such-check"], ""])
async def test_a_check_that_cannot_run_gives_each_session_one_notice(bench, command):
    bench.plugins["gate"]["command"] = command

    results = await bench.turns("a", "a", "b")

    assert {(result.status, result.text) for result in results} == {("completed", "Done.")}
    assert [event.thread for event in bench.events if event.type == "notice"] == ["a", "b"]
    assert "command in [plugins.gate]" in bench.notices[0]
