"""The syncs of a durable turn, counted."""

import json
import re
import shutil
import subprocess

from .workload import TOOL_CALLS

PROMISED = TOOL_CALLS + 1
"""Each tool's start is on disk before it runs, and the turn's end before it is returned."""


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
