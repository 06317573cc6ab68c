"""Claude Code's calls, and a daemon with ten plugins to rule on them."""

import functools
import json
import os
import uuid

from hookstead_launcher import exchange
from support.daemon import Daemon
from support.payloads import denial

from .processes import resident_mb
from .workload import HOOKS

HARMLESS, FORBIDDEN = "git status --short", "terraform destroy"
PATTERN = r"\bterraform\s+destroy\b"

# Sync, as most plugins are. Its reason tells one daemon from another.
PLUGIN = f"""\
import os
import re

from hookstead import Deny, hookimpl

@hookimpl
def tool_execute_before(call):
    if re.search({PATTERN!r}, call.command):
        return Deny(f"Refused by process {{os.getpid()}}.")
"""


def home_with_plugins(run):
    home = run.folder()
    (home / "config.toml").write_text("[daemon]\nport = 0\nrate_limit = 100_000\n")
    (home / "plugins").mkdir()
    for n in range(HOOKS):
        (home / "plugins" / f"policy{n}.py").write_text(PLUGIN)
    return home


def payload(run, command, *, session="bench", id=None, **more):
    fields = {
        "hook_event_name": "PreToolUse",
        "session_id": session,
        "transcript_path": str(run.scratch / "transcript.jsonl"),
        "cwd": str(run.scratch),
        "permission_mode": "default",
        "tool_name": "Bash",
        "tool_input": {"command": command, "description": "Look at the working tree"},
        "tool_use_id": f"toolu_{id or uuid.uuid4().hex}",
    }
    return json.dumps(fields | more).encode()


@functools.cache
def recorded(run, count):
    """Put calls through a daemon's hook socket. Return its home, and its MB after each tenth.

    Half are in one endless session, and half in sessions of 25, so either kind of leak shows.
    """
    home, memory = home_with_plugins(run), []
    send = functools.partial(exchange, "claude-code", str(home), variables=dict(os.environb))
    result = {"hook_event_name": "PostToolUse", "tool_response": {"stdout": "ok", "stderr": ""}}
    with Daemon(home, cwd=run.scratch) as daemon:
        for n in range(1, count + 1):
            call = {"session": f"short{n // 50}" if n % 2 else "endless", "id": n}
            forbidden = n % 100 == 0
            command = f"{FORBIDDEN if forbidden else HARMLESS} # {n}"
            answer = send(payload(run, command, **call))
            assert bool(denial(answer)) == forbidden, answer
            if n % 10 in (1, 2):
                send(payload(run, command, **call, **result))
            if n % (count // 10) == 0:
                memory.append(resident_mb(daemon.process.pid))
        daemon.process.terminate()  # Not a kill: the last records are still on their way to disk.
        daemon.process.wait(60)
    return home, memory
