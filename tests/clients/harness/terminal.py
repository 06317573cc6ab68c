"""A private tmux server, in whose windows the clients run as they do for a person."""

import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from pathlib import Path


class Tmux:
    """As a context manager, it ends the server and all that runs in it."""

    def __init__(self, env):
        self._program = shutil.which("tmux")
        if not self._program:
            raise RuntimeError("These tests need tmux. Install it.")
        self._env = env | {"LANG": "C.UTF-8"}
        self._folder = tempfile.TemporaryDirectory()  # pytest's are too long for a socket's path.

    def __enter__(self):
        self.run("start-server", ";", "set", "-g", "exit-empty", "off")
        return self

    def __exit__(self, *_):
        self.run("kill-server")
        self._folder.cleanup()

    def run(self, *arguments):
        socket = Path(self._folder.name, "socket")
        command = [self._program, "-u", "-f", os.devnull, "-S", socket, *arguments]
        return subprocess.check_output(command, env=self._env, text=True, timeout=30)

    def open(self, command, cwd):
        size, report = ["-x", "120", "-y", "50"], ["-P", "-F", "#{pane_id}"]
        pane = self.run("new-session", "-d", *size, *report, "-c", cwd, "env", *command)
        return Window(self, pane.strip())


class Window:
    def __init__(self, tmux, pane):
        self._tmux, self._pane = tmux, pane

    @property
    def screen(self):
        return self._run("capture-pane", "-p")

    @property
    def text(self):
        """The screen's words in one line. A box, such as a toast, is read apart from the rest."""
        by_column = defaultdict(list)
        for row in self.screen.splitlines():
            for cell in re.finditer("[^┃]+", row):
                by_column[cell.start()] += cell[0].split()
        return " ".join(word for words in by_column.values() for word in words)

    def wait_for(self, pattern, seconds=60):
        """Return the match, once the screen's text has one."""
        return self._wait(lambda: re.search(pattern, self.text), f"No {pattern!r}", seconds)

    def wait_until_gone(self, pattern, seconds=60):
        self._wait(lambda: not re.search(pattern, self.text), f"Still {pattern!r}", seconds)

    def say(self, prompt):
        # Pasted, since Codex takes an Enter after quick typing for a line of a paste.
        self._tmux.run("set-buffer", prompt)
        self._run("paste-buffer", "-p")
        self.wait_for(re.escape(prompt))
        self.press("Enter")

    def press(self, key):
        self._run("send-keys", key)

    def _wait(self, check, failure, seconds):
        deadline = time.monotonic() + seconds
        while not (found := check()):
            assert time.monotonic() < deadline, f"{failure} on the screen:\n{self.screen}"
            time.sleep(0.1)
        return found

    def _run(self, command, *arguments):
        return self._tmux.run(command, "-t", self._pane, *arguments)
