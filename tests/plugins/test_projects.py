"""gate, lint, env and context, in nested projects and when a client's settings change."""

import pytest

from support.models import calls
from support.workbench import bench as bench

CONFIG = """
[plugins.gate]
command = "pwd > gate-ran"

[plugins.lint.checkers]
"inner/*.txt" = ["sh", "-c", "echo Lint ran in $(pwd).; exit 1"]

[plugins.env]
dotenv = ["values"]
command = "echo WHERE=$(pwd)"

[plugins.context]
git = false
files = ["NOTES.md"]
"""


@pytest.fixture
def inner(bench):
    """A folder of a trusted project. Each has the files that the project's config names."""
    for folder, owner in ((".", "outer"), ("inner", "inner")):
        bench.file(f"{folder}/values", f"OWNER={owner}\n")
        bench.file(f"{folder}/NOTES.md", f"The {owner} notes.")
    bench.trust(CONFIG)
    return bench.project / "inner"


async def check_all_work_at_the_root(bench, cwd):
    write = ("write", {"path": "a.txt", "content": ""})
    await bench.turn(
        calls(write, ("shell", {"command": 'echo "$OWNER $WHERE."'})), "Done.", cwd=cwd
    )

    assert (bench.project / "gate-ran").exists()
    assert f"Lint ran in {bench.project}." in bench.seen
    assert f"outer {bench.project}." in bench.seen
    assert "The outer notes." in bench.seen
    assert bench.notices == []


async def test_a_change_to_a_clients_hooks_switches_none_off(bench, inner):
    bench.file(".claude/settings.local.json", '{"env": {"NEW": "1"}}')

    await check_all_work_at_the_root(bench, inner)


async def test_an_outer_projects_commands_and_paths_start_at_its_own_root(bench, inner):
    bench.trust(folder="inner")

    await check_all_work_at_the_root(bench, inner)


async def test_an_inner_project_that_sets_other_keys_does_not_move_them(bench, inner):
    limits = "".join(f"[plugins.{name}]\ntime_limit = 60\n" for name in ("gate", "lint", "env"))
    bench.trust(f"{limits}[plugins.context]\nmax_changes = 1\n", folder="inner")

    await check_all_work_at_the_root(bench, inner)


async def test_the_users_own_command_runs_in_the_innermost_project(bench):
    bench.plugins["gate"] = {"command": "touch gate-ran"}
    bench.trust()
    inner = bench.trust(folder="inner")

    await bench.turn("Done.", cwd=bench.file("inner/src/a", "").parent)

    assert list(bench.project.rglob("gate-ran")) == [inner / "gate-ran"]
