"""Running a command with a timeout, bounded output, and none of the host's secrets."""

import asyncio
import contextlib
import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO

from attrs import frozen

from hookstead import HooksteadError

__all__ = ["ProcessResult", "StartError", "child_environment", "missing_program", "run", "shorten"]

_PROVIDER_KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")

_GRACE = 1.0
"""Seconds for a command to clean up after SIGTERM, and for its pipes to close after it ends."""


class StartError(HooksteadError):
    """The command could not be started."""


@frozen(kw_only=True)
class ProcessResult:
    """How a command ended."""

    status: int
    """The exit status. As in a shell, death by a signal is 128 plus its number."""
    stdout: str
    """The output as UTF-8 text, with invalid bytes replaced."""
    stderr: str
    """The error output. It is empty if the streams were merged."""
    timed_out: bool
    """Whether the command was killed at its timeout."""
    truncated: bool
    """Whether the middle of a stream was left out. The text says so too."""

    @property
    def ok(self) -> bool:
        """Whether the command exited with status 0 before its timeout."""
        return self.status == 0 and not self.timed_out


async def run(
    command: str | Sequence[str],
    *,
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    timeout: float,
    extra_env: Mapping[str, str] | None = None,
    stdin: bytes | None = None,
    merge_stderr: bool = True,
    max_bytes: int = 30_000,
) -> ProcessResult:
    """Run a command in its own process group, which is killed on a timeout or a cancel.

    If the command ends by itself, its background processes go on running. A non-zero status or a
    timeout is reported in the result; only a failure to start raises, as `StartError`.

    Args:
        command: An argument list, or a string for bash (`sh` where there is none).
        cwd: The working folder.
        env: The inherited environment. The host's own secrets are taken out of it.
        timeout: Seconds until the command is killed.
        extra_env: Variables that were set on purpose, and so are passed as they are.
        stdin: The command's input. By default it has none.
        merge_stderr: Whether stderr goes to stdout, in the order written.
        max_bytes: The bytes to keep of each stream, half from its head and half from its tail.
    """
    process = _start(command, cwd, env, extra_env or {}, stdin is not None, merge_stderr)
    stdout, stderr = _OutputBuffer(max_bytes), _OutputBuffer(max_bytes)
    exited = _in_thread(process.wait)
    try:
        streams = ((process.stdout, stdout), (process.stderr, stderr))
        closed = [_in_thread(_drain, pipe, buffer) for pipe, buffer in streams if pipe]
        if process.stdin:
            _in_thread(_feed, process.stdin, stdin)
        timed_out = not await _wait_all(timeout, exited)
    finally:
        if not exited.is_set():
            await _kill_group(process.pid, exited)

    # A background child may hold the pipes for ever. The threads go on draining them,
    # or it would get SIGPIPE.
    await _wait_all(_GRACE, *closed)
    code = -signal.SIGKILL if process.returncode is None else process.returncode
    return ProcessResult(
        status=code if code >= 0 else 128 - code,
        stdout=stdout.text(),
        stderr=stderr.text(),
        timed_out=timed_out,
        truncated=bool(stdout.dropped or stderr.dropped),
    )


