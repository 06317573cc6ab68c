"""What the fuzz tests share: a cap on the process that parses, and the size and seed of a run.

HOOKSTEAD_TEST_FUZZ=20 makes twenty times as many cases, and HOOKSTEAD_TEST_SEED makes other ones.
"""

import contextlib
import os
import random
import resource
import signal
import sys
from pathlib import Path

import pytest

_TIMES = int(os.environ.get("HOOKSTEAD_TEST_FUZZ", 1))
_SEED = os.environ.get("HOOKSTEAD_TEST_SEED", "1")


def seeded(name=""):
    return random.Random(f"{_SEED} {name}")


def rounds(usual):
    return range(usual * _TIMES)


@contextlib.contextmanager
def capped(pid=None, *, megabytes=500, seconds=30 * _TIMES):
    """Let a process, by default this one, take only so much more memory and processor time.

    Past the first, it gets a `MemoryError`. Past the second, this process fails its test, and any
    other is killed. The caps stop a runaway, and are far above what a test needs.
    """
    if sys.platform != "linux":  # Elsewhere the cases run with no cap.
        yield
        return
    pid = pid or os.getpid()
    data, spent = _used(pid)
    caps = {resource.RLIMIT_DATA: data + megabytes * 10**6, resource.RLIMIT_CPU: spent + seconds}

    def stop(*_):
        pytest.fail(f"It took over {seconds} s of processor time.")

    with contextlib.ExitStack() as undo:
        undo.callback(signal.signal, signal.SIGXCPU, signal.signal(signal.SIGXCPU, stop))
        for kind, cap in caps.items():
            soft, hard = resource.prlimit(pid, kind)
            resource.prlimit(pid, kind, (cap, hard))
            undo.callback(_restore, pid, kind, (soft, hard))
        yield


@pytest.fixture
def cap():
    with capped():
        yield


def _restore(pid, kind, limits):
    with contextlib.suppress(ProcessLookupError):
        resource.prlimit(pid, kind, limits)


def _used(pid):
    """A process's bytes of data and whole seconds of processor time, since a limit counts all."""
    pages = int(Path(f"/proc/{pid}/statm").read_text().split()[5])
    user, system = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return pages * resource.getpagesize(), (int(user) + int(system)) // os.sysconf("SC_CLK_TCK")
