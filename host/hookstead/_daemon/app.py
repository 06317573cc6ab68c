"""The parts of a running daemon, put together. Those that serve HTTP are in `http.server`."""

import time
from pathlib import Path

from .._clients.handler import RequestHandler
from .._plugins.config import Options
from .._runtime.core import HostRuntime
from .executors.pool import RemoteExecutors
from .hook_socket import HookSocket
from .http.feed import Feed
from .lifecycle.upgrades import Upgrades
from .retention import Retention
from .telemetry.counts import Counts, HookTimes
from .tokens import Tokens
from .work_watcher import WorkWatcher


class Daemon:
    """Builds the daemon's parts on a host's, and hands each the others that it needs."""

    def __init__(
        self,
        runtime: HostRuntime,
        options: Options,
        token: str,
        cwd: Path,
        times: HookTimes,
        upgrades: Upgrades,
    ) -> None:
        self.runtime, self.options, self.times, self.upgrades = runtime, options, times, upgrades
        self.cwd, self.started = cwd, time.time()
        store, tasks, plugins = runtime.store, runtime.tasks, runtime.plugins
        threads, driver, bus = runtime.threads, runtime.driver, runtime.bus
        self.tokens, self.feed = Tokens(token, store), Feed(store, tasks, bus)
        self.watcher = WorkWatcher(store, tasks, driver, runtime.wake, runtime.wake_at)
        self.retention = Retention(store, tasks, plugins, threads, driver, runtime.notices)
        self.executors = RemoteExecutors(store, tasks, plugins, runtime.agents, options)
        self.handler = RequestHandler(threads, runtime.runners, plugins.home / "run" / "env")
        self.hooks = HookSocket(tasks, plugins, self.handler, upgrades)
        self.counts = Counts(tasks.log)
        bus.on_commit += (self.counts.add, self.retention.note_activity)

    def on_notification(self, text: str) -> None:
        """Handle what another process sent: an event that is not stored, or "" for a commit."""
        self.feed.on_notification(text)
        if not text:
            self.watcher.note_commit()
            self.tokens.invalidate()
            self.retention.note_activity()
