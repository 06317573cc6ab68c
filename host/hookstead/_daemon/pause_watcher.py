"""Telling the daemon's listeners, such as the dashboard, that a pause has begun or ended."""

import asyncio
import json
import time

from .. import events
from .._runtime.pauses import Pause, Pauses
from .._values.entry_events import event_to_json
from .._values.events import Event
from .http.feed import Feed


class PauseWatcher:
    """`check` runs when a pause expires, and at `GET /status`, which `hookstead pause` calls."""

    def __init__(self, pauses: Pauses, feed: Feed) -> None:
        self._pauses, self._feed = pauses, feed
        self._last: dict[str, Pause] = {}
        self._timer: asyncio.TimerHandle | None = None

    def check(self) -> None:
        current, now = self._pauses.current(), time.time()
        if current != self._last:
            self._last = current
            event = Event(str(events.PAUSE_UPDATED), {"plugins": [*current]}, timestamp=now)
            self._feed.on_notification(json.dumps(event_to_json(event)))
        if self._timer:
            self._timer.cancel()
        if current:
            left = min(each.until for each in current.values()) - now
            self._timer = asyncio.get_running_loop().call_later(left + 0.01, self.check)
