"""A sync hook that was given up on, and still runs."""

import asyncio
import threading
from collections.abc import Callable

from .interrupts import interrupt, processor_seconds

_PAUSE, _LONGEST_PAUSE = 0.1, 60.0
_BUSY = 0.1
"""The share of a core above which a thread is taken to spin."""
_MAX_INTERRUPTS = 20


class AbandonedCall:
    """Interrupts the hook if it spins. One that only waits may finish, since it costs nothing.

    Args:
        lock: Keeps the thread from leaving the hook while it is being interrupted.
        on_stubborn: Is called if the hook spins on through every interrupt.
    """

    def __init__(self, thread: int, lock: threading.Lock, on_stubborn: Callable[[], None]) -> None:
        self.has_ended = False
        self._thread, self._lock, self._on_stubborn = thread, lock, on_stubborn
        self._interrupts = 0
        self._check_after(_PAUSE)

    def _check_after(self, pause: float) -> None:
        used = processor_seconds(self._thread)
        asyncio.get_running_loop().call_later(pause, self._check, pause, used)

    def _check(self, pause: float, used: float) -> None:
        with self._lock:
            if self.has_ended:
                return
            if processor_seconds(self._thread) - used < pause * _BUSY:
                self._check_after(min(pause * 2, _LONGEST_PAUSE))
            elif self._interrupts < _MAX_INTERRUPTS:
                self._interrupts += 1
                self._check_after(_PAUSE)
                interrupt(self._thread)
            else:
                self._on_stubborn()
