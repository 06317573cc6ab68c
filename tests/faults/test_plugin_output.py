"""What plugins print or log in a daemon is masked, and goes to one bounded log."""

import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from support.daemon import Daemon, command
from support.fake_secrets import GITHUB, key_block
from support.hooks import write

HIDDEN = "[REDACTED:github-token]"
REDACT = "[plugins.redact]\n"
PLUGIN = """\
import ctypes, logging, os, subprocess, sys, threading, time, warnings
from hookstead import hookimpl

SECRET, KEY = {secret!r}, {key!r}
{at_import}

def fail(way):
    raise ValueError(f"{{way}} {{SECRET}}")

class Doomed:
    def __del__(self):
        fail("unraisable")

@hookimpl
def tool_execute_before(call, log):
    exec(call.args["code"])
"""


def chatty(folder, at_import="", secret=GITHUB):
    source = PLUGIN.format(secret=secret, key=key_block(), at_import=at_import)
    write(folder / "plugins/chatty.py", source)


def payload(code="", cwd=None):
    call = {"tool_name": "mcp__a__b", "tool_input": {"code": code}}
    return {
        "session_id": "s",
        "cwd": str(cwd or Path.cwd()),
        "hook_event_name": "PreToolUse",
        **call,
    }


def hook(code="", cwd=None):
    """Have the plugin run some code, in a daemon that is started on demand."""
    return command("hook", "claude-code", input=json.dumps(payload(code, cwd)))


@pytest.fixture
def configure(home):
    yield lambda text: write(home / "config.toml", f"[daemon]\nport = 0\ndrain = 1\n{text}")
    command("stop")


def final_log(home):
    assert "stopped" in command("stop").stdout
    assert (home / "run/start.log").read_text() == ""
    lines = [json.loads(line) for line in (home / "daemon.log").read_text().splitlines()]
    assert all(line.keys() >= {"event", "level", "timestamp"} for line in lines)
    return json.dumps(lines)


WAYS = {
    "print": "print('print', SECRET)",
    "stderr": "print('stderr', SECRET, file=sys.__stderr__)",
    "descriptor": "os.write(1, b'\\xff descriptor ' + SECRET.encode() + b'\\n')",
    "child": "subprocess.run(['echo', 'child', SECRET])",
    "printf": "ctypes.CDLL(None).printf(b'printf %s', SECRET.encode())",
    "logging": "logging.getLogger('theirs').warning('logging %s', SECRET)",
    "ours": "logging.getLogger('hookstead').info('ours %s', SECRET)",
    "field": "log.info('a line', **{f'field {SECRET}': 1})",
    "exception": "logging.error('oh', exc_info=ValueError(f'exception {SECRET}'))",
    "warning": "warnings.warn(f'warning {SECRET}')",
    "thread": "t = threading.Thread(target=fail, args=['thread']); t.start(); t.join()",
    "unraisable": "Doomed()",
    "halves": "os.write(2, f'halves {SECRET[:9]}'.encode()); time.sleep(0.3); "
    "os.write(2, f'{SECRET[9:]}\\n'.encode())",
}


def test_every_way_to_write_is_masked(home, configure):
    configure(REDACT)
    chatty(home, "print('import', SECRET); logging.warning('loading %s', SECRET)")
    hook("\n".join([*WAYS.values(), "for line in KEY: print(line); time.sleep(0.15)"]))

    log = final_log(home)
    assert [way for way in (*WAYS, "import", "loading") if f"{way} {HIDDEN}" not in log] == []
    assert GITHUB[9:] not in log
    assert [line for line in key_block()[1:-1] if line in log] == []


def test_a_project_s_secret_is_masked_in_what_its_plugin_says_as_it_loads(home, project, configure):
    configure("")
    write(project / "hookstead.toml", REDACT + "values = ['blue-moon']")
    code = "print('import', SECRET); logging.warning('loading %s', SECRET); time.sleep(0.3)"
    chatty(project / ".hookstead", code, "blue-moon")
    command("trust")
    hook()

    log = final_log(home)
    assert "import [REDACTED:custom]" in log
    assert "loading [REDACTED:custom]" in log


def test_while_redact_cannot_load_only_the_host_s_own_words_are_logged(home, configure):
    configure(REDACT + "value = []")
    ways = [WAYS[way] for way in ("print", "logging", "exception")]
    chatty(home, "\n".join([*ways, "@hookimpl\ndef register_masks(log): log.warning(SECRET)"]))
    hook()

    log = final_log(home)
    assert GITHUB not in log
    assert "[withheld" in log
    assert "Did you mean 'values'?" in log


def test_a_flood_fills_neither_the_disk_nor_the_memory(home, configure):
    configure(REDACT)
    chatty(home, "for _ in range(400): print(SECRET, '.' * 100_000)")
    hook()
    status = Path(f"/proc/{json.loads((home / 'run/daemon.json').read_text())['pid']}/status")
    peak = lambda: int(status.read_text().split("VmHWM:")[1].split()[0])  # noqa: E731
    before = peak() if status.exists() else 0

    hook("for _ in range(400): print(SECRET, '.' * 100_000)")
    hook("for _ in range(2000): os.write(1, f'{SECRET} '.encode() * 2500)\nprint('\\nthe end')")

    assert not before or peak() - before < 30_000
    assert "the end" in final_log(home)
    files = list(home.glob("daemon.log*"))
    assert len(files) == 3
    assert all(path.stat().st_size <= 10_000_000 for path in files)
    assert not any(GITHUB[:8] in path.read_text() for path in files)


def test_a_mask_that_prints_does_not_feed_itself(home, configure):
    configure("")
    mask = (
        "lambda text: 'once' in text and (print('masking') or logging.warning('masking')) or text"
    )
    chatty(home, f"@hookimpl\ndef register_masks(): return [{mask}]\nprint('once')")
    hook()

    log = final_log(home)
    assert "once" in log
    assert "masking" not in log


def test_a_child_that_holds_the_output_does_not_keep_the_daemon(home, project):
    write(home / "config.toml", REDACT)
    chatty(home)
    code = (
        "open('pid', 'w').write(str(subprocess.Popen(['sleep', '100']).pid)); print(SECRET, end='')"
    )
    with Daemon(home) as daemon:
        daemon.http.post("/hooks/claude-code", json=payload(code))
        try:
            daemon.process.terminate()
            assert daemon.process.wait(30) == 0
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.kill(int((project / "pid").read_text()), signal.SIGKILL)
    lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    assert HIDDEN in [line["event"] for line in lines]


def test_a_start_that_fails_says_why_and_leaks_nothing(home, configure):
    write(home / "config.toml", f"store = '{home}/config.toml/journal.db'\n[daemon]\nport = 0")
    chatty(home, "print(SECRET)")
    answer = hook()

    assert "did not start" in answer.stdout + answer.stderr
    assert "journal.db" in answer.stdout + answer.stderr
    assert GITHUB not in (home / "run/start.log").read_text() + (home / "daemon.log").read_text()
