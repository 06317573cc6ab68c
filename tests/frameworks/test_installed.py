"""What an app gets with no arguments: the installed plugins, in the usual home."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
from apps import NAMES

from hookstead import InvalidError
from hookstead.integrations._framework import UNSUPPORTED
from support.daemon import command

TESTS = Path(__file__).parent
DOCS = TESTS.parents[1] / "docs"

EVERY_FRAMEWORK = """
from apps import NAMES, Script, app_in, shell as call

def shell(command: str) -> str:
    '''Note a command.'''
    print("ran", command)
    return "Ran."

for name in NAMES:
    script = Script()
    script.play(call("touch forbidden"), call("touch draft"))
    app_in(name)(script, [shell]).run(session=name)
"""

SLOW_AT_THE_END = """
import asyncio
from hookstead import hookimpl

@hookimpl
async def session_end(home):
    await asyncio.sleep(0.5)  # The program has ended by then.
    await asyncio.to_thread((home / "ended").touch)
"""

ONE_RUN = """
from apps import Script, app_in
app_in("pydantic_ai")(Script(), []).run()
"""

WITHOUT_FRAMEWORKS = """
import importlib, sys
for absent in ("agent_framework", "agents", "google", "langchain", "pydantic_ai", "strands"):
    sys.modules[absent] = None
for name in sys.argv[1:]:
    try:
        importlib.import_module(f"hookstead.integrations.{name}")
    except ImportError as error:
        print(error)
"""


def python(source, *arguments):
    program = f"import sys; sys.path.append({str(TESTS)!r})\n{source}"
    return subprocess.run(
        [sys.executable, "-c", program, *arguments], capture_output=True, text=True
    )


def test_all_frameworks_are_governed_in_one_process_with_no_daemon(bench, home):
    done = python(EVERY_FRAMEWORK)

    assert done.returncode == 0, done.stderr
    assert done.stdout.count("ran touch final") == len(NAMES)
    assert "forbidden" not in done.stdout
    threads = json.loads(command("threads", "--json").stdout)
    assert {each["id"].partition("-")[0] for each in threads} == {*NAMES}
    assert not (home / "run/daemon.json").exists()


def test_hooks_that_run_at_exit_can_use_a_thread_as_audit_does(bench, home):
    (home / "plugins/slow.py").write_text(SLOW_AT_THE_END)

    done = python(ONE_RUN)

    assert (home / "ended").exists(), done.stderr


def test_a_broken_config_stops_the_run_and_is_named(bench, home):
    (home / "config.toml").write_text("[plugins.guard")

    done = python(EVERY_FRAMEWORK)

    assert done.returncode == 1
    assert "ran" not in done.stdout
    assert str(home / "config.toml") in done.stderr


def test_an_import_without_the_framework_names_what_to_install():
    lines = python(WITHOUT_FRAMEWORKS, *NAMES).stdout.splitlines()

    assert len(lines) == len(NAMES)
    assert all("Run: pip install '" in line for line in lines)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"tools": {"run": "shel"}}, "Did you mean 'shell'"),
        ({"tools": ["run"]}, "takes a kind for each name"),
        ({"host": "localhost"}, "takes an open hookstead.Host"),
    ],
)
def test_a_wrong_option_is_refused_at_once(example, bench, options, advice):
    with pytest.raises(InvalidError, match=advice):
        example(bench.script, bench.tools, **options).run()


def test_the_manual_has_the_table_that_the_code_goes_by():
    rows = "".join(f"| {each.value[0]} | {instead} |\n" for each, instead in UNSUPPORTED.items())

    assert f"|---|---|\n{rows}\n" in (DOCS / "frameworks.md").read_text()


def test_the_manual_s_first_steps_end_in_a_refused_call():
    page = (DOCS / "start/framework.md").read_text()
    [program] = re.findall(r"```py\n(.*?)```", page, re.DOTALL)
    [(warning, shown)] = re.findall(r"\$ python agent.py\n(.*) \w+` \.\.\.\n(.*) \.\.\.\n", page)
    command("plugins", "enable", "guard")

    done = python(program)

    assert done.stdout.startswith(shown), done.stderr
    assert warning in done.stderr
    assert "git-force-push" in command("log").stdout
