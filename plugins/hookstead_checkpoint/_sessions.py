"""Tracks each session's turn and running calls, and hands the calls to the recorder."""

import asyncio
import contextlib
import os
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from attrs import asdict

from hookstead import Event, HooksteadError, Session, ThreadState, ToolCall, events

from ._call_paths import claimed_paths, text_of, used_paths
from ._errors import cause_of
from ._history import Call, History, Turn
from ._projects import DATABASE, find_root, store_of
from ._recorder import Recorder
from ._settings import Settings

K = TypeVar("K")
V = TypeVar("V")

_TURN_KEY = "checkpoint.turn"
_MAX_REMEMBERED = 10_000
_MAX_TEXT = 200


class Sessions:
    """The plugin's resource. Call its methods on the host's event loop."""

    def __init__(self, home: Path, settings: Settings) -> None:
        self.recorder = Recorder(home, settings)
        self._home, self._settings = home, settings
        self._turns: dict[str, Turn] = {}
        """Each session's turn, for its sub-agents, which cannot read the session's state."""
        self._running: dict[tuple[str, str], tuple[list[Path], float]] = {}
        """By session and call: the projects in which its start was recorded, and when."""

    def prepare(self, session: Session) -> None:
        with contextlib.suppress(Exception):  # The first call reports the same error.
            self.recorder.prepare(find_root(self._home, session.cwd))

    async def start_turn(self, session: Session, thread: ThreadState, prompt: str) -> Turn:
        turn = Turn(runtime=session.runtime, cwd=session.cwd, prompt=_summary(session, prompt))
        await thread.update_state({_TURN_KEY: asdict(turn)})
        _remember(self._turns, session.id, turn)
        return turn

    async def start_call(
        self, call: ToolCall, session: Session, thread: ThreadState, *, is_in_client: bool
    ) -> None:
        turn = await self._parents_turn(session) or last_turn(thread.state)
        turn = turn or await self.start_turn(session, thread, "")
        _remember(self._turns, session.id, turn)
        roots: list[Path] = []
        _remember(self._running, (session.id, call.id), (roots, time.time()))
        for cwd in _folders(session, turn):
            try:
                if (root := find_root(self._home, cwd)) in roots:
                    continue
                record = Call(
                    session=session.id,
                    key=call.id,
                    turn=turn,
                    text=_summary(session, text_of(call, root)),
                    paths=claimed_paths(call, root, is_in_client=is_in_client),
                )
                if cause := await self.recorder.start_call(root, record):
                    thread.notify(
                        f"checkpoint cannot clean its store for {root}. {cause}", problem=True
                    )
                roots.append(root)
            except Exception as error:
                self._report(cwd, error, thread)
                if self._settings.deny_unrecorded:
                    reason = f"The files cannot be recorded. {cause_of(error)}"
                    raise HooksteadError(reason) from error

    async def end_call(self, call: ToolCall, session: Session, thread: ThreadState) -> None:
        if running := self._running.pop((session.id, call.id), None):
            roots, _ = running
        else:  # It began in another process, or its turn has ended.
            roots = self._roots(session, thread)
        for root in roots:
            try:
                used = await asyncio.to_thread(used_paths, call, root, session)
                await self.recorder.end_call(root, session.id, call.id, used)
            except Exception as error:
                self._report(str(root), error, thread)

    async def observe(self, event: Event, session: Session) -> None:
        """Close the calls that will not reach `tool.execute.after`."""
        # If this fails, the call stays open, and `undo` says that it never reported its end.
        with contextlib.suppress(Exception):
            if (ended := event.read(events.TOOL_ENDED)) and ended["status"] == "denied":
                for root in self._pop_running(session, event.timestamp, ended["callId"]):
                    await self.recorder.forget_call(root, session.id, ended["callId"])
            elif (turn := event.read(events.TURN_ENDED)) and turn["status"] != "waiting":
                for root in self._pop_running(session, event.timestamp):
                    await self.recorder.abandon_calls(root, session.id, event.timestamp)

    async def _parents_turn(self, session: Session) -> Turn | None:
        """Return the turn of a sub-agent's parent. After a restart, only the store knows it."""
        if not (parent := session.parent):
            return None

        def read() -> Turn | None:
            with contextlib.suppress(Exception):  # The snapshot that follows reports the error.
                database = store_of(self._home, find_root(self._home, session.cwd)) / DATABASE
                if database.exists():
                    with contextlib.closing(History(database)) as history:
                        return history.latest_turn(parent)
            return None

        return self._turns.get(parent) or await asyncio.to_thread(read)

    def _pop_running(self, session: Session, before: float, call: str | None = None) -> set[Path]:
        """Forget a session's running calls, and return their projects."""
        keys = [
            (id, key)
            for (id, key), (_, started) in self._running.items()
            if id == session.id and started <= before and call in (None, key)
        ]
        return {root for key in keys for root in self._running.pop(key)[0]}

    def _roots(self, session: Session, thread: ThreadState) -> list[Path]:
        roots = set()
        for cwd in _folders(session, last_turn(thread.state)):
            with contextlib.suppress(Exception):  # `start_call` has reported it.
                roots.add(find_root(self._home, cwd))
        return [*roots]

    def _report(self, folder: str, error: Exception, thread: ThreadState) -> None:
        effect = (
            "calls are denied" if self._settings.deny_unrecorded else "new changes have no undo"
        )
        problem = f"checkpoint cannot record the files in {folder}, so {effect}."
        thread.notify(f"{problem} {cause_of(error)}", problem=True)


def last_turn(state: Mapping[str, Any]) -> Turn | None:
    """Return a session's latest turn, which may have begun in another process."""
    return Turn(**state[_TURN_KEY]) if _TURN_KEY in state else None


def _folders(session: Session, turn: Turn | None) -> list[str]:
    """Return the folders to record. An agent that has left a folder can still change it."""
    if turn and turn.cwd != session.cwd and os.access(turn.cwd, os.F_OK):
        return [turn.cwd, session.cwd]
    return [session.cwd]


def _summary(session: Session, text: str) -> str:
    """Shorten to one line. Mask first, since a mask would miss half a secret."""
    return " ".join(session.mask(text).split())[:_MAX_TEXT]


def _remember(memory: dict[K, V], key: K, value: V) -> None:
    memory.pop(key, None)
    memory[key] = value
    if len(memory) > _MAX_REMEMBERED:
        del memory[next(iter(memory))]
