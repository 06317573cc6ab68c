"""Catching all that the process and its children write to stdout or stderr."""

import contextlib
import fcntl
import itertools
import os
import select
import threading
import time
from collections.abc import Callable

from .log_masks import LOAD_SECONDS, POLL_SECONDS, LogMasks

_MAX_PENDING = 256 * 1024
_PIPE_SIZE = 1024 * 1024
_LONGEST_SECRET = 16 * 1024
_CUT = " [More output was left out.]\n"


class Capture:
    """Puts a pipe in a descriptor's place. A thread reads it, and passes on masked whole lines."""

    def __init__(self, descriptor: int, masks: LogMasks, write: Callable[[str], None]) -> None:
        self._descriptor, self._masks, self._write = descriptor, masks, write
        self.original = os.dup(descriptor)
        self._pending = bytearray()
        self._has_dropped = self._skips_line = False
        self._earlier = ""
        """The last lines that were passed on, unmasked: a secret may have begun in them."""

        self._pipe, inlet = os.pipe()
        # C code that holds the GIL keeps the reader from running, so its output has to fit.
        with contextlib.suppress(AttributeError, OSError):
            fcntl.fcntl(inlet, fcntl.F_SETPIPE_SZ, _PIPE_SIZE)
        os.dup2(inlet, descriptor)
        os.close(inlet)
        # A child may hold the pipe for ever, so its end cannot be what stops the thread.
        self._stopped, self._stop = os.pipe()
        self._thread = threading.Thread(target=self._run, name="hookstead-output", daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.dup2(self.original, self._descriptor)
        os.write(self._stop, b".")
        self._thread.join(LOAD_SECONDS)

    def _run(self) -> None:
        is_open = True
        while is_open:
            is_open = self._read(None)
            since = time.monotonic()
            while is_open and self._should_wait(time.monotonic() - since):
                is_open = self._read(POLL_SECONDS)
            self._pass_on(is_last=not is_open)

    def _should_wait(self, waited: float) -> bool:
        if not self._masks.are_known:
            return True
        if len(self._pending) >= _MAX_PENDING:
            return False
        return waited < (LOAD_SECONDS if self._masks.are_loading else POLL_SECONDS)

    def _read(self, timeout: float | None) -> bool:
        """Take in what comes within a time. Return whether more may come."""
        ready, _, _ = select.select([self._pipe, self._stopped], [], [], timeout)
        if self._pipe in ready:
            if not (chunk := os.read(self._pipe, _PIPE_SIZE)):
                return False
            self._keep(chunk)
        return self._stopped not in ready

    def _keep(self, chunk: bytes) -> None:
        if len(self._pending) >= _MAX_PENDING:
            self._has_dropped, self._skips_line = True, not chunk.endswith(b"\n")
            return
        if self._skips_line:
            _, newline, chunk = chunk.partition(b"\n")
            self._skips_line = not newline
        self._pending += chunk

    def _pass_on(self, *, is_last: bool) -> None:
        end = self._pending.rfind(b"\n") + 1
        if len(self._pending) - end >= _MAX_PENDING and not self._has_dropped:
            self._has_dropped = self._skips_line = True
        if is_last or self._has_dropped:
            end = len(self._pending)
        text = self._masked(self._pending[:end].decode(errors="replace")) if end else ""
        del self._pending[:end]
        if self._has_dropped:  # The cut may have gone through a secret, which no mask then knows.
            text = (text[:-_LONGEST_SECRET] or text[:100]) + _CUT
            self._has_dropped, self._earlier = False, ""
        if text.strip():
            self._write(text.rstrip("\n"))

    def _masked(self, text: str) -> str:
        mask, earlier = self._masks.current(), self._earlier
        self._earlier = earlier + text
        if len(self._earlier) > _LONGEST_SECRET:
            self._earlier = self._earlier[-_LONGEST_SECRET:].partition("\n")[2]
        written, lines = mask(earlier).split("\n")[:-1], mask(earlier + text).split("\n")
        pairs = itertools.zip_longest(lines, written)
        new = itertools.dropwhile(lambda pair: pair[0] == pair[1], pairs)
        return "\n".join(line for line, _ in new if line is not None)
