"""One turn in each framework: under ten plugins, beside ten hooks of the framework's own."""

import contextlib
import os
import sys
from importlib.metadata import version

from .figures import Figure, Row, beside, within
from .governed import FRAMEWORKS, SIDES
from .peers import ENVIRONMENT, worker

OWN = "its own ten hooks"


def rows(run):
    installed = (f"{each.package} {version(each.package)}" for each in FRAMEWORKS.values())
    run.notes.append(f"Frameworks: {', '.join(installed)}.")
    for module, framework in FRAMEWORKS.items():
        name, times = framework.title, time_turns(run, module)
        yield within(f"{name}: ten plugins", times["thread"], 1.3, times["own"], OWN)
        yield beside(f"{name}: the host on the app's loop", times["loop"], times["own"], OWN)
        yield Row(f"{name}: {OWN}", times["own"])


def time_turns(run, module):
    """Each side has a process of its own, since an integration may change its whole framework."""
    command = [sys.executable, "-m", "benchmarks.governed", module]
    env = ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)}  # The hookstead that we import.
    with contextlib.ExitStack() as stack:
        workers = {s: stack.enter_context(worker([*command, s], run.scratch, env)) for s in SIDES}
        for ask in workers.values():
            ask(threads=run.size(30))
        samples = {side: [] for side in SIDES}
        for side, ask in run.interleaved(workers, rounds=40):
            samples[side] += ask(threads=10)
    return {side: Figure(times, "ms") for side, times in samples.items()}
