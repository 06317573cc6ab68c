"""Whether the guard, redaction and replay stay in step with the size of their input."""

import re
import subprocess
import sys
import time

from . import guard, redact
from .calls import recorded
from .figures import Figure, Row, within
from .processes import PRINT_STATUS, environment, peak_in

IN_STEP = 2
"""Allowed growth of the time for each MB, over ten times the input. Quadratic work gives 10."""

REPLAY = f"""\
import atexit, runpy
atexit.register(lambda: {PRINT_STATUS})
runpy.run_module("hookstead", run_name="__main__")
"""


def rows(run):
    yield from in_step("guard", guard.measure(run), *guard.SIZES)
    yield from redact_rows(run)
    yield from replay_rows(run)


def in_step(name, shapes, small, large):
    """`shapes` holds each shape's samples of time for each MB, at the small size and the large."""
    before, after = (
        {shape: Figure(samples[size], "ms/MB") for shape, samples in shapes.items()}
        for size in (0, 1)
    )
    worst = max(shapes, key=lambda shape: after[shape].median / before[shape].median)
    measure = f"{name} at {large}, the shape that grows most ({worst})"
    yield within(measure, after[worst], IN_STEP, before[worst], f"that at {small}")
    slowest = max(shapes, key=lambda shape: after[shape].median)
    measure = f"{name} at {large}, the slowest shape ({slowest})"
    yield Row(measure, after[slowest])


def redact_rows(run):
    sizes = (0.05, 0.5) if run.quick else (0.5, 5)
    figures = redact.measure(sizes)
    shapes = {
        shape: [[figures[f"redact.{shape}.{size:g}mb.ms_per_mb"]] for size in sizes]
        for shape in redact.SHAPES
    }
    yield from in_step("redact", shapes, *(f"{size:g} MB" for size in sizes))


def replay(run, calls):
    """Return the peak memory and the seconds of `hookstead replay` over so many calls."""
    home, _ = recorded(run, calls)
    started = time.perf_counter()
    done = subprocess.run(
        [sys.executable, "-c", REPLAY, "replay"],
        env=environment(HOOKSTEAD_HOME=str(home)),
        cwd=run.scratch,
        capture_output=True,
        text=True,
        check=False,
    )
    elapsed, output = time.perf_counter() - started, done.stdout + done.stderr
    assert done.returncode == 0, output
    assert re.search(rf"\b0 of {calls:,} calls", output), output
    return Figure([peak_in(output)], "MB"), Figure([elapsed], "s")


def replay_rows(run):
    few, many = run.size(10_000), run.size(100_000)
    (base, _), (peak, elapsed) = replay(run, few), replay(run, many)
    yield within(f"`replay` of {many:,} calls: peak memory", peak, 1.1, base, f"that of {few:,}")
    yield Row(f"`replay` of {many:,} calls: time", elapsed)
