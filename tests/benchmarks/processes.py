"""What Linux says of a process: its memory, its wake-ups, and the cost of its imports."""

import os
import re
import subprocess
from pathlib import Path

from .figures import Figure

IDLE_SECONDS = 5

# `ru_maxrss` survives an exec, so a child would report this process's peak. `VmHWM` does not.
PRINT_STATUS = "print(open('/proc/self/status').read())"


def _field(status, name):
    return int(re.findall(rf"^{name}:\s+(\d+)", status, re.MULTILINE)[-1])


def peak_in(status):
    return _field(status, "VmHWM") * 1024 / 1e6


def peak_mb(pid):
    return peak_in(Path(f"/proc/{pid}/status").read_text())


def resident_mb(pid):
    return _field(Path(f"/proc/{pid}/status").read_text(), "VmRSS") * 1024 / 1e6


def family_seconds(pid):
    """Return the processor time of a process's live threads, and of its children's."""
    seconds = 0
    for task in Path(f"/proc/{pid}/task").iterdir():
        seconds += int((task / "schedstat").read_text().split()[0]) / 1e9
        seconds += sum(map(family_seconds, (task / "children").read_text().split()))
    return seconds


def context_switches(pid):
    """By thread, since the process's own count covers only its main one."""
    counts = {}
    for task in Path(f"/proc/{pid}/task").iterdir():
        status = (task / "status").read_text()
        kinds = ("voluntary_ctxt_switches", "nonvoluntary_ctxt_switches")
        counts[task.name] = sum(_field(status, kind) for kind in kinds)
    return counts


def switches_since(before, pid):
    counts = context_switches(pid).items()
    return Figure([sum(count - before.get(task, 0) for task, count in counts)])


def environment(**more):
    """Bytecode is cached, as it is after an install, and the user's settings stay out."""
    ignored = ("HOOKSTEAD_", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH")
    return {k: v for k, v in os.environ.items() if not k.startswith(ignored)} | more


def import_costs(run, cases, rounds):
    """Given a Python and a statement by name, return the times and the peak memories by name."""

    def probe(python, statement):
        source = (
            f"import time; started = time.perf_counter(); {statement}; "
            f"print(time.perf_counter() - started); {PRINT_STATUS}"
        )
        output = subprocess.check_output(
            [python, "-c", source], text=True, env=environment(), cwd=run.scratch
        )
        return float(output.split()[0]) * 1000, peak_in(output)

    samples = {name: [] for name in cases}
    for name, case in run.interleaved(cases, rounds):
        samples[name].append(probe(*case))
    return (
        {name: Figure([ms for ms, _ in pairs], "ms") for name, pairs in samples.items()},
        {name: Figure([mb for _, mb in pairs], "MB") for name, pairs in samples.items()},
    )
