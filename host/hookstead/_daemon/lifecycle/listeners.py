"""A daemon's lock and its two listening sockets."""

import contextlib
import fcntl
import socket
import time
from pathlib import Path

from attrs import evolve, frozen

from hookstead_launcher import SOCKET
from hookstead_launcher.starting import (
    open_lock,
    run_folder,
    running_daemon,
)

from ..._plugins.config import DEFAULT_PORT, DaemonOptions
from ..._values.errors import HooksteadError
from ...files import read_bytes, write_atomically


@frozen
class Listeners:
    """What a daemon holds open, and hands to its successor, so that no caller is turned away."""

    lock: int
    http: socket.socket
    hooks: socket.socket

    @classmethod
    def open(cls, home: Path, options: DaemonOptions, port: int | None) -> "Listeners":
        lock = _lock(home)
        home.chmod(0o700)
        run_folder(home).chmod(0o700)
        (home / "run" / "daemon.json").unlink(missing_ok=True)
        return cls(
            lock,
            _listen(home, options.host, options.port if port is None else port),
            _hook_socket(home),
        )

    def with_new_socket(self, home: Path) -> "Listeners":
        hooks = _hook_socket(home)
        hooks.listen(4096)
        return evolve(self, hooks=hooks)

    @property
    def descriptors(self) -> list[int]:
        return [self.lock, self.http.fileno(), self.hooks.fileno()]

    @property
    def url(self) -> str:
        host, port = self.http.getsockname()[:2]
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
        return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _lock(home: Path) -> int:
    lock, deadline = open_lock(home), time.monotonic() + 1
    while True:
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        if time.monotonic() > deadline:  # `is_running` holds the lock only for a moment.
            where = (running_daemon(home) or {}).get("url", "another process")
            raise HooksteadError(f"A daemon for {home} runs at {where}. `hookstead stop` ends it.")
        time.sleep(0.02)


def _listen(home: Path, host: str, port: int | None) -> socket.socket:
    # With a choice of ports, keep the last one: an HTTP hook or a bookmark may point at it.
    port_file = home / "run" / "port"
    last = read_bytes(port_file)
    usual = DEFAULT_PORT if port is None else 0
    choices = [port] if port else [int(last) if last.isdigit() else usual, 0]
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    for choice in choices:
        listener = socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, choice))
            listener.listen(4096)
        except (OSError, OverflowError) as error:
            listener.close()
            cause = str(error)
            continue
        write_atomically(port_file, str(listener.getsockname()[1]))
        return listener
    raise HooksteadError(f"Cannot listen on {host}:{choices[0]}: {cause}. Try another --port.")


def _hook_socket(home: Path) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    with contextlib.chdir(run_folder(home)):  # The whole path may be too long for an address.
        Path(SOCKET).unlink(missing_ok=True)
        listener.bind(SOCKET)
        Path(SOCKET).chmod(0o600)
    return listener
