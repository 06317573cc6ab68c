"""Judging the calls of clients' past sessions with today's plugins."""

import contextlib
import os
from collections import deque
from collections.abc import Sequence

from attrs import frozen

from .._engine.actions import BlockedError
from .._engine.compaction import start_session
from .._runtime.core import HostRuntime
from .._runtime.live import LiveThread
from .._values.bounded import BoundedDict
from .._values.entries import Created, TurnRequest, TurnStart
from .._values.errors import HooksteadError, describe
from .._values.masking import Mask
from .._values.requests import HookRequest
from .history import PastCall, Skipped
from .replayed_call import POINT, RuleAnswer, replay_call

_KEPT_THREADS = 100
"""A thread stays held for a moment after its last call, so deleting it at once would wait."""


@frozen
class StoppedCall:
    """A past call that a plugin objects to. Nothing in it is masked yet."""

    past: PastCall
    request: HookRequest
    objections: Sequence[RuleAnswer]
    mask: Mask


class HistoryJudge:
    """Gives each past session a thread in memory, with the plugins that its folder has today."""

    def __init__(self, runtime: HostRuntime) -> None:
        self._threads, self._runners = runtime.threads, runtime.runners
        self._agents = runtime.agents
        self._session: tuple[object, ...] = ()
        self._used: deque[str] = deque()
        self._load_errors: BoundedDict[tuple[str, str], str] = BoundedDict(500)
        self.unjudged = Skipped()
        """The calls whose folder's plugins cannot be loaded."""
        self.has_hooks = False
        """Whether any call so far has had a hook to judge it."""

    async def stopped(self, past: PastCall) -> StoppedCall | None:
        """Judge a call. Return `None` if no plugin objects, or if its plugins cannot load."""
        first = past.requests[0]
        folders = past.start_folder, first.cwd
        if folders not in self._load_errors:
            try:
                await self._enter_session(past, first)
                return await self._judge_each_form(past)
            except (HooksteadError, OSError) as error:
                self._load_errors[folders] = describe(error)
        self.unjudged.add(first.cwd, self._load_errors[folders])
        return None

    async def _enter_session(self, past: PastCall, request: HookRequest) -> None:
        if (session := (past.transcript, request.session)) == self._session:
            return
        if len(self._used) >= _KEPT_THREADS:
            with contextlib.suppress(HooksteadError):  # It may have gone with its parent.
                await self._threads.delete(self._used.popleft())
        async with self._hold(past, request, past.start_folder) as live:
            if live.state.turn is None:
                self._used.append(live.id)
                await self._start(live)
                live.append(TurnStart(TurnRequest(id="replay")))
        self._session = session

    async def _start(self, live: LiveThread) -> None:
        """Run `session.start`, but only of the plugins that judge by `state`, which it may set.

        Another plugin's start hook could only have side effects, as a set-up script has.
        """
        chains = self._agents.chains(live)
        plugins = {hook.plugin for hook in chains.get(POINT, ()) if "state" in hook.arguments}
        if hooks := [hook for hook in chains.get("session.start", ()) if hook.plugin in plugins]:
            runner = self._runners.create(live, chains={"session.start": hooks})
            with contextlib.suppress(BlockedError):
                await runner.run(start_session(runner.context, "startup"))

    async def _judge_each_form(self, past: PastCall) -> StoppedCall | None:
        in_shadow = None
        for request in past.requests:
            stopped = await self._judge(past, request)
            if stopped and stopped.objections[0].enforced:
                return stopped
            in_shadow = in_shadow or stopped
        return in_shadow

    async def _judge(self, past: PastCall, request: HookRequest) -> StoppedCall | None:
        assert request.call
        async with self._hold(past, request, request.cwd) as live:
            hooks = self._agents.chains(live).get(POINT, ())
            self.has_hooks = self.has_hooks or bool(hooks)
            profile = past.transcript.client._profile
            runner = self._runners.create(live, profile=profile, chains={POINT: hooks})
            objections = (await runner.run(replay_call(runner.context, request.call))).objections
            return StoppedCall(past, request, objections, live.mask or str) if objections else None

    def _hold(
        self, past: PastCall, request: HookRequest, cwd: str
    ) -> contextlib.AbstractAsyncContextManager[LiveThread]:
        created = Created(request.agent[:100], cwd, past.transcript.client.name)
        return self._threads.hold_external(request.session, created, os.environ)
