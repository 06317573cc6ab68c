"""The parts of a running daemon, put together."""

import time
from collections.abc import Mapping
from pathlib import Path

from .._clients.handler import RequestHandler
from .._plugins.config import Options
from .._runtime.core import HostRuntime
from .executors.pool import RemoteExecutors
from .hook_socket import HookSocket
from .http.api import DaemonInfo
from .http.asgi import Web
from .http.auth import Auth
from .http.feed import Feed
from .lifecycle.upgrades import Upgrades
from .members import Members
from .pause_watcher import PauseWatcher
from .retention import Retention
from .telemetry.metrics import HookTimes, Metrics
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
        store, tasks, plugins = runtime.store, runtime.tasks, runtime.plugins
        threads, driver, bus = runtime.threads, runtime.driver, runtime.bus
        self.tokens, self.feed = Tokens(token, store), Feed(store, tasks, bus)
        self.watcher = WorkWatcher(store, tasks, driver, runtime.wake, runtime.wake_at)
        self.retention = Retention(store, tasks, plugins, threads, driver, runtime.notices)
        self.executors = RemoteExecutors(store, tasks, plugins, runtime.agents, options)
        self.auth = Auth(plugins, self.tokens, options.daemon)
        handler = RequestHandler(threads, runtime.runners, plugins.home / "run" / "env")
        self.hooks = HookSocket(tasks, plugins, handler, upgrades)

        metrics = Metrics(times, bus, driver, self.feed, tasks.log)
        bus.on_commit.append(self.retention.note_activity)
        parts = (
            *(store, plugins, threads, driver, runtime.agents, runtime.turns, runtime.invoker),
            *(Members(runtime, handler), PauseWatcher(runtime.invoker.pauses, self.feed)),
            *(self.feed, self.executors, handler, upgrades, metrics, times, runtime.notices),
            *(self.tokens, runtime.allowances, runtime.invoker.pauses),
            DaemonInfo(str(cwd), time.time()),
        )
        by_type: Mapping[type, object] = {type(part): part for part in parts}
        self.web = Web(
            self.auth, self.tokens, store, self.feed, self.executors, plugins, upgrades, by_type
        )

    def heard(self, text: str) -> None:
        """Take the news from another process: an event that is not stored, or "" for a commit."""
        self.feed.heard(text)
        if not text:
            self.watcher.note_commit()
            self.tokens.forget()
            self.retention.note_activity()
