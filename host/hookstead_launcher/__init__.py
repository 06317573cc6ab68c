"""The `hookstead` command's first step, and the whole of `hookstead hook`.

A client runs a hook command for every tool call, so this path imports nothing that the interpreter
has not loaded already, bar `_socket`. That is why it stands outside the `hookstead` package.
"""

import _socket
import posix
import sys

VERSION = "0.2.0"
SOCKET = "hook.sock"
MAX_PAYLOAD = 32_000_000

CLIENT_TIMEOUT = 600
"""The seconds that `hookstead install` asks a client to wait. The daemon answers well before."""

PYTHON = b"HOOKSTEAD_PYTHON"
"""Sent as the first variable of the environment, so that the right plugins answer."""

WAITS = b"HOOKSTEAD_WAITS"
"""A variable that asks the daemon for its `waiting` lines, which an older command cannot read.
A client that can show them itself sets it to `stderr`, and reads them there as JSON."""

TOOLS = "+tools"
"""In place of a client's name, for the requests of `hookstead mcp`."""

_PIECE = 65_536
_SILENCE = 10.0
"""A daemon at work sends a dot each second, so this long a silence means that it hangs."""


def main() -> None:
    arguments = sys.argv[1:]
    if arguments[:1] == ["hook"] and len(arguments) > 1:
        client, options = arguments[1], dict(zip(arguments[2::2], arguments[3::2], strict=False))
        # Without its fallback replies we could not fail closed. The full command can find them.
        if "--fallback" in options or posix.access(packaged_path(client), posix.F_OK):
            home = options.get("--home") or default_home()
            sys.stdout.buffer.write(
                hook(client, home, options.get("--fallback"), options.get("--event"))
            )
            sys.stdout.buffer.flush()
            posix._exit(0)  # The client waits for the exit; Python's own takes a tenth of the run.
    from hookstead._cli import main as run_command

    sys.exit(run_command(arguments))


def packaged_path(client: str) -> str:
    return f"{__path__[0]}/fallbacks/{client}.json"


def default_home() -> str:
    if (home := posix.environ.get(b"HOOKSTEAD_HOME", b"")).startswith(b"/"):
        return home.decode(errors="surrogateescape")
    user, data = posix.environ.get(b"HOME"), posix.environ.get(b"XDG_DATA_HOME", b"")
    if home or not user:
        import os
        from pathlib import Path

        if home:
            return str(Path(os.path.expanduser(home.decode(errors="surrogateescape"))).absolute())
        user = bytes(Path.home())
    if not data.startswith(b"/"):
        data = user + (
            b"/Library/Application Support" if sys.platform == "darwin" else b"/.local/share"
        )
    return data.decode(errors="surrogateescape") + "/hookstead"


def hook(client: str, home: str, fallback: str | None, event: str | None = None) -> bytes:
    """Answer the payload on stdin. Whatever goes wrong, answer in the client's own form.

    `event` is for a client whose payloads name none. It is added as their `hook_event_name`.
    """
    payload = b""
    try:
        payload = _read_payload()
        if event:
            payload = b'{"hook_event_name":"%b",%b' % (event.encode(), payload.lstrip()[1:])
        if len(payload) > MAX_PAYLOAD:
            raise ValueError(f"the payload is over {MAX_PAYLOAD:,} bytes. Work in smaller pieces.")
        python = sys.executable.encode(errors="surrogateescape")
        answer = exchange(client, home, payload, {PYTHON: python, WAITS: b"1", **posix.environ})
    except Exception as error:
        import json

        from .fallback import answer_without_decision, explain, packaged

        data = json.loads(fallback) if fallback else packaged(client)
        answer = answer_without_decision(data, payload, explain(error)).encode()
    return answer


def _read_payload() -> bytes:
    # In pieces: one read of the limit would map that much memory.
    pieces: list[bytes] = []
    while len(pieces) * _PIECE <= MAX_PAYLOAD and (piece := sys.stdin.buffer.read(_PIECE)):
        pieces.append(piece)
    return b"".join(pieces)


def exchange(client: str, home: str, payload: bytes, variables: dict[bytes, bytes]) -> bytes:
    environ = b"\0".join([name + b"=" + value for name, value in variables.items()])
    head = f"hookstead {VERSION} {client} {len(environ)} {len(payload)}\n".encode()
    tries = 3.0
    while tries > 0:
        try:
            connection = connect(home)
        except (FileNotFoundError, ConnectionRefusedError):
            from .starting import start_daemon

            connection = start_daemon(home)
        try:
            connection.sendall(head + environ + payload)
            reply = _receive(connection, client)
        except ConnectionError:
            reply = b""
        finally:
            connection.close()

        status, _, body = reply.partition(b"\n")
        if status == b"answer %d" % len(body):
            return body
        if status.startswith(b"refused"):
            raise ValueError(body.decode(errors="replace"))
        if client == TOOLS and status != b"retry":  # A tool must not run twice.
            raise ValueError("the daemon stopped, so a call may or may not have taken effect.")
        # The daemon is handing over, or has died. Hooks may run twice, so ask again.
        tries -= 0.25 if status == b"retry" else 1
    raise ConnectionError("the daemon keeps closing the connection")


def _receive(connection: _socket.socket, client: str) -> bytes:
    """Return the reply, less its dots. Its `waiting` lines are shown as they come."""
    reply, display = bytearray(), None
    try:
        while piece := connection.recv(_PIECE):
            reply += piece if reply else piece.lstrip(b".")
            while reply.startswith(b"waiting ") and b"\n" in reply:
                from .waiting import WaitDisplay

                line, _, rest = reply.partition(b"\n")
                reply, display = rest.lstrip(b"."), display or WaitDisplay(client)
                display.show(bytes(line.removeprefix(b"waiting ")))
    finally:
        if display:
            display.close()
    return bytes(reply)


def connect(home: str) -> _socket.socket:
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(_SILENCE)
    try:
        path = f"{home}/run/{SOCKET}"
        if len(path.encode(errors="surrogateescape")) < 100:
            connection.connect(path)
        else:  # Too long for a socket's address.
            here = posix.open(".", posix.O_RDONLY)
            try:
                posix.chdir(f"{home}/run")
                connection.connect(SOCKET)
            finally:
                posix.fchdir(here)
                posix.close(here)
    except OSError:
        connection.close()
        raise
    return connection
