"""The daemon's side of its watchdog: the heartbeat, and ending a hook that blocks the loop."""

import contextlib
import faulthandler
import json
import os
import selectors
import signal
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

import hookstead_launcher
from hookstead_launcher.blame import CodeIndex, Json, is_importing
from hookstead_launcher.watchdog import CRASH, DUMP, LOOK

from ..._hooks.interrupts import HookInterrupt
from ..._plugins.set_aside import Code
from ..._values.convert import compact, structure

_BEAT_SECONDS = 0.5
_BLOCKED = 4
"""A plugin's function that is on the loop at so many looks in a row has held it for 3 s."""
_BLOCKED_IMPORTING = 8

_START = "import sys; sys.path.append(sys.argv.pop()); import hookstead_launcher.watchdog as w"


class Heartbeat(selectors.DefaultSelector):
    """The event loop's selector. It beats while the loop has work, and lets an idle loop sleep."""

    def __init__(self) -> None:
        super().__init__()
        self.has_work: Callable[[], bool] = lambda: True
        """Says whether plugin code may be running on another thread."""
        self.on_look: Callable[[], object] = lambda: None
        self.on_blocked: Callable[[Code, str], None] = lambda code, cause: None
        """These two are called from a signal handler."""
        self.on_lost: Callable[[], None] = lambda: None
        """Is called if someone has killed the watchdog."""
        self._codes = CodeIndex()
        self._watchdog = self._beats = self._stacks = -1
        self._is_busy, self._next_beat = True, 0.0
        self._looks: dict[FrameType, int] = {}

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        is_long = timeout is None or timeout > _BEAT_SECONDS
        events = super().select(_BEAT_SECONDS if is_long and self._is_busy else timeout)
        if is_long and self._is_busy and not events and not self.has_work():
            self._beat(is_busy=False)
        elif not self._is_busy or time.monotonic() > self._next_beat:
            self._beat(is_busy=True)
        return events

    def _beat(self, *, is_busy: bool) -> None:
        self._is_busy, self._next_beat = is_busy, time.monotonic() + _BEAT_SECONDS
        self._looks = {}
        if not self.tell("beat", is_busy) and self._watchdog > 0:
            self.stop_watchdog()
            self.on_lost()

    def tell(self, kind: str, value: object) -> bool:
        """Send the watchdog a line, from any thread. Return false if it has gone."""
        try:
            os.write(self._beats, json.dumps([kind, value]).encode() + b"\n")
        except OSError as error:
            return not isinstance(error, BrokenPipeError)
        return True

    def start_watchdog(
        self,
        home: Path,
        restart: Sequence[str],
        environ: Mapping[str, str],
        descriptors: Mapping[int, int],
        held: Sequence[int],
        *,
        restarts_at_start: bool,
    ) -> None:
        """`restart`, `environ` and `descriptors` are what a successor is started with.

        `held` is the lock, then the listening sockets. `restarts_at_start` is false while the
        daemon that this one is to replace still serves.
        """
        (beats, self._beats), (stacks, self._stacks) = os.pipe(), os.pipe()
        plan = {"pid": os.getpid(), "home": str(home), "restart": restart, "held": held}
        plan |= {"beats": beats, "stacks": stacks, "restartsAtStart": restarts_at_start}
        folder = str(Path(hookstead_launcher.__file__).parent.parent)
        signal.signal(LOOK, self._look)
        faulthandler.enable(self._stacks)
        faulthandler.register(DUMP, self._stacks)
        self._trace_exits()
        self._watchdog = os.posix_spawn(
            sys.executable,
            [sys.executable, "-I", "-S", "-c", f"{_START}; w.main()", json.dumps(plan), folder],
            environ,
            file_actions=[
                (os.POSIX_SPAWN_DUP2, ours, theirs)
                for theirs, ours in {**descriptors, beats: beats, stacks: stacks}.items()
            ],
        )
        os.close(beats)
        os.close(stacks)
        os.set_blocking(self._beats, False)

    def stop_watchdog(self) -> None:
        watchdog, self._watchdog = self._watchdog, -1
        if watchdog > 0:
            with contextlib.suppress(ProcessLookupError, ChildProcessError):
                os.kill(watchdog, signal.SIGKILL)
                os.waitpid(watchdog, 0)

    def note_code(self, code: Code) -> None:
        self._codes.add(data := compact.unstructure(code))
        self.tell("code", data)

    def code_of(self, plugin: str) -> list[Code]:
        found = (each for each in list(self._codes.by_place.values()) if each["name"] == plugin)
        return [structure(each, Code, compact) for each in found]

    def _look(self, _: int, top: FrameType | None) -> None:
        """Interrupt a plugin's function that has been on the stack since several looks ago."""
        self.on_look()
        frames = [frame for frame, _ in traceback.walk_stack(top)] if top else []
        files = [frame.f_code.co_filename for frame in frames]
        self._looks = {frame: self._looks.get(frame, 0) + 1 for frame in frames}
        limit = _BLOCKED_IMPORTING if is_importing(files) else _BLOCKED
        culprit = self._culprit(limit)
        if culprit is None:
            self.tell("beat", True)
            return
        if self._watchdog > 0 and self._culprit(limit + 1):  # It has swallowed an interrupt.
            self.tell("restart", {"kind": "freeze", **culprit})
            os.kill(os.getpid(), signal.SIGKILL)
        cause = (
            f"It held up every session for {limit - 1} s, at {culprit['where']}. Move what blocks "
            "from an `async def` to a plain one, and give it a timeout."
        )
        self.on_blocked(structure(culprit["code"], Code, compact), cause)
        raise HookInterrupt(cause)

    def _culprit(self, looks: int) -> Json | None:
        stuck = (frame for frame, count in self._looks.items() if count >= looks)
        return self._codes.culprit([(each.f_code.co_filename, each.f_lineno) for each in stuck])

    def _trace_exits(self) -> None:
        """`os._exit` leaves no trace, and would pass for a `kill -9` from outside."""
        real_exit, daemon = os._exit, os.getpid()

        def traced_exit(status: int) -> NoReturn:
            if os.getpid() == daemon:
                with contextlib.suppress(OSError):
                    os.write(self._stacks, f"{CRASH}os._exit({status})\n".encode())
                    faulthandler.dump_traceback(self._stacks)
            real_exit(status)

        patched: Any = os
        patched._exit = traced_exit