def missing_program(
    command: str | Sequence[str], *, cwd: str | os.PathLike[str], env: Mapping[str, str]
) -> str | None:
    """Return a command's first program, if `run` would not find it. The command is not run.

    Of a string, only a plain first word is looked up: what comes later may depend on it.
    """
    if not isinstance(command, str):
        program = command[0] if command else ""
        folders = [""] if "/" in program else os.get_exec_path(env)
        is_found = any(shutil.which(Path(cwd, folder, program).absolute()) for folder in folders)
        return None if is_found else program or None
    if not (word := re.match(r"\s*([\w./+-]+)(?=\s*$|\s+[^\s(]|[;&|])", command)):
        return None
    # Only the shell knows its keywords and builtins.
    found = subprocess.run(
        [_shell(), "-c", 'command -v -- "$1"', "-", word[1]],
        cwd=cwd,
        env=child_environment(env, {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
    )
    return word[1] if found.returncode else None


def _shell() -> str:
    return shutil.which("bash") or "/bin/sh"


def child_environment(inherited: Mapping[str, str], extra: Mapping[str, str]) -> dict[bytes, bytes]:
    """Return the environment that `run` would give a command, for a process that you start.

    That is `inherited` without the host's own secrets, and all of `extra`. The secrets are
    `OPENAI_API_KEY`, `ANTHROPIC_API_KEY`, `ANTHROPIC_AUTH_TOKEN` and every `HOOKSTEAD_*` except
    `HOOKSTEAD_HOME`.
    """
    kept = {name: value for name, value in inherited.items() if not _is_secret(name)}
    return {_encoded(name): _encoded(value) for name, value in {**kept, **extra}.items()}


def shorten(text: str, max_bytes: int) -> str:
    """Leave out the middle of a long text, as `run` does.

    Use it for a tool's result. The redact plugin knows the mark that it leaves, and so can replace
    a secret that the cut has halved.
    """
    buffer = _OutputBuffer(max_bytes)
    buffer.add(text.encode(errors="replace"))
    return buffer.text()


def _signal_group(group: int, number: signal.Signals) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)


class _OutputBuffer:
    """Keeps the head and tail of a stream. One thread adds to it while another reads."""

    def __init__(self, max_bytes: int) -> None:
        self.dropped = 0
        self._max_bytes = max_bytes
        self._kept = bytearray()
        self._lock = threading.Lock()

    def add(self, chunk: bytes) -> None:
        middle = self._max_bytes // 2
        with self._lock:
            self._kept += chunk
            if (excess := len(self._kept) - self._max_bytes) > 0:
                del self._kept[middle : middle + excess]
                self.dropped += excess

    def text(self) -> str:
        middle = self._max_bytes // 2
        with self._lock:
            gap = f"\n[{self.dropped:,} bytes left out]\n" if self.dropped else ""
            content = self._kept[:middle] + gap.encode() + self._kept[middle:]
        return content.decode(errors="replace")


def _encoded(text: str) -> bytes:
    """Fall back to UTF-8: the locale may be ASCII, and text from config or a model may not be."""
    try:
        return os.fsencode(text)
    except UnicodeEncodeError:
        return text.encode(errors="surrogateescape")


def _is_secret(name: str) -> bool:
    return name in _PROVIDER_KEYS or (name.startswith("HOOKSTEAD_") and name != "HOOKSTEAD_HOME")


def _start(
    command: str | Sequence[str],
    cwd: str | os.PathLike[str],
    env: Mapping[str, str],
    extra_env: Mapping[str, str],
    has_input: bool,
    merge_stderr: bool,
) -> subprocess.Popen[bytes]:
    if not command:
        raise StartError("The command is empty.")
    if isinstance(command, str):
        command = [_shell(), "-c", "--", command]
    try:
        return subprocess.Popen(
            [_encoded(word) for word in command],
            bufsize=0,
            cwd=cwd,
            env=child_environment(env, extra_env),
            stdin=subprocess.PIPE if has_input else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if merge_stderr else subprocess.PIPE,
            start_new_session=True,  # With no terminal, a password prompt fails and does not hang.
        )
    except OSError as error:
        place = f" in {cwd}" if str(error.filename) == str(cwd) else ""
        raise StartError(f"Cannot run {command[0]!r}{place}: {error.strerror}.") from None
    except ValueError as error:
        raise StartError(f"Cannot run {command[0]!r}: {error}.") from None


def _in_thread(function: Callable[..., object], *args: object) -> asyncio.Event:
    """Start a blocking call that may outlive the loop. The event is set when it returns."""
    loop, done = asyncio.get_running_loop(), asyncio.Event()

    def work() -> None:
        function(*args)
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(done.set)

    threading.Thread(target=work, name="hookstead-process", daemon=True).start()
    return done


def _drain(pipe: IO[bytes], buffer: _OutputBuffer) -> None:
    with pipe:
        while chunk := pipe.read(65_536):
            buffer.add(chunk)


def _feed(pipe: IO[bytes], data: bytes) -> None:
    rest = memoryview(data)
    with pipe, contextlib.suppress(BrokenPipeError):  # A command need not read its input.
        while rest:
            rest = rest[pipe.write(rest) :]


async def _wait_all(seconds: float, *events: asyncio.Event) -> bool:
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            for event in events:
                await event.wait()
    return all(event.is_set() for event in events)


async def _kill_group(group: int, exited: asyncio.Event) -> None:
    # SIGTERM comes first, so that a program such as git can remove its lock files.
    _signal_group(group, signal.SIGTERM)
    try:
        await _wait_all(_GRACE, exited)
    finally:
        _signal_group(group, signal.SIGKILL)
    await _wait_all(_GRACE, exited)
