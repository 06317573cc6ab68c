"""The ASGI application: the routes, the WebSockets and the dashboard, behind the gate."""

import asyncio
import contextlib
import hmac
import json
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping
from importlib import resources
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from hookstead_launcher import MAX_PAYLOAD, VERSION
from hookstead_launcher.fallback import answer_without_decision

from .. import events
from .._values.convert import wire
from .._values.errors import HooksteadError, InvalidError, NotFoundError, StoreError
from . import api, routing
from .feed import Listener
from .gate import SUBPROTOCOL, Gate, RefusalError, read_body, token_of
from .parts import Daemon

MAX_BODY = 8_000_000

_STATUSES = {NotFoundError: 404, InvalidError: 400, StoreError: 503, HooksteadError: 409}
_MEDIA_TYPES = {"html": "text/html", "js": "text/javascript", "css": "text/css", "ts": "text/plain"}
_MEDIA_TYPES |= {"svg": "image/svg+xml"}
_PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


def _json(data: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(json.dumps(data), status, headers, "application/json")


def _problem(error: Exception) -> Response:
    if isinstance(error, RefusalError):
        return _json({"error": str(error)}, error.status, error.headers)
    if isinstance(error, HTTPException):
        return _json(
            {"error": f"{error.detail}. See /openapi.json."}, error.status_code, error.headers
        )
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    return _json({"error": str(error)}, status, {"Retry-After": "1"} if status == 503 else None)


class Web:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon, self._gate = daemon, Gate(daemon)
        self.requests: set[asyncio.Future[None]] = set()
        """Those in flight, for a drain to wait for."""

    def application(self) -> Starlette:
        by_path: dict[str, dict[str, routing.Route]] = {}
        # Routes are tried in order, and hooks come by far the most often.
        for route in sorted(routing.ROUTES, key=lambda route: route.scope not in (None, "hook")):
            by_path.setdefault(route.path, {})[route.method] = route
        routes: list[BaseRoute] = [
            Route(path, self._endpoint(methods), methods=list(methods))
            for path, methods in by_path.items()
        ]
        routes += [
            WebSocketRoute("/events", self._events),
            WebSocketRoute("/threads/{id}/events", self._events),
            WebSocketRoute("/executors", self._executor),
            Route("/", self._page),
            Route("/dashboard/{name}", self._page),
            Route("/sign-in", self._sign_in, methods=["POST"]),
        ]
        daemon = self._daemon

        class Cors(CORSMiddleware):
            def is_allowed_origin(self, origin: str) -> bool:
                return origin in daemon.options.allowed_origins

        async def explain(_: Request, error: Exception) -> Response:
            return _problem(error)

        application = Starlette(
            routes=routes,
            middleware=[Middleware(Cors, allow_methods=["*"], allow_headers=["*"])],
            exception_handlers=dict.fromkeys(
                (HooksteadError, RefusalError, HTTPException), explain
            ),
        )
        application.router.redirect_slashes = False
        return application

    def _endpoint(
        self, methods: Mapping[str, routing.Route]
    ) -> Callable[[Request], Awaitable[Response]]:
        async def endpoint(request: Request) -> Response:
            route = methods["GET" if request.method == "HEAD" else request.method]
            await self._gate.check_source(request)
            self.requests.add(finished := asyncio.get_running_loop().create_future())
            try:
                return await self._serve(route, request)
            except ClientDisconnect:
                return Response(status_code=400)
            except (RefusalError, StoreError) as error:
                if route.handler is not api.answer_hook or getattr(error, "status", 0) in (
                    401,
                    403,
                ):
                    raise
                client = request.path_params["client"]
                return _json(json.loads(answer_without_decision(client, b"", str(error))))
            finally:
                self.requests.discard(finished)
                finished.set_result(None)

        return endpoint

    async def _serve(self, route: routing.Route, request: Request) -> Response:
        who, body = None, b""
        if route.scope:
            who = await self._gate.admit(request, route.scope)
        if who and route.scope != "hook":  # A client that is turned away lets its call run.
            self._daemon.upgrades.check()
            await self._gate.count(who)
        if request.method == "POST":
            body = await read_body(request, MAX_PAYLOAD if route.scope == "hook" else MAX_BODY)
            request.state.body = body

        arguments = route.arguments(
            request.path_params, request.query_params, request.headers, body
        )
        given = {"daemon": self._daemon, "who": who, "request": request}
        result = await route.handler(
            **arguments, **{k: v for k, v in given.items() if k in route.hints}
        )
        return result if isinstance(result, Response) else _json(wire.unstructure(result))

    # WebSockets

    async def _accept(self, socket: WebSocket, scope: str) -> None:
        await self._gate.check_source(socket)
        await self._gate.count(await self._gate.admit(socket, scope))

    async def _open(self, socket: WebSocket) -> None:
        await socket.accept(
            SUBPROTOCOL if SUBPROTOCOL in socket.scope.get("subprotocols", ()) else None
        )

    async def _events(self, socket: WebSocket) -> None:
        await self._accept(socket, "read")
        thread, cursor = socket.path_params.get("id"), socket.query_params.get("cursor")
        if cursor is not None and not (
            cursor.isascii() and cursor.isdecimal() and len(cursor) < 18
        ):
            raise InvalidError("cursor must be a whole number, as an earlier event gave it.")
        if thread is not None:
            await api.get_thread(self._daemon, thread)

        async with self._daemon.feed.subscribe(thread) as (listener, now):
            await self._open(socket)
            sending = self._send(socket, listener, min(int(cursor or now), now), now)
            await _first_of(sending, _until_closed(socket), listener.dropped.wait())
        with contextlib.suppress(RuntimeError, WebSocketDisconnect, TimeoutError):
            reason = "Too far behind, or no longer allowed. Reconnect with your last cursor."
            await asyncio.wait_for(socket.close(1013, reason), 5)

    async def _send(self, socket: WebSocket, listener: Listener, cursor: int, now: int) -> None:
        hello = {
            "type": events.SERVER_CONNECTED,
            "version": VERSION,
            "thread": listener.thread or "",
        }
        await socket.send_text(json.dumps(hello | {"timestamp": time.time(), "cursor": cursor}))
        async for event in self._daemon.feed.history(listener.thread, cursor):
            if event["cursor"] > now:  # The listener has the rest, with the text between them.
                break
            await socket.send_text(json.dumps(event))
            cursor = event["cursor"]

        token, identify = token_of(socket), self._daemon.tokens.identify
        while True:
            position, text = await listener.next()
            if await identify(token) is None:
                return
            if position is None or position > cursor:
                await socket.send_text(text)
                cursor = position or cursor

    async def _executor(self, socket: WebSocket) -> None:
        await self._accept(socket, "executor")
        await self._open(socket)
        token = token_of(socket)

        async def receive() -> str:
            text = await socket.receive_text()
            with contextlib.suppress(StoreError):  # Its tools run on while the journal is down.
                if await self._daemon.tokens.identify(token) is None:
                    raise WebSocketDisconnect
            return text

        with contextlib.suppress(WebSocketDisconnect, RuntimeError, KeyError):
            await self._daemon.executors.serve(receive, socket.send_text)
            await socket.close()

    # The dashboard

    async def _sign_in(self, request: Request) -> Response:
        await self._gate.check_source(request)
        tokens, token = self._daemon.tokens, token_of(request)
        if tokens.redeem(token):
            token = tokens.dashboard
        else:
            await self._gate.admit(request, "read")
        response = _json({"token": token}, headers={"Cache-Control": "no-store"})
        response.set_cookie(
            _cookie(request), tokens.page_cookie, 365 * 86_400, httponly=True, samesite="strict"
        )
        return response

    async def _page(self, request: Request) -> Response:
        await self._gate.check_source(request)
        name, cookie = request.path_params.get("name"), request.cookies.get(_cookie(request), "")
        if not hmac.compare_digest(cookie.encode(), self._daemon.tokens.page_cookie.encode()):
            if name is None and not token_of(request):
                return _sign_in_page()
            await self._gate.admit(request, "read")

        name = name or "index.html"
        files = {
            file.name: file
            for file in resources.files("hookstead._daemon").joinpath("dashboard").iterdir()
        }
        if name not in files:
            raise NotFoundError(f"The dashboard has no file {name!r:.100}.")
        return Response(
            files[name].read_bytes(), 200, _PAGE_HEADERS, _MEDIA_TYPES[name.rpartition(".")[2]]
        )


def _cookie(request: Request) -> str:
    return (
        f"hookstead-{request.scope['server'][1]}"  # Two daemons on one machine share a cookie jar.
    )


def _sign_in_page() -> Response:
    """The only page for a caller with no token. It is self-contained, so its code has a nonce."""
    nonce = secrets.token_urlsafe(16)
    page = resources.files("hookstead._daemon").joinpath("sign-in.html").read_text()
    inline = f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'"
    policy = f"{_PAGE_HEADERS['Content-Security-Policy']}; {inline}"
    headers = _PAGE_HEADERS | {"Content-Security-Policy": policy, "WWW-Authenticate": "Bearer"}
    return Response(page.replace("NONCE", nonce), 401, headers, "text/html")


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
