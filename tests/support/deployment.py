"""Daemons and executors that share a journal, and the calls that tests make to them."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import uuid
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tomlkit

from support.daemon import HOOKSTEAD, Daemon, eventually

LEASE = 2.0
TOKEN = "the-owner-of-every-node"
REMOTE = "courier"
"""The agent that only executors have. The daemons' own is `clerk`."""


class Node(Daemon):
    def new_thread(self, agent="clerk"):
        return self.post("/threads", agent=agent)["id"]

    def messages(self, thread, role):
        page = self.get(f"/threads/{thread}/messages", order="asc", limit=1000)
        return [message for message in page["messages"] if message["role"] == role]

    def results(self, thread):
        return [message["status"] for message in self.messages(thread, "tool")]

    def ending(self, thread, turn):
        return self.ended(thread, turn, past_waiting=True)

    def run(self, thread, content):
        return self.ending(thread, self.send(thread, content))

    def approval(self, thread):
        return eventually(lambda: [a for a in self.get("/approvals") if a["thread"] == thread])[0]

    @contextlib.contextmanager
    def listen(self, thread, query=""):
        """Yield an iterator of a thread's events."""
        with self.socket(f"/threads/{thread}/events{query}") as socket:
            assert json.loads(socket.recv(30))["type"] == "server.connected"
            yield iter(lambda: json.loads(socket.recv(30)), None)


class Executor:
    def __init__(self, home, env, nodes):
        self.home, self._nodes = home, nodes
        self._env = {**os.environ, **env, "HOOKSTEAD_HOME": str(home)}

    def start(self):
        urls = [f"--connect={node.url}" for node in self._nodes]
        with self.home.with_suffix(".log").open("a") as log:
            self.process = subprocess.Popen(
                [*HOOKSTEAD, "executor", "--name", self.home.name, *urls],
                env=self._env,
                cwd=self.home,
                stdout=log,
                stderr=log,
            )
        for node in self._nodes:
            eventually(lambda node=node: self.home.name in node.get("/status")["executors"], 60)
        return self

    def kill(self):
        self.process.kill()
        self.process.wait()


class Deployment(contextlib.ExitStack):
    """With no `store` and no `temporal`, a node is the embedded default."""

    def __init__(self, folder, store=None, temporal=None, *, lease=LEASE, **settings):
        super().__init__()
        self.folder, self.store, self.nodes, self.executors = Path(folder), store, [], []
        self.settings = {"folder": str(folder), **settings}
        self.config = {"daemon": {"lease": lease}}
        if temporal:
            self.config["cluster"] = {"temporal": temporal, "task_queue": uuid.uuid4().hex}
        self.env = {
            "HOOKSTEAD_TOKEN": TOKEN,
            "HOOKSTEAD_STORE": store or "",
            "HOOKSTEAD_SYSTEM_CONFIG": str(self.folder / "system.toml"),
        }

    def home(self, name, config, **settings):
        home = self.folder / name
        (home / "plugins").mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(__file__).with_name("ledger_plugin.py"), home / "plugins" / "ledger.py")
        plugins = {"ledger": self.settings | settings}
        (home / "config.toml").write_text(tomlkit.dumps({**config, "plugins": plugins}))
        return home

    def start(self, count=1):
        """Start some more nodes, all at the same moment."""
        numbers = range(len(self.nodes), len(self.nodes) + count)
        homes = [self.home(f"node{number}", self.config) for number in numbers]
        nodes = [Node(home, env=self.env, cwd=self.folder) for home in homes]
        self.nodes += nodes
        with ThreadPoolExecutor(count) as pool:
            return list(pool.map(self.enter_context, nodes))

    def add_executor(self, *nodes):
        home = self.home(f"executor{len(self.executors)}", {}, agent=REMOTE)
        self.executors.append(executor := Executor(home, self.env, nodes or self.nodes))
        self.callback(executor.kill)
        return executor.start()

    def ledger(self):
        """What the tools have really done: each entry, and the id of the process that made it."""
        path = self.folder / "ledger"
        lines = path.read_text().splitlines() if path.exists() else []
        return [(entry, int(pid)) for entry, pid in map(str.split, lines)]

    def count(self, entry):
        return sum(made == entry for made, _ in self.ledger())

    def maker_of(self, entry):
        """Wait for an entry, and return the node or executor that made it."""
        pid = eventually(lambda: dict(self.ledger()).get(entry), 60)
        return next(each for each in (*self.nodes, *self.executors) if each.process.pid == pid)

    def other_than(self, node):
        return next(each for each in self.nodes if each is not node)

    def release(self, entry):
        (self.folder / f"release-{entry}").touch()


@contextlib.contextmanager
def paused(member):
    member.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        member.process.send_signal(signal.SIGCONT)
