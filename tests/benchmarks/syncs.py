"""The syncs of a durable turn: how many we make, and what the disk alone takes for them."""

import contextlib
import json
import os
import re
import shutil
import sqlite3
import subprocess
import time

from .workload import TOOL_CALLS

PROMISED = TOOL_CALLS + 1
"""Each tool's start is on disk before it runs, and the turn's end before it is returned."""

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
def bare_commit(path):
    """Yield a function that makes SQLite's cheapest durable commit: one small page, no index."""
    pragmas = ("page_size=512", "journal_mode=WAL", "synchronous=FULL", "wal_autocheckpoint=400")
    with contextlib.closing(sqlite3.connect(path, isolation_level=None)) as connection:
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        connection.execute("CREATE TABLE counter AS SELECT 0 AS value")

        def commit():
            connection.execute("UPDATE counter SET value = value + 1")

        for _ in range(500):  # Until the log has its full size, and is being reused.
            commit()
        yield commit
