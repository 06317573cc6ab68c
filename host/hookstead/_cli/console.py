"""The terminal: safe output, and lines typed by a person."""

import asyncio
import json
import os
import re
import sys
import termios
import time
from collections.abc import Iterable, Sequence
from typing import TextIO

from .._hooks.workers import Workers

# Control and direction characters, with which a model's text could redraw the screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def _safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


class Console:
    """`out` carries a command's product. Everything else goes to `err`."""

    def __init__(self, out: TextIO, err: TextIO) -> None:
        self.out, self.err = out, err
        self.is_unread = False
        """Whether the reader of `out`, such as `head`, has exited."""
        self._typed = b""
        self._shows_progress, self._progress_due = False, time.monotonic() + 0.5
        self._reading: asyncio.Future[bytes] | None = None

    @classmethod
    def take_over(cls) -> "Console":
        """Keep stdout to ourselves. A plugin's `print`, or its child's, goes to stderr."""
        out = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace", closefd=False)
        os.dup2(2, 1)
        sys.stderr.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
        sys.stdout = sys.stderr
        return cls(out, sys.stderr)

    def write(self, text: str, style: str = "", *, to: TextIO | None = None) -> None:
        self._clear_progress()
        stream, text = to or self.out, _safe(text)
        if style and stream.isatty() and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        try:
            stream.write(text)
            stream.flush()
        except BrokenPipeError:  # The reader, such as `head`, has exited. Go on without output.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            self.is_unread |= stream is self.out

    def print(self, text: str = "", style: str = "") -> None:
        self.write(text + "\n", style)

    def note(self, text: str, style: str = "") -> None:
        self.write(text + "\n", style, to=self.err)

    def warn(self, text: str) -> None:
        self.note(f"warning: {text}", "yellow")

    def error(self, text: str) -> None:
        self.note(f"error: {text}", "red")

    def json(self, data: object, indent: int | None = None) -> None:
        self.print(json.dumps(data, indent=indent))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [[_safe(" ".join(str(cell).split())) for cell in row] for row in (header, *rows)]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        for number, cells in enumerate(lines):
            line = "  ".join(cell.ljust(width) for cell, width in zip(cells, widths, strict=True))
            self.print(line.rstrip(), "" if number else "bold")

    def progress(self, what: str, done: int, total: int) -> None:
        """Show progress on stderr: in place on a terminal, and now and then in a log."""
        is_terminal, now = self.err.isatty(), time.monotonic()
        if done < total and now < self._progress_due:
            return
        self._progress_due = now + (0.1 if is_terminal else 2)
        self._clear_progress()
        self._shows_progress = is_terminal and done < total
        self.err.write(f"{done:,} of {total:,} {what}" + ("" if self._shows_progress else "\n"))
        self.err.flush()

    def _clear_progress(self) -> None:
        if self._shows_progress:
            self._shows_progress = False
            self.err.write("\r\x1b[K")
            self.err.flush()

    def discard_typed(self) -> None:
        """Drop what was typed ahead, so that it cannot answer a question that nobody has seen."""
        termios.tcflush(0, termios.TCIFLUSH)
        self._typed = b""
        if self._reading and self._reading.done():
            self._reading = None

    @property
    def has_person(self) -> bool:
        return os.isatty(0) and self.err.isatty()

    async def read_line(self, prompt: str) -> str | None:
        """Return a line of input, or `None` at its end. A cancel loses nothing that was typed."""
        if not os.isatty(0):
            return await self._next_line()
        self.write(prompt, "bold", to=self.err)
        line = None
        try:
            line = await self._next_line()
        finally:
            if line is None:  # No Enter has ended the prompt's line.
                self.note("")
        return line

    async def confirm(self, question: str) -> bool:
        """Ask a question. Any answer but yes is a no."""
        answer = await self.read_line(f"{question} [y/N] ")
        return (answer or "").strip().lower() in ("y", "yes")

    async def _next_line(self) -> str | None:
        while b"\n" not in self._typed:
            self._reading = self._reading or Workers().submit(lambda: os.read(0, 65_536))
            chunk = await asyncio.shield(self._reading)
            self._reading = None
            if not chunk and not self._typed:
                return None
            self._typed += chunk or b"\n"
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").rstrip("\r")
