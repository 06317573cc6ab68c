"""A small process beside each daemon, since a frozen or crashed interpreter cannot help itself.

It reads the daemon's heartbeat from one pipe and faulthandler's stacks from another. If the daemon
crashes or freezes, it writes down who was running, and becomes the next daemon. It holds the lock
and the listening sockets all along, so callers wait and are not turned away. If the daemon ends in
any other way, as by `kill -9`, so does the watchdog.
"""

import contextlib
import json
import os
import re
import select
import signal
import sys
import time
from pathlib import Path

from .blame import CodeIndex, Json, is_importing, parse_dump

INCIDENT = "run/incident.json"
LOOK = signal.SIGUSR1
"""Has the daemon look at its own stack and files. It answers if Python still runs."""
DUMP = signal.SIGUSR2
"""Has faulthandler write all stacks, which needs no running Python."""
CRASH = "Fatal Python error: "

_IDLE_SECONDS = 2.0
_LOOK_SECONDS = 1.0
_FROZEN = 3
"""After so many unanswered looks, a daemon that a plugin holds up is replaced."""
_FROZEN_BLAMELESS = 20
"""The same if no plugin is to blame, or one is importing a library."""


class Watchdog:
    def __init__(self, plan: Json) -> None:
        self._plan, self._daemon = plan, plan["pid"]
        self._codes, self._files = CodeIndex(), dict[str, int]()
        self._unread = self._dump = b""
        self._is_busy, self._was_ready, self._is_ending = True, False, False
        self._missed, self._looked_at_files = 0, 0.0
        self._ticks: dict[int, int] = {}
        self._incident: Json = {}

    def run(self) -> None:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda *_: setattr(self, "_is_ending", True))
        os.set_blocking(self._plan["stacks"], False)
        while self._watch():
            self._check_files()

        self._read_stacks()
        self._note(self._crash() or self._exit())
        # A daemon that crashes as it starts, with no plugin to blame, would do so for ever.
        can_start = self._plan["restartsAtStart"] and "code" in self._incident
        if self._incident and not self._is_ending and (self._was_ready or can_start):
            os.close(self._plan["beats"])
            os.close(self._plan["stacks"])
            os.execv(self._plan["restart"][0], self._plan["restart"])

    def _watch(self) -> bool:
        """Wait for the next thing to happen. Return false once the daemon has ended."""
        beats, stacks = self._plan["beats"], self._plan["stacks"]
        callers = [] if self._is_busy else self._plan["held"][1:]
        timeout = _LOOK_SECONDS if self._is_busy else _IDLE_SECONDS
        ready, _, _ = select.select([beats, stacks, *callers], [], [], timeout)
        if stacks in ready:
            self._read_stacks()
            self._note(self._crash())
        if beats in ready:
            return self._read_beats()
        if ready:
            self._is_busy = True
        elif os.getppid() != self._daemon:  # A child of its still has the pipes.
            return False
        elif self._is_busy:
            self._on_silence()
        return True

    def _read_beats(self) -> bool:
        data = os.read(self._plan["beats"], 65_536)
        *lines, self._unread = (self._unread + data).split(b"\n")
        for kind, value in map(json.loads, lines):
            if kind == "code":
                self._codes.add(value)
            elif kind == "ready":
                self._was_ready, self._files = True, value
            elif kind == "release":  # The daemon only drains now. If it freezes, it is just ended.
                self._files, self._is_ending = {}, True
                while self._plan["held"]:
                    os.close(self._plan["held"].pop())
            elif kind == "restart":
                self._files = {}
                self._note(value)
            else:
                self._is_busy, self._missed = value, 0
                self._dump = self._dump if CRASH.encode() in self._dump else b""
        return bool(data)

    def _read_stacks(self) -> None:
        with contextlib.suppress(BlockingIOError):
            while data := os.read(self._plan["stacks"], 65_536):
                self._dump = (self._dump + data)[-1_000_000:]

    def _check_files(self) -> None:
        if time.monotonic() > self._looked_at_files + _LOOK_SECONDS:
            self._looked_at_files = time.monotonic()
            if lost_files(self._files):
                _send(self._daemon, LOOK)

    def _on_silence(self) -> None:
        self._missed += 1
        if self._missed == 1:
            self._ticks = _ticks_by_thread(self._daemon)
        if self._missed <= _FROZEN:
            _send(self._daemon, LOOK)
        elif incident := self._freeze():
            self._note(incident)
            _send(self._daemon, signal.SIGKILL)

    def _freeze(self) -> Json | None:
        """Return the incident, unless the daemon should be given more time."""
        now = _ticks_by_thread(self._daemon)
        used = {thread: ticks - self._ticks.get(thread, 0) for thread, ticks in now.items()}
        # The thread that keeps the interpreter to itself is the one that is busy, if any is.
        busiest = max(used, key=used.__getitem__) if any(used.values()) else self._daemon
        self._dump = b""
        _send(busiest, DUMP)
        if select.select([self._plan["beats"]], [], [], 0.2)[0]:
            return None
        self._read_stacks()
        current, stacks = parse_dump(self._dump.decode(errors="replace"))
        self._dump = b""
        if not stacks:  # It is stopped, as by Ctrl-Z, or the machine is overloaded.
            return None

        suspects = [stack for stack in stacks if self._codes.culprit(stack)]
        guilty = next((each for each in (current, stacks[-1]) if each in suspects), None)
        if guilty is None and len(suspects) == 1 and busiest == self._daemon:
            guilty = suspects[0]
        is_plain = guilty and not is_importing(file for file, _ in guilty)
        if is_plain or self._missed > _FROZEN_BLAMELESS:
            return {"kind": "freeze", **(self._codes.culprit(guilty or []) or {})}
        return None

    def _crash(self) -> Json | None:
        found = re.search(f"{CRASH}(.*)((?s:.*))", self._dump.decode(errors="replace"))
        if found is None:
            return None
        current, _ = parse_dump(found[2])
        return {"kind": "crash", "detail": found[1], **(self._codes.culprit(current) or {})}

    def _exit(self) -> Json | None:
        """Stacks that we did not ask for are the daemon's last word, as C code calls `exit`."""
        current, _ = parse_dump(self._dump.decode(errors="replace"))
        culprit = None if self._incident else self._codes.culprit(current)
        return culprit and {"kind": "crash", "detail": "exit()", **culprit}

    def _note(self, incident: Json | None) -> None:
        """Write it down at once, since a service manager may end us along with the daemon.

        If that fails there is no restart: the next daemon would blame nobody, and fail again.
        """
        if incident and incident != self._incident:
            with contextlib.suppress(OSError):
                Path(self._plan["home"], INCIDENT).write_text(json.dumps(incident))
                self._incident = incident


def lost_files(inodes: dict[str, int]) -> list[str]:
    """Return the paths that no longer name the files that they did."""
    lost = list(inodes)
    for path, inode in inodes.items():
        with contextlib.suppress(OSError):
            if Path(path).stat().st_ino == inode:
                lost.remove(path)
    return lost


def _ticks_by_thread(pid: int) -> dict[int, int]:
    """Return each thread's processor time, where there is a /proc."""
    ticks = {}
    for stat in Path(f"/proc/{pid}/task").glob("*/stat"):
        with contextlib.suppress(OSError):
            fields = stat.read_bytes().rpartition(b")")[2].split()
            ticks[int(stat.parent.name)] = int(fields[11]) + int(fields[12])
    return ticks


def _send(target: int, number: int) -> None:
    """Given the id of a thread, Linux has that thread handle the signal."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(target, number)


def main() -> None:
    Watchdog(json.loads(sys.argv[1])).run()
