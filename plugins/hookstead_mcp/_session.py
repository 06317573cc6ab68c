"""One session with an MCP server, from its start to its exit.

A session needs its own event loop: it is opened while plugins load, where there is no loop, and
the SDK's client must be entered and left in one task.
"""

import asyncio
import contextlib
import logging
import os
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any, TextIO, TypeVar

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from hookstead import HooksteadError
from hookstead.proxies import proxy_for

from ._http import UNREACHABLE, HttpClient
from ._listing import ListingTracker, ToolListing
from ._server import ServerSettings, expand

T = TypeVar("T")

_MAX_STDERR_BYTES = 4096
_EXIT_SECONDS = 10
_CLOSED = "it closed the connection"

# With no handler, the SDK prints a traceback for every stray line that a server writes.
logging.getLogger("mcp").addHandler(logging.NullHandler())


class ServerDownError(Exception):
    """The server cannot be reached. The text says why."""


class McpSession:
    """The SDK's client on a thread of its own. Once stopped, it cannot be restarted."""

    def __init__(self, server: ServerSettings) -> None:
        self._server = server
        self._stderr = b""
        self._loop = asyncio.new_event_loop()
        self._stopping = asyncio.Event()
        self._tools = ListingTracker()
        self._calls: set[asyncio.Task[Any]] = set()
        self._lock = threading.Lock()
        self.alive = True
        self.ready: Future[None] = Future()
        self.ready.set_running_or_notify_cancel()  # One waiter that gives up must not cancel it.
        self._thread = threading.Thread(target=self._run, name="hookstead-mcp", daemon=True)
        self._thread.start()

    async def call(self, name: str, args: dict[str, Any]) -> types.CallToolResult:
        """Call a tool, from any loop."""
        timeout = self._server.call_timeout
        return await asyncio.wrap_future(
            self._submit(lambda: self._client.call_tool(name, args, timeout))
        )

    @property
    def listing(self) -> ToolListing:
        return self._tools.last

    def update_listing(self, seconds: float) -> None:
        """Ask a server that is ready for its tools, if they may have changed."""
        future = self._submit(lambda: self._tools.update(self._client))
        try:
            future.result(seconds)
        except (MCPError, ValueError) as error:
            raise ServerDownError(f"it did not list its tools: {_cause(error)}") from None
        finally:
            future.cancel()

    def _submit(self, request: Callable[[], Awaitable[T]]) -> Future[T]:
        with self._lock:
            if not self.alive:
                raise ServerDownError(self._with_stderr(_CLOSED))
            return asyncio.run_coroutine_threadsafe(self._perform(request), self._loop)

    def stop(self) -> None:
        with self._lock:
            if self.alive:
                self.alive = False
                self._loop.call_soon_threadsafe(self._stopping.set)

    def join(self, seconds: float = _EXIT_SECONDS) -> bool:
        """Wait for the server to be gone, and return whether it is."""
        self._thread.join(seconds)
        return not self._thread.is_alive()

    def _run(self) -> None:
        cause = _CLOSED
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            try:
                runner.run(self._serve())
            except Exception as error:
                cause = _cause(error)
            self.stop()
        if not self.ready.done():
            self.ready.set_exception(ServerDownError(self._with_stderr(cause)))

    async def _serve(self) -> None:
        async with anyio.create_task_group() as group:
            group.start_soon(self._keep_open)
            await self._stopping.wait()
            group.cancel_scope.cancel()
        # Closing the client failed the pending calls. Let them raise before the loop cancels them.
        if self._calls:
            await asyncio.wait(self._calls, timeout=1)

    async def _keep_open(self) -> None:
        async with Client(self._watched_transport(), cache=None) as self._client:
            await self._tools.update(self._client)
            self.ready.set_result(None)
            await self._tools.subscribe(self._client)
            await anyio.sleep_forever()

    async def _perform(self, request: Callable[[], Awaitable[T]]) -> T:
        if task := asyncio.current_task():
            self._calls.add(task)
            task.add_done_callback(self._calls.discard)
        try:
            return await request()
        except MCPError as error:
            # The code for a closed connection proves nothing: servers use it for their own errors.
            is_closed = error.code == types.CONNECTION_CLOSED and not self.alive
            if is_closed or error.code == UNREACHABLE:
                raise ServerDownError(self._with_stderr(_cause(error))) from None
            raise
        except (asyncio.CancelledError, RuntimeError):
            if self.alive:
                raise
            # The session ended during the call. That must not look like a cancel of the turn.
            raise ServerDownError(self._with_stderr(_CLOSED)) from None

    @contextlib.asynccontextmanager
    async def _watched_transport(self) -> AsyncIterator[Any]:
        """Wrap the transport so that the session stops as soon as it closes.

        Otherwise the next call would fail, and could not be retried, since it may have run.
        """
        sender, receiver = anyio.create_memory_object_stream[Any]()

        async def relay(incoming: Any) -> None:
            with sender, contextlib.suppress(anyio.BrokenResourceError):
                async for message in incoming:
                    if not isinstance(message, Exception):
                        self._tools.intercept(message.message)
                    await sender.send(message)
                self.stop()

        transport = self._http(self._server.url) if self._server.url else self._stdio()
        with sender, receiver:
            async with transport as (incoming, outgoing), anyio.create_task_group() as group:
                group.start_soon(relay, incoming)
                yield receiver, outgoing
                group.cancel_scope.cancel()

    @contextlib.asynccontextmanager
    async def _http(self, url: str) -> AsyncIterator[Any]:
        headers = expand(self._server.headers)
        for name, value in headers.items():
            # The HTTP library's own error would quote the value, which is often a key.
            if not (value.isascii() and value.isprintable() and value == value.strip()):
                raise HooksteadError(f"the header {name} has a character that HTTP does not allow")

        async def check(response: httpx2.Response) -> None:
            if response.status_code in (401, 403) and not self.ready.done():
                raise HooksteadError(f"it answered {response.status_code}, so check `headers`")

        async with (
            HttpClient(
                transport=httpx2.AsyncHTTPTransport(proxy=proxy_for(url)),
                headers=headers,
                timeout=httpx2.Timeout(30, read=None),  # `call_timeout` bounds a call.
                event_hooks={"response": [check]},
            ) as http,
            streamable_http_client(url, http_client=http) as pair,
        ):
            yield pair

    @contextlib.asynccontextmanager
    async def _stdio(self) -> AsyncIterator[Any]:
        server = self._server
        parameters = StdioServerParameters(
            command=os.path.expanduser(server.command or ""),
            args=list(server.args),
            env=expand(server.env),  # The SDK adds HOME, PATH and the like, and no more.
            cwd=server.cwd and Path(server.cwd).expanduser(),
        )
        with self._capture_stderr() as errlog:
            async with stdio_client(parameters, errlog) as pair:
                yield pair

    @contextlib.contextmanager
    def _capture_stderr(self) -> Iterator[TextIO]:
        """Keep a server's stderr off the terminal, and its last line for error messages."""

        def read() -> None:
            with contextlib.suppress(BlockingIOError):
                self._stderr = (self._stderr + os.read(source, 1 << 16))[-_MAX_STDERR_BYTES:]

        source, sink = os.pipe()
        os.set_blocking(source, False)
        self._loop.add_reader(source, read)
        try:
            with os.fdopen(sink, "w") as errlog:
                yield errlog
        finally:
            read()
            self._loop.remove_reader(source)
            os.close(source)

    def _with_stderr(self, cause: str) -> str:
        lines = self._stderr.decode(errors="replace").strip().splitlines()
        return f"{cause}; its last line on stderr was {lines[-1][-300:]!r}" if lines else cause


def _cause(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if isinstance(error, MCPError) and str(error) == "Connection closed":
        return _CLOSED
    text = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
    return text if text.isprintable() else repr(text)
