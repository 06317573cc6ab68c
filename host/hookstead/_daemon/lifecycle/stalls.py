"""Finding, from inside the daemon, the plugin that holds up its event loop."""

import asyncio
import contextlib
import sys
import threading
import time
import traceback
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from types import FrameType

from attrs import frozen

from hookstead_launcher.blame import CodeIndex, Json, is_importing

from ..._plugins.plugin_set import PluginSet

_LOOKS = 4
"""One call that is on the loop at so many looks, a second apart, has blocked it for too long."""
_LOOKS_IF_SLOW_WORK = 8
"""The same for an import, or for a mask, which may be given megabytes."""
_LOOKS_IN_TURN = 7
"""The same for a plugin whose calls each wait briefly, one after another."""
_LOOKS_AT_HOST = 20
"""The same for the host's own code, with no plugin on the stack."""
_BURST = 0.1
"""Seconds for which only C code keeps the interpreter. Python code gives it up every 5 ms."""
_GIL_HELD_SECONDS = 2.0

_CALLBACK = asyncio.Handle._run.__code__
_HOST = f"{Path(__file__).parents[2]}/"


@frozen
class Stall:
    culprit: Json
    """Empty if no plugin is on the stack."""
    cause: str
    thread: int | None = None
    """`None` for the loop's own."""
    needs_restart: bool = False
    """It has swallowed an interrupt, or it is the host's own code, which must not get one."""


class Stalls:
    """The watchdog has `look` called once a second while the loop is silent."""

    def __init__(self, codes: CodeIndex) -> None:
        self._codes = codes
        self._looks: dict[FrameType, int] = {}
        self._waits: Counter[str] = Counter()
        self._loop_seconds = 0.0

    def note_progress(self) -> None:
        if self._looks:
            self._looks, self._waits = {}, Counter()

    def look(self, top: FrameType | None) -> Stall | None:
        """Call it on the loop's thread, with the frame that it was in."""
        started = time.monotonic()
        if thread := _gil_holder():  # Then the code on the loop only waits for the GIL.
            return self._look_at_gil_holder(thread, started)

        frames, before = _frames(top), self._loop_seconds
        self._looks = {frame: self._looks.get(frame, 0) + 1 for frame in frames}
        self._loop_seconds = time.thread_time()
        is_masking = any(frame.f_code is PluginSet.mask.__code__ for frame in frames)
        limit = _LOOKS_IF_SLOW_WORK if is_masking or _is_importing(frames) else _LOOKS
        if culprit := self._culprit(f for f in frames if self._looks[f] >= limit):
            has_swallowed = self._culprit(f for f in frames if self._looks[f] > limit) is not None
            return Stall(culprit, _blocked(culprit, limit), needs_restart=has_swallowed)
        # Many short calls that compute, as masks do, are honest work.
        if self._loop_seconds - before < _BURST and (culprit := self._culprit(frames)):
            self._waits[name := culprit["code"]["name"]] += 1
            if self._waits[name] >= max(limit, _LOOKS_IN_TURN):
                return Stall(culprit, _blocked(culprit, self._waits[name]))
        return None if self._culprit(frames) else self._look_at_unowned_code(frames, limit)

    def _look_at_unowned_code(self, frames: list[FrameType], limit: int) -> Stall | None:
        """A plugin may give the loop a library's function, which has no frame of the plugin's."""
        ends = (index for index, frame in enumerate(frames) if frame.f_code is _CALLBACK)
        callback = frames[: next(ends, -1) + 1]
        looks = self._looks[callback[-1]] if callback else 0
        if any(frame.f_code.co_filename.startswith(_HOST) for frame in callback):
            return Stall({}, "", needs_restart=True) if looks > _LOOKS_AT_HOST else None
        if looks < limit:
            return None
        where = f"{frames[0].f_code.co_filename}, line {frames[0].f_lineno}"
        cause = (
            f"A task or a callback held up every session at {where}, and was interrupted. Find the "
            "plugin that starts it, and move it to a thread."
        )
        return Stall({}, cause, needs_restart=looks > limit)

    def _look_at_gil_holder(self, thread: threading.Thread, since: float) -> Stall | None:
        """Blame a plugin whose thread keeps the interpreter, burst after burst, for a while."""
        while time.monotonic() - since < _GIL_HELD_SECONDS:
            if _gil_holder() is not thread:
                return None
        frames = _frames(sys._current_frames().get(thread.ident or 0))
        if _is_importing(frames) or not (culprit := self._culprit(frames)):
            return None
        cause = (
            f"It kept the interpreter from every other session at {culprit['where']}, as a regular "
            "expression does that backtracks."
        )
        return Stall(culprit, cause, thread.ident)

    def _culprit(self, frames: Iterable[FrameType]) -> Json | None:
        return self._codes.culprit([(each.f_code.co_filename, each.f_lineno) for each in frames])


def _blocked(culprit: Json, looks: int) -> str:
    return (
        f"It held up every session for {looks - 1} s, at {culprit['where']}. Move what blocks from "
        "an `async def` to a plain one, and give it a timeout."
    )


def _frames(top: FrameType | None) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_stack(top)] if top else []


def _is_importing(frames: Iterable[FrameType]) -> bool:
    return is_importing(frame.f_code.co_filename for frame in frames)


def _gil_holder() -> threading.Thread | None:
    """Give the interpreter up, and return the thread that is slow to give it back, if any is."""
    before = {thread: _processor_seconds(thread) for thread in threading.enumerate()}
    time.sleep(0.002)
    used = {thread: _processor_seconds(thread) - seconds for thread, seconds in before.items()}
    busiest = max(used, key=used.__getitem__)
    return busiest if used[busiest] >= _BURST else None


def _processor_seconds(thread: threading.Thread) -> float:
    """Linux has a clock for each thread's id. `pthread_getcpuclockid` is unsafe once one ends."""
    with contextlib.suppress(OSError):
        return time.clock_gettime((~(thread.native_id or 0) << 3) | 6)
    return 0.0
