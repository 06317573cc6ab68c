"""The daemon's life: its start, what ends it, and its drain."""

import asyncio
import contextlib
import json
import logging
import os
import signal
from collections.abc import Set
from pathlib import Path
from typing import Any, Protocol

from hookstead_launcher import SOCKET
from hookstead_launcher.starting import (
    running_daemon,
    wait_for_end,
)
from hookstead_launcher.watchdog import lost_files

from ..._plugins.cache import find_regression
from ..._plugins.config import Options
from ..._plugins.loading import Loader
from ..._plugins.saving import fingerprint
from ..._runtime.core import HostRuntime, Mode
from ..._values.errors import HooksteadError, missing_extra
from ...files import write_atomically
from ..app import Daemon
from ..questions import expire_questions
from ..telemetry.counts import HookTimes
from ..telemetry.logs import DaemonLog
from ..tokens import owner_token
from .environments import Environment
from .event_loop import EventLoop
from .heartbeat import Heartbeat
from .listeners import Listeners
from .recovery import Recovery
from .succession import Succession
from .upgrades import Packages, Upgrades

_FIRST_CALL_SECONDS = 0.5
_SHORT_DRAIN = 1
_LONG_DRAIN = 3600
"""After a handover nobody waits for this process, so its turns may take their time."""


class _Http(Protocol):
    """What the daemon needs of its `HttpServer`, whose module is imported only as it starts."""

    @property
    def requests(self) -> Set[asyncio.Future[None]]: ...

    @property
    def drain_seconds(self) -> float: ...

    def stop_listening(self) -> None: ...

    def end_keep_alives(self) -> None: ...

    async def close(self) -> None: ...


