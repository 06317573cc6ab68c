"""The terminal: safe output, logs, and lines typed by a person."""

import argparse
import asyncio
import json
import logging
import os
import re
import sys
import termios
import time
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any, TextIO

from .._hooks.workers import Workers

if TYPE_CHECKING:
    Commands = argparse._SubParsersAction[argparse.ArgumentParser]
else:
    Commands = Any

# Control and direction characters, with which a model's text could redraw the screen.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_STYLES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}


def add_command(
    commands: Commands, name: str, function: Callable[..., Any]
) -> argparse.ArgumentParser:
    """Add a command whose help is its function's docstring."""
    text = (function.__doc__ or "").strip()
    summary = text.partition("\n")[0].rstrip(".")
    parser = commands.add_parser(name, help=summary[:1].lower() + summary[1:], description=text)
    parser.set_defaults(command=function)
    return parser


def add_listing(
    commands: Commands, name: str, function: Callable[..., Any]
) -> tuple[argparse.ArgumentParser, argparse.ArgumentParser, Commands]:
    """Add a command that lists, bare or as `list`. Return both parsers, and its other actions."""
    root = add_command(commands, name, function)
    actions = root.add_subparsers(metavar="ACTION")
    listing = actions.add_parser("list", help="the default", argument_default=argparse.SUPPRESS)
    for parser in (root, listing):
        parser.add_argument("--json", action="store_true", help="print JSON")
    return root, listing, actions


def safe(text: str) -> str:
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


class Console:
    """`out` carries a command's product. Everything else goes to `err`."""

    def __init__(self, out: TextIO, err: TextIO) -> None:
        self.out, self.err = out, err
        self._typed = b""
        self._shows_progress, self._progress_due = False, time.monotonic() + 0.5
        self._reading: asyncio.Future[bytes] | None = None

    @classmethod
    def take_over(cls) -> "Console":
        """Keep stdout to ourselves. A plugin's `print`, or its child's, goes to stderr."""
        out = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="backslashreplace", closefd=False)
        os.dup2(2, 1)
        sys.stdout = sys.stderr
        return cls(out, sys.stderr)

    def write(self, text: str, style: str = "", *, to: TextIO | None = None) -> None:
        self._clear_progress()
        stream, text = to or self.out, safe(text)
        if style and stream.isatty() and not os.environ.get("NO_COLOR"):
            text = f"\x1b[{_STYLES[style]}m{text}\x1b[0m"
        try:
            stream.write(text)
            stream.flush()
        except BrokenPipeError:  # The reader has had enough, as `head` does. The work goes on.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    def print(self, text: str = "", style: str = "") -> None:
        self.write(text + "\n", style)

    def note(self, text: str, style: str = "") -> None:
        self.write(text + "\n", style, to=self.err)

    def error(self, text: str) -> None:
        self.note(f"error: {text}", "red")

    def json(self, data: object, indent: int | None = None) -> None:
        self.print(json.dumps(data, indent=indent))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
        lines = [[safe(" ".join(str(cell).split())) for cell in row] for row in (header, *rows)]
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
        if os.isatty(0):
            self.write(prompt, "bold", to=self.err)
        while b"\n" not in self._typed:
            self._reading = self._reading or Workers().submit(lambda: os.read(0, 65_536))
            chunk = await asyncio.shield(self._reading)
            self._reading = None
            if not chunk and not self._typed:
                return None
            self._typed += chunk or b"\n"
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").rstrip("\r")


def log_to_terminal(console: Console, *, debug: bool) -> None:
    class Handler(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            fields = dict(getattr(record, "fields", {}))
            trace = fields.pop("exception", None)
            details = "".join(
                f" {key}={value}" for key, value in fields.items() if key != "session"
            )
            console.note(f"{record.levelname.lower()}: {record.getMessage()}{details}", "yellow")
            if trace and debug:
                console.note(trace)

    logger = logging.getLogger("hookstead")
    logger.handlers, logger.propagate = [Handler()], False
    logger.setLevel(logging.DEBUG if debug else logging.WARNING)
