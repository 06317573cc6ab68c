import pytest

from support.workbench import bench as bench


@pytest.fixture(autouse=True)
def no_todos(bench):
    bench.program("no-todos", '! grep -n TODO "$1"')
    bench.plugins["lint"] = {"checkers": {"*.txt": "no-todos"}, "run_untrusted": True}


async def test_the_model_gets_findings_until_it_mends_them(bench):
    await bench.succeeds("write", path="a.txt", content="fine\nTODO\n")
    assert f"no-todos found problems in {bench.project}/a.txt:\n2:TODO" in bench.seen

    await bench.succeeds("edit", path="a.txt", old="TODO", new="done")
    assert bench.seen.count("found problems") == 1


async def test_reads_failed_edits_and_other_files_are_not_checked(bench):
    bench.file("a.txt", "TODO")

    await bench.use(
        ("read", {"path": "a.txt"}),
        ("edit", {"path": "a.txt", "old": "absent", "new": ""}),
        ("write", {"path": "a.md", "content": "TODO"}),
    )

    assert "found problems" not in bench.seen


async def test_a_file_name_is_never_a_command_or_an_option(bench):
    await bench.succeeds("write", path="-v $(touch ran) '; touch ran; '.txt", content="TODO")

    assert "1:TODO" in bench.seen
    assert not (bench.project / "ran").exists()


async def test_python_is_checked_by_default_with_fixing_off(bench):
    bench.plugins["lint"] = {}
    bench.program("ruff", 'echo "$@"; exit 1')

    await bench.succeeds("write", path="a.py", content="import os\n")

    assert "check --no-fix --no-fix-only" in bench.seen


async def test_an_empty_checker_switches_a_default_off(bench):
    bench.plugins["lint"] = {"checkers": {"*.py": []}}
    bench.program("ruff", "exit 1")

    await bench.succeeds("write", path="a.py", content="")

    assert "found problems" not in bench.seen
    assert bench.notices == []


async def test_a_configured_checker_runs_only_on_a_trusted_projects_files(bench):
    del bench.plugins["lint"]["run_untrusted"]

    await bench.succeeds("write", path="a.txt", content="TODO untrusted")
    bench.trust()
    await bench.succeeds("write", path="../b.txt", content="TODO outside")
    await bench.succeeds("write", path="a.txt", content="TODO trusted")

    assert bench.seen.count("found problems") == 1
    assert "1:TODO trusted" in bench.seen
    [notice] = bench.notices
    assert "hookstead trust" in notice


@pytest.mark.parametrize(
    ("checker", "cause"), [("no-such-linter", "Install it"), ("tail -f", "too slow")]
)
async def test_a_missing_or_slow_checker_gives_one_notice(bench, checker, cause):
    bench.plugins["lint"] |= {"checkers": {"*.txt": checker}, "time_limit": 0.1}

    results = await bench.use(*[("write", {"path": f"{n}.txt", "content": ""}) for n in "ab"])

    assert [result.status for result in results] == ["success", "success"]
    [notice] = bench.notices
    assert cause in notice


async def test_a_checker_that_does_not_parse_names_its_key(bench):
    bench.plugins["lint"] = {"checkers": {"*.txt": "lint 'open"}}

    [result] = await bench.use(("read", {"path": "a"}))

    assert "[plugins.lint] checkers" in result.content
    assert "No closing quotation" in result.content
