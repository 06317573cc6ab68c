"""The syncs of a durable turn: how many we make, and what the disk alone takes for them."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import time

from hookstead._stores.sqlite import SQLite

from .workload import TOOL_CALLS

PROMISED = TOOL_CALLS + 1
"""Each tool's start is on disk before it runs, and the turn's end before it is returned."""

_MOVE_HEAD = "UPDATE threads SET head = head + 1 WHERE id = 't'"
_ADD_ENTRY = (
    "INSERT INTO entries (thread, seq, time, kind, body) "
    f"SELECT number, head, 0, '', '{'x' * 450}' FROM threads"
)
COMMITS = {"one page": [_MOVE_HEAD], "an entry": [_MOVE_HEAD, _ADD_ENTRY]}
"""The cheapest commit that there is, and the cheapest that stores a step: about 450 bytes."""

_PAGE = bytes(4096)


def count(run, command, environment):
    """Return a worker's syncs in a turn, or `None` if strace is not installed."""
    if not shutil.which("strace"):
        return None

    def traced(turns):
        folder = run.folder()
        trace = ["strace", "-f", "--seccomp-bpf", "--trace=fsync,fdatasync", "-o", folder / "log"]
        subprocess.run(
            [*trace, *command],
            input=json.dumps({"database": str(folder / "store.db"), "threads": turns}),
            text=True,
            stdout=subprocess.DEVNULL,
            env=environment,
            cwd=folder,
            check=True,
        )
        return len(re.findall(r"sync\(", (folder / "log").read_text()))

    # The difference leaves out the syncs of opening and closing.
    return (traced(60) - traced(10)) / 50


def bare(path, syncs, samples):
    """Return milliseconds for `syncs` syncs of one page, in place: the least that a commit does."""
    with path.open("r+b" if path.exists() else "w+b", buffering=0) as file:
        file.write(_PAGE * syncs)
        os.fsync(file.fileno())
        times = []
        for _ in range(samples):
            started = time.perf_counter()
            for page in range(syncs):
                os.pwrite(file.fileno(), os.urandom(8) + _PAGE[8:], page * len(_PAGE))
                os.fdatasync(file.fileno())
            times.append((time.perf_counter() - started) * 1000)
    return times


@contextlib.contextmanager
def bare_commit(path, kind):
    """Yield a function that makes one of `COMMITS`, with no code of ours around it."""
    with contextlib.closing(SQLite(path)) as database:
        database.connect()
        database.execute(
            "INSERT INTO threads VALUES (1, 't', '', '', '', '', 0, 0, '', 0, 0, 0, NULL, NULL)"
        )

        def commit():
            for sql in ("BEGIN IMMEDIATE", *COMMITS[kind], "COMMIT"):
                database.execute(sql)

        for _ in range(500):  # Until the log has its full size, and is being reused.
            commit()
        yield commit
