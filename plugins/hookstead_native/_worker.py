"""The warm Bun or Node process that holds a project's OpenCode plugins.

It listens on a private socket, and each request is one connection, so a crash or a timeout
leaves no state to clean up. It ends when its stdin closes, and so never outlives the host.
"""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import subprocess
import tempfile
import weakref
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hookstead import HooksteadError
from hookstead.process import child_environment

from ._translation import Json

_SCRIPT = Path(__file__).parent / "_js/worker.mjs"
_PROGRAMS = ("bun", "opencode", "node")
_MAX_ANSWER = 64 * 2**20
_GRACE = 2.0
"""Seconds for the plugins' `dispose` hooks."""


class WorkerClosedError(HooksteadError):
    """The worker was closed because of another request, so this request can be retried."""


class OpenCodeWorker:
    """One JavaScript process, and the requests to it."""

    def __init__(
        self, program: str | None, environ: Mapping[str, str], setup: Json, version: object
    ) -> None:
        self.version = version
        """Its program, its plugins and the fingerprint of their files, when it started."""
        self.hooks: list[str] | None = None
        """The hooks that its plugins have, known after its first answer."""
        self.faults: list[tuple[str, str]] = []
        """The files that could not be loaded, and why."""
        self.requests = 0
        """How many requests are waiting for an answer."""
        command = [_find(program, environ), str(_SCRIPT)]
        self._folder = Path(tempfile.mkdtemp(prefix="hookstead-"))
        (self._folder / "setup.json").write_text(json.dumps(setup))
        # By default, Bun would download whatever package a plugin imports.
        (self._folder / "bunfig.toml").write_text('install.auto = "disable"\n')
        # This variable makes the `opencode` program act as the Bun that it is built on.
        env = child_environment(environ, {"BUN_BE_BUN": "1"})
        try:
            with (self._folder / "stderr").open("wb") as stderr:
                self._process = subprocess.Popen(
                    command,
                    # Not the project: Bun runs the code that a `bunfig.toml` there names.
                    cwd=self._folder,
                    env=env,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=stderr,
                    start_new_session=True,
                )
        except OSError as error:
            shutil.rmtree(self._folder)
            raise HooksteadError(f"{command[0]} cannot start: {error.strerror}.") from None
        self._end = weakref.finalize(self, _end, self._process, self._folder)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    async def send(self, request: Json) -> dict[str, Any]:
        self.requests += 1
        try:
            reader, writer = await self._connect()
            with contextlib.closing(writer):
                writer.write(f"{json.dumps(request)}\n".encode())
                answer: dict[str, Any] = json.loads(await reader.readline())
        except (OSError, ValueError):
            raise self._exit_error() from None
        finally:
            self.requests -= 1
        self.hooks, self.faults = answer["hooks"], answer["faults"]
        return answer

    def kill(self) -> None:
        if self.is_alive:
            _kill_group(self._process)
        self.close()

    def close(self) -> None:
        self._end()

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        while self.is_alive:
            try:
                return await asyncio.open_unix_connection(
                    self._folder / "socket", limit=_MAX_ANSWER
                )
            except (FileNotFoundError, ConnectionRefusedError):
                await asyncio.sleep(0.01)  # It is still starting.
        raise ConnectionError

    def _exit_error(self) -> HooksteadError:
        if not self._end.alive:
            return WorkerClosedError("its process was ended before it could answer.")
        stderr = ""
        with contextlib.suppress(OSError):
            stderr = (self._folder / "stderr").read_bytes()[-500:].decode(errors="replace")
        self.kill()
        return HooksteadError(f"its process ended, and will be started again. {stderr}".strip())


def _find(program: str | None, environ: Mapping[str, str]) -> str:
    names = [program] if program else _PROGRAMS
    for name in names:
        if found := shutil.which(name, path=environ.get("PATH", os.defpath)):
            return str(Path(found).absolute())
    raise HooksteadError(
        f"it needs {' or '.join(names)} on PATH. Install one, or set `javascript` in "
        "[plugins.native]."
    )


def _end(process: subprocess.Popen[bytes], folder: Path) -> None:
    if process.stdin:
        process.stdin.close()
    try:
        process.wait(_GRACE)
    except subprocess.TimeoutExpired:
        _kill_group(process)
    shutil.rmtree(folder, ignore_errors=True)


def _kill_group(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
