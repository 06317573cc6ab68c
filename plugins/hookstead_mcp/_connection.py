"""Keeping an MCP server available for as long as its host runs."""

import asyncio
import threading
import time
from typing import Any

from mcp import MCPError, types

from hookstead import ThreadState, ToolError
from hookstead.process import shorten

from ._http import SESSION_LOST
from ._listing import ToolListing
from ._server import ServerSettings
from ._session import McpSession, ServerDownError


class McpConnection:
    """One server. It is restarted after it exits."""

    def __init__(self, name: str, server: ServerSettings) -> None:
        self.name, self.server = name, server
        self._start_timeout = self._deadline = 0.0
        self._sessions: list[McpSession] = []
        """The last is the current one. Those before it are still shutting down."""
        self._lock = threading.Lock()
        self._closed = False

    def start(self, timeout: float, since: float) -> McpSession:
        """Return the live session, or a new one. It does not wait for the server."""
        with self._lock:
            self._start_timeout = timeout
            if self._closed:
                raise ToolError(f"MCP server {self.name!r} was closed with its host.")
            if not (self._sessions and self._sessions[-1].alive):
                closing = [session for session in self._sessions if not session.join(0)]
                self._sessions = [*closing, McpSession(self.server)]
                self._deadline = since + timeout
            return self._sessions[-1]

    def listing(self, *, update: bool) -> ToolListing:
        """Wait for the server that `start` started. Raise `ServerDownError` if it is down.

        A server that times out is left running: it delays one load, and may be ready for a turn.
        """
        session = self._sessions[-1]
        try:
            session.ready.result(max(self._deadline - time.monotonic(), 0))
            if update and session.alive:  # If it has exited, the next call starts it again.
                session.update_listing(self._start_timeout)
            return session.listing
        except (ServerDownError, TimeoutError) as error:
            raise ServerDownError(f"{self._outage(error)} {self._advice}") from None

    async def call(
        self, tool: str, args: dict[str, Any], thread: ThreadState
    ) -> types.CallToolResult:
        try:
            try:
                return await self._call(tool, args, thread)
            except MCPError as error:
                if error.code != SESSION_LOST:
                    raise
                # The server has restarted and rejected the call, so it has not run.
                return await self._call(tool, args, thread)
        except MCPError as error:
            failure = shorten(self._failure(error), self.server.max_output)
            raise ToolError(f"MCP server {self.name!r} {failure}") from None

    def close(self) -> list[McpSession]:
        """Stop for good, and return the sessions to wait for."""
        with self._lock:
            self._closed = True
        for session in self._sessions:
            session.stop()
        return self._sessions

    async def _call(
        self, tool: str, args: dict[str, Any], thread: ThreadState
    ) -> types.CallToolResult:
        session = self.start(self._start_timeout, time.monotonic())
        try:
            await asyncio.wait_for(asyncio.wrap_future(session.ready), self._start_timeout)
        except (ServerDownError, TimeoutError) as error:
            session.stop()
            raise ToolError(
                f"{self._report_outage(error, thread)} The call was not made."
            ) from None

        try:
            return await session.call(tool, args)
        except MCPError as error:
            if error.code == SESSION_LOST:
                session.stop()
            raise
        except ServerDownError as error:
            session.stop()
            outage = self._report_outage(error, thread)
            raise ToolError(f"{outage} The call may have taken effect.") from None

    def _failure(self, error: MCPError) -> str:
        match error.code:
            case types.REQUEST_TIMEOUT:
                cause = f"did not answer within its call_timeout of {self.server.call_timeout:g} s"
            case types.CONNECTION_CLOSED:
                cause = f"gave no result: {str(error).rstrip('.')}"
            case _:
                return f"refused the call: {error}"
        return f"{cause}. The call may still have taken effect."

    def _report_outage(self, error: Exception, thread: ThreadState) -> str:
        """Tell the person, and return the text for the model."""
        outage = self._outage(error)
        thread.notify(f"{outage} {self._advice}", problem=True)
        return outage

    def _outage(self, error: Exception) -> str:
        cause = str(error) or f"it did not answer within start_timeout ({self._start_timeout:g} s)"
        return f"MCP server {self.name!r} is down: {cause}."

    @property
    def _advice(self) -> str:
        return f"Check the server, and [plugins.mcp.servers.{self.name}]."
