"""Code on a worker thread that was given up on, and still runs."""

import asyncio
import threading
from collections.abc import Callable
from typing import Any

from .interrupts import interrupt, processor_seconds

_PAUSE, _LONGEST_PAUSE = 0.1, 60.0
_BUSY = 0.1
"""The share of a core above which a thread is taken to spin."""
_MAX_INTERRUPTS = 20
_GRACE_SECONDS = 3.0


class AbandonedCall:
    """Interrupts the hook if it spins. One that only waits may finish, since it costs nothing.

    Args:
        lock: Keeps the thread from leaving the hook while it is being interrupted.
        on_uninterruptible: Is called if the hook spins on through every interrupt.
    """

    def __init__(
        self, thread: int, lock: threading.Lock, on_uninterruptible: Callable[[], None]
    ) -> None:
        self.has_ended = False
        self._thread, self._lock, self._on_uninterruptible = thread, lock, on_uninterruptible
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
                self._on_uninterruptible()


class Interruptible:
    """A job for a thread, such as a sync tool. Once it is cancelled it gets a moment to finish."""

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function, self._lock = function, threading.Lock()
        self._thread: int | None = None
        self._abandoned: AbandonedCall | None = None

    def run(self) -> Any:
        self._thread = threading.get_ident()
        try:
            return self._function()
        finally:
            try:
                with self._lock:
                    self._thread = None
            finally:  # An interrupt that came too late for the function lands here.
                self._thread = None
                if self._abandoned:
                    self._abandoned.has_ended = True

    def watch(self, future: asyncio.Future[Any]) -> asyncio.Future[Any]:
        """Return the job's future, whose cancel now counts."""
        future.add_done_callback(self._on_done)
        return future

    def _on_done(self, future: asyncio.Future[Any]) -> None:
        if future.cancelled():
            future.get_loop().call_later(_GRACE_SECONDS, self._abandon)

    def _abandon(self) -> None:
        with self._lock:
            if self._thread is not None:
                self._abandoned = AbandonedCall(self._thread, self._lock, lambda: None)
