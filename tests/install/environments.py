"""Real virtual environments, and users who run the `hookstead` in one."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from support.users import User

ROOT = Path(__file__).parents[2]


def run(*command, status=0, input="", **options):
    """Run a program to its end, and return all that it printed."""
    done = subprocess.run(
        [*map(str, command)], input=input, capture_output=True, text=True, timeout=200, **options
    )
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stdout + done.stderr


def pip(*arguments):
    # On this path pip could find a hookstead, and take it for the installed one.
    variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    run(sys.executable, "-m", "pip", "--quiet", *arguments, env=variables)


def build_wheel(source, folder):
    """Build once what is installed more than once."""
    pip("wheel", "--no-deps", "--wheel-dir", folder, source)
    [wheel] = folder.glob("*.whl")
    return wheel


class Environment:
    """A new virtual environment, with these packages. It uses our pip, which saves seconds."""

    def __init__(self, folder, *packages):
        self.bin = folder / "bin"
        run(sys.executable, "-m", "venv", "--without-pip", folder)
        self.pip("install", *packages)

    def pip(self, *arguments):
        pip("--python", self.bin / "python", *arguments)


class InstalledUser(User):
    """A user whose `hookstead` is that of an environment."""

    def __init__(self, environment, folder):
        project = folder / "project"
        project.mkdir(parents=True)
        path = os.pathsep.join([str(environment.bin), os.environ["PATH"]])
        super().__init__({"HOME": str(folder), "PATH": path}, project)
        self.folder = folder

    def execute(self, *command, **options):
        return run(*command, **{"env": self.env, "cwd": self.project, **options})

    def run(self, *arguments, status=0):
        return self.execute("hookstead", *arguments, status=status)

    def start_daemon(self):
        self.run("dashboard", "--no-browser")

    def hook(self, command, payload):
        """Run an installed hook command as a client would, and return its reply."""
        return json.loads(self.execute("sh", "-c", command, input=json.dumps(payload)))

    @contextlib.contextmanager
    def running(self, *arguments, **variables):
        """Keep a `hookstead` command running in the foreground."""
        with (self.folder / f"{arguments[0]}.log").open("a") as log:
            process = subprocess.Popen(
                ["hookstead", *arguments],
                env=self.env | variables,
                cwd=self.project,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()

    @contextlib.contextmanager
    def without_daemon(self):
        """Stop the daemon, and break the config so that no other can start."""
        self.run("stop")
        config = self.home / "config.toml"
        good = config.read_text()
        config.write_text("[daemon")
        try:
            yield
        finally:
            config.write_text(good)


def command_in(settings, event):
    """Return the one hook command that a JSON settings file has for an event."""
    [group] = json.loads(settings.read_text())["hooks"][event]
    [handler] = group["hooks"]
    return handler["command"]
