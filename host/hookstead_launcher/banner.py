"""Lines on a terminal that another program is using."""

import fcntl
import os
import termios
import textwrap
import time
import unicodedata

TERMINAL_ERRORS = (OSError, termios.error)

_BELL, _SAVE_CURSOR, _RESTORE_CURSOR = "\a", "\x1b7", "\x1b8"
_PLAIN, _BLACK_ON_YELLOW = "\x1b[0m", "\x1b[0;30;103m"
_RESIZE_SECONDS = 0.5


class Banner:
    """Covers the top rows of a program that draws its screen. Under any other, it is printed."""

    def __init__(self, terminal: str, lines: list[str]) -> None:
        self._terminal, self._lines = os.open(terminal, os.O_WRONLY | os.O_NOCTTY), lines
        self._is_printed = bool(termios.tcgetattr(self._terminal)[3] & termios.ICANON)
        self._is_shown, self._height = False, 0

    def paint(self) -> None:
        """Call it again and again, since the program may draw over it."""
        if not self._is_printed:
            # Calls that wait at the same time take turns. This raises while it is another's.
            fcntl.flock(self._terminal, fcntl.LOCK_EX | fcntl.LOCK_NB)
            lines, columns = termios.tcgetwinsize(self._terminal)
            rows = [row for line in self._lines for row in _wrapped(line, columns or 80)]
            self._cover(rows[-lines:], _BLACK_ON_YELLOW)  # The last rows say what to do.
        elif not self._is_shown:
            self._write("".join(f"{line}\n" for line in self._lines))
        if not self._is_shown:
            self._write(_BELL)
            self._is_shown = True

    def remove(self) -> None:
        if not self._height:
            return
        self._cover([""] * self._height, _PLAIN)
        # A program draws only what it thinks has changed, and SIGWINCH alone does not change that.
        lines, columns = termios.tcgetwinsize(self._terminal)
        narrower = (lines, max(columns - 1, 0))
        termios.tcsetwinsize(self._terminal, narrower)
        time.sleep(_RESIZE_SECONDS)
        if termios.tcgetwinsize(self._terminal) == narrower:  # Else the person has resized it.
            termios.tcsetwinsize(self._terminal, (lines, columns))

    def _cover(self, rows: list[str], style: str) -> None:
        self._height = max(self._height, len(rows))
        drawn = "".join(f"\x1b[{number};1H\x1b[2K{row}" for number, row in enumerate(rows, 1))
        self._write(f"{_SAVE_CURSOR}{style}{drawn}{_RESTORE_CURSOR}")

    def _write(self, text: str) -> None:
        os.write(self._terminal, text.encode())  # One write, so the program's cannot split it.


def _wrapped(line: str, columns: int) -> list[str]:
    # textwrap counts characters, so pad each wide one to its two columns. No line has a NUL.
    padded = "".join(f"{c}\0" if unicodedata.east_asian_width(c) in "WF" else c for c in line)
    # One column is spare, for a wide character that is parted from its padding.
    rows = textwrap.wrap(padded, max(columns - 1, 1), break_on_hyphens=False)
    return [row.replace("\0", "") for row in rows]
