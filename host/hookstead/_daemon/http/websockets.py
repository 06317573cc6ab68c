"""The WebSockets: events for listeners, and actions for remote executors."""

import asyncio
import contextlib
import json
import re
import time
from collections.abc import Awaitable

from starlette.websockets import WebSocket, WebSocketDisconnect

from hookstead_launcher import VERSION

from ... import events
from ..._stores.store import Store
from ..._values.errors import InvalidError
from ..executors.pool import RemoteExecutors
from ..tokens import Tokens
from . import api
from .auth import SUBPROTOCOL, Auth, token_of
from .feed import Feed, Subscriber


class Sockets:
    """The WebSocket endpoints."""

    def __init__(
        self, auth: Auth, tokens: Tokens, store: Store, feed: Feed, executors: RemoteExecutors
    ) -> None:
        self._auth, self._tokens, self._store = auth, tokens, store
        self._feed, self._executors = feed, executors

    async def _admit(self, socket: WebSocket, scope: str) -> None:
        await self._auth.check_source(socket)
        await self._auth.check_rate(await self._auth.admit(socket, scope))

    async def _accept(self, socket: WebSocket) -> None:
        await socket.accept(
            SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None
        )

    async def events(self, socket: WebSocket) -> None:
        await self._admit(socket, "read")
        thread, cursor = socket.path_params.get("id"), socket.query_params.get("cursor")
        if cursor is not None and not re.fullmatch("[0-9]{1,17}", cursor):
            raise InvalidError("cursor must be a whole number, as an earlier event gave it.")
        if thread is not None:
            await api.get_thread(self._store, thread)

        async with self._feed.subscribe(thread) as (subscriber, now):
            await self._accept(socket)
            sending = self._send(socket, subscriber, min(int(cursor or now), now), now)
            revoked = self._tokens.until_revoked(token_of(socket))
            await _first_of(sending, revoked, _until_closed(socket), subscriber.dropped.wait())
        with contextlib.suppress(RuntimeError, WebSocketDisconnect, TimeoutError):
            reason = "Too far behind, or no longer allowed. Reconnect with your last cursor."
            await asyncio.wait_for(socket.close(1013, reason), 5)

    async def _send(self, socket: WebSocket, subscriber: Subscriber, cursor: int, now: int) -> None:
        hello = {
            "type": events.SERVER_CONNECTED,
            "version": VERSION,
            "thread": subscriber.thread or "",
        }
        await socket.send_text(json.dumps(hello | {"timestamp": time.time(), "cursor": cursor}))
        async for event in self._feed.history(subscriber.thread, cursor):
            if event["cursor"] > now:  # Later events come from the queue, with streamed text.
                break
            await socket.send_text(json.dumps(event))
            cursor = event["cursor"]

        token, identify = token_of(socket), self._tokens.identify
        while True:
            position, text = await subscriber.next()
            if await identify(token) is None:
                return
            if position is None or position > cursor:
                await socket.send_text(text)
                cursor = position or cursor

    async def executor(self, socket: WebSocket) -> None:
        await self._admit(socket, "executor")
        await self._accept(socket)
        closing = asyncio.create_task(self._close_when_revoked(socket))
        try:
            with contextlib.suppress(WebSocketDisconnect, RuntimeError, KeyError):
                await self._executors.serve(socket.receive_text, socket.send_text)
                await socket.close()
        finally:
            closing.cancel()

    async def _close_when_revoked(self, socket: WebSocket) -> None:
        await self._tokens.until_revoked(token_of(socket))
        with contextlib.suppress(WebSocketDisconnect, RuntimeError):
            await socket.close()


async def _until_closed(socket: WebSocket) -> None:
    while (await socket.receive())["type"] != "websocket.disconnect":
        pass


async def _first_of(*coroutines: Awaitable[object]) -> None:
    tasks = [asyncio.ensure_future(coroutine) for coroutine in coroutines]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
