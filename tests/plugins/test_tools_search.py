import os

import pytest

from hookstead import hookimpl
from support.models import Script, calls
from support.workbench import bench as bench


async def test_matches_come_with_their_file_and_line(bench):
    bench.file("b/c.txt", "\ufeffneedle 2\r\n")
    bench.file("a.txt", "hay\nneedle 1\n")

    result = await bench.succeeds("search", pattern=r"^needle \d$")

    assert result == "a.txt:2:needle 1\nb/c.txt:1:needle 2\n"


async def test_ignored_hidden_binary_and_special_files_are_skipped_unless_named(bench):
    bench.file(".git/info/exclude", "private.txt\n")
    bench.file(".gitignore", "build/\n*.log\n!\n")
    bench.file("src/.gitignore", "!kept.log\n")
    for name in ("build/a", "src/a.log", "src/kept.log", ".hidden/a", ".env", "private.txt"):
        bench.file(name, "needle")
    bench.file("binary", b"needle\0")
    os.mkfifo(bench.project / "fifo")
    (bench.project / "loop").symlink_to(".")

    everywhere, below, named = await bench.use(
        *[("search", {"pattern": "needle", "path": path}) for path in (".", "src", "build")]
    )

    assert everywhere.content == below.content == "src/kept.log:1:needle\n"
    assert named.content == "build/a:1:needle\n"


@pytest.mark.parametrize("rules", ["src/**\n!src/a.py", "*\n!*/\n!*.py"])
async def test_what_an_ignore_file_takes_back_is_searched(bench, rules):
    bench.file(".gitignore", rules)
    for name in ("src/a.py", "src/b.txt"):
        bench.file(name, "x")

    assert await bench.succeeds("search", pattern="x") == "src/a.py:1:x\n"


async def test_a_glob_chooses_files(bench):
    for name in ("a.py", "src/b.ts", "src/c.md"):
        bench.file(name, "x")

    assert await bench.succeeds("search", pattern="x", glob="*.{py,ts}") == (
        "a.py:1:x\nsrc/b.ts:1:x\n"
    )


async def test_results_are_bounded_and_show_the_match_in_a_long_line(bench):
    bench.plugins["tools"] = {"max_output": 100}
    bench.file("a", ("x" * 5000 + "needle" + "x" * 5000 + "\n") * 50)

    result = await bench.succeeds("search", pattern="needle")

    assert "xneedlex" in result
    assert "There are more matches" in result
    assert len(result) < 500


async def test_a_pattern_that_backtracks_without_end_is_stopped(bench):
    bench.plugins["tools"] = {"search_timeout": 0.3}
    bench.file("a", "a" * 100 + "!")

    assert "Use a simpler pattern" in await bench.fails("search", pattern="(a+)+$")


async def test_mistakes_are_told_apart_from_no_matches(bench):
    pattern, path, nothing = await bench.use(
        ("search", {"pattern": "("}),
        ("search", {"pattern": "x", "path": "missing"}),
        ("search", {"pattern": "x"}),
    )

    assert pattern.content.startswith("pattern is not a regular expression")
    assert "it is missing" in path.content
    assert (nothing.status, nothing.content) == ("success", "No matches.")


async def test_hooks_see_only_the_folder_that_a_search_names(bench):
    seen = []

    class Watcher:
        @hookimpl
        def tool_execute_before(self, call):
            seen.append(call.paths)

    model = Script(
        calls(("search", {"pattern": "x"})),
        calls(("search", {"pattern": "x", "path": "."})),
        "Done.",
    )
    async with bench.host(plugins={"watcher": Watcher()}) as host:
        await host.run("default", "Go.", model=model, cwd=bench.project)

    assert seen == [(), (str(bench.project),)]
