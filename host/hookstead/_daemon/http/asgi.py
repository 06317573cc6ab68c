"""The ASGI application: the routes, the WebSockets and the dashboard, behind `Auth`.

Importing a module of routes declares them.
"""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Route, WebSocketRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from hookstead_launcher import MAX_PAYLOAD
from hookstead_launcher.fallback import answer_without_decision, packaged

from ..._clients.install import fallback_data
from ..._plugins.cache import PluginCache
from ..._stores.store import Store
from ..._values.convert import wire
from ..._values.errors import HooksteadError, InvalidError, NotFoundError, StoreError
from ..executors.pool import RemoteExecutors
from ..lifecycle.upgrades import Upgrades
from ..tokens import Principal, Tokens
from . import api, calls, overrides, plugin_reports, queue, routing, sign_ins  # noqa: F401
from .auth import Auth, RefusalError, read_body
from .feed import Feed
from .pages import Pages
from .websockets import Sockets

MAX_BODY = 8_000_000

_STATUSES = {NotFoundError: 404, InvalidError: 400, StoreError: 503, HooksteadError: 409}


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


class _Cors(CORSMiddleware):
    """Goes by `allowed_origins` as config has it now."""

    def __init__(self, app: ASGIApp, auth: Auth) -> None:
        super().__init__(app, allow_methods=["*"], allow_headers=["*"])
        self._auth = auth

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("method") == "OPTIONS":  # For any other request, `Auth` reads them.
            await self._auth.current_options()
        await super().__call__(scope, receive, send)

    def is_allowed_origin(self, origin: str) -> bool:
        return origin in self._auth.options.allowed_origins


class Web:
    """Builds the application. `parts` are what the routes' handlers can take, by type."""

    def __init__(
        self,
        auth: Auth,
        tokens: Tokens,
        store: Store,
        feed: Feed,
        executors: RemoteExecutors,
        plugins: PluginCache,
        upgrades: Upgrades,
        parts: Mapping[type, object],
    ) -> None:
        self._auth, self._plugins, self._upgrades, self._parts = auth, plugins, upgrades, parts
        self._sockets = Sockets(auth, tokens, store, feed, executors)
        self._pages = Pages(tokens, auth)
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
        sockets, pages = self._sockets, self._pages
        routes += [
            WebSocketRoute("/events", sockets.events),
            WebSocketRoute("/threads/{id}/events", sockets.events),
            WebSocketRoute("/executors", sockets.executor),
            Route("/", pages.file),
            Route("/dashboard/{name}", pages.file),
            Route("/sign-in", pages.sign_in, methods=["POST"]),
        ]

        async def explain(_: Request, error: Exception) -> Response:
            return _problem(error)

        application = Starlette(
            routes=routes,
            middleware=[Middleware(_Cors, self._auth)],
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
            await self._auth.check_source(request)
            self.requests.add(finished := asyncio.get_running_loop().create_future())
            try:
                return await self._serve(route, request)
            except ClientDisconnect:
                return Response(status_code=400)
            except (RefusalError, StoreError, InvalidError) as error:
                is_unauthorized = getattr(error, "status", 0) in (401, 403)
                if route.handler is not api.answer_hook or is_unauthorized:
                    raise
                return await self._no_decision(request, error)
            finally:
                self.requests.discard(finished)
                finished.set_result(None)

        return endpoint

    async def _no_decision(self, request: Request, error: Exception) -> Response:
        """A client lets its call run after an error status, so answer with a denial if we can."""
        name = request.path_params["client"]
        client = (await self._plugins.get(None)).clients.get(name)
        if not (data := fallback_data(client) if client else packaged(name)):
            raise error
        denial = answer_without_decision(data, getattr(request.state, "body", b""), str(error))
        return Response(denial, media_type="application/json")

    async def _serve(self, route: routing.Route, request: Request) -> Response:
        who, body = None, b""
        if route.scope:
            who = await self._auth.admit(request, route.scope)
        if who and route.scope != "hook":  # A client that is turned away lets its call run.
            self._upgrades.check()
            await self._auth.check_rate(who)
        # Whoever asks what is enforced in a folder gets the answer of the daemon that will do it.
        if who and "cwd" in request.query_params and await self._upgrades.has_handed_over():
            again = f"{request.url.path}?{request.url.query}"
            return Response(status_code=307, headers={"Location": again, "Connection": "close"})
        if request.method == "POST":
            body = await read_body(request, MAX_PAYLOAD if route.scope == "hook" else MAX_BODY)
            request.state.body = body

        result = await route.call(request, body, {**self._parts, Principal: who, Request: request})
        return result if isinstance(result, Response) else _json(wire.unstructure(result))
