"""`plugin_check`: what a plugin tells `doctor` about the job that it cannot do here."""

import sys

import pytest
import tomlkit

from hookstead import hookimpl
from hookstead._cli.home import plugins_here
from hookstead._plugins.checks import check_plugins
from hookstead._plugins.projects import Project
from hookstead._plugins.saving import read_saved
from hookstead._plugins.trust import Trust
from hookstead.files import write_atomically
from hookstead.process import missing_program

ANYWHERE = {"run_untrusted": True}


@pytest.fixture
def check(home, project, tmp_path, monkeypatch):
    """Return the problems under some tables, with only a program named `present` on PATH."""
    write_atomically(tmp_path / "bin/present", "#!/bin/sh\ntouch ran", 0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))

    async def problems(**tables):
        write_atomically(home / "config.toml", tomlkit.dumps({"plugins": tables}))
        async with plugins_here() as plugins:
            assert not plugins.failed, plugins.problems
            found = await check_plugins(plugins, home, str(project))
        assert not (project / "ran").exists()
        return found

    return problems


@pytest.mark.parametrize(
    ("name", "table", "clue"),
    [
        ("gate", {}, "no check to run"),
        ("gate", {"command": "present"}, "not trusted"),
        ("gate", {"command": "absent -q", **ANYWHERE}, "cannot find 'absent'"),
        ("gate", {"command": "present && absent", **ANYWHERE}, None),
        ("lint", {}, "no checker to run"),
        ("lint", {"checkers": {"*.js": "present"}}, "not trusted"),
        ("lint", {"checkers": {"*.a": "absent", "*.b": "absent -b"}, **ANYWHERE}, "'absent'"),
        ("lint", {"checkers": {"*.js": "present", "*.py": ""}, **ANYWHERE}, None),
        ("env", {}, "nothing to set"),
        ("env", {"command": "present"}, "not trusted"),
        ("env", {"dotenv": [".env"]}, "not trusted"),
        ("env", {"dotenv": [".env"], **ANYWHERE}, "Cannot load '.env'"),
        ("env", {"command": ["absent"], **ANYWHERE}, "cannot find 'absent'"),
        ("env", {"command": "present", **ANYWHERE}, None),
        ("env", {"variables": {"CI": "1"}}, None),
        ("notify", {}, "cannot find"),
        ("notify", {"desktop": False}, "nowhere to send"),
        ("notify", {"events": []}, "nothing to send"),
        ("notify", {"webhook": "https://example.invalid"}, None),
        ("context", {}, "cannot find 'git'"),
        ("context", {"git": False}, "nothing to add"),
        ("context", {"git": False, "files": ["."]}, "not a regular file"),
        ("context", {"git": False, "files": ["TODO.md"]}, None),
        ("audit", {"path": "config.toml/audit.jsonl"}, "cannot write"),
        ("audit", {}, None),
        ("mcp", {}, "no server"),
        ("mcp", {"servers": {"notes": {"command": "absent"}}}, "'notes'"),
        ("native", {"javascript": "absent"}, "cannot find 'absent'"),
        ("native", {"clients": []}, "no hooks to run"),
        ("native", {}, None),
        ("gate", {"enabled": False}, None),
    ],
)
async def test_a_first_party_plugin_says_what_keeps_it_from_its_job(check, name, table, clue):
    if name == "mcp":
        pytest.importorskip("mcp")

    found = await check(**{name: table})

    assert [(plugin, clue in text) for plugin, text in found] == ([(name, True)] if clue else [])


async def test_lint_needs_only_one_of_its_default_checkers(check, tmp_path):
    (tmp_path / "bin/ruff").symlink_to("present")

    assert await check(lint={}) == []
    assert await check(lint={"checkers": {"*": ""}}) != []


async def test_a_trusted_projects_program_is_looked_for_in_that_project(check, home, project):
    (project / "hookstead.toml").write_text('[plugins.gate]\ncommand = "./check"')
    Trust(project, home).grant(Project.read(project, (), read_saved))
    assert "cannot find './check'" in (await check())[0][1]

    write_atomically(project / "check", "", 0o755)

    assert await check() == []


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("None", []),
        ("['One.', 'Two.']", ["One.", "Two."]),
        ("'It is open sesame.'", ["It is [REDACTED:custom]."]),
        ("[session.cwd.rpartition('/')[2], home.name]", ["project", "home"]),
        ("False", ["Its plugin_check failed: It must return a list of strings, or None."]),
        ("1 / 0", ["Its plugin_check failed: ZeroDivisionError"]),
    ],
)
async def test_any_answer_becomes_lines(check, home, answer, expected):
    hook = f"@hookimpl\ndef plugin_check(session, home, log):\n    return {answer}"
    write_atomically(home / "plugins/mine.py", f"from hookstead import hookimpl\n{hook}")

    found = await check(redact={"values": ["open sesame"]})

    assert len(found) == len(expected)
    assert all(text.startswith(start) for (_, text), start in zip(found, expected, strict=True))


def test_a_session_never_calls_it(kit):
    called = []

    class Mine:
        @hookimpl
        def plugin_check(self):
            called.append(True)

    assert kit.load(Mine()).shell("ls").decision is None
    assert called == []


@pytest.mark.parametrize(
    ("command", "missing"),
    [
        ("absent", "absent"),
        ("  absent --all; true", "absent"),
        ("./absent|cat", "./absent"),
        (["absent"], "absent"),
        (["./absent"], "./absent"),
        ([sys.executable, "absent"], None),
        ("cd sub && absent", None),
        ("if true; then absent; fi", None),
        ("PATH=/opt/bin absent", None),
        ("$TOOL", None),
        ("check () { true; }; check", None),
        ("", None),
        ([], None),
    ],
)
def test_a_program_is_called_missing_only_when_that_is_sure(project, command, missing):
    assert missing_program(command, cwd=project, env={"PATH": "/usr/bin:/bin"}) == missing
