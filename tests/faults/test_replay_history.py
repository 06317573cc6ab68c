"""`hookstead replay --history` when its reader, its user or a client gets in the way."""

import json
import subprocess

import pytest

from support.daemon import HOOKSTEAD, command
from support.terminal import CTRL_C, Terminal
from support.transcripts import bash, write

PLUGIN = """
import time
from hookstead import Deny, hookimpl

@hookimpl
async def tool_execute_before(call):
    {}
    return Deny("No.")
"""


@pytest.fixture
def transcript(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
    monkeypatch.delenv("CODEX_HOME", raising=False)
    lines = (bash("ls", session=f"s{n // 5}") for n in range(1000))
    return write(tmp_path / "user/.claude/projects/app/s.jsonl", *lines)


@pytest.fixture
def deny_after(home):
    (home / "plugins").mkdir(parents=True)
    return lambda statement: (home / "plugins/rules.py").write_text(PLUGIN.format(statement))


@pytest.mark.usefixtures("transcript")
def test_ctrl_c_shows_what_was_found_so_far(deny_after):
    deny_after("time.sleep(0.05)")

    with Terminal("replay", "--history") as terminal:
        terminal.expect("kB of history read")
        terminal.type(CTRL_C)

        assert terminal.wait() == 130
    assert "only the calls that were read so far" in terminal.screen
    assert "deny  rules" in terminal.screen
    assert "Traceback" not in terminal.screen


@pytest.mark.usefixtures("transcript")
def test_it_ends_when_its_output_is_no_longer_read(deny_after, project):
    deny_after("with open('judged', 'a') as file: file.write('.')")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    with subprocess.Popen([*HOOKSTEAD, "replay", "--history", "--json"], **pipes) as process:
        assert json.loads(process.stdout.readline())["command"] == "ls"
        process.stdout.close()

        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 0
    assert len((project / "judged").read_text()) < 1000


def test_a_file_that_keeps_growing_is_read_as_far_as_it_went(transcript, deny_after):
    line = json.dumps(bash("ls", id="ID"))
    added = f"print({line!r}.replace('ID', call.id + '+'), file=file)"
    deny_after(f"with open({str(transcript)!r}, 'a') as file: {added}")

    assert "1,000 of 1,000 calls" in command("replay", "--history").stderr
