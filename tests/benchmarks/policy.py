"""What a client waits for under a real policy: guard, redact and audit, as `setup` enables them."""

import itertools
import json
import os
import resource
import shutil
import subprocess
import time
from functools import partial

from hookstead_launcher import exchange
from support.daemon import HOOKSTEAD, Daemon
from support.payloads import denial

from . import everyday
from .calls import payload
from .environments import npm_package
from .figures import Row, beside, within
from .hook import BARE, bare, installed, timed
from .processes import environment, family_seconds

CONFIG = """\
[daemon]
port = 0

[plugins.guard]
[plugins.redact]
[plugins.audit]
"""
DESTRUCTIVE = "git reset --hard"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4
RIVAL = "cc-safety-net"

WARM, UNWRAPPED = "the hook, warm", "the hook without the shell that fails closed"
IDLE_SHELL = "that shell around a bare interpreter"


def rows(run):
    hook = Hook(run)
    with Daemon(hook.home, cwd=run.scratch) as daemon:
        assert "guard" in denial(hook.send(hook.payload(DESTRUCTIVE))[1])
        yield from warm_rows(run, hook)
        yield from processor_rows(run, hook, daemon)
        yield from large_result_rows(run, hook)
    assert DESTRUCTIVE in (hook.home / "audit" / "audit.jsonl").read_text()
    yield from cold_rows(run, hook)
    yield from restart_rows(run)


class Hook:
    """Claude Code's installed hook, in a home of its own."""

    def __init__(self, run):
        self.home, project = run.folder(), run.folder()
        subprocess.run(["git", "init", "--quiet", project], check=True)
        self.payload = partial(payload, run, cwd=str(project))
        (self.home / "config.toml").write_text(CONFIG)
        self.env = environment(HOOKSTEAD_HOME=str(self.home), HOME=str(run.folder()))
        self.command = installed(self.home)
        self._commands = itertools.cycle(everyday.COMMANDS)

    def send(self, body, command=None):
        return timed(command or self.command, body, self.env)

    def call(self, command=None, session="bench"):
        """Return the milliseconds for the next everyday command, which must be let through."""
        body = self.payload(next(self._commands), session=session)
        elapsed, reply = self.send(body, command)
        assert not denial(reply), reply
        return elapsed

    def stop(self):
        subprocess.run([*HOOKSTEAD, "stop"], env=self.env, capture_output=True, check=True)


def warm_rows(run, hook):
    shell, unwrapped = hook.command[:4], hook.command[4:]
    cases = {
        WARM: hook.call,
        UNWRAPPED: partial(hook.call, unwrapped),
        IDLE_SHELL: partial(bare, hook.env, shell),
        BARE: partial(bare, hook.env),
    }
    for _ in everyday.COMMANDS:
        hook.call()
    times = run.sample(cases, rounds=1000)

    yield within(WARM, times[WARM], 1.2, times[BARE], BARE)
    yield within(f"{WARM}, at p99", times[WARM].p99, 1.5, times[BARE].p99, f"that of {BARE}")
    yield from (beside(name, times[name], times[BARE], BARE) for name in (UNWRAPPED, IDLE_SHELL))
    yield Row(BARE, times[BARE])


def processor_rows(run, hook, daemon):
    package = npm_package(RIVAL)
    manifest = json.loads((package / "package.json").read_text())
    node = subprocess.check_output(["node", "--version"], text=True).strip()
    run.notes.append(f"{RIVAL} {manifest['version']}, on Node {node}.")
    rival = [shutil.which("node"), package / manifest["bin"][RIVAL], "hook", "--claude-code"]
    assert denial(hook.send(hook.payload(DESTRUCTIVE), rival)[1])

    def used():
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return children.ru_utime + children.ru_stime + family_seconds(daemon.process.pid)

    def each_command(call):
        before = used()
        for command in everyday.COMMANDS:
            call(hook.payload(command))
        time.sleep(0.2)  # The daemon writes its journal and the audit file after it has answered.
        return (used() - before) * 1000 / len(everyday.COMMANDS)

    cases = {
        WARM: partial(each_command, hook.send),
        RIVAL: partial(each_command, partial(hook.send, command=rival)),
    }
    times = run.sample(cases, rounds=10)
    yield within("its processor time, with the daemon's", times[WARM], 1 / 6, times[RIVAL], RIVAL)
    yield Row(f"the processor time of {RIVAL}", times[RIVAL])


def large_result_rows(run, hook):
    text, numbers = everyday.output(2_000_000), itertools.count()

    def result(ending):
        response = {"stdout": f"run {next(numbers)}\n{text}\n{ending}", "stderr": ""}
        body = hook.payload("make test", hook_event_name="PostToolUse", tool_response=response)
        elapsed, reply = hook.send(body)
        assert (b"[REDACTED:github-token]" in reply) == bool(ending), reply[:200]
        time.sleep(0.1)  # Or the next case would share the machine with this one's journal.
        return elapsed

    clean, secret = "a result of 2 MB", "a result of 2 MB that holds a secret"
    cases = {clean: partial(result, ""), secret: partial(result, TOKEN)}
    times = run.sample(cases | {BARE: partial(bare, hook.env)}, rounds=30)
    yield within(clean, times[clean], 9, times[BARE], BARE)
    yield beside(secret, times[secret], times[BARE], BARE)


def cold_rows(run, hook):
    def first_call():
        try:
            return hook.call()
        finally:
            hook.stop()

    cold, floor = "the first call, with no daemon running", "importing the libraries that it needs"
    libraries = "asyncio, attrs, cattrs, importlib.metadata, pluggy, sqlite3, tree_sitter_bash"
    importing = [HOOKSTEAD[0], "-c", f"import {libraries}"]
    cases = {
        cold: first_call,
        floor: lambda: hook.send(b"", importing)[0],
        BARE: partial(bare, hook.env),
    }
    times = run.sample(cases, rounds=20)
    yield within(cold, times[cold], 25, times[BARE], BARE)
    yield beside(floor, times[floor], times[BARE], BARE)


def restart_rows(run):
    hook, short, long = Hook(run), run.size(2000), run.size(20_000)
    send = partial(exchange, "claude-code", str(hook.home), variables=dict(os.environb))
    result = {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "ok", "stderr": ""}}
    with Daemon(hook.home, cwd=run.scratch):
        for size in short, long:
            for n, command in zip(range(size), itertools.cycle(everyday.COMMANDS)):
                for more in {}, result:
                    assert not denial(send(hook.payload(command, session=f"s{size}", id=n, **more)))
        hook.stop()

    def first_call(size):
        with Daemon(hook.home, cwd=run.scratch):
            hook.call(session="other")  # What any first call loads would hide the difference.
            time.sleep(0.5)  # So would the daemon's work after it.
            return hook.call(session=f"s{size}")

    times = run.sample({size: partial(first_call, size) for size in (short, long)}, rounds=10)
    measure = "the first call after a restart, in a session of {:,} calls"
    yield within(measure.format(long), times[long], 1.5, times[short], f"that of {short:,}")
    yield Row(measure.format(short), times[short])
