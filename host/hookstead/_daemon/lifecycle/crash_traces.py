"""Making each way in which a plugin can end the process leave its stack behind.

Without one, the end would pass for a `kill -9` from outside, which blames nobody.
"""

import contextlib
import ctypes
import faulthandler
import os
import signal
from typing import Any, NoReturn, cast

from hookstead_launcher.watchdog import CRASH, DUMP


def trace_crashes(descriptor: int) -> None:
    faulthandler.enable(descriptor)
    # An orderly exit unregisters the handler, and the signal is then ignored.
    signal.signal(DUMP, signal.SIG_IGN)
    faulthandler.register(DUMP, descriptor)
    libc = ctypes.CDLL(None)
    libc["__cxa_atexit"](libc["raise"], ctypes.c_void_p(DUMP), None)  # For C's `exit`.
    signal.signal(signal.SIGALRM, lambda *_: None)  # By default a stray alarm kills.

    real_exit, patched = os._exit, cast(Any, os)

    def traced_exit(status: int) -> NoReturn:
        with contextlib.suppress(OSError):
            os.write(descriptor, f"{CRASH}os._exit({status})\n".encode())
            faulthandler.dump_traceback(descriptor)
        real_exit(status)

    def stop_tracing() -> None:
        patched._exit = real_exit
        faulthandler.disable()
        faulthandler.unregister(DUMP)

    patched._exit = traced_exit
    os.register_at_fork(after_in_child=stop_tracing)
