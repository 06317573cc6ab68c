"""What a client waits for at each tool call: our whole process, beside ordinary scripts."""

import contextlib
import os
import subprocess
import sys
import time
from collections import Counter
from functools import partial
from unittest import mock

from hookstead._clients.install import hook_command
from hookstead._clients.json_settings import fail_closed
from support.daemon import HOOKSTEAD, Daemon
from support.payloads import ADAPTERS, denial

from .calls import FORBIDDEN, HARMLESS, PATTERN, home_with_plugins, payload
from .environments import python_with, versions
from .figures import Figure, Row, all_of, faster, within
from .processes import environment
from .workload import HOOKS

SCRIPT = f"""\
import {{imports}}

if re.search({PATTERN!r}, json.load(sys.stdin)["tool_input"]["command"]):
    answer = dict(
        hookEventName="PreToolUse", permissionDecision="deny", permissionDecisionReason="Refused."
    )
    print(json.dumps(dict(hookSpecificOutput=answer)))
"""
CCHOOKS = f"""\
import re

from cchooks import create_context

context = create_context()
if re.search({PATTERN!r}, context.tool_input["command"]):
    context.output.deny("Refused.")
"""

OURS, BARE = "the installed command, ten plugins", "`python -I -S -c pass`"
ORDINARY = "an ordinary script"


def rows(run):
    home = home_with_plugins(run)
    with Daemon(home, cwd=run.scratch):
        yield from process_rows(run, home)
    yield from cold_rows(run)


def installed(home):
    with mock.patch.dict(os.environ, HOOKSTEAD_HOME=str(home)):
        return fail_closed(hook_command(ADAPTERS["claude-code"]))


def timed(command, stdin, env):
    """Return a whole process's milliseconds, and what it printed."""
    started = time.perf_counter()
    done = subprocess.run(command, input=stdin, env=env, capture_output=True)
    elapsed = (time.perf_counter() - started) * 1000
    assert done.returncode == 0, done
    return elapsed, done.stdout


def bare(env, shell=()):
    return timed([*shell, sys.executable, "-I", "-S", "-c", "pass"], b"", env)[0]


def together(commands, stdin, env):
    """Run the hooks at once, as Claude Code does, and return what each one printed."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    processes = [subprocess.Popen(command, env=env, **pipes) for command in commands]
    for process in processes:
        with contextlib.suppress(BrokenPipeError), process.stdin:  # The bare one reads nothing.
            process.stdin.write(stdin)
    answers = []
    for process in processes:
        with process:
            answers.append(process.stdout.read())
        assert process.returncode == 0, process.args
    return answers


def process_rows(run, home):
    # An environment with nothing else in it, so that no `.pth` file slows the scripts' start.
    python, env = python_with("cchooks"), environment(HOOKSTEAD_HOME=str(home))
    run.notes.append(f"Hook scripts: {versions(python, ['cchooks'])}.")

    def script(source):
        path = run.folder() / "hook.py"
        path.write_text(source)
        return [python, path]

    ordinary = SCRIPT.format(imports="json, pathlib, re, subprocess, sys")
    hooks = {
        OURS: [installed(home)],
        ORDINARY: [script(ordinary)],
        "a script that imports only json, re and sys": [
            script(SCRIPT.format(imports="json, re, sys"))
        ],
        "a cchooks script": [script(CCHOOKS)],
        "ten ordinary scripts at once": [script(ordinary) for _ in range(HOOKS)],
    }
    for name, commands in hooks.items():
        assert all(map(denial, together(commands, payload(run, FORBIDDEN), env))), name

    def call(commands):
        answers = together(commands, payload(run, HARMLESS), env)
        assert not any(map(denial, answers)), answers

    hooks[BARE] = [[sys.executable, "-I", "-S", "-c", "pass"]]
    samples = run.time({name: partial(call, each) for name, each in hooks.items()}, rounds=40)
    times = {name: Figure(ms, "ms") for name, ms in samples.items()}
    yield within(OURS, times[OURS], 1.5, times[BARE], BARE)
    yield faster(OURS, times[OURS], 2.5, times[ORDINARY], ORDINARY)
    yield from (Row(name, figure) for name, figure in times.items() if name != OURS)


def cold_rows(run):
    home, callers = home_with_plugins(run), 20
    env = environment(HOOKSTEAD_HOME=str(home))
    try:
        answers = together([installed(home)] * callers, payload(run, FORBIDDEN), env)
    finally:
        subprocess.run([*HOOKSTEAD, "stop"], env=env, capture_output=True, check=False)

    reasons = Counter(reason for reason in map(denial, answers) if "Refused by" in (reason or ""))
    measure = "twenty cold callers: answered by the plugins of one daemon"
    yield all_of(measure, max(reasons.values(), default=0), callers)
