import pytest

from hookstead import HooksteadError
from support.models import calls
from support.workbench import bench as bench


async def test_a_command_runs_in_the_working_folder_with_no_input(bench):
    assert await bench.succeeds("shell", command="cat; pwd") == f"{bench.project}\n"


async def test_a_failure_holds_the_output_and_the_exit_status(bench):
    result = await bench.fails("shell", command="echo out; echo err >&2; exit 7")

    assert result == "out\nerr\n[exit status 7]"


async def test_a_slow_command_is_killed(bench):
    assert "timed out after 0.1 s" in await bench.fails("shell", command="sleep 600", timeout=0.1)


def test_a_default_timeout_that_no_call_could_use_is_refused_in_config(kit):
    with pytest.raises(HooksteadError, match="shell_timeout"):
        kit.load("tools", shell_timeout=100_000).shell("ls")


async def test_a_senseless_timeout_runs_nothing(bench):
    assert "in seconds" in await bench.fails("shell", command="touch ran", timeout=-1)
    assert not (bench.project / "ran").exists()


async def test_output_is_bounded(bench):
    bench.plugins["tools"] = {"max_output": 100}

    result = await bench.succeeds("shell", command="seq 100000")

    assert result.startswith("1\n2\n")
    assert result.endswith("99999\n100000\n")
    assert len(result) < 200


async def test_the_hosts_key_is_withheld_but_a_plugin_can_give_one(bench, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "the-hosts")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "the-hosts")
    bench.plugins["env"] = {"variables": {"ANTHROPIC_API_KEY": "the-projects"}}

    result = await bench.succeeds("shell", command='echo "[$OPENAI_API_KEY][$ANTHROPIC_API_KEY]"')

    assert result == "[][the-projects]\n"


@pytest.mark.parametrize(
    ("name", "args", "status"),
    [
        ("shell", {"command": "echo new > a"}, "waiting"),
        ("write", {"path": "a", "content": "new"}, "waiting"),
        ("edit", {"path": "a", "old": "old", "new": "new"}, "waiting"),
        ("read", {"path": "a"}, "completed"),
        ("search", {"pattern": "old"}, "completed"),
    ],
)
async def test_only_tools_that_change_things_wait_for_a_person(bench, name, args, status):
    file = bench.file("a", "old")

    result = await bench.turn(calls((name, args)), "Done.", confirm=True)

    assert (result.status, file.read_text()) == (status, "old")
