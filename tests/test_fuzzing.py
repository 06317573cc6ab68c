"""The cap that the fuzz tests run under stops a runaway, here and in another process."""

import re
import signal
import subprocess
import sys

import pytest

from support.fuzzing import capped

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux has these caps")


def test_it_refuses_memory_until_it_is_lifted():
    with capped(megabytes=20), pytest.raises(MemoryError):
        bytes(10**9)
    assert len(bytes(10**9)) == 10**9


def test_it_fails_a_test_that_computes_without_end():
    with pytest.raises(pytest.fail.Exception, match="processor time"), capped(seconds=1):
        re.match("(a+)+b", "a" * 100)


@pytest.mark.parametrize(
    ("code", "status"), [("bytes(10**9)", 1), ("while True: pass", -signal.SIGXCPU)]
)
def test_it_ends_another_process(code, status):
    command = [sys.executable, "-c", f"input()\n{code}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        with capped(process.pid, megabytes=100, seconds=1):
            process.communicate(b"\n")
        assert process.returncode == status
