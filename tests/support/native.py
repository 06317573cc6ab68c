"""A user's home and project with other clients' hooks in them, for the `native` plugin."""

import json
import logging
import os
import shlex

import pytest

import hookstead_native
from hookstead import Session
from hookstead.adapters import bundled_clients

FILES = {"claude-code": ".claude/settings.json", "codex": ".codex/hooks.json"}


def says(**reply):
    """A command that prints a JSON reply."""
    return f"printf %s {shlex.quote(json.dumps(reply))}"


def specific(**fields):
    return says(hookSpecificOutput=fields)


def write_json(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(data))
    return path


class Hooks:
    def __init__(self, bench):
        self.bench = bench
        self.clients = dict(bundled_clients())
        self._record = bench.root / "payloads.jsonl"
        self.record = f"cat >> {shlex.quote(str(self._record))}"
        """A command that keeps its stdin for `payloads`."""

    def add(self, event, *handlers, matcher=None, client="claude-code", under=None):
        """Declare handlers, each a command or a whole entry. By default they are the user's."""
        path = (under or self.bench.root) / FILES[client]
        data = json.loads(path.read_text()) if path.exists() else {}
        entries = [{"type": "command", "command": h} if isinstance(h, str) else h for h in handlers]
        group = {"hooks": entries} | ({} if matcher is None else {"matcher": matcher})
        data.setdefault("hooks", {}).setdefault(event, []).append(group)
        return write_json(path, data)

    @property
    def payloads(self):
        lines = self._record.read_text().splitlines() if self._record.exists() else []
        return [json.loads(line) for line in lines]

    async def call(self, hook, runtime, **arguments):
        """Call one of the plugin's hooks as the host does for a client's session."""
        bench = self.bench
        settings = hookstead_native.Settings(**bench.plugins["native"])
        async with bench.host() as host:
            thread = await host.create_thread("default", cwd=bench.project)
            session = Session(id=thread.id, agent=runtime, runtime=runtime, cwd=str(bench.project))
            return await getattr(hookstead_native, hook)(
                session=session,
                thread=thread,
                settings=settings,
                home=bench.home,
                log=logging.getLogger("hookstead"),
                clients=self.clients,
                **arguments,
            )


@pytest.fixture
def hooks(bench, monkeypatch):
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    bench.plugins["native"] = {}
    return Hooks(bench)
