"""Starting a home's daemon, once, however many callers want it at the same time."""

import _socket
import contextlib
import fcntl
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

from . import WAITS, connect

_START_SECONDS = 40


class DaemonError(Exception):
    pass


def run_folder(home: str | Path) -> Path:
    Path(home).mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(home, "run")
    folder.mkdir(mode=0o700, exist_ok=True)
    return folder


def open_lock(home: str | Path, name: str = "daemon.lock") -> int:
    return os.open(run_folder(home) / name, os.O_RDWR | os.O_CREAT, 0o600)


def is_running(home: str | Path) -> bool:
    """A daemon holds its lock for as long as it lives, so this cannot be stale."""
    if not Path(home, "run").is_dir():
        return False
    lock = open_lock(home)
    try:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(lock)
    return False


def wait_for_end(home: str | Path) -> None:
    with os.fdopen(open_lock(home)) as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)


def running_daemon(home: str | Path) -> dict[str, Any] | None:
    """Return the `pid`, `url` and `token` of the daemon, if one is up."""
    with contextlib.suppress(OSError, ValueError):
        if is_running(home):
            return dict(json.loads(Path(home, "run", "daemon.json").read_bytes()))
    return None


def serve_command(*arguments: str, python: str = sys.executable) -> list[str]:
    # -P keeps the caller's folder off the import path, where a project could plant a module.
    return [python, "-P", "-m", "hookstead", "serve", *arguments]


def start_daemon(home: str) -> _socket.socket:
    """Return a connection to the daemon, which is started if nobody else is doing that."""
    deadline, child = time.monotonic() + _START_SECONDS, None
    turn, errors = open_lock(home, "start.lock"), run_folder(home) / "start.log"
    try:
        while time.monotonic() < deadline:
            with contextlib.suppress(FileNotFoundError, ConnectionRefusedError):
                return connect(home)
            if child is None:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(turn, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    child = None if is_running(home) else _spawn(home, errors)
            elif child.poll() is not None and not is_running(home):
                last = errors.read_text(errors="replace").strip().rpartition("\n")[2]
                raise DaemonError(f"the daemon did not start. {last.removeprefix('error: ')}")
            time.sleep(0.01)
    finally:
        os.close(turn)
        if child:
            child.returncode = child.returncode or 0  # It is meant to outlive this process.
    raise TimeoutError


def _spawn(home: str, errors: Path) -> "subprocess.Popen[bytes]":
    environ = {name: value for name, value in os.environ.items() if name != WAITS.decode()}
    # It gets none of the caller's pipes: a client may wait for them to close, then drop the answer.
    with errors.open("wb") as log:
        return subprocess.Popen(
            serve_command("--detached"),
            env={**environ, "HOOKSTEAD_HOME": home},
            cwd=home,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def stand_in(home: str) -> None:
    """Stay in the foreground for a daemon that has handed over, so its supervisor still has it.

    A daemon of an earlier version calls this by name after an upgrade.
    """

    def pass_on(number: int, _: object) -> None:
        if daemon := running_daemon(home):
            os.kill(daemon["pid"], number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, pass_on)
    wait_for_end(home)
    # A daemon that ends well removes this file.
    sys.exit(Path(home, "run", "daemon.json").exists())
