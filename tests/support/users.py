"""A user with a throw-away HOME, who runs the real `hookstead` command."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path

from .daemon import HOOKSTEAD

HOUSE_RULES = Path(__file__).with_name("house_rules.py")


class User:
    """As a context manager, it stops the daemon that its hooks have started."""

    def __init__(self, env, project):
        self.env, self.project = env, project
        self.home = Path(env["HOME"], ".local/share/hookstead")
        env["HOOKSTEAD_HOME"] = str(self.home)
        env["HOOKSTEAD_SYSTEM_CONFIG"] = str(self.home / "no-system-config.toml")
        (self.home / "plugins").mkdir(parents=True)
        self.configure("")

    @classmethod
    def under(cls, root):
        (root / "user/proj").mkdir(parents=True)
        return cls({"HOME": str(root / "user"), "PATH": os.environ["PATH"]}, root / "user/proj")

    def configure(self, text):
        """Write config.toml. Keys before the first table are the daemon's."""
        (self.home / "config.toml").write_text(f"[daemon]\nport = 0\ndrain = 1\n{text}")

    def adopt_house_rules(self):
        shutil.copy(HOUSE_RULES, self.home / "plugins")

    def run(self, *arguments, status=0):
        done = subprocess.run(
            [*HOOKSTEAD, *map(str, arguments)],
            env=self.env,
            cwd=self.project,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=100,
        )
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def listing(self, what):
        return json.loads(self.run(what, "--json"))

    def seen(self, point):
        return seen(self.home, point)

    @property
    def daemon(self):
        return json.loads((self.home / "run/daemon.json").read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if (self.home / "run").exists():
            self.run("stop")


def seen(home, point=None):
    """What the house rules were shown."""
    lines = []
    with contextlib.suppress(FileNotFoundError):
        lines = (home / "seen.jsonl").read_text().split("\n")[:-1]
    return [note for note in map(json.loads, lines) if point in (None, note["point"])]
