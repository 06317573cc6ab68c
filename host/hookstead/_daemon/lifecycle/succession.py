"""What one daemon process passes to the next, so that no caller is turned away."""

import asyncio
import json
import os
import signal
import socket
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hookstead_launcher.starting import serve_command

from ..._hooks.workers import Workers
from .environments import Environment
from .heartbeat import Heartbeat
from .listeners import Listeners

_HANDOVER = "HOOKSTEAD_HANDOVER"
"""Holds JSON that a daemon of an earlier version may have written, so its keys are fixed."""

_HANDOVER_SECONDS = 60


class Succession:
    """What this process has inherited from its predecessor, and how it starts a successor."""

    def __init__(self, *, detached: bool) -> None:
        self._flags = ["--detached"] if detached else []
        # Taken out of the environment, which plugins' commands inherit.
        self.token = os.environ.pop("HOOKSTEAD_TOKEN", "")
        self._given: dict[str, Any] = json.loads(os.environ.pop(_HANDOVER, "{}"))
        self.is_first = not self._given
        self.active: list[str] = self._given.get("active", [])
        """The plugins that work in the daemon which this one is to replace."""

    @property
    def is_awaited(self) -> bool:
        """Whether a daemon that still runs waits to hear from this one."""
        return "ready" in self._given

    def inherited(self) -> Listeners | None:
        if self.is_first:
            return None
        lock, *sockets = self._given["doors"]
        for descriptor in (lock, *sockets, self._given.get("ready", lock)):
            os.set_inheritable(descriptor, False)
        return Listeners(lock, *(socket.socket(fileno=each) for each in sockets))

    def report_ready(self) -> None:
        if self.is_awaited:
            os.write(self._given["ready"], b"ready")
            os.close(self._given.pop("ready"))

    def report_failure(self, error: Exception) -> None:
        if self.is_awaited:
            os.write(self._given["ready"], str(error).encode(errors="replace")[:4000])

    def start_watchdog(
        self, heartbeat: Heartbeat, home: Path, listeners: Listeners, outputs: Sequence[int]
    ) -> None:
        heartbeat.start_watchdog(
            home,
            serve_command(*self._flags),
            self._environ(listeners),
            _descriptors(listeners.descriptors, outputs),
            listeners.descriptors,
            restarts_at_start=not self.is_awaited,
        )

    async def start_successor(
        self,
        environment: Environment,
        listeners: Listeners,
        outputs: Sequence[int],
        active: list[str],
        workers: Workers,
    ) -> str | None:
        """Return once a new process serves, or else say why it does not."""
        reader, ready = os.pipe()
        environ = self._environ(listeners, ready=ready, active=active)
        environ.pop("PYTHONPATH", None)
        if environment.search_path:
            environ["PYTHONPATH"] = environment.search_path
        descriptors = _descriptors([*listeners.descriptors, ready], outputs)
        try:
            successor = os.posix_spawn(
                environment.python,
                serve_command(*self._flags, python=environment.python),
                environ,
                file_actions=[(os.POSIX_SPAWN_DUP2, old, new) for new, old in descriptors.items()],
            )
        except OSError as error:
            os.close(reader)
            return f"A new process could not start: {error}."
        finally:
            os.close(ready)

        try:
            reply = await asyncio.wait_for(
                workers.submit(lambda: os.read(reader, 4000)), _HANDOVER_SECONDS
            )
        except TimeoutError:
            reply = b"It took too long."
        os.close(reader)
        if reply == b"ready":
            return None
        os.kill(successor, signal.SIGKILL)
        await workers.submit(lambda: os.waitpid(successor, 0))
        return f"A new process could not start. {reply.decode(errors='replace') or 'It crashed.'}"

    def _environ(self, listeners: Listeners, **more: object) -> dict[str, str]:
        handover = json.dumps({"doors": listeners.descriptors, **more})
        return {**os.environ, _HANDOVER: handover, "HOOKSTEAD_TOKEN": self.token}


def _descriptors(kept: Sequence[int], outputs: Sequence[int]) -> dict[int, int]:
    """Map each descriptor that the new process is to have to ours."""
    return {**dict(enumerate(outputs, 1)), **{each: each for each in kept}}
