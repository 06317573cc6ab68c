"""The daemon's side of its watchdog: the heartbeat, and the handler of its `LOOK` signal."""

import contextlib
import json
import os
import selectors
import signal
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import FrameType

import hookstead_launcher
from hookstead_launcher.blame import CodeIndex
from hookstead_launcher.watchdog import LOOK

from ..._hooks.interrupts import HookInterrupt, interrupt
from ..._plugins.set_aside import Code
from ..._values.convert import compact, structure
from .crash_traces import trace_crashes
from .stalls import Stalls

_BEAT_SECONDS = 0.5

_START = "import sys; sys.path.append(sys.argv.pop()); import hookstead_launcher.watchdog as w"


class Heartbeat(selectors.DefaultSelector):
    """The event loop's selector. It beats while the loop has work, and lets an idle loop sleep."""

    def __init__(self) -> None:
        super().__init__()
        self.has_work: Callable[[], bool] = lambda: True
        """Says whether plugin code may be running on another thread."""
        self.on_look: Callable[[], object] = lambda: None
        self.on_blocked: Callable[[Code, str], None] = lambda code, cause: None
        self.on_unowned_stall: Callable[[str], object] = lambda cause: None
        """These three are called from a signal handler."""
        self.on_lost: Callable[[], None] = lambda: None
        """Is called if someone has killed the watchdog."""
        self.codes = CodeIndex()
        self._stalls = Stalls(self.codes)
        self._watchdog = self._beats = self._stacks = -1
        self._is_busy, self._next_beat = True, 0.0
        self._is_looking = False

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
        self._stalls.note_progress()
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
        trace_crashes(self._stacks)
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
        self.codes.add(data := compact.unstructure(code))
        self.tell("code", data)

    def code_of(self, plugin: str) -> list[Code]:
        found = (each for each in list(self.codes.by_place.values()) if each["name"] == plugin)
        return [structure(each, Code, compact) for each in found]

    def _look(self, _: int, top: FrameType | None) -> None:
        """Set aside and interrupt a plugin that holds up the loop. It runs as a signal handler."""
        if self._is_looking:
            return
        self._is_looking = True
        try:
            stall = self._stalls.look(top)
            if stall and stall.thread:  # First, since until then each system call waits for it.
                interrupt(stall.thread)
        finally:
            self._is_looking = False
        self.tell("beat", True)
        self.on_look()
        if stall is None:
            return

        if stall.needs_restart:
            self.tell("restart", {"kind": "freeze", **stall.culprit})
            os.kill(os.getpid(), signal.SIGKILL)
        if stall.culprit:
            self.on_blocked(structure(stall.culprit["code"], Code, compact), stall.cause)
        else:
            self.on_unowned_stall(stall.cause)
        if stall.thread is None:
            raise HookInterrupt(stall.cause)
