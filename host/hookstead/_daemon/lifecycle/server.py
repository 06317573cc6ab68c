"""The daemon's life: its start, a handover, and a drain."""

import asyncio
import contextlib
import json
import os
import signal
import socket
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import uvicorn

from hookstead_launcher.starting import (
    running_daemon,
    serve_command,
    wait_for_end,
)

from ..._plugins.cache import find_regression
from ..._plugins.config import Options
from ..._plugins.loading import Loader
from ..._runtime.core import HostRuntime, Mode
from ..._values.errors import HooksteadError, missing_extra
from ...files import write_atomically
from ..app import Daemon
from ..telemetry.logs import DaemonLog
from ..telemetry.metrics import HookTimes
from ..tokens import owner_token
from .listeners import Listeners
from .upgrades import Packages, Upgrades

_HANDOVER = "HOOKSTEAD_HANDOVER"
"""Holds JSON that a daemon of an earlier version may have written, so its keys are fixed."""

_HANDOVER_SECONDS = 60
_LONG_DRAIN = 3600
"""After a handover nobody waits for this process, so its turns may take their time."""


class Server:
    """One daemon process, from its start to its end."""

    def __init__(self, home: Path, port: int | None, *, detached: bool, debug: bool) -> None:
        self._home, self._port, self._detached, self._debug = home, port, detached, debug
        # Taken out of the environment, which plugins' commands inherit.
        self._given_token = os.environ.pop("HOOKSTEAD_TOKEN", "")
        self._inherited: dict[str, Any] = json.loads(os.environ.pop(_HANDOVER, "{}"))
        self._stop = asyncio.Event()
        self._hurry = asyncio.Event()
        self.is_first, self.was_replaced = not self._inherited, False

    async def run(self, options: Options) -> None:
        if self._inherited:
            lock, *sockets = self._inherited["doors"]
            for descriptor in (lock, *sockets, self._inherited["ready"]):
                os.set_inheritable(descriptor, False)
            self._listeners = Listeners(lock, *(socket.socket(fileno=each) for each in sockets))
        else:
            self._listeners = Listeners.open(self._home, options.daemon, self._port)
        token = self._given_token or owner_token(self._home)
        self._log = DaemonLog(
            self._home / "daemon.log" if self._detached else None, token, debug=self._debug
        )
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)

        packages = Packages()  # Before the plugins load, so no install is missed.
        times = HookTimes()
        runtime = await HostRuntime.open(Loader(home=self._home), Mode.DAEMON, meter=times.record)
        self._runtime = runtime
        upgrades = Upgrades(packages, self._home, runtime.tasks, runtime.driver, self._hand_over)
        spans = _start_spans(runtime)
        # A daemon that was started on demand runs in hookstead's home, where no agent should work.
        folder = Path.home() if self._detached else Path.cwd()
        try:
            active = self._inherited.get("active", [])
            if regression := find_regression(active, await runtime.plugins.get(None)):
                raise HooksteadError(regression)
            await self._serve(
                Daemon(runtime, options, token, folder, times, upgrades), options, token
            )
        finally:
            await runtime.aclose()
            if spans:
                spans.shutdown()
        if not self.was_replaced:
            (self._home / "run" / "daemon.json").unlink(missing_ok=True)

    def _on_signal(self) -> None:
        if self.was_replaced and (successor := running_daemon(self._home)):
            os.kill(successor["pid"], signal.SIGTERM)  # Stop the successor too.
        else:
            (self._hurry if self._stop.is_set() else self._stop).set()

    async def _serve(self, daemon: Daemon, options: Options, token: str) -> None:
        runtime, store = self._runtime, self._runtime.store
        await daemon.executors.load()
        if options.cluster:
            from ..cluster import TemporalScheduler

            scheduler = TemporalScheduler(
                store,
                runtime.tasks,
                runtime.threads,
                runtime.driver,
                daemon.executors,
                options.cluster,
                options.daemon.lease,
            )
            await scheduler.start()
            runtime.schedule_with(scheduler)
        await daemon.watcher.start()
        self._listening = runtime.tasks.spawn(store.listen(daemon.heard))

        web, hooks = daemon.web, daemon.hooks
        self._http = http = _http_server(web.application())
        await http.startup([self._listeners.http])
        self._hook_server = await asyncio.start_unix_server(
            hooks.accept, sock=self._listeners.hooks, backlog=4096
        )
        self._announce(token)
        await runtime.recover()
        daemon.retention.note_activity()

        await self._stop.wait()
        self._close_listeners()
        seconds = daemon.auth.options.drain
        if self.was_replaced:
            daemon.feed.drop_all()
            daemon.executors.redirect()
            runtime.tasks.spawn(self._follow_successor(seconds))
        await self._drain(
            lambda: {*hooks.calls, *web.requests}, _LONG_DRAIN if self.was_replaced else seconds
        )
        await http.shutdown()

    def _announce(self, token: str) -> None:
        facts = {"pid": os.getpid(), "url": self._listeners.url, "token": token}
        write_atomically(self._home / "run" / "daemon.json", json.dumps(facts))
        self._runtime.tasks.log.info("listening", url=self._listeners.url, home=str(self._home))
        if self._inherited:
            os.write(self._inherited["ready"], b"ready")
            os.close(self._inherited.pop("ready"))

    def report_failure(self, error: Exception) -> None:
        """Tell the daemon that this one was to replace why it cannot."""
        if "ready" in self._inherited:
            os.write(self._inherited["ready"], str(error).encode(errors="replace")[:4000])

    def _close_listeners(self) -> None:
        self._runtime.driver.drain()
        self._listening.cancel()
        for server in (self._hook_server, *self._http.servers):
            server.close()

    async def _follow_successor(self, seconds: float) -> None:
        """Leave the lock to the successor, and do not outlive it by more than a drain."""
        os.close(self._listeners.lock)
        await self._runtime.workers.submit(lambda: wait_for_end(self._home))
        await asyncio.sleep(seconds)
        self._hurry.set()

    async def _drain(self, calls: Callable[[], set[asyncio.Future[None]]], seconds: float) -> None:
        self._runtime.tasks.log.info("draining", turns=len(self._runtime.driver.tasks))
        # Keep-alive connections end now, and come back to the successor. WebSockets stay, since
        # the turns in flight may need their executors.
        for connection in list(self._http.server_state.connections):
            if hasattr(connection, "cycle"):
                connection.shutdown()
        hurry = asyncio.ensure_future(self._hurry.wait())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.sleep(0.1)  # For the connections that were accepted just now.
                while (busy := calls() | self._runtime.driver.tasks) and not hurry.done():
                    waits: set[asyncio.Future[Any]] = {*busy, hurry}
                    await asyncio.wait(waits, return_when=asyncio.FIRST_COMPLETED)
        hurry.cancel()

    async def _hand_over(self) -> str | None:
        answer, ready = os.pipe()
        inherited = [
            self._listeners.lock,
            self._listeners.http.fileno(),
            self._listeners.hooks.fileno(),
        ]
        active = (await self._runtime.plugins.get(None)).active
        handover = json.dumps({"doors": inherited, "ready": ready, "active": active})
        try:
            successor = os.posix_spawn(
                sys.executable,
                serve_command(*["--detached"] * self._detached),
                {**os.environ, _HANDOVER: handover, "HOOKSTEAD_TOKEN": self._given_token},
                file_actions=[(os.POSIX_SPAWN_DUP2, each, each) for each in (*inherited, ready)],
            )
        except OSError as error:
            os.close(answer)
            return f"A new process could not start: {error}."
        finally:
            os.close(ready)

        try:
            reading = self._runtime.workers.submit(lambda: os.read(answer, 4000))
            word = await asyncio.wait_for(reading, _HANDOVER_SECONDS)
        except TimeoutError:
            word = b"It took too long."
        os.close(answer)
        if word != b"ready":
            os.kill(successor, signal.SIGKILL)
            await self._runtime.workers.submit(lambda: os.waitpid(successor, 0))
            return (
                f"A new process could not start. {word.decode(errors='replace') or 'It crashed.'}"
            )
        self.was_replaced = True
        self._close_listeners()
        self._stop.set()
        return None


def _http_server(application: Any) -> uvicorn.Server:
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


def _start_spans(runtime: HostRuntime) -> Any:
    """Return the tracer provider to shut down, if OpenTelemetry's own variables ask for spans."""
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{k}") for k in ("ENDPOINT", "TRACES_ENDPOINT")):
        return None
    try:
        from ..telemetry.spans import Spans
    except ImportError:
        runtime.tasks.log.warning(str(missing_extra("Sending spans", "otel")))
        return None
    spans = Spans()
    runtime.bus.listeners.append(spans)
    return spans.provider
