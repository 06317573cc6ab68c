import pytest

from support.workbench import bench as bench

SHOW = 'echo "$A|$B|$C"'


async def test_config_beats_the_command_which_beats_files(bench):
    bench.file(".env", "A=file\nB=file\nC=file\n")
    bench.plugins["env"] = {
        "dotenv": [".env"],
        "command": "echo B=command; echo export C=command",
        "variables": {"C": "config"},
        "run_untrusted": True,
    }

    assert await bench.succeeds("shell", command=SHOW) == "file|command|config\n"


async def test_a_dotenv_file_is_not_loaded_unless_named(bench):
    bench.file(".env", "A=file\n")
    bench.plugins["env"] = {"run_untrusted": True}

    assert await bench.succeeds("shell", command=SHOW) == "||\n"


async def test_a_command_can_print_json(bench):
    command = ["echo", '{"A": "two words", "B": null}']
    bench.plugins["env"] = {"command": command, "run_untrusted": True}

    assert await bench.succeeds("shell", command=SHOW) == "two words||\n"
    assert bench.notices == []


async def test_values_stay_text_and_a_bad_line_is_named_but_not_quoted(bench):
    bench.file(".env", "\ufeffA='$(echo ran)'\r\n\r\nsecret words\r\nB=${HOME}\r\n")
    bench.plugins["env"] = {"dotenv": [".env"], "run_untrusted": True}

    assert await bench.succeeds("shell", command=SHOW) == "$(echo ran)|${HOME}|\n"
    [notice] = bench.notices
    assert "line 3 of" in notice
    assert "secret" not in notice


async def test_a_project_sets_nothing_until_it_is_trusted(bench):
    bench.file(".env", "A=project\n")
    bench.file("../own.env", "C=own\n")
    bench.plugins["env"] = {"dotenv": [".env", "~/own.env"], "command": "echo B=command"}

    assert await bench.succeeds("shell", command=SHOW) == "||own\n"
    assert len(bench.notices) == 2

    bench.trust()
    assert await bench.succeeds("shell", command=SHOW) == "project|command|own\n"


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ({"dotenv": ["missing"]}, "No such file"),
        ({"dotenv": ["."]}, "not a regular file"),
        ({"command": ["no-such-program"]}, "Cannot run"),
        ({"command": "echo A=half; exit 3"}, "exit status 3"),
        ({"command": "echo {"}, "broken JSON"),
        ({"command": "sleep 600", "time_limit": 0.1}, "took over"),
    ],
)
async def test_a_broken_source_gives_one_notice_and_the_shell_starts(bench, source, cause):
    bench.plugins["env"] = {"variables": {"C": "config"}, "run_untrusted": True, **source}

    results = await bench.use(*[("shell", {"command": SHOW})] * 2)

    assert [result.content for result in results] == ["||config\n"] * 2
    [notice] = bench.notices
    assert cause in notice
