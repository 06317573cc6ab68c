"""The daemon's HTTP side, put together and run. Importing it is a fifth of a daemon's start."""

import socket
from typing import Any

import uvicorn

from ..app import Daemon
from ..members import Members
from ..pause_watcher import PauseWatcher
from ..telemetry.metrics import Metrics
from .api import DaemonInfo
from .asgi import Web
from .auth import Auth


class HttpServer:
    """Serves a daemon's routes, WebSockets and dashboard on a socket that already listens."""

    def __init__(self, daemon: Daemon) -> None:
        runtime, feed, tokens = daemon.runtime, daemon.feed, daemon.tokens
        store, plugins, pauses = runtime.store, runtime.plugins, runtime.invoker.pauses
        parts = (
            *(store, plugins, runtime.threads, runtime.driver, runtime.agents, runtime.turns),
            *(runtime.invoker, runtime.notices, runtime.allowances, pauses),
            *(feed, tokens, daemon.executors, daemon.handler, daemon.upgrades, daemon.times),
            Members(runtime, daemon.handler),
            PauseWatcher(pauses, feed),
            Metrics(daemon.times, daemon.counts, runtime.bus, runtime.driver, feed),
            DaemonInfo(str(daemon.cwd), daemon.started),
        )
        by_type: dict[type, object] = {type(part): part for part in parts}
        self._auth = Auth(plugins, tokens, daemon.options.daemon)
        web = Web(
            self._auth, tokens, store, feed, daemon.executors, plugins, daemon.upgrades, by_type
        )
        self.requests = web.requests
        self._server = _uvicorn(web.application())

    @property
    def drain_seconds(self) -> float:
        """The `drain` setting in force, which may have changed since the start."""
        return self._auth.options.drain

    async def start(self, listener: socket.socket) -> None:
        await self._server.startup([listener])

    def stop_listening(self) -> None:
        for server in self._server.servers:
            server.close()

    def end_keep_alives(self) -> None:
        """Make clients reconnect, to any successor. WebSockets stay, for the turns in flight."""
        for connection in list(self._server.server_state.connections):
            if hasattr(connection, "cycle"):
                connection.shutdown()

    async def close(self) -> None:
        await self._server.shutdown()


def _uvicorn(application: Any) -> uvicorn.Server:
    """Return a server to start and stop by hand, since uvicorn's own loop polls."""
    config = uvicorn.Config(
        application,
        lifespan="off",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        ws="websockets-sansio",
        ws_per_message_deflate=False,
        ws_max_size=64_000_000,
        backlog=4096,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=2,
    )
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    return server
