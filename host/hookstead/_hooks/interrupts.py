"""Ending a hook that does not return. Python can only raise an exception inside it."""

import time


class HookInterrupt(BaseException):
    """Raised inside plugin code. As with `KeyboardInterrupt`, `except Exception` lets it pass."""


def interrupt(thread: int) -> None:
    """Raise `HookInterrupt` in a thread, as soon as it next runs Python."""
    import ctypes

    ctypes.pythonapi.PyThreadState_SetAsyncExc(
        ctypes.c_ulong(thread), ctypes.py_object(HookInterrupt)
    )


def processor_seconds(thread: int) -> float:
    """Return a live thread's processor time, or the whole process's where that cannot be had."""
    if hasattr(time, "pthread_getcpuclockid"):
        return time.clock_gettime(time.pthread_getcpuclockid(thread))
    return time.process_time()
