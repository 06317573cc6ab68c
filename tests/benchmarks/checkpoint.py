"""A snapshot of the checkpoint plugin beside `git status`, on a small and on a large tree."""

import itertools
import os
import subprocess
import time

from hookstead import Host, ToolCall, ToolResult

from .figures import Figure, Row, within

SIZES = (1_000, 50_000)
ROUNDS = 30
_GIT_ENV = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}


def git(root, *args):
    config = ["-c", "user.name=A", "-c", "user.email=a@example.com", "-c", "gc.auto=0"]
    subprocess.run(["git", *config, *args], cwd=root, env=_GIT_ENV, check=True, capture_output=True)


def make_repository(root, size):
    """Ten files of 2 kB to a folder, three folders deep, all committed."""
    for number in range(size):
        path = root / f"src/package{number // 500}/module{number // 10}/file{number}.py"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"value_{number:05} = {number:05}\n" * 100)
    (root / ".gitignore").write_text("__pycache__/\n*.log\n/build/\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "First"]):
        git(root, *command)
    time.sleep(2.5)  # Both sides read a file again while it is new.
    os.sync()


def milliseconds(function, *args):
    started = time.perf_counter()
    function(*args)
    return (time.perf_counter() - started) * 1000


def measure(run, size):
    """Time the hook after a call, and take off what the host spends on that with no plugin."""
    root, numbers = run.folder(), itertools.count()
    make_repository(root, size)
    folder, done = root / "src/package0/module0", ToolResult("success", "")
    cases = {
        "nothing changed": lambda: None,
        "a file edited": lambda: (folder / "file0.py").write_text(f"{next(numbers)}\n"),
        "a file created": lambda: (folder / f"new{next(numbers)}.py").write_text(
            f"{time.time()}\n"
        ),
    }
    samples = {name: [] for name in (*cases, "git status", "host")}
    config = {"plugins": {"checkpoint": {"time_limit": 300}}}

    def call():
        return ToolCall(str(next(numbers)), "shell", {"command": "make"}, kind="shell")

    with (
        Host(home=run.folder(), config=config) as host,
        Host(home=run.folder()) as bare_host,
        bare_host.session("bench", cwd=root) as bare,
    ):
        started = time.perf_counter()
        with host.session("bench", cwd=root) as session:
            session.after_tool(session.before_tool(call()).call, done)
            first = time.perf_counter() - started
            for name, change in run.interleaved(cases, ROUNDS):
                permit = session.before_tool(call())
                change()
                samples[name].append(milliseconds(session.after_tool, permit.call, done))
                samples["git status"].append(milliseconds(git, root, "status", "--porcelain"))
                permit = bare.before_tool(call())
                samples["host"].append(milliseconds(bare.after_tool, permit.call, done))

    overhead = Figure(samples.pop("host")).median
    status = Figure(samples.pop("git status"), "ms")
    for name, times in samples.items():
        figure = Figure([each - overhead for each in times], "ms")
        yield within(f"a snapshot of {size:,} files, {name}", figure, 2, status, "`git status`")
    yield Row(f"`git status` of {size:,} files", status)
    yield Row(f"the first snapshot of {size:,} files", Figure([first], "s"))


def rows(run):
    for size in SIZES:
        yield from measure(run, run.size(size))
