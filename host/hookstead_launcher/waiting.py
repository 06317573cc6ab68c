"""Telling the person that a call waits, since its client shows nothing while a hook runs."""

import contextlib
import html
import json
import os
import select
import subprocess
import sys

from . import WAITS
from .banner import TERMINAL_ERRORS, Banner
from .terminals import client_terminals

_REPAINT_SECONDS = 0.1  # Qwen Code draws its whole screen again several times a second.
_APPLESCRIPT = """on run argv
display notification (item 2 of argv) with title (item 1 of argv)
end run"""


class WaitDisplay:
    """Shows the daemon's latest notice, until it is closed or this process ends."""

    def __init__(self, client: str) -> None:
        self._client = client
        self._pipe: int | None = None

    def show(self, data: bytes) -> None:
        self.close()
        notice = json.loads(data)
        with contextlib.suppress(OSError):  # The call can still be answered.
            self._start(*notice["lines"], is_for_desktop=notice["desktop"])

    def close(self) -> None:
        if self._pipe is not None:
            os.close(self._pipe)
            self._pipe = None

    def _start(self, title: str, *details: str, is_for_desktop: bool) -> None:
        lines = [f"hookstead: {title}", *details]
        is_shown_by_client = os.environb.get(WAITS) == b"stderr"
        if is_shown_by_client:
            print(json.dumps({"waiting": "\n".join(lines)}), file=sys.stderr, flush=True)

        # A child does the rest. It cleans up even if the client kills the hook command, and a
        # terminal that is stuck cannot hold up the answer. It ends when this pipe closes.
        parent = os.getppid()
        ended, self._pipe = os.pipe()
        if os.fork():
            os.close(ended)
            return
        try:
            _detach(stdin=ended)
            if is_for_desktop:
                _tell_desktop(lines)
            if not is_shown_by_client:
                _show_on_terminals(client_terminals(self._client, parent), lines)
        finally:
            os._exit(0)


def _detach(stdin: int) -> None:
    """Let go of the client's pipes and the daemon's socket: each waits for them to close."""
    os.setsid()
    os.dup2(stdin, 0)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 1)
    os.dup2(nowhere, 2)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))


def _tell_desktop(lines: list[str]) -> None:
    title, body = lines[0], "\n".join(line.strip() for line in lines[1:])
    if sys.platform == "darwin":
        command = ["osascript", "-e", _APPLESCRIPT, "--", title, body]
    else:
        # In the body, notify-send reads backslash escapes and the desktop reads markup.
        body = html.escape(body, quote=False).replace("\\", "\\\\")
        command = ["notify-send", "--app-name=hookstead", "--", title, body]
    with contextlib.suppress(OSError):
        subprocess.Popen(command, cwd="/", stdin=subprocess.DEVNULL)


def _show_on_terminals(paths: list[str], lines: list[str]) -> None:
    banners = []
    for path in paths:
        with contextlib.suppress(*TERMINAL_ERRORS):
            banners.append(Banner(path, lines))

    has_ended = _has_ended(0)
    while not has_ended:
        for banner in banners:
            with contextlib.suppress(*TERMINAL_ERRORS):  # Its window may have been closed.
                banner.paint()
        has_ended = _has_ended(_REPAINT_SECONDS)
    for banner in banners:
        with contextlib.suppress(*TERMINAL_ERRORS):
            banner.remove()


def _has_ended(seconds: float) -> bool:
    return bool(select.select([0], [], [], seconds)[0])
