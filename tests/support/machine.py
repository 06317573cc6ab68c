"""A user's machine: a home whose daemon starts on demand, and a client that calls its hook."""

import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import textwrap
import uuid
from pathlib import Path

import httpx
from attrs import frozen

from hookstead.files import write_atomically
from hookstead_launcher import exchange
from hookstead_launcher.fallback import answer_without_decision, explain, packaged
from hookstead_launcher.starting import running_daemon
from support.daemon import command, eventually
from support.payloads import denial

FORCE_PUSH = "git push --force origin main"  # Data: nothing runs it.


def source(body):
    return "import os, re, time\nfrom hookstead import *\n" + textwrap.dedent(body)


def denying(word):
    """A plugin that denies the commands with a word in them."""
    return source(f"""
        @hookimpl
        def tool_execute_before(call):
            return Deny("No {word}.") if {word!r} in call.command else None
    """)


def rule(program, name=None):
    return f'[[plugins.guard.rules]]\nname = "{name or program}"\ncommand = "{program}"\n'


def git(folder, *arguments):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change", "--allow-empty")


def install(site, name, text, version=1):
    """Write a package's files, as an installer does."""
    info = site / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    (site / f"{name}.py").write_text(text)
    (info / "METADATA").write_text(f"Name: {name}\nVersion: {version}\n")
    (info / "entry_points.txt").write_text(f"[hookstead]\n{name} = {name}\n")
    (info / "RECORD").write_text("")


def uninstall(site, name):
    for info in site.glob(f"{name}-*.dist-info"):
        shutil.rmtree(info)
    (site / f"{name}.py").unlink()


@frozen
class Reply:
    data: dict

    @property
    def denial(self):
        return denial(self.data) or self.data.get("reason")

    @property
    def notices(self):
        return self.data.get("systemMessage", "")


class Machine:
    """It ends only the daemons that were started for its home."""

    def __init__(self, home, work):
        self.home, self.work, self._pids = home, work, set()
        self.configure("")

    def configure(self, text, daemon=""):
        write_atomically(self.home / "config.toml", f"{text}\n[daemon]\nport = 0\n{daemon}\n")

    def plugin(self, name, text):
        write_atomically(self.home / "plugins" / f"{name}.py", text)

    def payload(self, text="ls", session="s", cwd=None, **more):
        return {
            "hook_event_name": "PreToolUse",
            "session_id": session,
            "cwd": str(cwd or self.work),
            "tool_name": "Bash",
            "tool_use_id": uuid.uuid4().hex,
            "tool_input": {"command": text},
            **more,
        }

    def call(self, *arguments, client="claude-code", **more):
        """Do what the hook command does, without the cost of a process."""
        payload = json.dumps(self.payload(*arguments, **more)).encode()
        try:
            answer = exchange(client, str(self.home), payload, {})
        except Exception as error:
            answer = answer_without_decision(packaged(client), payload, explain(error))
        self.facts()
        return Reply(json.loads(answer))

    def result(self, output, **more):
        response = {"stdout": output, "stderr": "", "interrupted": False}
        return self.call(hook_event_name="PostToolUse", tool_response=response, **more)

    def prompt(self, text, **more):
        return self.call(hook_event_name="UserPromptSubmit", prompt=text, **more)

    def cli(self, *arguments, cwd=None, **more):
        done = command(*arguments, cwd=cwd or self.work, **more)
        self.facts()
        return done

    def facts(self):
        if found := running_daemon(self.home):
            self._pids.add(found["pid"])
        return found

    @property
    def pid(self):
        return eventually(self.facts)["pid"]

    def api(self, method, path, **body):
        facts = eventually(self.facts)
        headers = {"Authorization": f"Bearer {facts['token']}"}
        with httpx.Client(headers=headers, trust_env=False, verify=False, timeout=60) as http:
            response = http.request(method, facts["url"] + path, json=body or None)
        assert response.status_code == 200, response.text
        return response.json()

    @property
    def problems(self):
        return "\n".join(self.api("GET", "/status")["problems"])

    def events(self, thread, type):
        found = self.api("GET", f"/history?thread={thread}&after=0&limit=1000")["events"]
        return [event for event in found if event["type"] == type]

    def stored(self, text):
        """How many entries of the journal have some text in them."""
        with contextlib.closing(sqlite3.connect(self.home / "journal.db", timeout=30)) as journal:
            sql = "SELECT count(*) FROM entries WHERE instr(body, ?)"
            return journal.execute(sql, [text]).fetchone()[0]

    def kill(self):
        os.kill(self.pid, signal.SIGKILL)
        eventually(lambda: not running_daemon(self.home))

    def close(self):
        self.facts()
        for pid in self._pids:
            with contextlib.suppress(OSError):
                if bytes(self.home) in Path(f"/proc/{pid}/environ").read_bytes():
                    os.kill(pid, signal.SIGKILL)


def processor_ticks(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return int(fields[11]) + int(fields[12])
