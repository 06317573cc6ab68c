"""The latest calls of each plugin's hooks. Other hosts leave theirs for the daemon to show."""

import asyncio
import contextlib
import time
from collections import defaultdict, deque

from .._hooks.hook import Hook
from .._stores.store import Store
from .._values.allowances import plugin_of
from .._values.errors import StoreError

HookCall = tuple[float, str, float, str | None]
"""When it ended, its plugin's revision, its seconds, and why it failed if it did, masked."""

_KEPT = 200
_KIND = "hook-calls"
_SAVED, _SAVED_SECONDS, _SAVE_EVERY_SECONDS = 50, 7 * 86_400, 60
_FAILED_ELSEWHERE = "It failed in another program, such as `hookstead run`. That session says why."


class HookCalls:
    """Any thread may call `record`."""

    def __init__(self) -> None:
        self._calls: defaultdict[tuple[str, str], deque[HookCall]] = defaultdict(
            lambda: deque(maxlen=_KEPT)
        )

    def record(self, hook: Hook, point: str, seconds: float, failure: str | None) -> None:
        self._calls[hook.plugin, point].append((time.time(), hook.revision, seconds, failure))

    def record_to_save(self, hook: Hook, point: str, seconds: float, failure: str | None) -> None:
        """As `record`, but skip a plugin with no revision, such as one passed to `Host`.

        No daemon lists such a plugin, so its calls are not worth saving.
        """
        if hook.revision:
            self.record(hook, point, seconds, failure)

    def by_point(self, plugin: str, revision: str) -> dict[str, list[HookCall]]:
        """Return the calls of one version of a plugin and its settings, the oldest first."""
        found = defaultdict[str, list[HookCall]](list)
        for (source, point), calls in self._calls.copy().items():
            if plugin_of(source) == plugin:
                found[point] += [call for call in calls.copy() if call[1] == revision]
        return {point: sorted(calls, key=_time)[-_KEPT:] for point, calls in found.items() if calls}

    async def with_saved(self, store: Store) -> "HookCalls":
        """Return a copy that also has the calls which other hosts have saved."""
        both, since = HookCalls(), time.time() - _SAVED_SECONDS
        merged = defaultdict[tuple[str, str], list[HookCall]](list)
        for source, point, *call in (await store.get_records(_KIND)).get("latest", ()):
            merged[source, point] += [tuple(call)] if call[0] > since else []
        for key, calls in self._calls.copy().items():
            merged[key] += calls.copy()
        both._calls.update((key, deque(sorted(calls, key=_time))) for key, calls in merged.items())
        return both

    async def save(self, store: Store) -> None:
        """Move the calls to the journal. If two hosts do so at once, one's are lost."""
        new = HookCalls()
        new._calls, self._calls = self._calls, new._calls
        if store.failure or not new._calls:
            return
        with contextlib.suppress(StoreError):  # These are only statistics.
            rows = [
                # A failure's own text must not outlast its thread.
                (*key, ended, revision, round(seconds, 6), failure and _FAILED_ELSEWHERE)
                for key, calls in (await new.with_saved(store))._calls.items()
                for ended, revision, seconds, failure in [*calls][-_SAVED:]
            ]
            await store.put_record(_KIND, "latest", rows)

    async def keep_saving(self, store: Store) -> None:
        while True:
            await asyncio.sleep(_SAVE_EVERY_SECONDS)
            await self.save(store)


def _time(call: HookCall) -> float:
    return call[0]
