"""A server as the host sees it: started again after a death, with one notice for each outage."""

import asyncio
import threading
import time
from typing import Any

from mcp import MCPError, types
from mcp.shared.exceptions import RequestTimeoutError, SessionNotFoundError

from hookstead import ToolError

from ._link import DownError, Link, Listing
from ._server import Server


class Connection:
    def __init__(self, name: str, server: Server) -> None:
        self.name, self.server = name, server
        self._start_timeout = self._due = 0.0
        self._links: list[Link] = []
        """The last is the current one. Those before it are still shutting down."""
        self._lock = threading.Lock()
        self._closed = self._noticed = False

    def start(self, timeout: float, since: float) -> Link:
        """Return the living link, or a new one. It does not wait for the server."""
        with self._lock:
            self._start_timeout = timeout
            if self._closed:
                raise ToolError(f"MCP server {self.name!r} was closed with its host.")
            if not (self._links and self._links[-1].alive):
                ending = [link for link in self._links if not link.join(0)]
                self._links = [*ending, Link(self.server)]
                self._due = since + timeout
            return self._links[-1]

    def listing(self, log: Any) -> Listing | None:
        """Wait for the server that `start` started. Return `None` if it is down.

        A late one is left running: it holds up only one load, and may be ready for the next.
        """
        try:
            listing = self._links[-1].ready.result(max(self._due - time.monotonic(), 0))
        except (DownError, TimeoutError) as error:
            self._outage(error, log)
            return None
        self._noticed = False
        return listing

    async def call(self, tool: str, args: dict[str, Any], log: Any) -> types.CallToolResult:
        try:
            try:
                return await self._call(tool, args, log)
            except SessionNotFoundError:
                # The server has restarted and turned the call away, so it has not run.
                return await self._call(tool, args, log)
        except RequestTimeoutError:
            raise ToolError(
                f"MCP server {self.name!r} did not answer within its call_timeout of "
                f"{self.server.call_timeout:g} s. The call may still have taken effect."
            ) from None
        except MCPError as error:
            raise ToolError(f"MCP server {self.name!r} refused the call: {error}") from None

    def close(self) -> list[Link]:
        """Stop for good, and return the links to wait for."""
        with self._lock:
            self._closed = True
        for link in self._links:
            link.stop()
        return self._links

    async def _call(self, tool: str, args: dict[str, Any], log: Any) -> types.CallToolResult:
        link = self.start(self._start_timeout, time.monotonic())
        try:
            await asyncio.wait_for(asyncio.wrap_future(link.ready), self._start_timeout)
        except (DownError, TimeoutError) as error:
            link.stop()
            raise ToolError(f"{self._outage(error, log)} The call was not made.") from None

        try:
            result = await link.call(tool, args)
        except SessionNotFoundError:
            link.stop()
            raise
        except DownError as error:
            link.stop()
            outage = self._outage(error, log)
            raise ToolError(f"{outage} The call may have taken effect.") from None
        self._noticed = False
        return result

    def _outage(self, error: Exception, log: Any) -> str:
        cause = str(error) or f"it did not answer within start_timeout ({self._start_timeout:g} s)"
        outage = f"MCP server {self.name!r} is down: {cause}."
        if not self._noticed:
            self._noticed = True
            log.warning(f"{outage} Check the server, and [plugins.mcp.servers.{self.name}].")
        return outage
