"""Real `hookstead` processes."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import httpx
from websockets.sync.client import connect

HOOKSTEAD = [sys.executable, "-m", "hookstead"]


def command(*arguments, input="", env=None, cwd=None):
    """Run the command line to its end, with no terminal."""
    return subprocess.run(
        [*HOOKSTEAD, *map(str, arguments)],
        input=input,
        capture_output=True,
        text=True,
        env={**os.environ, **(env or {})},
        cwd=cwd,
        timeout=100,
    )


def eventually(check, seconds=30):
    """Return the first true value of `check()`."""
    deadline = time.monotonic() + seconds
    while not (value := check()):
        assert time.monotonic() < deadline, f"still {value!r} after {seconds} s"
        time.sleep(0.02)
    return value


def write_script(path, *replies):
    """Write a script, where a reply is a text or a line's JSON. Return the model's name."""
    lines = [{"text": reply} if isinstance(reply, str) else reply for reply in replies]
    Path(path).write_text("".join(json.dumps(line) + "\n" for line in lines))
    return f"scripted:{path}"


def call(name, **args):
    return {"tool_calls": [{"name": name, "args": args}]}


class Daemon:
    """`hookstead serve` on a free port. In a `with` block it starts, and is then killed."""

    def __init__(self, home, *, env=None, cwd=None, port=0):
        self.home, self.cwd, self.port = Path(home), cwd, port
        self.env = {**os.environ, "HOOKSTEAD_HOME": str(home), **(env or {})}
        self.log = self.home.with_name(f"{self.home.name}.log")
        self.process = self.http = None

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*HOOKSTEAD, "serve", "--port", str(self.port)],
                env=self.env,
                cwd=self.cwd,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        facts = eventually(self._facts, 60)
        self.url, self.token = facts["url"], facts["token"]
        self.port = int(self.url.rpartition(":")[2])
        self.headers = {"Authorization": f"Bearer {self.token}"}
        self.http = httpx.Client(base_url=self.url, headers=self.headers, timeout=60, verify=False)
        return self

    def _facts(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            facts = json.loads((self.home / "run" / "daemon.json").read_text())
        except FileNotFoundError:
            return None
        return facts if facts["pid"] == self.process.pid else None

    def kill(self):
        self.process.kill()
        self.process.wait()
        if self.http:
            self.http.close()

    def __enter__(self):
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def __exit__(self, *_):
        self.kill()

    def get(self, path, **query):
        response = self.http.get(path, params=query)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, path, /, **body):
        response = self.http.post(path, json=body)
        assert response.status_code == 200, response.text
        return response.json()

    def send(self, thread, content, **more):
        return self.post(f"/threads/{thread}/messages", content=content, **more)["turn"]

    def events(self, thread, type=None):
        page, events = {"cursor": 0, "hasMore": True}, []
        while page["hasMore"]:
            page = self.get("/history", thread=thread, after=page["cursor"], limit=1000)
            events += page["events"]
        return [event for event in events if type in (None, event["type"])]

    def ended(self, thread, turn, *, past_waiting=False):
        """Wait for a turn to end, or to wait for a person, and return the event."""

        def endings():
            ours = [e for e in self.events(thread, "turn.ended") if e["turn"] == turn]
            return [e for e in ours if not (past_waiting and e["status"] == "waiting")]

        found = eventually(endings, 60)
        assert sum(event["status"] != "waiting" for event in found) <= 1, found
        return found[-1]

    def socket(self, path, token=None, **options):
        options.setdefault("additional_headers", {"Authorization": f"Bearer {token or self.token}"})
        options.setdefault("max_queue", None)  # A full queue would hold up the closing handshake.
        return connect(self.url.replace("http", "ws") + path, proxy=None, max_size=None, **options)
