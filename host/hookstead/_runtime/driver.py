"""Driving threads in this process: one task for a thread's turns, and one for its effects."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from attrs import evolve

from .._engine import steps, turns
from .._stores.store import ConflictError
from .._values.data import EMPTY
from .._values.entries import TurnRequest, TurnStart
from .._values.errors import HooksteadError, describe
from .._values.ids import new_id, parent_of
from .agents import Agents
from .effects import Effects
from .live import GUEST_PAUSE, LiveThread
from .runner import Runners
from .tasks import Tasks
from .threads import Threads

_CUT_OFF_SECONDS = 3
"""How long the hooks have to pass a reply that was stopped."""


class Driver:
    """Runs threads' turns and effects. While it is paused or draining, it begins no turn."""

    def __init__(
        self,
        background: Tasks,
        threads: Threads,
        agents: Agents,
        runners: Runners,
        effects: Effects,
        *,
        schedule: Callable[[str], None],
        cancel_children: Callable[[LiveThread], Awaitable[None]],
        is_paused: bool,
    ) -> None:
        self._background, self._threads, self._agents = background, threads, agents
        self._runners, self._effects = runners, effects
        self._schedule, self._cancel_children = schedule, cancel_children
        self._is_paused, self.draining = is_paused, False
        self.tasks: set[asyncio.Task[None]] = set()

    def drain(self) -> None:
        """Let the turns in flight end, and begin no other."""
        self.draining = True

    def pause(self) -> None:
        """Until `resume`, a write starts no work: that is left to some other process."""
        self._is_paused = True

    def resume(self) -> None:
        self._is_paused = False

    def wake(self, live: LiveThread) -> None:
        """See to it that some process drives this thread."""
        if live.driver and not live.driver.done():
            live.drive_again = True
        elif not (self._background.is_closing or self._is_paused):
            self._schedule(live.id)

    def start(self, live: LiveThread) -> asyncio.Task[None]:
        """Drive a thread here, until it has no work. Return the task that does."""
        live.drive_again = True
        if live.driver is None or live.driver.done():
            live.driver = self._start_task(live, self._drive(live))
        return live.driver

    def _start_task(self, live: LiveThread, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self.tasks.discard(task)
            live.wake_waiters()
            if not task.cancelled():
                task.exception()  # Mark it as retrieved. The caller of `start` reports it.

        task = self._background.loop.create_task(work)
        self.tasks.add(task)
        task.add_done_callback(finished)
        return task

    async def _drive(self, live: LiveThread) -> None:
        while live.drive_again:
            live.drive_again = False
            try:
                async with live:
                    while live.owned and self._can_work(live):
                        await self._work(live)
                    elsewhere = not live.owned and (live.state.has_work or live.has_inbox)
            except ConflictError:
                elsewhere = True
            if elsewhere and not self.draining:
                live.drive_again = True
                await asyncio.sleep(GUEST_PAUSE)
            elif live.state.head and not self._can_work(live):
                return

    def may_begin(self, live: LiveThread) -> bool:
        """A sub-agent's turn is part of one that is in flight, so even a drain lets it begin."""
        return not (self.draining or self._is_paused) or parent_of(live.id) is not None

    def _can_work(self, live: LiveThread) -> bool:
        turn = live.state.turn
        if not live.state.has_work or not (turn or self.may_begin(live)):
            return False
        return bool(turn and turn.stop) or self.obstacle(live) is None

    def obstacle(self, live: LiveThread) -> HooksteadError | None:
        """Say why a thread's next turn is left for a process that has its agent and its model."""
        state = live.state
        request = state.turn.request if state.turn else next(iter(state.requests), None)
        try:
            resolved = self._agents.executor(live, strict=True).resolved
            if request and request.message and not (state.turn and state.turn.final):
                given = live.models.get(request.id) or request.model
                if self._agents.model_for(resolved, "a", live.plugins, given) is None:
                    return self._agents.no_model()
        except HooksteadError as error:
            return error
        return None

    async def _work(self, live: LiveThread) -> None:
        await self._threads.bind(live)
        runner, state = self._runners.create(live), live.state
        if state.turn is None and (state.requests or state.tool_queue):
            self._begin(live, runner.context.pin)
        source = None
        if state.turn is None:
            flow = turns.compact_at_rest(runner.context)
        else:
            is_fresh = len(state.turn_ids) == 1 + len(state.requests) and not state.turn.opened
            source = None if live.session_open else "startup" if is_fresh else "resume"
            live.session_open = True
            has_model = runner.models.chosen("a") is not None
            flow = turns.run_turn(runner.context, state.turn, source, has_model)

        had_waited = bool(state.turn and any(call.started for call in state.turn.calls.values()))
        live.is_driven = True
        try:
            if state.turn and not state.turn.stop:
                await runner.refresh_capabilities()
            await runner.run(flow)
        except asyncio.CancelledError:
            # The flow is dropped. The next one finds the stop, and closes the turn.
            if not live.interrupted or self._background.is_closing:
                raise
        except HooksteadError:
            raise
        except Exception as error:
            self._background.log.exception("a turn crashed", thread=live.id)
            if state.turn is None:
                raise
            reason = f"The turn crashed: {describe(error)}"
            await runner.run(turns.end_turn(runner.context, state.turn, "failed", reason))
        finally:
            if live.interrupted and live.driver:
                live.driver.uncancel()
            live.is_driven = live.interrupted = False
            live.refreshed = {}
            if source and not runner.context.has_started_session:  # The next turn must run it.
                live.session_open = False
        if state.turn and runner.cut_off:
            # A stop must end the turn even if a hook hangs, or its executor is away.
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_CUT_OFF_SECONDS):
                    await runner.run(steps.keep_cut_off(runner.context, state.turn, runner.cut_off))
        if state.turn is None:
            live.tally.clear()
            if had_waited:
                await self._cancel_children(live)

    def _begin(self, live: LiveThread, manifest: str) -> None:
        state, last = live.state, live.state.last_request
        model = live.models.pop(last.id, None) if last else None
        if state.requests:
            request = state.requests[0]
            if request.id in state.early_stops:  # Its turn only ends, and no model ever reads it.
                request = evolve(request, message=None)
        else:
            # A queued call starts this turn, so it takes the last turn's info and model.
            request = TurnRequest(
                id=new_id(),
                info=last.info if last else EMPTY,
                model=last.model if last else None,
                depth=state.tool_queue[0].depth,
            )
            if model:
                live.models[request.id] = model
        live.append(TurnStart(request, manifest), request.depth)

    def start_effects(self, live: LiveThread) -> asyncio.Task[None]:
        if live.effects is None or live.effects.done():
            due = self._effects.run_due(live, lambda: self.draining)
            live.effects = self._start_task(live, due)
        return live.effects
