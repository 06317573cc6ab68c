"""The parts of a running daemon, put together."""

import time
from pathlib import Path

from .._dialects.sessions import ClientSessions
from .._plugins.config import DaemonOptions, Options
from .._runtime.core import HostRuntime
from .central import CentralDaemon
from .executors.pool import RemoteExecutors
from .http.feed import Feed
from .lifecycle.upgrades import Upgrades
from .retention import Retention
from .telemetry.metrics import Metrics
from .tokens import Tokens


class Daemon:
    def __init__(
        self, runtime: HostRuntime, options: Options, token: str, cwd: Path, upgrades: Upgrades
    ) -> None:
        self.runtime, self.options, self.cwd = runtime, options.daemon, str(cwd)
        self.started = time.time()
        self.tokens = Tokens(token, runtime.store)
        self.feed = Feed(runtime)
        self.metrics = Metrics(runtime, self.feed)
        self.executors = RemoteExecutors(runtime, options.daemon.lease)
        self.central = CentralDaemon(runtime)
        self.sessions = ClientSessions(runtime, self.central.rule)
        self.retention = Retention(runtime)
        self.upgrades = upgrades

    async def current_options(self) -> DaemonOptions:
        self.options = (await self.runtime.scopes.plugins(None)).options.daemon
        return self.options

    def heard(self, text: str) -> None:
        self.feed.heard(text)
        if not text:
            self.tokens.forget()
            self.retention.note_activity()
