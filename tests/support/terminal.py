"""The command line as a person meets it: on a real pseudo-terminal, or through `--json`."""

import json
import os
import pty
import select
import subprocess
import sys

from support.daemon import HOOKSTEAD, command, write_script

# With a controlling terminal, a typed Ctrl-C becomes a signal as it does for a person.
# A shell starts its background jobs, which the tests may be, with that signal ignored.
_LOGIN = (
    "import os, signal, sys; signal.signal(signal.SIGINT, signal.SIG_DFL); "
    "os.login_tty(os.dup(0)); os.execv(sys.argv[1], sys.argv[1:])"
)

CTRL_C, CTRL_D = "\x03", "\x04"


class Terminal:
    def __init__(self, *arguments):
        self._near, far = pty.openpty()
        self._process = subprocess.Popen(
            [sys.executable, "-S", "-c", _LOGIN, *HOOKSTEAD, *arguments], stdin=far
        )
        os.close(far)
        self._shown, self._passed = b"", 0

    @property
    def screen(self):
        return self._shown.decode().replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._near, keys.encode())

    def expect(self, text):
        """Wait until this is shown, somewhere after what was last expected."""
        while (place := self._shown.find(text.encode(), self._passed)) < 0:
            assert self._read(), f"It ended without {text!r}:\n{self.screen}"
        self._passed = place + len(text.encode())

    def wait(self):
        while self._read():
            pass
        return self._process.wait()

    def _read(self):
        assert select.select([self._near], [], [], 30)[0], f"It hangs:\n{self.screen}"
        try:
            chunk = os.read(self._near, 65_536)
        except OSError:  # Linux's way to say that the far end has closed.
            chunk = b""
        self._shown += chunk
        return chunk

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.kill()
        os.close(self._near)
        self._process.wait()


def script(*replies):
    return write_script("script.jsonl", *replies)


def run(*replies, options=("--yes",), thread="t", prompt="Go.", **more):
    """One turn of `hookstead run`, whose model gives these replies."""
    return command("run", "--model", script(*replies), "--thread", thread, *options, prompt, **more)


def output(*arguments, **more):
    """The stdout of a command that must succeed."""
    done = command(*arguments, **more)
    assert done.returncode == 0, done.stderr
    return done.stdout


def json_lines(text, type=None):
    lines = [json.loads(line) for line in text.splitlines()]
    return [line for line in lines if type is None or line["type"] == type]


def refusal(done):
    """The message of a command that must fail with one line and no traceback."""
    assert done.returncode == 1, done.stdout + done.stderr
    assert done.stderr.startswith("error: "), done.stderr
    assert done.stderr.count("\n") == 1, done.stderr
    return done.stderr