class Server:
    """One daemon process, from its start to its end."""

    def __init__(self, home: Path, port: int | None, *, detached: bool, debug: bool) -> None:
        self._home, self._port, self._detached, self._debug = home, port, detached, debug
        self._succession = Succession(detached=detached)
        self._heartbeat = Heartbeat()
        self._stop = asyncio.Event()
        self._hurry = asyncio.Event()
        self._inodes: dict[str, int] = {}
        self._is_restarting = False
        self._http: _Http | None = None
        self.is_first, self.was_replaced = self._succession.is_first, False

    def run(self, options: Options) -> None:
        """Serve until the end. The loop is left open: a plugin's task might never let it close."""
        loop = EventLoop(self._heartbeat)
        asyncio.set_event_loop(loop)
        loop.run_to_end(self._run(options))

    async def _run(self, options: Options) -> None:
        self._listeners = self._succession.inherited() or Listeners.open(
            self._home, options.daemon, self._port
        )
        token = self._succession.token or owner_token(self._home)
        file = self._home / "daemon.log" if self._detached else None
        self._log = DaemonLog(file, token, debug=self._debug)
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, self._on_signal)
        self._succession.start_watchdog(
            self._heartbeat, self._home, self._listeners, self._log.outputs
        )
        try:
            await self._run_host(options, token)
        finally:
            if not self._is_restarting:
                self._heartbeat.stop_watchdog()
            self._log.close()
        if not self.was_replaced and not lost_files(self._lock_inode()):
            (self._home / "run" / "daemon.json").unlink(missing_ok=True)

    async def _run_host(self, options: Options, token: str) -> None:
        self._recovery = Recovery(self._home, follows_live_daemon=self._succession.is_awaited)
        packages = Packages()  # Before the plugins load, so no install is missed.
        times = HookTimes()
        loader = Loader(home=self._home, for_daemon=True, on_import=self._heartbeat.note_code)
        runtime = self._runtime = await HostRuntime.open(loader, Mode.DAEMON, meter=times.record)
        plugins = runtime.plugins
        self._log.mask_with(plugins)
        upgrades = self._upgrades = Upgrades(
            packages, plugins, runtime.tasks, runtime.driver, runtime.notices, self._hand_over
        )
        self._heartbeat.on_blocked = plugins.set_aside
        self._heartbeat.on_unowned_stall = lambda cause: runtime.tasks.loop.call_soon_threadsafe(
            runtime.notices.set_temporary_problem, "stall", cause
        )
        runtime.workers.on_uninterruptible = self._on_uninterruptible
        spans = _start_spans(runtime)
        # A daemon that was started on demand runs in hookstead's home, where no agent should work.
        folder = Path.home() if self._detached else Path.cwd()
        try:
            if regression := find_regression(self._succession.active, await plugins.get(None)):
                raise HooksteadError(regression)
            await self._serve(
                Daemon(runtime, options, token, folder, times, upgrades), options, token
            )
        finally:
            self._recovery.close()
            await runtime.aclose()
            if spans:
                spans.shutdown()

    def _on_uninterruptible(self, plugin: str) -> None:
        cause = "One of its hooks kept a core busy past its timeout, and could not be interrupted."
        for code in self._heartbeat.code_of(plugin)[-1:]:
            self._runtime.plugins.set_aside(code, cause)
        self._upgrades.replace("a hook cannot be interrupted")

    def _on_signal(self) -> None:
        successor = running_daemon(self._home) if self.was_replaced else None
        if successor and successor["pid"] != os.getpid():
            os.kill(successor["pid"], signal.SIGTERM)  # Stop the successor too.
        else:
            (self._hurry if self._stop.is_set() else self._stop).set()

    async def _serve(self, daemon: Daemon, options: Options, token: str) -> None:
        # A call that has started the daemon is answered first. HTTP requests queue meanwhile.
        defers_http = self._detached and self.is_first
        await self._start(daemon, options, token, with_http=not defers_http)
        try:
            if defers_http:
                await self._start_http_after_first_call(daemon)
            daemon.retention.note_activity()
            await self._stop.wait()
        finally:
            await self._shut_down(daemon, options)

    async def _start(
        self, daemon: Daemon, options: Options, token: str, *, with_http: bool
    ) -> None:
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
        self._listening = runtime.tasks.spawn(store.listen(daemon.on_notification))

        if with_http:
            await self._start_http(daemon)
        self._hook_server = await asyncio.start_unix_server(
            daemon.hooks.accept, sock=self._listeners.hooks, backlog=4096
        )
        self._announce(token)
        self._watch_files()
        await self._recovery.recover(runtime, is_cluster=bool(options.cluster))
        runtime.tasks.spawn(expire_questions(store, runtime.plugins, runtime.threads))

    async def _start_http_after_first_call(self, daemon: Daemon) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(daemon.hooks.has_served.wait(), _FIRST_CALL_SECONDS)
        if self._stop.is_set():
            return
        try:
            await self._start_http(daemon)
        except Exception:  # Whoever started this process no longer reads its errors.
            self._runtime.tasks.log.exception("The HTTP server could not start. The daemon stops.")
            self._stop.set()
            raise

    async def _start_http(self, daemon: Daemon) -> None:
        from ..http.server import HttpServer

        http = HttpServer(daemon)
        await http.start(self._listeners.http)
        self._http = http

    def _announce(self, token: str) -> None:
        facts = {"pid": os.getpid(), "url": self._listeners.url, "token": token}
        write_atomically(self._home / "run" / "daemon.json", json.dumps(facts))
        # Not through the host's logger, which would import structlog before the first call.
        fields = {"url": self._listeners.url, "home": str(self._home)}
        logging.getLogger("hookstead").info("listening", extra={"fields": fields})
        self._succession.report_ready()

    def report_failure(self, error: Exception) -> None:
        self._succession.report_failure(error)

    def _lock_inode(self) -> dict[str, int]:
        return {str(self._home / "run" / "daemon.lock"): os.fstat(self._listeners.lock).st_ino}

    def _watch_files(self) -> None:
        """Have the watchdog say when a file that the daemon cannot do without has gone."""
        runtime, run = self._runtime, self._home / "run"
        self._inodes = {**self._lock_inode(), **runtime.store.inodes}
        for path in (run / SOCKET, run / "daemon.json"):
            self._inodes[str(path)] = (fingerprint(str(path)) or (0, 0, 0))[2]
        loop = runtime.tasks.loop
        # After a pause, so that a folder which is being deleted is gone whole.
        self._heartbeat.on_look = lambda: loop.call_soon_threadsafe(
            loop.call_later, 0.3, self._check_files
        )
        self._heartbeat.has_work = lambda: (
            runtime.plugins.resources.are_in_use or runtime.plugins.is_loading
        )
        self._heartbeat.on_lost = lambda: self._upgrades.replace("the watchdog has ended")
        self._heartbeat.tell("ready", self._inodes)

    def _check_files(self) -> None:
        lost = lost_files(self._inodes)
        if not lost or self._stop.is_set() or self._upgrades.is_under_way:
            return
        self._runtime.tasks.log.error(f"{lost[0]} was deleted or replaced.")
        if lost_files(self._lock_inode()):  # Another daemon may have the home by now.
            self._stop.set()
        elif journal := [path for path in lost if path in self._runtime.store.inodes]:
            # No handover: SQLite cannot make a new journal while the old one is open.
            self._heartbeat.tell("restart", {"kind": "deleted", "detail": journal[0]})
            self.was_replaced = self._is_restarting = True
            self._stop.set()
        else:
            if any(path.endswith(SOCKET) for path in lost):
                self._listeners = self._listeners.with_new_socket(self._home)
            self._upgrades.replace("a file has gone")

    async def _shut_down(self, daemon: Daemon, options: Options) -> None:
        self._close_listeners()
        self._listeners.http.close()  # If no HTTP server has taken it, it would keep the port.
        seconds = self._http.drain_seconds if self._http else options.daemon.drain
        if self.was_replaced:
            daemon.feed.drop_all()
            daemon.executors.redirect()
        if self._is_restarting:
            seconds = _SHORT_DRAIN
        elif self.was_replaced:
            self._runtime.tasks.spawn(self._follow_successor(seconds))
            seconds = _LONG_DRAIN
        await self._drain(daemon, seconds)
        if self._http:
            await self._http.close()

    def _close_listeners(self) -> None:
        self._runtime.driver.drain()
        if not self._is_restarting:
            self._heartbeat.tell("release", None)
        self._listening.cancel()
        self._hook_server.close()
        if self._http:
            self._http.stop_listening()

    async def _follow_successor(self, seconds: float) -> None:
        """Leave the lock to the successor, and do not outlive it by more than a drain."""
        os.close(self._listeners.lock)
        await self._runtime.workers.submit(lambda: wait_for_end(self._home))
        await asyncio.sleep(seconds)
        self._hurry.set()

    async def _drain(self, daemon: Daemon, seconds: float) -> None:
        self._runtime.tasks.log.info("draining", turns=len(self._runtime.driver.tasks))
        if self._http:
            self._http.end_keep_alives()

        def in_flight() -> set[asyncio.Future[Any]]:
            requests = self._http.requests if self._http else ()
            return {*daemon.hooks.calls, *requests, *self._runtime.driver.tasks}

        hurry = asyncio.ensure_future(self._hurry.wait())
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await asyncio.sleep(0.1)  # For the connections that were accepted just now.
                while (busy := in_flight()) and not hurry.done():
                    await asyncio.wait({*busy, hurry}, return_when=asyncio.FIRST_COMPLETED)
        hurry.cancel()

    async def _hand_over(self, environment: Environment) -> str | None:
        active = (await self._runtime.plugins.get(None)).active
        if reason := await self._succession.start_successor(
            environment, self._listeners, self._log.outputs, active, self._runtime.workers
        ):
            return reason
        self.was_replaced = True
        self._close_listeners()
        self._stop.set()
        return None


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
