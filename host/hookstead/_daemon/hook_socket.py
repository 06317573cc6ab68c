"""The private socket that `hookstead hook` talks to. Its folder's mode is its authentication.

A request is the line `hookstead VERSION CLIENT ENV_BYTES PAYLOAD_BYTES`, then the caller's
environment and the payload. The reply is any number of dots, one for each second of work, then
`answer BYTES`, `refused` or `retry` on a line, then the body.

If the environment has `HOOKSTEAD_WAITS`, the line `waiting JSON` comes among the dots when a call
begins to wait for a person.
"""

import asyncio
import contextlib
import functools
import json
import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property

from hookstead_launcher import MAX_PAYLOAD, PYTHON, TOOLS, VERSION, WAITS

from .._clients.handler import RequestHandler
from .._clients.install import find_client
from .._plugins.cache import PluginCache
from .._runtime.tasks import Tasks
from .._runtime.wait_notices import WaitNotice
from .._values.errors import InvalidError
from .lifecycle.environments import Environment
from .lifecycle.upgrades import Upgrades

_HEAD = re.compile(rb"hookstead (\S{1,40}) (\S{1,40}) ([0-9]{1,7}) ([0-9]{1,9})\n")
_READ_SECONDS = 10


class _Environ(Mapping[str, str]):
    """Parsed only if a plugin looks."""

    def __init__(self, raw: bytes) -> None:
        self._raw = raw

    @cached_property
    def _variables(self) -> dict[str, str]:
        pairs = (item.partition("=") for item in os.fsdecode(self._raw).split("\0") if item)
        return {name: value for name, _, value in pairs}

    def environment(self) -> Environment | None:
        """Return the caller's Python environment. An older hook command names none."""
        name, _, python = self._raw.partition(b"\0")[0].partition(b"=")
        search_path = self._raw.partition(b"\0PYTHONPATH=")[2].partition(b"\0")[0]
        return (
            Environment(os.fsdecode(python), os.fsdecode(search_path)) if name == PYTHON else None
        )

    def __getitem__(self, name: str) -> str:
        return self._variables[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._variables)

    def __len__(self) -> int:
        return len(self._variables)


def encode_environ(environ: Mapping[str, str]) -> dict[bytes, bytes]:
    return {os.fsencode(name): os.fsencode(value) for name, value in environ.items()}


class HookSocket:
    """Serves the connections on that socket."""

    def __init__(
        self, tasks: Tasks, plugins: PluginCache, handler: RequestHandler, upgrades: Upgrades
    ) -> None:
        self._tasks, self._plugins = tasks, plugins
        self._handler, self._upgrades = handler, upgrades
        self.calls: set[asyncio.Task[None]] = set()
        self.has_served = asyncio.Event()
        """Is set once the first connection has ended."""

    def accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = self._tasks.spawn(self._serve(reader, writer))
        self.calls.add(task)
        task.add_done_callback(self.calls.discard)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        timer: asyncio.TimerHandle

        def send_dot() -> None:
            nonlocal timer
            if task and (reader.at_eof() or writer.is_closing()):
                task.cancel()  # The client has given up, so nobody should be asked to approve.
                return
            writer.write(b".")
            timer = loop.call_later(1, send_dot)

        timer = loop.call_later(1, send_dot)
        try:
            with contextlib.suppress(ConnectionError, EOFError, TimeoutError, ValueError):
                writer.write(await self._reply(reader, writer))
        finally:
            timer.cancel()
            writer.close()
            self.has_served.set()

    async def _reply(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bytes:
        async with asyncio.timeout(_READ_SECONDS):
            head = _HEAD.fullmatch(await reader.readline())
            if head is None or int(head[4]) > MAX_PAYLOAD:
                return b"refused\nthis daemon does not know the request. Run `hookstead stop`."
            environ = _Environ(await reader.readexactly(int(head[3])))
            payload = await reader.readexactly(int(head[4]))

        version, name = head[1].decode("latin-1"), head[2].decode("latin-1")
        try:
            if await self._upgrades.has_handed_over(environ.environment()):
                return b"retry\n"
        except InvalidError as error:
            return f"refused\n{error}".encode(errors="replace")
        if version != VERSION:
            return (
                f"refused\nthe daemon is version {VERSION}, and this command is version {version}. "
                "Run `hookstead stop`, then `hookstead install` for this client."
            ).encode()
        on_wait = functools.partial(_send_wait_notice, writer, environ)
        if name == TOOLS:
            text = await self._handler.tools.answer(payload, environ, on_wait)
        else:
            try:
                client = find_client((await self._plugins.get(None)).clients, name)
            except InvalidError as error:
                return f"refused\n{error}".encode()
            text = await self._handler.answer(client, payload, environ, on_wait)
        answer = text.encode(errors="replace")
        return b"answer %d\n%b" % (len(answer), answer)


def _send_wait_notice(writer: asyncio.StreamWriter, environ: _Environ, notice: WaitNotice) -> None:
    if WAITS.decode() in environ and not writer.is_closing():
        data = json.dumps({"lines": notice.lines, "desktop": notice.is_for_desktop})
        writer.write(f"waiting {data}\n".encode())
