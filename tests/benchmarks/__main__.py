"""Run groups of benchmarks, print a Markdown table, and fail if a target is missed."""

import argparse
import importlib
import os
import platform
import re
import signal
import sqlite3
import sys
import tempfile
import time
import traceback
from pathlib import Path

from . import plot
from .figures import HEADER, Figure, Row, at_most, section
from .run import Run

DEFAULT_GROUPS = (
    "policy",
    "peers",
    "core",
    "daemon",
    "hook",
    "clients",
    "frameworks",
    "plugins",
    "log",
    "checkpoint",
)
GROUPS = (*DEFAULT_GROUPS, "dashboard", "cluster")


def parse():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "groups",
        nargs="*",
        metavar="GROUP",
        help=f"any of {', '.join(GROUPS)}; by default all but dashboard, which needs Chromium, "
        "and cluster, which needs servers",
    )
    parser.add_argument("--plot", type=Path, metavar="FILE", help="write the peers plot, as SVG")
    parser.add_argument(
        "--quick", action="store_true", help="a tenth of the work, to see that it all runs"
    )
    options = parser.parse_args()
    options.groups = options.groups or DEFAULT_GROUPS
    if unknown := [group for group in options.groups if group not in GROUPS]:
        parser.error(f"there is no group {unknown[0]!r}. Choose from: {', '.join(GROUPS)}.")
    if options.plot and "peers" not in options.groups:
        parser.error("--plot draws the peers group. Name that group too.")
    if options.plot and not options.plot.parent.is_dir():
        parser.error(f"--plot: there is no folder {options.plot.parent}. Create it first.")
    if sys.platform != "linux":
        parser.error("the benchmarks read memory and context switches from /proc. Use Linux.")
    return options


def cluster_row(name, value):
    if limited := re.fullmatch(r"(.+) \(target: at most (.+)\)", name):
        return at_most(limited[1], Figure([value]), float(limited[2]))
    return Row(name, Figure([value]))


def rows_of(group, run):
    """A group that breaks counts as a miss, and takes no other group's figures with it."""
    try:
        module = importlib.import_module(f"benchmarks.{group}")
        if group == "cluster":
            yield from (cluster_row(*item) for item in module.measure().items())
        else:
            yield from module.rows(run)
    except Exception as error:
        traceback.print_exc()
        yield Row("the group runs to its end", type(error).__name__, "no error", met=False)


def describe_machine():
    return (
        f"{platform.system()} on {platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}. "
        f"Load average before the run: {os.getloadavg()[0]:.1f}."
    )


def main():
    options, machine, missed, seconds = parse(), describe_machine(), False, []
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Leave no daemon behind.
    with tempfile.TemporaryDirectory(prefix="bench-") as scratch:
        run = Run(Path(scratch), quick=options.quick)
        for group in options.groups:
            started = time.monotonic()
            rows = list(rows_of(group, run))
            if not seconds:
                print(HEADER)
            print(section(group, rows), flush=True)
            seconds.append(f"{group} {time.monotonic() - started:.0f} s")
            missed |= any(row.met is False for row in rows)
            if group == "peers" and options.plot and run.panels:
                options.plot.write_text(plot.draw(run.panels), encoding="utf-8")

    for note in (f"{machine} Run time: {', '.join(seconds)}.", *run.notes):
        print(f"\n{note}")
    if options.quick:
        print("\nThis quick run has smaller sizes and too few samples. Do not quote it.")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
