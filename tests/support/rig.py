"""A daemon with the parrot plugin, and short ways to drive it."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import uuid
from pathlib import Path

from hookstead_launcher import exchange
from hookstead_launcher.starting import running_daemon
from support.daemon import HOOKSTEAD, Daemon, command, eventually
from support.payloads import denial

_OUTSIDE = ("HOOKSTEAD_TOKEN", "HOOKSTEAD_STORE", "OTEL_EXPORTER_OTLP_ENDPOINT")


def order(tool, **args):
    """The prompt that makes the parrot call a tool."""
    return json.dumps({"tool": tool, "args": args})


def shell_payload(text, cwd):
    return {
        "hook_event_name": "PreToolUse",
        "session_id": str(uuid.uuid4()),
        "cwd": str(cwd),
        "tool_name": "Bash",
        "tool_use_id": "call",
        "tool_input": {"command": text},
    }


def until(socket, type):
    """Read events, up to and including the first of a type."""
    events = [json.loads(socket.recv(30))]
    while events[-1]["type"] != type:
        events.append(json.loads(socket.recv(30)))
    return events


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


class Gate:
    """Where a model call, a hook, a tool or an effect waits until the test opens it."""

    def __init__(self, path):
        self.path = str(path)

    @property
    def visitors(self):
        seen = Path(f"{self.path}.seen")
        return [*map(int, seen.read_text().split())] if seen.exists() else []

    def reached(self, times=1):
        eventually(lambda: len(self.visitors) >= times)

    def open(self):
        Path(self.path).touch()


class Rig(Daemon):
    def __init__(self, folder, config="", env=None):
        self.work = folder / "work"
        self.work.mkdir()
        own = {"HOOKSTEAD_SYSTEM_CONFIG": str(folder / "system.toml")}
        env = dict.fromkeys(_OUTSIDE, "") | own | (env or {})
        super().__init__(folder / "home", env=env, cwd=self.work)
        (self.home / "plugins").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("parrot.py"), self.home / "plugins")
        self.configure(config)

    def configure(self, text):
        # Whatever port is asked for, it is never one that another daemon may have.
        text = text if "[daemon]" in text else f"{text}\n[daemon]"
        text = text.replace("[daemon]", "[daemon]\nport = 0")
        (self.home / "config.toml").write_text(f'model = "parrot:x"\n{text}\n')

    def __exit__(self, *_):
        """End it, and any daemon that has taken over or was started on demand."""
        if self.process:
            self.kill()
        if facts := running_daemon(self.home):
            with contextlib.suppress(ProcessLookupError):
                os.kill(facts["pid"], signal.SIGKILL)

    @property
    def facts(self):
        return json.loads((self.home / "run" / "daemon.json").read_text())

    @property
    def lines(self):
        return [json.loads(line) for line in self.log.read_text().splitlines()]

    def cli(self, *arguments, input=""):
        return command(*arguments, input=input, env=self.env, cwd=self.work)

    def new_token(self, name, scope):
        done = self.cli("tokens", "create", name, "--scope", scope)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def hook(self, text):
        """Why a shell command is denied, as the `hook` command is told over the socket."""
        payload = json.dumps(shell_payload(text, self.work)).encode()
        return denial(exchange("claude-code", str(self.home), payload, {}))

    def thread(self, agent="bird", **more):
        return self.post("/threads", agent=agent, **more)["id"]

    def run(self, thread, content, **more):
        return self.ended(thread, self.send(thread, content, **more))

    def texts(self, thread, **query):
        page = self.get(f"/threads/{thread}/messages", **{"order": "asc", **query})
        return [message["content"] for message in page["messages"]]

    def metric(self, name):
        lines = self.http.get("/metrics").text.splitlines()
        return sum(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))


class Executor:
    """`hookstead executor`, serving the workshop plugin from a home of its own."""

    def __init__(self, daemon, folder, agent, *, edition="1", url=None, token=None):
        self.daemon, self.name = daemon, f"x{uuid.uuid4().hex[:8]}"
        home = folder / self.name
        (home / "plugins").mkdir(parents=True)
        shutil.copy(Path(__file__).with_name("workshop.py"), home / "plugins")
        own = {"HOOKSTEAD_HOME": str(home), "HOOKSTEAD_TOKEN": token or daemon.token}
        own |= {"WORKSHOP_AGENT": agent, "WORKSHOP_EDITION": edition}
        self.agent, self.log = agent, home / "log"
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*HOOKSTEAD, "executor", "--connect", url or daemon.url, "--name", self.name],
                env=daemon.env | own,
                cwd=home,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        self.pid = self.process.pid

    def joined(self):
        def is_known():
            assert self.process.poll() is None, self.log.read_text()
            return self.name in self.daemon.get("/status")["executors"]

        eventually(is_known)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()
