"""Handing events to listeners and to observer hooks. Neither can slow a turn."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Sequence
from typing import Any

from attrs import evolve

from .._hooks.dispatch import dispatch
from .._hooks.hook import Hook
from .._hooks.points import POINTS
from .._plugins.plugin_set import Chains
from .._values.convert import compact
from .._values.data import read_only
from .._values.entries import Entry, message_of
from .._values.entry_events import events_of
from .._values.errors import HooksteadError
from .._values.events import Event
from .._values.masking import masked
from .._values.messages import Message
from .agents import Agents
from .invocations import Invocation, Invoker
from .live import LiveThread
from .tasks import Tasks
from .writer import Pending

BACKLOG = 10_000
_BACKLOG_CHARACTERS = 20_000_000
"""How far one plugin's observers may fall behind. Past either, the newest events are dropped."""

_UNMEASURED = 8
"""So many events may wait before their sizes are counted, so that keeping up costs nothing."""

_SLOW_SECONDS = 0.2

_MAX_DEPTH = 3
"""An event that an observer caused is observed too, but only so many times over."""

_Item = tuple[Hook, str, dict[str, Any], Invocation, int]


class Bus:
    """Publishes each thread's events. Every plugin's observers have a queue of their own."""

    def __init__(self, tasks: Tasks, agents: Agents, invoker: Invoker) -> None:
        self._spawn, self._loop, self._log = tasks.spawn, tasks.loop, tasks.log
        self._agents, self._invoker = agents, invoker
        self._backlogs: dict[str, deque[_Item]] = {}
        self._sizes: Counter[str] = Counter()
        self._tasks: set[asyncio.Task[None]] = set()
        self.listeners: list[Callable[[Event], object]] = []
        self.on_unstored: list[Callable[[Event], None]] = []
        """Are called with the events that are not stored."""
        self.on_commit: list[Callable[[str, Sequence[Pending]], None]] = []
        """Are called with each commit's thread and items, which costs less than events."""
        self.dropped: Counter[str] = Counter()

    def has_listeners(self, chains: Chains) -> bool:
        """Say whether anything would get an unstored event of a thread with these hooks."""
        return bool(self.listeners or self.on_unstored) or "event" in chains

    def publish(self, live: LiveThread, items: Sequence[Pending], are_stored: bool) -> None:
        chains = self._agents.chains(live)
        if "message.create.after" in chains:
            for _, item, depth in items:
                if isinstance(item, Entry) and (message := message_of(item)):
                    if mask := live.plugins.mask_or_none:  # As it is stored.
                        message = compact.structure(
                            masked(compact.unstructure(message), mask), Message
                        )
                    self.observe(live, "message.create.after", {"message": message}, depth)

        wanted = bool(self.listeners) or "event" in chains
        for time, item, depth in items:
            if isinstance(item, Event):
                event = self._deliver(live, item, depth)
                for callback in self.on_unstored:
                    callback(event)
            elif wanted:
                for event in events_of(live.id, time, item):
                    self._deliver(live, event, depth)
        for on_commit in self.on_commit if are_stored else ():
            on_commit(live.id, items)

    def _deliver(self, live: LiveThread, event: Event, depth: int) -> Event:
        mask = live.plugins.mask_or_none
        event = evolve(event, data=read_only(masked(event.data, mask) if mask else event.data))
        for listener in list(self.listeners):
            try:
                listener(event)
            except Exception:
                self._log.exception("a listener failed")
        self.observe(live, "event", {"event": event}, depth)
        return event

    def observe(self, live: LiveThread, point: str, args: dict[str, Any], depth: int = 0) -> None:
        """Queue a call to each hook at an observer point. Each plugin keeps its own pace."""
        if depth > _MAX_DEPTH:
            return
        for hook in self._agents.chains(live).get(point, ()):
            backlog = self._backlogs.get(hook.plugin)
            if backlog is None:
                backlog = self._backlogs[hook.plugin] = deque()
                task = self._spawn(self._work(hook.plugin, backlog, self.dropped[hook.plugin]))
                self._tasks.add(task)
                task.add_done_callback(self._tasks.discard)
            size = _characters(args) if len(backlog) >= _UNMEASURED else 0
            if len(backlog) < BACKLOG and self._sizes[hook.plugin] + size <= _BACKLOG_CHARACTERS:
                self._sizes[hook.plugin] += size
                invocation = Invocation(self._invoker, live, live.session, None, depth)
                backlog.append((hook, point, args, invocation, size))
            else:
                self.dropped[hook.plugin] += 1
                # At a depth that no observer gets, or the notice would be dropped in turn.
                self._invoker.notices.tell_problem(live, _too_slow(hook.plugin), _MAX_DEPTH + 1)

    async def _work(self, plugin: str, backlog: deque[_Item], dropped: int) -> None:
        count = 0
        try:
            while backlog:
                hook, point, args, invocation, size = backlog.popleft()
                self._sizes[plugin] -= size
                started = self._loop.time()
                args = {**args, "session": invocation.session, "home": self._invoker.home}
                invocation.source = f"{plugin} {args['event'].type if point == 'event' else point}"
                self._invoker.notices.withdraw(invocation.live, invocation.source)
                try:
                    with self._invoker.resources.in_use(invocation.live.plugins):
                        outcome = await dispatch(POINTS[point], [hook], args, invocation)
                    self._invoker.notices.tell_failures(invocation.live, outcome, invocation.source)
                except HooksteadError as error:
                    self._log.warning(str(error), plugin=plugin)
                invocation.commit()
                if self._loop.time() - started > _SLOW_SECONDS:
                    # It may have blocked the loop all that time.
                    await asyncio.sleep(_SLOW_SECONDS)
                elif (count := count + 1) % 32 == 0:
                    await asyncio.sleep(0)
        finally:
            del self._backlogs[plugin], self._sizes[plugin]
            if lost := self.dropped[plugin] - dropped + len(backlog):
                self._log.warning(_too_slow(plugin), dropped=lost)

    async def drain(self, seconds: float) -> None:
        deadline = self._loop.time() + seconds
        while self._tasks and (left := deadline - self._loop.time()) > 0:
            await asyncio.wait(self._tasks, timeout=left)


def _too_slow(plugin: str) -> str:
    return (
        f"Plugin {plugin!r} was too slow for its events, so some were dropped. Make it faster, or "
        "lower `timeout` in its config table."
    )


def _characters(value: Any) -> int:
    """Return about how much text a hook's arguments hold."""
    match value:
        case str():
            return len(value)
        case dict():
            return sum(map(_characters, value.values()))
        case list() | tuple():
            return sum(map(_characters, value))
        case Event():
            return _characters(value.data)
        case Message():
            return len(value.content)
    return 8
