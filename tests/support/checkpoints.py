"""An agent whose calls are plain functions, in a real host with the checkpoint plugin."""

import argparse
import contextlib
import io
import os
import stat
import subprocess
from pathlib import Path
from uuid import uuid4

import pytest

from hookstead import Host, ToolCall, ToolResult, events
from hookstead_checkpoint import Settings, register_cli_commands

LOST_WORK = """
    git init -q . && mkdir -p work/deep work/empty && echo committed > work/a.txt
    git add . && git -c user.name=A -c user.email=a@example.com commit -qm First
    echo uncommitted >> work/a.txt && printf 'a\\r\\n\\377' > work/deep/untracked.bin
    chmod 600 work/a.txt && chmod 750 work/deep && ln -s ../a.txt work/deep/link
    echo 'rm -r work' > tidy.sh
"""
"""Makes a repository in which `sh tidy.sh` deletes uncommitted and untracked work."""


def sh(script, cwd=None):
    env = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["sh", "-ec", script], cwd=cwd, env=env, check=True)


def tree(root=Path()):
    """Each path's mode, and its content or target."""
    found = {}
    for folder, folders, files in os.walk(root):
        for path in (Path(folder, name) for name in folders + files):
            mode = path.lstat().st_mode
            content = path.read_bytes() if stat.S_ISREG(mode) else None
            found[str(path.relative_to(root))] = (
                mode,
                path.readlink() if path.is_symlink() else content,
            )
    return found


class Agent:
    def __init__(self, session):
        self.session = session

    def start(self, command="work", kind="shell", **args):
        args = {"command": command} if kind == "shell" else args
        return self.session.before_tool(ToolCall(uuid4().hex, kind, args, kind=kind))

    def end(self, permit):
        return self.session.after_tool(permit.call, ToolResult("success", "Done."))

    @contextlib.contextmanager
    def call(self, *args, **more):
        permit = self.start(*args, **more)
        assert permit.allowed, permit.reason
        yield
        self.end(permit)

    def turn(self, *scripts):
        """Run each script as a call. Return the turn's instructions."""
        review = self.session.before_turn("Tidy up.")
        for script in scripts:
            with self.call(script):
                sh(script)
        self.session.after_turn("Done.")
        return "\n".join(review.instructions)


class Desk:
    """Agents, and the person who runs the plugin's commands, in the current folder."""

    def __init__(self, home, stack):
        self.home, self.settings, self.notices, self._stack = home, {}, [], stack

    def host(self, **options):
        config = {"plugins": {"checkpoint": self.settings}}
        host = Host(config=config, discover=False, store=":memory:", **options)
        self._stack.enter_context(host)
        self._stack.enter_context(host.listen(self._note))
        return host

    def agent(self, host=None, **options):
        return Agent(self._stack.enter_context((host or self.host()).session("app", **options)))

    def close(self):
        self._stack.close()

    def run(self, name, *words, status=0):
        commands = register_cli_commands(self.home, Settings(**self.settings))
        [command] = [each for each in commands if each.name == name]
        command.add_arguments(parser := argparse.ArgumentParser())
        with contextlib.redirect_stdout(io.StringIO()) as output:
            self.status = command.run(parser.parse_args(words), mask=str) or 0
        assert status in (self.status, None), output.getvalue()
        return output.getvalue()

    def undo(self, *words, status=0):
        return self.run("undo", "--yes", *words, status=status)

    def ids(self, what):
        """The ids of the listed turns, calls or undos, in the order shown."""
        lines = map(str.split, self.run("checkpoints", "--limit=999").splitlines())
        return [words[1] for words in lines if words[:1] == [what]]

    def _note(self, event):
        if notice := event.read(events.NOTICE):
            self.notices.append(notice["text"])


@pytest.fixture
def desk(home):
    with contextlib.ExitStack() as stack:
        yield Desk(home, stack)
